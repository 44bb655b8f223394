package openai

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
)

type object = modelapi.Object

func (m *Model) encode(request agent.Request) ([]byte, error) {
	messages, err := m.encodeMessages(request)
	if err != nil {
		return nil, err
	}
	body := object{
		"model":          m.endpoint.Profile.Name,
		"messages":       messages,
		"stream_options": object{"include_usage": true},
	}
	var tools []object
	// A named tool is forced by offering no other, since llama.cpp ignores a name in tool_choice.
	choice := request.ToolChoice
	for _, spec := range request.Tools {
		if choice.Name == "" || choice.Name == spec.Name {
			tools = append(tools, object{
				"type": "function",
				"function": object{
					"name":        spec.Name,
					"description": spec.Description,
					"parameters":  modelapi.Schema(spec),
				},
			})
		}
	}
	if choice.Name != "" && len(tools) == 0 {
		err := fmt.Errorf("the ToolChoice names %q, which is not among the request's tools", choice.Name)
		return nil, graph.Permanent(err)
	}
	if len(tools) > 0 {
		body["tools"] = tools
		if choice.Required || choice.Name != "" {
			body["tool_choice"] = "required"
		}
	}
	if spec := request.ResponseSchema; spec != nil {
		schema := modelapi.Schema(*spec)
		body["response_format"] = object{"type": "json_schema", "json_schema": object{
			"name":        cmp.Or(spec.Name, "response"),
			"description": spec.Description,
			"schema":      schema,
			"strict":      closed(gjson.ParseBytes(schema)),
		}}
	}
	return m.endpoint.Body(body)
}

// closed reports whether every object in a schema requires all its keys and allows no others.
// OpenAI refuses any other schema in strict mode.
func closed(schema gjson.Result) bool {
	if !schema.IsObject() || schema.Get("oneOf").Exists() || schema.Get("allOf").Exists() {
		return false
	}
	kind := schema.Get("type")
	properties := schema.Get("properties").Map()
	if !kind.Exists() && !schema.Get("anyOf").Exists() && !schema.Get("$ref").Exists() {
		return false
	}
	allowsOthers := schema.Get("additionalProperties").Type != gjson.False
	requiresAll := len(schema.Get("required").Array()) == len(properties)
	if strings.Contains(kind.Raw, `"object"`) && (allowsOthers || !requiresAll) {
		return false
	}
	var inner []gjson.Result
	for _, path := range []string{"items", "anyOf", "properties.@values", "$defs.@values"} {
		inner = append(inner, schema.Get(path).Array()...)
	}
	return !slices.ContainsFunc(inner, func(s gjson.Result) bool { return !closed(s) })
}

func (m *Model) encodeMessages(request agent.Request) ([]object, error) {
	var messages []object
	if request.System != "" {
		messages = append(messages, object{"role": "system", "content": request.System})
	}
	// A tool's message holds only text, so its images follow the last of the results.
	var images []modelapi.Part
	for i, message := range request.Messages {
		parts := modelapi.Parts(message)
		switch message.Role {
		case agent.RoleSystem, modelapi.RoleDeveloper:
			messages = append(messages, object{"role": agent.RoleSystem, "content": content(parts)})
		case agent.RoleUser:
			messages = append(messages, object{"role": agent.RoleUser, "content": content(parts)})
		case agent.RoleAssistant:
			messages = append(messages, m.encodeAssistant(message))
		case agent.RoleTool:
			for at, part := range parts {
				if part.Text == "" {
					images = append(images, part)
					parts[at] = modelapi.Part{Text: "[an image, which follows]"}
				}
			}
			messages = append(messages, object{
				"role":         "tool",
				"tool_call_id": message.ToolCallID,
				"content":      content(parts),
			})
			lastResult := i+1 == len(request.Messages) || request.Messages[i+1].Role != agent.RoleTool
			if lastResult && len(images) > 0 {
				messages = append(messages, object{"role": "user", "content": content(images)})
				images = nil
			}
		default:
			return nil, modelapi.UnknownRole(message)
		}
	}
	return messages, nil
}

func (m *Model) encodeAssistant(message graph.Message) object {
	encoded := object{"role": "assistant", "content": message.Text()}
	var calls []object
	for _, call := range modelapi.Calls(message) {
		calls = append(calls, object{
			"id":       call.ID,
			"type":     "function",
			"function": object{"name": call.Name, "arguments": string(call.Args)},
		})
	}
	if len(calls) > 0 {
		encoded["tool_calls"] = calls
	}
	if kept := gjson.ParseBytes(message.Extra[reasoningKey]); kept.Get("model").Str == m.endpoint.Profile.Name {
		encoded["reasoning_content"] = kept.Get("text").Str
	}
	return encoded
}

// content is a string where it can be, which is all that some servers take.
func content(parts []modelapi.Part) any {
	var texts []string
	var blocks []object
	for _, part := range parts {
		if part.Text != "" {
			texts = append(texts, part.Text)
			blocks = append(blocks, object{"type": "text", "text": part.Text})
		} else {
			blocks = append(blocks, object{
				"type":      "image_url",
				"image_url": object{"url": cmp.Or(part.URL, "data:"+part.MIMEType+";base64,"+part.Base64)},
			})
		}
	}
	if len(texts) == len(blocks) {
		return strings.Join(texts, "\n")
	}
	return blocks
}

package anthropic

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
)

type object = modelapi.Object

type turn struct {
	Role    string `json:"role"`
	Content []any  `json:"content"`
}

func (m *Model) encode(request agent.Request) ([]byte, error) {
	system, turns, err := encodeMessages(request)
	if err != nil {
		return nil, err
	}
	body := object{"model": m.endpoint.Profile.Name, "max_tokens": m.maxTokens, "messages": turns}
	if len(system) > 0 {
		body["system"] = system
	}
	var tools []object
	for _, spec := range request.Tools {
		tools = append(tools, object{
			"name":         spec.Name,
			"description":  spec.Description,
			"input_schema": modelapi.Schema(spec),
		})
	}
	if len(tools) > 0 {
		body["tools"] = tools
		if choice := request.ToolChoice; choice.Name != "" {
			body["tool_choice"] = object{"type": "tool", "name": choice.Name}
		} else if choice.Required {
			body["tool_choice"] = object{"type": "any"}
		}
	}
	if spec := request.ResponseSchema; spec != nil {
		body["output_config"] = object{"format": object{"type": "json_schema", "schema": modelapi.Schema(*spec)}}
	}
	return m.endpoint.Body(body)
}

// encodeMessages lifts system messages out, and joins neighbours of one role: all the results of
// a reply's calls must be in the turn that follows it.
func encodeMessages(request agent.Request) (system []any, turns []turn, err error) {
	system = content(graph.Message{Content: request.System})
	for _, message := range request.Messages {
		role := agent.RoleUser
		blocks := content(message)
		switch message.Role {
		case agent.RoleSystem, modelapi.RoleDeveloper:
			system = append(system, blocks...)
			blocks = nil
		case agent.RoleUser:
		case agent.RoleAssistant:
			role = agent.RoleAssistant
			blocks = assistantContent(message, blocks)
		case agent.RoleTool:
			result := object{
				"type":        "tool_result",
				"tool_use_id": callID(message.ToolCallID),
				"is_error":    message.Status == agent.StatusError,
			}
			if len(blocks) > 0 {
				result["content"] = blocks
			} else if message.Status == agent.StatusError {
				result["content"] = "Error" // the API refuses an empty one
			}
			blocks = []any{result}
		default:
			return nil, nil, modelapi.UnknownRole(message)
		}
		if last := len(turns) - 1; last >= 0 && turns[last].Role == role {
			turns[last].Content = append(turns[last].Content, blocks...)
		} else if len(blocks) > 0 {
			turns = append(turns, turn{role, blocks})
		}
	}
	return system, turns, nil
}

func assistantContent(message graph.Message, said []any) (blocks []any) {
	calls := modelapi.Calls(message)
	if len(said)+len(calls) == 0 {
		return nil
	}
	for _, thought := range gjson.ParseBytes(message.Extra[thinkingKey]).Array() {
		blocks = append(blocks, json.RawMessage(thought.Raw))
	}
	blocks = append(blocks, said...)
	for _, call := range calls {
		blocks = append(blocks, object{
			"type":  "tool_use",
			"id":    callID(call.ID),
			"name":  call.Name,
			"input": call.Args,
		})
	}
	return blocks
}

func content(message graph.Message) (blocks []any) {
	for _, part := range modelapi.Parts(message) {
		switch {
		case part.Text != "":
			blocks = append(blocks, object{"type": "text", "text": part.Text})
		case message.Status == agent.StatusError: // the API takes only text in an error
			blocks = append(blocks, object{"type": "text", "text": "[an image, which cannot be shown here]"})
		case part.URL != "":
			blocks = append(blocks, object{"type": "image", "source": object{"type": "url", "url": part.URL}})
		default:
			blocks = append(blocks, object{
				"type":   "image",
				"source": object{"type": "base64", "media_type": part.MIMEType, "data": part.Base64},
			})
		}
	}
	return blocks
}

var foreignInID = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// callID respells an id that another provider gave, in the characters that this one takes.
func callID(id string) string {
	return foreignInID.ReplaceAllStringFunc(id, func(char string) string { return fmt.Sprintf("_%x", char) })
}

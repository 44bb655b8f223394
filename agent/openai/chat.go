package openai

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
)

func (m *Model) askChat(ctx context.Context, request agent.Request, terms modelapi.Terms) (agent.Reply, error) {
	messages, err := m.endpoint.Read(request, terms, m.chatTakes)
	if err != nil {
		return agent.Reply{}, err
	}
	body := object{
		"model":          m.endpoint.Profile.Name,
		"messages":       m.chatMessages(messages, terms),
		"stream_options": object{"include_usage": true},
	}
	if len(request.Tools) > 0 {
		body["tools"] = chatTools(request)
	}
	if request.ToolChoice.Required {
		body["tool_choice"] = "required"
	}
	if spec := request.ResponseSchema; spec != nil {
		body["response_format"] = object{"type": "json_schema", "json_schema": format(*spec)}
	}
	if m.rules == openRouter {
		// It would otherwise cut the middle out of a prompt that is too long for a small model.
		body["plugins"] = []object{{"id": "context-compression", "enabled": false}}
		if strings.Contains(m.endpoint.Profile.Name, "anthropic/") {
			body["cache_control"] = object{"type": "ephemeral"}
		}
	}
	modelapi.Merge(body, m.endpoint.Params)
	body["stream"] = true
	d := &chatDraft{speech: modelapi.Speech{OnToken: request.OnToken}, avoidOllama: m.mayBeOllama.Load()}
	if err := m.stream(ctx, "chat/completions", body, d); err != nil {
		return agent.Reply{Usage: d.usage}, err
	}
	return d.reply(m.layout(ChatCompletions, terms)), nil
}

func (m *Model) layout(api API, terms modelapi.Terms) modelapi.Layout {
	return modelapi.Layout{API: string(api), Model: m.endpoint.Profile.Name, Restart: terms.NoEarlierReasoning}
}

func chatTools(request agent.Request) (tools []object) {
	for _, spec := range request.Tools {
		function := object{"name": spec.Name, "description": spec.Description, "parameters": spec.Schema}
		tools = append(tools, object{"type": "function", "function": function})
	}
	return tools
}

// chatTakes says what the API has a form for. Whether the model takes it is for the server to say.
func (m *Model) chatTakes(part modelapi.Part) bool {
	switch part.Kind {
	case modelapi.Image:
		return part.Location() != ""
	case modelapi.Audio:
		return part.Base64 != ""
	case modelapi.File:
		return part.URL == "" || m.rules == openRouter
	}
	return false
}

// withAttachmentsAfterResults moves the attachments of tools' messages, which can hold only text, into a
// message from the user that follows the last of the results.
func withAttachmentsAfterResults(messages []modelapi.Message) (moved []modelapi.Message) {
	var follower modelapi.Message
	follower.Role = agent.RoleUser
	for i, message := range messages {
		if message.Role == agent.RoleTool {
			message.Parts = slices.Clone(message.Parts)
			for at, part := range message.Parts {
				if part.Kind != modelapi.Text {
					follower.Parts = append(follower.Parts, part)
					message.Parts[at] = modelapi.Part{Kind: modelapi.Text, Text: "[" + part.Kind + ", which follows]"}
				}
			}
		}
		moved = append(moved, message)
		lastResult := i+1 == len(messages) || messages[i+1].Role != agent.RoleTool
		if lastResult && len(follower.Parts) > 0 {
			moved = append(moved, follower)
			follower.Parts = nil
		}
	}
	return moved
}

func (m *Model) chatMessages(messages []modelapi.Message, terms modelapi.Terms) (encoded []object) {
	messages = withAttachmentsAfterResults(messages)
	layouts := m.endpoint.Layouts(string(ChatCompletions), messages, terms)
	for i, message := range messages {
		next := object{"role": message.Role, "content": m.chatContent(message.Parts)}
		switch message.Role {
		case agent.RoleAssistant:
			m.addReply(next, message, layouts[i])
		case agent.RoleTool:
			next["tool_call_id"] = m.callID(message.ToolCallID)
		}
		encoded = append(encoded, next)
	}
	return encoded
}

// oldReasoningKey is where messages without a layout keep their `reasoning_content`.
const oldReasoningKey = "openai_reasoning"

// addReply gives a message the calls and the further fields that it came with.
func (m *Model) addReply(encoded object, message modelapi.Message, layout modelapi.Layout) {
	encoded["content"] = message.Text()
	var calls []object
	pieces, _ := layout.Pieces(message)
	for _, piece := range pieces {
		if piece.Call == nil {
			modelapi.Extend(encoded, piece.Block)
			continue
		}
		calls = append(calls, modelapi.Extend(object{
			"id":       m.callID(piece.Call.ID),
			"type":     "function",
			"function": object{"name": piece.Call.Name, "arguments": string(piece.Call.Args)},
		}, piece.Block))
	}
	if len(calls) > 0 {
		encoded["tool_calls"] = calls
	}
	if m.rules == gemini && len(calls) > 0 && calls[0]["extra_content"] == nil {
		// Gemini demands a signature, and documents this one for calls that it did not make.
		calls[0]["extra_content"] = object{"google": object{"thought_signature": "skip_thought_signature_validator"}}
	}
	if kept := gjson.ParseBytes(message.Extra[oldReasoningKey]); kept.Get("model").Str == m.endpoint.Profile.Name {
		encoded["reasoning_content"] = kept.Get("text").Str
	}
}

// audioFormats has the media types whose subtype is not the API's name for them.
var audioFormats = map[string]string{"mpeg": "mp3", "x-wav": "wav", "wave": "wav", "vnd.wave": "wav"}

// chatContent is a string where it can be, which is all that some servers take.
func (m *Model) chatContent(parts []modelapi.Part) any {
	var blocks []object
	onlyText := true
	for _, part := range parts {
		onlyText = onlyText && part.Kind == modelapi.Text
		kind := "file"
		var value any = object{"filename": fileName(part), "file_data": part.Location()}
		switch {
		case part.Kind == modelapi.Text:
			kind = "text"
			value = part.Text
		case part.Kind == modelapi.Audio:
			_, subtype, _ := strings.Cut(part.MIMEType, "/")
			kind = "input_audio"
			value = object{"data": part.Base64, "format": cmp.Or(audioFormats[subtype], subtype)}
		case part.Kind == modelapi.Image || m.rules == gemini: // Gemini has no type for files
			image := object{"url": part.Location()}
			if part.Detail != "" {
				image["detail"] = part.Detail
			}
			kind = "image_url"
			value = image
		case part.Location() == "":
			value = object{"file_id": part.FileID}
		}
		blocks = append(blocks, object{"type": kind, kind: value})
	}
	if onlyText {
		return modelapi.PlainText(parts)
	}
	return blocks
}

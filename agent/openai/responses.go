package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
)

func (m *Model) askResponses(ctx context.Context, request agent.Request, terms modelapi.Terms) (agent.Reply, error) {
	messages, err := m.endpoint.Read(request, terms, responsesTakes)
	if err != nil {
		return agent.Reply{}, err
	}
	body := object{"model": m.endpoint.Profile.Name, "input": m.items(messages, terms), "store": false}
	// With nothing stored, reasoning must travel with the conversation. A model that does not reason may refuse this.
	if !m.noReasoning.Load() {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	var tools []object
	for _, spec := range request.Tools {
		// Strict mode is the default here, and would make every optional argument required.
		tools = append(tools, object{
			"type": "function", "name": spec.Name, "description": spec.Description,
			"parameters": spec.Schema, "strict": false,
		})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	if request.ToolChoice.Required {
		body["tool_choice"] = "required"
	}
	if spec := request.ResponseSchema; spec != nil {
		form := format(*spec)
		form["type"] = "json_schema"
		body["text"] = object{"format": form}
	}
	modelapi.Merge(body, m.endpoint.Params)
	body["stream"] = true
	d := &responseDraft{speech: modelapi.Speech{OnToken: request.OnToken}}
	err = m.stream(ctx, "responses", body, d)
	if refusal, refused := errors.AsType[*modelapi.ProviderError](err); refused && refusal.Param == "include" {
		knew := m.noReasoning.Swap(true)
		if !knew {
			return m.askResponses(ctx, request, terms)
		}
	}
	if err != nil {
		return agent.Reply{Usage: d.usage}, err
	}
	return d.reply(m.layout(Responses, terms)), nil
}

func responsesTakes(part modelapi.Part) bool { return part.IsPicture() || part.Kind == modelapi.File }

func (m *Model) items(messages []modelapi.Message, terms modelapi.Terms) (items []object) {
	layouts := m.endpoint.Layouts(string(Responses), messages, terms)
	for i, message := range messages {
		switch message.Role {
		case agent.RoleAssistant:
			items = append(items, m.replyItems(message, layouts[i])...)
		case agent.RoleTool:
			id := m.callID(message.ToolCallID)
			items = append(items, object{"type": "function_call_output", "call_id": id, "output": input(message.Parts)})
		default:
			items = append(items, object{"type": "message", "role": message.Role, "content": input(message.Parts)})
		}
	}
	return items
}

// replyItems gives a reply back as it came. The API ties reasoning to the items after it by their ids, so
// a reply that has been changed goes without either.
func (m *Model) replyItems(message modelapi.Message, layout modelapi.Layout) (items []object) {
	pieces, intact := layout.Pieces(message)
	for _, piece := range pieces {
		block := piece.Block
		if !intact {
			block = json.RawMessage(gjson.GetBytes(block, "{phase}").Raw)
		}
		var item object
		switch {
		case piece.Call != nil:
			item = object{
				"type": "function_call", "call_id": m.callID(piece.Call.ID),
				"name": piece.Call.Name, "arguments": string(piece.Call.Args),
			}
		case piece.Text != "" && gjson.GetBytes(block, "id").Exists():
			text := object{"type": "output_text", "text": piece.Text, "annotations": []object{}}
			item = object{"type": "message", "role": agent.RoleAssistant, "content": []object{text}}
		case piece.Text != "":
			item = object{"type": "message", "role": agent.RoleAssistant, "content": piece.Text}
		case intact && len(block) > 0:
			item = object{}
		default:
			continue
		}
		items = append(items, modelapi.Extend(item, block))
	}
	return items
}

// input is a string where it can be.
func input(parts []modelapi.Part) any {
	var blocks []object
	onlyText := true
	for _, part := range parts {
		onlyText = onlyText && part.Kind == modelapi.Text
		block := object{"type": "input_" + part.Kind}
		switch {
		case part.Kind == modelapi.Text:
			block["text"] = part.Text
		case part.Location() == "":
			block["file_id"] = part.FileID
		case part.Kind == modelapi.Image:
			block["image_url"] = part.Location()
		case part.URL != "":
			block["file_url"] = part.URL
		default:
			block["filename"] = fileName(part)
			block["file_data"] = part.Location()
		}
		if part.Kind == modelapi.Image {
			block["detail"] = cmp.Or(part.Detail, "auto")
		}
		blocks = append(blocks, block)
	}
	if onlyText {
		return modelapi.PlainText(parts)
	}
	return blocks
}

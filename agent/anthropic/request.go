package anthropic

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
)

// api names the form of the blocks in a message's layout.
const api = "anthropic"

type object = modelapi.Object

type turn struct {
	Role    string   `json:"role"`
	Content []object `json:"content"`
}

// prompt is a request that is being put together.
type prompt struct {
	// body has all but the turns.
	body   object
	turns  []turn
	caches bool
	// prefix has seen all that a thinking block at this point is bound to.
	prefix hash.Hash
}

func (m *Model) compose(request agent.Request, terms modelapi.Terms) (*prompt, error) {
	messages, err := m.endpoint.Read(request, terms, takes)
	if err != nil {
		return nil, err
	}
	_, ownCaching := m.endpoint.Params["cache_control"]
	p := &prompt{body: m.settings(request, messages), caches: !ownCaching, prefix: sha256.New()}
	modelapi.Merge(p.body, m.endpoint.Params)
	if terms.NoThinking {
		delete(p.body, "thinking")
	}
	p.prefix.Write(modelapi.JSON([]any{p.body["system"], p.body["tools"]}))
	layouts := m.endpoint.Layouts(api, messages, terms)
	for i, message := range messages {
		switch message.Role {
		case agent.RoleUser:
			p.add(agent.RoleUser, content(message.Parts)...)
		case agent.RoleTool:
			p.add(agent.RoleUser, result(message))
		case agent.RoleAssistant:
			p.add(agent.RoleAssistant, m.assistant(message, layouts[i], p.digest())...)
		}
	}
	return p, nil
}

// settings lifts system messages out of the conversation.
func (m *Model) settings(request agent.Request, messages []modelapi.Message) object {
	body := object{"model": m.endpoint.Profile.Name, "max_tokens": m.maxTokens}
	var system, tools []object
	for _, message := range messages {
		if message.Role == agent.RoleSystem {
			system = append(system, content(message.Parts)...)
		}
	}
	if len(system) > 0 {
		body["system"] = system
	}
	for _, spec := range request.Tools {
		tools = append(tools, object{"name": spec.Name, "description": spec.Description, "input_schema": spec.Schema})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	if request.ToolChoice.Required {
		body["tool_choice"] = object{"type": "any"}
	}
	if spec := request.ResponseSchema; spec != nil {
		body["output_config"] = object{"format": object{"type": "json_schema", "schema": outputSchema(*spec)}}
	}
	return body
}

// add joins neighbours of one role, since all the results of a reply's calls must be in the turn that follows it.
func (p *prompt) add(role string, blocks ...object) {
	for _, block := range blocks {
		if len(p.turns) == 0 || p.turns[len(p.turns)-1].Role != role {
			p.turns = append(p.turns, turn{Role: role})
		}
		last := &p.turns[len(p.turns)-1]
		last.Content = append(last.Content, block)
		p.prefix.Write([]byte(role))
		p.prefix.Write(modelapi.JSON(block))
	}
}

func (p *prompt) digest() string { return modelapi.Digest(p.prefix.Sum(nil)) }

// encode marks for the cache the end of the system prompt, which threads share, and the user's last two
// turns. The earlier of those is where the last request ended, however many blocks have come since.
func (p *prompt) encode() ([]byte, error) {
	body := maps.Clone(p.body)
	turns := slices.Clone(p.turns)
	body["messages"] = turns
	if !p.caches {
		return modelapi.Encode(body)
	}
	for _, key := range []string{"system", "tools"} {
		if blocks, ours := body[key].([]object); ours {
			body[key] = marked(blocks)
			break
		}
	}
	marks := 2
	for i, t := range slices.Backward(turns) {
		if t.Role == agent.RoleUser && marks > 0 {
			turns[i].Content = marked(t.Content)
			marks--
		}
	}
	return modelapi.Encode(body)
}

func marked(blocks []object) []object {
	last := maps.Clone(blocks[len(blocks)-1])
	last["cache_control"] = object{"type": "ephemeral"}
	return append(slices.Clone(blocks[:len(blocks)-1]), last)
}

// oldThinkingKey is where messages without a layout keep their thinking blocks, which came first in them.
const oldThinkingKey = "anthropic_thinking"

func isThinking(piece modelapi.Piece) bool {
	kind := gjson.GetBytes(piece.Block, "type").Str
	return kind == "thinking" || kind == "redacted_thinking"
}

// assistant gives a reply back as it came, but without thinking that the model would refuse after this prefix.
func (m *Model) assistant(message modelapi.Message, layout modelapi.Layout, prefix string) []object {
	if !layout.Refused {
		for _, thought := range gjson.ParseBytes(message.Extra[oldThinkingKey]).Array() {
			layout.Slots = append(layout.Slots, modelapi.Slot{Block: json.RawMessage(thought.Raw)})
		}
	}
	pieces, intact := layout.Pieces(message)
	firstSaid := slices.IndexFunc(pieces, func(p modelapi.Piece) bool { return !isThinking(p) })
	if firstSaid < 0 {
		return nil
	}
	followsChange := !intact && slices.ContainsFunc(pieces[firstSaid:], isThinking)
	if m.binds && (layout.Prefix != prefix || followsChange) {
		pieces = slices.DeleteFunc(pieces, isThinking)
	}
	return blocksOf(pieces)
}

func blocksOf(pieces []modelapi.Piece) (blocks []object) {
	for _, piece := range pieces {
		block := object{}
		if call := piece.Call; call != nil {
			block = object{"type": "tool_use", "id": callID(call.ID), "name": call.Name, "input": call.Args}
		} else if piece.Text != "" {
			block = object{"type": "text", "text": piece.Text}
		}
		if piece.Text == "" || strings.TrimSpace(piece.Text) != "" { // the API refuses blank text
			blocks = append(blocks, modelapi.Extend(block, piece.Block))
		}
	}
	return blocks
}

func result(message modelapi.Message) object {
	failed := message.Status == agent.StatusError
	block := object{"type": "tool_result", "tool_use_id": callID(message.ToolCallID), "is_error": failed}
	parts := message.Parts
	if failed && len(parts) == 0 {
		parts = []modelapi.Part{{Kind: modelapi.Text, Text: "Error"}} // the API refuses an empty one
	}
	// The API takes only text in an error, so one with an attachment says in words that it is one.
	if failed && slices.ContainsFunc(parts, func(p modelapi.Part) bool { return p.Kind != modelapi.Text }) {
		block["is_error"] = false
		parts = slices.Concat([]modelapi.Part{{Kind: modelapi.Text, Text: "The call failed."}}, parts)
	}
	if len(parts) > 0 {
		block["content"] = content(parts)
	}
	return block
}

func takes(part modelapi.Part) bool {
	return part.IsPicture() || part.Kind == modelapi.File && (part.MIMEType == modelapi.PDF || part.MIMEType == "")
}

func content(parts []modelapi.Part) (blocks []object) {
	for _, part := range parts {
		source := object{"type": "file", "file_id": part.FileID}
		if part.Base64 != "" {
			source = object{"type": "base64", "media_type": part.MIMEType, "data": part.Base64}
		} else if part.URL != "" {
			source = object{"type": "url", "url": part.URL}
		}
		switch {
		case part.Kind == modelapi.Text:
			blocks = append(blocks, object{"type": "text", "text": part.Text})
		case part.Kind == modelapi.Image:
			blocks = append(blocks, object{"type": "image", "source": source})
		case part.Name != "":
			blocks = append(blocks, object{"type": "document", "source": source, "title": part.Name})
		default:
			blocks = append(blocks, object{"type": "document", "source": source})
		}
	}
	return blocks
}

var foreignInID = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// callID respells an id that another provider gave, in the characters that this one takes.
func callID(id string) string {
	return foreignInID.ReplaceAllStringFunc(id, func(char string) string { return fmt.Sprintf("_%x", char) })
}

package modelapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Object is part of a request's JSON. Schemas and arguments go into it as text, so that their key
// order and numbers reach the model unchanged.
type Object = map[string]any

// RoleDeveloper is OpenAI's newer name for the system role, which not every server knows.
const RoleDeveloper = "developer"

// Part is a piece of a message: text, or an image that is given by URL or by Base64.
type Part struct{ Text, URL, Base64, MIMEType string }

// Parts splits a message's content. Blank text, which providers refuse, is left out, and a block
// that cannot be sent is replaced by a remark.
func Parts(m graph.Message) []Part {
	var parts []Part
	text := func(text string) {
		if strings.TrimSpace(text) != "" {
			parts = append(parts, Part{Text: text})
		}
	}
	text(m.Content)
	for _, raw := range m.Blocks() {
		block := gjson.ParseBytes(raw)
		image := Part{URL: block.Get("url").Str, Base64: block.Get("base64").Str, MIMEType: block.Get("mime_type").Str}
		switch kind := block.Get("type").Str; {
		case block.Type == gjson.String:
			text(block.Str)
		case kind == "text":
			text(block.Get("text").Str)
		case kind == "image" && (image.URL != "" || image.Base64 != "" && showable[image.MIMEType]):
			parts = append(parts, image)
		default:
			text(fmt.Sprintf("[content that cannot be shown here: %s]", strings.TrimSpace(kind+" "+image.MIMEType)))
		}
	}
	return parts
}

var showable = map[string]bool{"image/png": true, "image/jpeg": true, "image/gif": true, "image/webp": true}

var foreignInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// Calls lists all that a message asked for, in a form that servers take back: a call that did not
// parse gets empty arguments, and a name that no tool could have is respelt.
func Calls(m graph.Message) []graph.ToolCall {
	calls := append([]graph.ToolCall(nil), m.ToolCalls...)
	for _, invalid := range m.InvalidToolCalls() {
		calls = append(calls, graph.ToolCall{ID: invalid.ID, Name: invalid.Name})
	}
	for i := range calls {
		calls[i].Name = cmp.Or(foreignInName.ReplaceAllString(conversation.Head(calls[i].Name, 64), "_"), "unnamed")
		if !gjson.ParseBytes(calls[i].Args).IsObject() {
			calls[i].Args = json.RawMessage("{}")
		}
	}
	return calls
}

// AddCall sorts a call into the reply's valid or invalid ones.
func AddCall(reply *agent.Reply, id, name, args string) {
	if strings.TrimSpace(args) == "" && reply.StopReason != agent.StopLength {
		args = "{}"
	}
	clean, err := conversation.Arguments([]byte(args))
	if err != nil {
		reply.InvalidToolCalls = append(reply.InvalidToolCalls, graph.InvalidToolCall{
			ID:    id,
			Name:  name,
			Args:  args,
			Error: err.Error(),
		})
		return
	}
	reply.ToolCalls = append(reply.ToolCalls, graph.ToolCall{ID: id, Name: name, Args: clean})
}

// Schema is a spec's schema with the keys that providers demand.
func Schema(spec tool.Spec) json.RawMessage {
	var members []jsontext.Member
	if clean, err := jsontext.Clean(spec.Schema); err == nil && clean[0] == '{' {
		members = jsontext.Members(clean)
	}
	for _, needed := range []jsontext.Member{
		{Key: "type", Value: []byte(`"object"`)},
		{Key: "properties", Value: []byte("{}")},
	} {
		if !gjson.GetBytes(spec.Schema, needed.Key).Exists() {
			members = append(members, needed)
		}
	}
	return jsontext.Object(members...)
}

// Speech gathers a reply's text, and passes each piece on.
type Speech struct {
	strings.Builder
	OnToken func(text string) error
}

// Say adds a piece.
func (s *Speech) Say(text string) error {
	s.WriteString(text)
	if text == "" || s.OnToken == nil {
		return nil
	}
	return s.OnToken(text)
}

// UnknownRole is the error for a message that no provider takes.
func UnknownRole(m graph.Message) error {
	return graph.Permanent(fmt.Errorf("message %q has the role %q; use system, user, assistant or tool", m.ID, m.Role))
}

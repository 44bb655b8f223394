package modelapi

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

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

// addCall sorts a call into the reply's valid or invalid ones.
func addCall(reply *agent.Reply, id, name, args string) {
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

// Fields lists the members of a value, of which there are none unless it is an object.
func Fields(value gjson.Result) jsontext.Fields { return rootOf([]byte(value.Raw)) }

// Rest is the object of the fields that are not named and not null. It is empty if there are none.
func Rest(fields jsontext.Fields, named ...string) json.RawMessage {
	rest := slices.DeleteFunc(
		fields.Without(named...),
		func(m jsontext.Member) bool { return string(m.Value) == "null" },
	)
	if len(rest) == 0 {
		return nil
	}
	return rest.Bytes()
}

// Extend adds to an object the members of a block that it lacks.
func Extend(object Object, block json.RawMessage) Object {
	for _, member := range rootOf(block) {
		if object[member.Key] == nil {
			object[member.Key] = json.RawMessage(member.Value)
		}
	}
	return object
}

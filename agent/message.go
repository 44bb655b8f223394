package agent

import (
	"encoding/json"
	"maps"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/tool"
)

// The roles of messages.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// The statuses of a tool's message.
const (
	StatusSuccess = "success"
	StatusError   = "error"
)

// User is a message from the user.
func User(text string) graph.Message { return graph.Message{Role: RoleUser, Content: text} }

// Assistant is a message from the model.
func Assistant(text string) graph.Message { return graph.Message{Role: RoleAssistant, Content: text} }

// Answer is the message that gives a call its result.
func Answer(call graph.ToolCall, result tool.Result) graph.Message {
	m := graph.Message{Role: RoleTool, Name: call.Name, ToolCallID: call.ID, Status: StatusSuccess}
	if result.IsError {
		m.Status = StatusError
	}
	return m.WithContent(result.Content).With("artifact", result.Artifact)
}

// Message returns the reply as it is kept in a conversation.
func (r Reply) Message() graph.Message {
	m := graph.Message{Role: RoleAssistant, Content: r.Text, ToolCalls: r.ToolCalls, Extra: maps.Clone(r.Extra)}
	if len(r.InvalidToolCalls) > 0 {
		m = m.With("invalid_tool_calls", plainJSON(r.InvalidToolCalls))
	}
	if r.Usage != (graph.Usage{}) {
		r.Usage.TotalTokens = max(r.Usage.TotalTokens, r.Usage.InputTokens+r.Usage.OutputTokens)
		m = m.With("usage_metadata", plainJSON(r.Usage))
	}
	if r.StopReason != "" {
		m = m.With("response_metadata", plainJSON(map[string]StopReason{"finish_reason": r.StopReason}))
	}
	return m
}

// plainJSON encodes a value that holds only strings, numbers and JSON that has been checked.
func plainJSON(v any) json.RawMessage {
	text, _ := jsontext.Marshal(v)
	return text
}

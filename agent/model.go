package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// Model is a language model. It must be safe for concurrent use.
type Model interface {
	// Generate returns the model's next message. It must not change the request. Its error
	// matches [*RateLimitError], [ErrContextOverflow] or [ErrBrokenStream] where one applies,
	// is marked with graph.Permanent if trying again cannot help, and never holds a key. With an
	// error, the reply's Usage counts what the call has spent all the same.
	Generate(ctx context.Context, request Request) (Reply, error)
}

// Request is what a model is asked.
type Request struct {
	// System is the system prompt. Messages may hold further ones.
	System string
	// Messages is the conversation. Each of a message's ToolCalls and InvalidToolCalls is
	// answered by one of the tool messages that directly follow it, and there are no others.
	Messages []graph.Message
	Tools    []tool.Spec
	// ToolChoice says whether the model must call a tool.
	ToolChoice ToolChoice
	// ResponseSchema, unless nil, asks for a final text that is JSON and fits the schema.
	ResponseSchema *tool.Spec
	// OnToken, unless nil, gets each piece of the reply's text as it arrives, one at a time. An
	// error from it ends the call.
	OnToken func(text string) error
}

// ToolChoice constrains a model's use of tools. The zero value leaves it free.
type ToolChoice struct {
	// Required makes it call some tool.
	Required bool
	// Name makes it call this tool.
	Name string
}

// Reply is a model's answer.
type Reply struct {
	Text string
	// ToolCalls have a JSON object as their arguments. An agent replaces missing and repeated ids.
	ToolCalls []graph.ToolCall
	// InvalidToolCalls are those whose arguments are not a JSON object.
	InvalidToolCalls []graph.InvalidToolCall
	Usage            graph.Usage
	StopReason       StopReason
	// Extra holds further keys for the stored message, such as reasoning that the provider needs
	// back. They return in Message.Extra of later requests.
	Extra map[string]json.RawMessage
}

// StopReason says why a model stopped. One that is not listed is in the provider's own words.
type StopReason string

// The common reasons.
const (
	StopEnd       StopReason = "stop"
	StopToolCalls StopReason = "tool_calls"
	StopLength    StopReason = "length"
	StopRefusal   StopReason = "refusal"
	// StopPaused is that of a model whose provider is still running tools of its own.
	StopPaused StopReason = "pause_turn"
)

// Profile is what a model knows of itself. Any field may be empty.
type Profile struct {
	// Provider is a name such as "openai", and Name is the model's.
	Provider, Name string
	// ContextWindow is the most tokens that a request may hold.
	ContextWindow int
	// StructuredOutput says that the model keeps to Request.ResponseSchema, even beside tools.
	StructuredOutput bool
}

// ProfileOf returns the result of the model's optional method `Profile() Profile`.
func ProfileOf(model Model) Profile {
	if described, ok := model.(interface{ Profile() Profile }); ok {
		return described.Profile()
	}
	return Profile{}
}

var (
	// ErrContextOverflow means that the request is longer than the model's context window.
	ErrContextOverflow = errors.New("the request is too long for the model")
	// ErrBrokenStream means that a reply stopped before its end.
	ErrBrokenStream = errors.New("the model's reply broke off")
	// ErrNoToolCall means that a model which cannot be forced to call a tool did not do so when asked.
	ErrNoToolCall = errors.New("the model did not call the tool that it was asked to")
)

// RateLimitError means that the provider wants fewer requests.
type RateLimitError struct {
	// RetryAfter is how long the provider asked to wait, or 0.
	RetryAfter time.Duration
	// Err is the provider's own account, or nil.
	Err error
}

func (e *RateLimitError) Error() string {
	text := "the model's rate limit is reached"
	if e.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry after %s)", e.RetryAfter)
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *RateLimitError) Unwrap() error { return e.Err }

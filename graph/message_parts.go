package graph

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/tidwall/gjson"
)

// InvalidToolCall is a tool call whose arguments did not parse.
type InvalidToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is the text that the model wrote.
	Args  string `json:"args"`
	Error string `json:"error,omitempty"`
}

// Usage counts the tokens of a model call.
type Usage struct {
	// InputTokens includes those that were read from a cache.
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	TotalTokens  int `json:"total_tokens"`
	// The details count parts of InputTokens and of OutputTokens.
	InputDetails  InputDetails  `json:"input_token_details,omitzero"`
	OutputDetails OutputDetails `json:"output_token_details,omitzero"`
}

// InputDetails counts the input tokens that were read from the provider's cache, and those that were written to it.
type InputDetails struct {
	CacheRead     int `json:"cache_read,omitempty"`
	CacheCreation int `json:"cache_creation,omitempty"`
}

// OutputDetails counts the output tokens that the model spent on reasoning.
type OutputDetails struct {
	Reasoning int `json:"reasoning,omitempty"`
}

// Plus adds two counts.
func (u Usage) Plus(other Usage) Usage {
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.TotalTokens += other.TotalTokens
	u.InputDetails.CacheRead += other.InputDetails.CacheRead
	u.InputDetails.CacheCreation += other.InputDetails.CacheCreation
	u.OutputDetails.Reasoning += other.OutputDetails.Reasoning
	return u
}

// With returns a copy whose Extra has key set to a JSON value, or lacks it if value is empty.
func (m Message) With(key string, value json.RawMessage) Message {
	m.Extra = maps.Clone(m.Extra)
	delete(m.Extra, key)
	if len(value) > 0 {
		m.keep(key, string(value))
	}
	return m
}

// WithContent returns a copy whose content is a JSON string, or a list of blocks such as
// {"type": "text", "text": "…"} and {"type": "image", "base64": "…", "mime_type": "…"}.
func (m Message) WithContent(content json.RawMessage) Message {
	m.Content = ""
	if parsed := gjson.ParseBytes(content); parsed.Type == gjson.String {
		m.Content = parsed.Str
		content = nil
	}
	return m.With("content", content)
}

// Blocks returns the content if it is a list of blocks, and otherwise nil.
func (m Message) Blocks() []json.RawMessage {
	if m.Content != "" {
		return nil
	}
	return extra[[]json.RawMessage](m, "content")
}

// Text returns the content, or the text blocks in it with a line break between them.
func (m Message) Text() string {
	blocks := m.Blocks()
	if blocks == nil {
		return m.Content
	}
	var texts []string
	for _, text := range blocks {
		if block := gjson.ParseBytes(text); block.Type == gjson.String {
			texts = append(texts, block.Str)
		} else if block.Get("type").Str == "text" {
			texts = append(texts, block.Get("text").Str)
		}
	}
	return strings.Join(texts, "\n")
}

// InvalidToolCalls returns the key `invalid_tool_calls` of a model's message.
func (m Message) InvalidToolCalls() []InvalidToolCall {
	return extra[[]InvalidToolCall](m, "invalid_tool_calls")
}

// Usage returns the key `usage_metadata` of a model's message.
func (m Message) Usage() Usage { return extra[Usage](m, "usage_metadata") }

// Artifact returns the key `artifact` of a tool's message. It is for programs, not for models.
func (m Message) Artifact() json.RawMessage { return m.Extra["artifact"] }

// extra is zero if the key is missing or holds something else.
func extra[T any](m Message, key string) T {
	var zero, value T
	text := m.Extra[key]
	if len(text) == 0 {
		return zero
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return zero
	}
	return value
}

package graph

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/reduce"
)

// Message is an item of a channel with the `messages` reducer.
type Message struct {
	// ID is given by the reducer if it is empty. Writing a known ID replaces that message.
	ID string `json:"id,omitempty"`
	// Role is "user", "assistant", "system" or "tool".
	Role       string     `json:"role,omitempty"`
	Content    string     `json:"content"`
	Name       string     `json:"name,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	// Extra keeps the keys that have no field, and "content" when it is not a string. A
	// Content that is not empty takes the place of that one.
	Extra map[string]json.RawMessage `json:"-"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// RemoveMessage is written to delete the message with an id.
func RemoveMessage(id string) Message { return Message{ID: id, Role: reduce.RoleRemove} }

// RemoveAllMessages is written to delete every message before it.
func RemoveAllMessages() Message { return RemoveMessage(reduce.RemoveAll) }

// MarshalJSON writes the fields and Extra as one object.
func (m Message) MarshalJSON() ([]byte, error) {
	text := []byte("{")
	if m.Role != "" {
		text = append(jsontext.AppendKey(text, "role"), jsontext.Quote(m.Role)...)
	}
	content := m.Extra["content"]
	if content == nil || m.Content != "" {
		content = jsontext.Quote(m.Content)
	}
	text = append(jsontext.AppendKey(text, "content"), content...)
	for _, field := range [][2]string{{"name", m.Name}, {"tool_call_id", m.ToolCallID}} {
		if field[1] != "" {
			text = append(jsontext.AppendKey(text, field[0]), jsontext.Quote(field[1])...)
		}
	}
	if len(m.ToolCalls) > 0 {
		calls, err := jsontext.Marshal(m.ToolCalls)
		if err != nil {
			return nil, err
		}
		text = append(jsontext.AppendKey(text, "tool_calls"), calls...)
	}
	for _, key := range slices.Sorted(maps.Keys(m.Extra)) {
		if key != "content" {
			text = append(jsontext.AppendKey(text, key), m.Extra[key]...)
		}
	}
	// The reducer puts a new id last. Doing the same keeps a list that is written back unchanged.
	if m.ID != "" {
		text = append(jsontext.AppendKey(text, "id"), jsontext.Quote(m.ID)...)
	}
	return append(text, '}'), nil
}

// UnmarshalJSON reads an object, or a string as a user's message.
func (m *Message) UnmarshalJSON(text []byte) (err error) {
	*m = Message{}
	parsed := gjson.ParseBytes(text)
	if !parsed.IsObject() {
		m.Role = "user"
		return json.Unmarshal(text, &m.Content)
	}
	parsed.ForEach(func(key, v gjson.Result) bool {
		switch field := m.field(key.Str); {
		case field != nil && v.Type == gjson.String:
			*field = v.Str
		case field != nil && v.Type == gjson.Null:
		case key.Str == "tool_calls":
			err = json.Unmarshal([]byte(v.Raw), &m.ToolCalls)
		default:
			if m.Extra == nil {
				m.Extra = map[string]json.RawMessage{}
			}
			m.Extra[key.Str] = json.RawMessage(v.Raw)
		}
		return err == nil
	})
	return err
}

func (m *Message) field(key string) *string {
	switch key {
	case "id":
		return &m.ID
	case "role":
		return &m.Role
	case "content":
		return &m.Content
	case "name":
		return &m.Name
	case "tool_call_id":
		return &m.ToolCallID
	}
	return nil
}

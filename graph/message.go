package graph

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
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
	// Status is "success" or "error" on a tool's message.
	Status string `json:"status,omitempty"`
	// Extra keeps the keys that have no field, and the values that their field cannot hold, such
	// as a "content" that is not a string. A field that has been changed takes their place.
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
	calls, err := m.encodeCalls()
	if err != nil {
		return nil, err
	}
	var members []jsontext.Member
	add := func(key string, text []byte) {
		if len(text) > 0 {
			members = append(members, jsontext.Member{Key: key, Value: text})
		}
	}
	for _, key := range []string{"role", "content", "name", "tool_call_id", "status"} {
		add(key, m.encodeField(key))
	}
	add("tool_calls", calls)
	for _, key := range slices.Sorted(maps.Keys(m.Extra)) {
		if m.field(key) == nil && key != "tool_calls" {
			text, _ := m.Extra[key].MarshalJSON() // it only turns nil into null
			add(key, text)
		}
	}
	// The reducer puts a new id last. Doing the same keeps a list that is written back unchanged.
	add("id", m.encodeField("id"))
	return jsontext.Object(members...), nil
}

func (m *Message) encodeField(key string) []byte {
	if text := *m.field(key); text != "" || key == "content" && len(m.Extra[key]) == 0 {
		return jsontext.Quote(text)
	}
	return m.Extra[key]
}

// encodeCalls gives the calls as they were read, unless they have been changed since.
func (m *Message) encodeCalls() ([]byte, error) {
	var read []ToolCall
	kept := m.Extra["tool_calls"]
	if err := json.Unmarshal(kept, &read); err == nil && reflect.DeepEqual(read, m.ToolCalls) {
		return kept, nil
	}
	if len(m.ToolCalls) == 0 {
		return nil, nil
	}
	return jsontext.Marshal(m.ToolCalls)
}

// UnmarshalJSON reads an object, or a string as a user's message.
func (m *Message) UnmarshalJSON(text []byte) (err error) {
	parsed := gjson.ParseBytes(text)
	if parsed.Raw == "null" {
		return nil
	}
	*m = Message{}
	if !parsed.IsObject() {
		m.Role = "user"
		return json.Unmarshal(text, &m.Content)
	}
	parsed.ForEach(func(key, v gjson.Result) bool {
		switch field := m.field(key.Str); {
		case field != nil && v.Type == gjson.String:
			*field = v.Str
		case field != nil && v.Type == gjson.Null && key.Str != "content":
		case key.Str == "tool_calls":
			err = json.Unmarshal([]byte(v.Raw), &m.ToolCalls)
			if hasForeignKeys(v) {
				m.keep(key.Str, v.Raw)
			}
		default:
			m.keep(key.Str, v.Raw)
		}
		return err == nil
	})
	return err
}

func (m *Message) keep(key, text string) {
	if m.Extra == nil {
		m.Extra = map[string]json.RawMessage{}
	}
	m.Extra[key] = json.RawMessage(text)
}

// hasForeignKeys reports whether a list of calls has keys that ToolCall would lose.
func hasForeignKeys(calls gjson.Result) (found bool) {
	for _, call := range calls.Array() {
		call.ForEach(func(key, _ gjson.Result) bool {
			found = found || !slices.Contains([]string{"id", "name", "args"}, key.Str)
			return !found
		})
	}
	return found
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
	case "status":
		return &m.Status
	}
	return nil
}

package langchain

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
)

// types maps both names of each kind of message to LangChain's.
var types = map[string]string{
	"user": "human", "human": "human", "assistant": "ai", "ai": "ai", "system": "system", "developer": "system",
	"tool": "tool", "function": "function", "remove": "remove",
}

// Messages applies Message to a list of them, or to one.
func Messages(text []byte) []byte {
	if jsontext.IsList(text) {
		return jsontext.MapItems(text, Message)
	}
	return Message(text)
}

// Message gives a message that has a `role` LangChain's `type` and fields. Anything else stays as it is.
func Message(text []byte) []byte {
	if !jsontext.IsObject(text) {
		return text
	}
	members := jsontext.Fields(jsontext.Members(reduce.Unwrapped(text)))
	kind := types[cmp.Or(members.Text("role"), members.Text("type"))]
	if kind == "" || strings.HasPrefix(strings.ToLower(members.Text("type")), "chat") {
		return text
	}
	typed := append(jsontext.Fields{{Key: "type", Value: jsontext.Quote(kind)}}, members.Without("role", "type")...)
	return complete(typed).Bytes()
}

// complete adds the fields that clients expect every message of its type to have.
func complete(m jsontext.Fields) jsontext.Fields {
	m = m.WithDefault("content", `""`).WithDefault("additional_kwargs", "{}").WithDefault("response_metadata", "{}")
	m = m.WithDefault("name", "null")
	switch kind := m.Text("type"); kind {
	case "tool", "ToolMessageChunk":
		m = m.WithDefault("status", `"success"`).WithDefault("artifact", "null")
	case "ai", "AIMessageChunk":
		m = m.WithDefault("usage_metadata", "null")
		if calls := m.Get("tool_calls"); jsontext.IsList(calls) {
			m = m.With("tool_calls", jsontext.MapItems(calls, toolCall))
		}
		m = m.WithDefault("tool_calls", "[]").WithDefault("invalid_tool_calls", "[]")
		if kind != "ai" {
			m = m.WithDefault("tool_call_chunks", "[]")
		}
	}
	return m
}

// toolCall also reads OpenAI's form, which a node may have written.
func toolCall(text []byte) []byte {
	if !jsontext.IsObject(text) {
		return text
	}
	call := jsontext.Fields(jsontext.Members(text))
	if function := gjson.ParseBytes(call.Get("function")); function.IsObject() {
		call = call.Without("function", "type")
		call = call.With("name", jsontext.Quote(function.Get("name").Str))
		call = call.With("args", arguments(function.Get("arguments").Str))
	}
	return call.WithDefault("args", "{}").WithDefault("type", `"tool_call"`).Bytes()
}

// arguments gives an empty object for text that is not yet a whole one.
func arguments(text string) []byte {
	if clean, err := jsontext.Clean([]byte(text)); err == nil && clean[0] == '{' {
		return clean
	}
	return []byte("{}")
}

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
	if startsWith(text, '[') {
		return eachItem(text, Message)
	}
	return Message(text)
}

// Message gives a message that has a `role` LangChain's `type` and fields. Anything else stays as it is.
func Message(text []byte) []byte {
	if !startsWith(text, '{') {
		return text
	}
	members := object(jsontext.Members(reduce.Unwrapped(text)))
	kind := types[cmp.Or(members.text("role"), members.text("type"))]
	if kind == "" || strings.HasPrefix(strings.ToLower(members.text("type")), "chat") {
		return text
	}
	return complete(append(object{{Key: "type", Value: jsontext.Quote(kind)}}, members.without("role", "type")...)).bytes()
}

// complete adds the fields that clients expect every message of its type to have.
func complete(m object) object {
	m = m.withDefault("content", `""`).withDefault("additional_kwargs", "{}").withDefault("response_metadata", "{}")
	m = m.withDefault("name", "null")
	switch kind := m.text("type"); kind {
	case "tool", "ToolMessageChunk":
		m = m.withDefault("status", `"success"`).withDefault("artifact", "null")
	case "ai", "AIMessageChunk":
		m = m.withDefault("usage_metadata", "null")
		if calls := m.get("tool_calls"); startsWith(calls, '[') {
			m = m.with("tool_calls", eachItem(calls, toolCall))
		}
		if m = m.withDefault("tool_calls", "[]").withDefault("invalid_tool_calls", "[]"); kind != "ai" {
			m = m.withDefault("tool_call_chunks", "[]")
		}
	}
	return m
}

// toolCall also reads OpenAI's form, which a node may have written.
func toolCall(text []byte) []byte {
	if !startsWith(text, '{') {
		return text
	}
	call := object(jsontext.Members(text))
	if function := gjson.ParseBytes(call.get("function")); function.IsObject() {
		call = call.without("function", "type").with("name", jsontext.Quote(function.Get("name").Str)).with("args", arguments(function.Get("arguments").Str))
	}
	return call.withDefault("args", "{}").withDefault("type", `"tool_call"`).bytes()
}

// arguments gives an empty object for text that is not yet a whole one.
func arguments(text string) []byte {
	if clean, err := jsontext.Clean([]byte(text)); err == nil && clean[0] == '{' {
		return clean
	}
	return []byte("{}")
}

package reduce

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/value"
)

// notFinished is what a model is told of a tool call that has no result.
const notFinished = "This call did not finish before new input arrived, so its outcome is unknown."

func isToolResult(message []byte) bool {
	return cmp.Or(gjson.GetBytes(message, "role").Str, gjson.GetBytes(message, "type").Str) == "tool"
}

// AnswersToolCalls reports whether all the messages that a write adds to old, which may be nil, are results of tools.
// It is false if there are none.
func AnswersToolCalls(old *value.Value, w Write) bool {
	added := NewMessages(old, w)
	return len(added) > 0 && !slices.ContainsFunc(added, func(message []byte) bool { return !isToolResult(message) })
}

// ThroughToolResults lists the messages that a write adds to old, which may be nil, up to the last result of a tool. It
// gives nil if there is none. Models refuse a conversation in which a call has no result, so each such call gets one
// that says so.
func ThroughToolResults(old *value.Value, w Write) *value.Value {
	added := NewMessages(old, w)
	for len(added) > 0 && !isToolResult(added[len(added)-1]) {
		added = added[:len(added)-1]
	}
	if len(added) == 0 {
		return nil
	}
	var open []gjson.Result
	for _, message := range added {
		if !isToolResult(message) {
			open = gjson.GetBytes(message, "tool_calls").Array()
			continue
		}
		answered := gjson.GetBytes(message, "tool_call_id").Str
		open = slices.DeleteFunc(open, func(call gjson.Result) bool { return call.Get("id").Str == answered })
	}
	for _, call := range open {
		added = append(added, jsontext.Object(
			jsontext.Member{Key: "role", Value: jsontext.Quote("tool")},
			jsontext.Member{Key: "content", Value: jsontext.Quote(notFinished)},
			jsontext.Member{Key: "tool_call_id", Value: jsontext.Quote(call.Get("id").Str)},
			jsontext.Member{Key: "name", Value: jsontext.Quote(call.Get("name").Str)},
			jsontext.Member{Key: "status", Value: jsontext.Quote("error")},
		))
	}
	return value.New(jsontext.List(added))
}

package langchain

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// Draft adds up the chunks of one message. Its zero value is ready.
type Draft struct{ fields map[string]any }

// growing is a string that chunks are added to.
type growing struct{ strings.Builder }

func (g *growing) MarshalJSON() ([]byte, error) { return jsontext.Quote(g.String()), nil }

// streamedKeys name the strings that come in pieces. Any other keeps its latest value.
var streamedKeys = []string{
	"content", "text", "args", "arguments", "thinking", "reasoning", "reasoning_content", "partial_json", "signature",
}

// Add takes a chunk that has been through Message.
func (d *Draft) Add(chunk []byte) {
	decoded, _ := jsontext.Decode(chunk) // it is clean
	if fields, ok := decoded.(map[string]any); ok {
		if calls, _ := fields["tool_call_chunks"].([]any); len(calls) > 0 {
			// These are guesses from this chunk's piece of the arguments.
			delete(fields, "tool_calls")
			delete(fields, "invalid_tool_calls")
		}
		d.fields, _ = merge("", d.fields, fields).(map[string]any)
	}
}

func merge(key string, held, next any) any {
	switch next := next.(type) {
	case nil:
		return held
	case string:
		return mergeText(key, held, next)
	case []any:
		if key == "tool_calls" { // each is whole, and its arguments are the caller's own
			calls, _ := held.([]any)
			return append(calls, next...)
		}
		return mergeList(held, next)
	case map[string]any:
		fields, _ := held.(map[string]any)
		if fields == nil {
			fields = map[string]any{}
		}
		for name, value := range next {
			fields[name] = merge(name, fields[name], value)
		}
		return fields
	}
	return next
}

func mergeText(key string, held any, next string) any {
	if held != nil && next == "" {
		return held
	}
	if !slices.Contains(streamedKeys, key) {
		return next
	}
	if blocks, ok := held.([]any); ok {
		return append(blocks, map[string]any{"type": "text", "text": next})
	}
	text, ok := held.(*growing)
	if !ok {
		text = &growing{}
	}
	text.WriteString(next)
	return text
}

// mergeList joins the items that have the same index.
func mergeList(held any, next []any) []any {
	items, ok := held.([]any)
	if !ok {
		items = []any{}
	}
	if text, ok := held.(*growing); ok && text.Len() > 0 {
		items = append(items, map[string]any{"type": "text", "text": text})
	}
	for _, item := range next {
		place := -1
		if index := indexOf(item); index != "" {
			place = slices.IndexFunc(items, func(other any) bool { return indexOf(other) == index })
		}
		if place < 0 {
			items = append(items, merge("", nil, item))
			continue
		}
		delete(item.(map[string]any), "type") // a delta may have a type of its own
		items[place] = merge("", items[place], item)
	}
	return items
}

func indexOf(item any) string {
	fields, _ := item.(map[string]any)
	if number, ok := fields["index"].(json.Number); ok {
		return number.String()
	}
	name, _ := fields["index"].(string)
	return name
}

// Message returns the message so far.
func (d *Draft) Message() []byte {
	fields := map[string]any{}
	maps.Copy(fields, d.fields)
	if fields["type"] == "AIMessageChunk" {
		fields["type"] = "ai"
	}
	if chunks, _ := fields["tool_call_chunks"].([]any); len(chunks) > 0 {
		var calls []any
		for _, chunk := range chunks {
			call, _ := chunk.(map[string]any)
			args, ok := call["args"].(*growing)
			if !ok {
				args = &growing{}
			}
			calls = append(calls, map[string]any{
				"id":   call["id"],
				"name": call["name"],
				"args": json.RawMessage(argumentsSoFar(args.String())),
			})
		}
		fields["tool_calls"] = calls
	}
	delete(fields, "tool_call_chunks")
	delete(fields, "chunk_position")
	text, _ := jsontext.Marshal(fields) // it was decoded from JSON
	return Message(text)
}

// argumentsSoFar closes the JSON that a model is still writing, so that a page can show a call as it
// grows. A member that cannot be closed yet is left out.
func argumentsSoFar(text string) []byte {
	var closers []byte
	// whole is where the last member or item that has begun starts, and closersThere is what closes that much.
	whole := 0
	closersThere := 0
	inString := false
	// escapeAt is where an unfinished escape starts, or -1.
	escapeAt := -1
	for i := range len(text) {
		switch c := text[i]; {
		case inString && escapeAt >= 0:
			if text[escapeAt+1] != 'u' || i == escapeAt+len(`\u0000`)-1 {
				escapeAt = -1
			}
		case inString && c == '\\':
			escapeAt = i
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			closers = append(closers, map[byte]byte{'{': '}', '[': ']'}[c])
			whole = i + 1
			closersThere = len(closers)
		case (c == '}' || c == ']') && len(closers) > 0:
			closers = closers[:len(closers)-1]
			whole = i + 1
			closersThere = len(closers)
		case c == ',':
			whole = i
			closersThere = len(closers)
		}
	}
	closed := func(text string, closers []byte) string {
		closers = slices.Clone(closers)
		slices.Reverse(closers)
		return text + string(closers)
	}
	longest := text
	if escapeAt >= 0 {
		longest = text[:escapeAt]
	}
	if inString {
		longest += `"`
	}
	if all := closed(longest, closers); json.Valid([]byte(all)) {
		return arguments(all)
	}
	return arguments(closed(text[:whole], closers[:closersThere]))
}

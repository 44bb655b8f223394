// Package jsontext works on JSON as text, so that numbers and key order stay as written.
package jsontext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxDepth is the deepest that a value may nest.
const MaxDepth = 200

// ErrTooDeep is returned for a value nested past MaxDepth.
var ErrTooDeep = fmt.Errorf("it nests deeper than the limit of %d", MaxDepth)

// Clean checks text from outside and strips its white space. The package's other functions
// take clean text only.
func Clean(text []byte) ([]byte, error) {
	if tooDeep(text) {
		return nil, ErrTooDeep
	}
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8")
	}
	clean := bytes.NewBuffer(make([]byte, 0, len(text)))
	if err := json.Compact(clean, text); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return clean.Bytes(), nil
}

func tooDeep(text []byte) bool {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= MaxDepth {
		return false
	}
	depth := 0
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
			if depth > MaxDepth {
				return true
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return false
}

// Member is one key of an object, with its value's text.
type Member struct {
	Key   string
	Value []byte
}

// Members splits an object. A repeated key keeps its first place and its last value. The values
// share the object's memory.
func Members(object []byte) []Member {
	var members []Member
	places := map[string]int{}
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		text := slices.Clip(object[value.Index : value.Index+len(value.Raw)])
		if place, seen := places[key.Str]; seen {
			members[place].Value = text
		} else {
			places[key.Str] = len(members)
			members = append(members, Member{key.Str, text})
		}
		return true
	})
	return members
}

// Find returns the value of the member with a key, or nil.
func Find(members []Member, key string) []byte {
	for _, m := range members {
		if m.Key == key {
			return m.Value
		}
	}
	return nil
}

// Items splits a list. The items share the list's memory.
func Items(list []byte) [][]byte {
	var items [][]byte
	gjson.ParseBytes(list).ForEach(func(_, item gjson.Result) bool {
		items = append(items, slices.Clip(list[item.Index:item.Index+len(item.Raw)]))
		return true
	})
	return items
}

// Object joins members.
func Object(members ...Member) []byte {
	size := 2
	for _, m := range members {
		size += len(m.Key) + len(m.Value) + 4
	}
	text := append(make([]byte, 0, size), '{')
	for _, m := range members {
		text = append(AppendKey(text, m.Key), m.Value...)
	}
	return append(text, '}')
}

// AppendKey starts a member of the unfinished object at the end of text.
func AppendKey(text []byte, key string) []byte {
	if text[len(text)-1] != '{' {
		text = append(text, ',')
	}
	return append(append(text, Quote(key)...), ':')
}

// List joins items.
func List(items [][]byte) []byte {
	return bytes.Join([][]byte{[]byte("["), bytes.Join(items, []byte(",")), []byte("]")}, nil)
}

// Quote encodes a string.
func Quote(s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			text, _ := Marshal(s) // a string always encodes
			return text
		}
	}
	return append(append(append(make([]byte, 0, len(s)+2), '"'), s...), '"')
}

// Unquote decodes a string, and reports whether text is one.
func Unquote(text []byte) (string, bool) {
	result := gjson.ParseBytes(text)
	return result.Str, result.Type == gjson.String
}

// Marshal is json.Marshal without the escapes that are meant for HTML.
func Marshal(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return text.Bytes()[:text.Len()-1], nil
}

// Decode parses text into maps, slices and json.Number values.
func Decode(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var v any
	err := decoder.Decode(&v)
	return v, err
}

// Canonical sorts keys and unifies escapes, so that equal values have equal text.
func Canonical(text []byte) []byte {
	v, _ := Decode(text) // clean text decodes, and what was decoded encodes
	canonical, _ := Marshal(v)
	return canonical
}

// Kind names the type of the value whose text starts with first, for an error message.
func Kind(first byte) string {
	switch first {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	default:
		return "a number"
	}
}

// Package jsontext works on JSON as text, so that numbers and key order stay as written.
package jsontext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxDepth is the deepest that a value may nest.
const MaxDepth = 200

// ErrTooDeep is returned for a value nested past MaxDepth.
var ErrTooDeep = fmt.Errorf("it nests deeper than the limit of %d", MaxDepth)

// Clean checks text from outside and strips its white space. It may return text itself. The package's other
// functions take clean text only.
func Clean(text []byte) ([]byte, error) {
	depth, hasSpace := survey(text)
	switch {
	case depth > MaxDepth:
		return nil, ErrTooDeep
	case !utf8.Valid(text):
		return nil, errors.New("it is not UTF-8")
	case !hasSpace && gjson.ValidBytes(text):
		return slices.Clip(text), nil // as nearly all that workers send is
	}
	clean := bytes.NewBuffer(make([]byte, 0, len(text)))
	if err := json.Compact(clean, text); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return clean.Bytes(), nil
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
	var places map[string]int
	for part := range parts(object, '{') {
		member := memberOf(part)
		if len(members) == fewMembers && places == nil {
			places = placesOf(members)
		}
		place, isRepeat := places[member.Key]
		if places == nil {
			place = slices.IndexFunc(members, func(m Member) bool { return m.Key == member.Key })
			isRepeat = place >= 0
		}
		if isRepeat {
			members[place] = member
			continue
		}
		if places != nil {
			places[member.Key] = len(members)
		}
		if members == nil {
			members = make([]Member, 0, fewMembers)
		}
		members = append(members, member)
	}
	return members
}

// fewMembers is how many are searched more quickly than they are indexed.
const fewMembers = 12

func placesOf(members []Member) map[string]int {
	places := map[string]int{}
	for i, m := range members {
		places[m.Key] = i
	}
	return places
}

func memberOf(part []byte) Member {
	keyEnd := stringEnd(part, 0)
	_, value, _ := bytes.Cut(part[keyEnd:], []byte(":"))
	return Member{keyOf(part[:keyEnd]), bytes.TrimSpace(value)}
}

func keyOf(quoted []byte) string {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	key, _ := Unquote(quoted)
	return key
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
func Items(list []byte) [][]byte { return slices.Collect(parts(list, '[')) }

// EachItem is [Items] one at a time, for a list that may be too long to split.
func EachItem(list []byte) iter.Seq[[]byte] { return parts(list, '[') }

// EachMember is the same for [Members]. It gives a repeated key each time.
func EachMember(object []byte) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		for part := range parts(object, '{') {
			if !yield(memberOf(part)) {
				return
			}
		}
	}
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
	return append(appendQuoted(text, key), ':')
}

// List joins items.
func List(items [][]byte) []byte {
	size := 2
	for _, item := range items {
		size += len(item) + 1
	}
	text := append(make([]byte, 0, size), '[')
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, item...)
	}
	return append(text, ']')
}

// Quote encodes a string.
func Quote(s string) []byte { return appendQuoted(make([]byte, 0, len(s)+2), s) }

func appendQuoted(text []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			escaped, _ := Marshal(s) // a string always encodes
			return append(text, escaped...)
		}
	}
	return append(append(append(text, '"'), s...), '"')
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

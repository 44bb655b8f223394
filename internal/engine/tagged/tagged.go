// Package tagged knows how values of types that JSON lacks are written, such as a set, a date or an
// instance of a class. Each is an object whose key "$t" names its type:
//
//	{"$t":"tuple","v":[1,2]}
//
// The Python SDK writes them, and docs/langgraph-values.md lists them all. All text must be clean, as
// jsontext defines it.
package tagged

import (
	"bytes"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

const (
	tagKey = "$t"
	// contentKey has the value itself, under most tags.
	contentKey = "v"
)

// The further keys of an instance of a class.
const (
	classKey = "$c"
	// unsetKey lists the fields that a model was not given.
	unsetKey = "$unset"
	// escapedKey has the object's own fields whose names start with "$".
	escapedKey = "$fields"
	// hideKey lists the fields that clients are not shown.
	hideKey = "$hide"
	// showKey has members to add or replace for clients.
	showKey = "$show"
	// asKey has a value to show to clients in the whole object's place.
	asKey = "$as"
)

// Tag names a type.
type Tag string

// The tags whose content other packages read.
const (
	// Map is a dict that has a "$t" key, or keys that are not strings. Pairs reads its content.
	Map Tag = "map"
	// Tuple has a list.
	Tuple Tag = "tuple"
	// Float has "nan", "inf" or "-inf".
	Float Tag = "float"
	// Enum has the value of the enum's member.
	Enum Tag = "enum"
)

// MayOccurIn is a quick test, which is false only if text has no tag at any depth. It also finds a
// key that is written with escapes.
func MayOccurIn(text []byte) bool {
	return bytes.Contains(text, []byte(`"`+tagKey+`"`)) ||
		bytes.Contains(text, []byte(`\u0024`)) ||
		bytes.Contains(text, []byte(`\u0074`))
}

// Is reports whether an object has a tag, known or not.
func Is(members []jsontext.Member) bool { return jsontext.Find(members, tagKey) != nil }

// IsParsed is Is for an object that gjson has parsed.
func IsParsed(object gjson.Result) bool { return object.Get(tagKey).Exists() }

// Read gives an object's tag, or "", and its content, or nil.
func Read(members jsontext.Fields) (tag Tag, content []byte) {
	return Tag(members.Text(tagKey)), members.Get(contentKey)
}

// Pairs gives the JSON of each key and value in the content of a Map, which must be a list. It skips
// items that are no pairs.
func Pairs(content []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for _, item := range jsontext.Items(content) {
			if !jsontext.IsList(item) {
				continue
			}
			pair := jsontext.Items(item)
			if len(pair) == 2 && !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// Escape makes plain JSON mean the same to a reader of tagged values: an object that has a "$t" key
// of its own becomes a Map.
func Escape(text []byte) []byte {
	if !MayOccurIn(text) {
		return text
	}
	if jsontext.IsList(text) {
		return jsontext.MapItems(text, Escape)
	}
	if !jsontext.IsObject(text) {
		return text
	}
	members := jsontext.Fields(jsontext.Members(text)).Map(Escape)
	if !Is(members) {
		return members.Bytes()
	}
	pairs := make([][]byte, len(members))
	for i, m := range members {
		pairs[i] = jsontext.List([][]byte{jsontext.Quote(m.Key), m.Value})
	}
	return jsontext.Object(
		jsontext.Member{Key: tagKey, Value: jsontext.Quote(string(Map))},
		jsontext.Member{Key: contentKey, Value: jsontext.List(pairs)},
	)
}

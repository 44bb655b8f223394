package agentserver

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// Dict is the text of a JSON object, or nothing.
type Dict []byte

// UnmarshalJSON takes null for nothing, since clients send that for an option that is not set.
func (d *Dict) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		*d = slices.Clone(text)
	} else if text[0] != 'n' {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[map[string]any]()}
	}
	return nil
}

// MarshalJSON writes nothing as an empty object.
func (d Dict) MarshalJSON() ([]byte, error) {
	if len(d) == 0 {
		return []byte("{}"), nil
	}
	return d, nil
}

// JSONSchema is for the OpenAPI document.
func (Dict) JSONSchema() *jsonschema.Schema { return &jsonschema.Schema{Type: "object"} }

// Get gives a member's value, or nil.
func (d Dict) Get(key string) json.RawMessage { return jsontext.Find(jsontext.Members(d), key) }

// Empty reports whether there are no members.
func (d Dict) Empty() bool { return len(d) <= len("{}") }

// Text gives a member's value if that is a string.
func (d Dict) Text(key string) string {
	text, _ := jsontext.Unquote(d.Get(key))
	return text
}

// Keep returns the members whose keys pass a test.
func (d Dict) Keep(wanted func(key string) bool) Dict {
	kept := slices.DeleteFunc(jsontext.Members(d), func(m jsontext.Member) bool { return !wanted(m.Key) })
	return jsontext.Object(kept...)
}

// Merged lays later objects' keys over earlier ones'.
func Merged(layers ...Dict) Dict {
	var members []jsontext.Member
	for _, layer := range layers {
		members = append(members, jsontext.Members(layer)...)
	}
	return jsontext.Object(jsontext.Members(jsontext.Object(members...))...)
}

// DictOf is for members that hold only clean JSON and plain types, and so cannot fail.
func DictOf(members map[string]any) Dict {
	text, _ := jsontext.Marshal(members)
	return text
}

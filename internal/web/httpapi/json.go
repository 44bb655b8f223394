package httpapi

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// raw is any JSON value.
type raw = json.RawMessage

// present tells a value from null, which clients send for an option that is not set.
func present(value raw) bool { return len(value) > 0 && value[0] != 'n' }

// dict is the text of a JSON object, or nothing.
type dict []byte

func (d *dict) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		*d = slices.Clone(text)
	} else if present(text) {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[map[string]any]()}
	}
	return nil
}

func (d dict) MarshalJSON() ([]byte, error) {
	if len(d) == 0 {
		return []byte("{}"), nil
	}
	return d, nil
}

func (dict) JSONSchema() *jsonschema.Schema { return &jsonschema.Schema{Type: "object"} }

func (d dict) get(key string) raw {
	for _, m := range jsontext.Members(d) {
		if m.Key == key {
			return m.Value
		}
	}
	return nil
}

func (d dict) empty() bool { return len(d) <= len("{}") }

func (d dict) text(key string) string {
	text, _ := jsontext.Unquote(d.get(key))
	return text
}

// keep returns the members whose keys pass a test.
func (d dict) keep(wanted func(key string) bool) dict {
	kept := slices.DeleteFunc(jsontext.Members(d), func(m jsontext.Member) bool { return !wanted(m.Key) })
	return jsontext.Object(kept...)
}

// merged lays later objects' keys over earlier ones'.
func merged(layers ...dict) dict {
	var members []jsontext.Member
	for _, layer := range layers {
		members = append(members, jsontext.Members(layer)...)
	}
	return jsontext.Object(jsontext.Members(jsontext.Object(members...))...)
}

// fields is an object that is being built.
type fields = map[string]any

// encode is for values that hold only clean JSON and plain types, and so cannot fail.
func encode(v any) []byte {
	text, _ := jsontext.Marshal(v)
	return text
}

// names is a list of strings, which may be written as one.
type names []string

func (n *names) UnmarshalJSON(text []byte) error {
	if one, ok := jsontext.Unquote(text); ok {
		*n = names{one}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(n))
}

func (names) JSONSchema() *jsonschema.Schema {
	text := &jsonschema.Schema{Type: "string"}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{text, {Type: "array", Items: text}}}
}

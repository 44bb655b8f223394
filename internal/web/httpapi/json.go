package httpapi

import (
	"encoding/json"

	"github.com/invopop/jsonschema"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
)

// raw is any JSON value.
type raw = json.RawMessage

// present tells a value from null, which clients send for an option that is not set.
func present(value raw) bool { return len(value) > 0 && value[0] != 'n' }

type dict = agentserver.Dict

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

package spec_test

import (
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

func TestCheckWrite(t *testing.T) {
	g := compile(t, minimal+`
		channels {name: "any"}
		channels {name: "count" schema: '{"type":"integer","maximum":9223372036854775807}'}
		channels {name: "ratio" schema: '{"minimum":0}'}
		channels {name: "when" schema: '{"format":"date-time"}'}
		channels {name: "log" reducer: REDUCER_APPEND
			schema: '{"type":"array","items":{"properties":{"n":{"type":"string"}}}}'}
		channels {name: "own" reducer: REDUCER_WORKER schema: '{"type":"string"}'}`)
	for _, tc := range []struct{ channel, write, says string }{
		{"any", `{"x":1e99999999}`, ""},
		{"unknown", `1`, ""},
		{"count", `9223372036854775807`, ""},
		{"count", `9223372036854775808`, "maximum"},
		{"count", `{"__overwrite__":1}`, "want integer"},
		{"ratio", `1.7e308`, ""},
		{"ratio", `"1e99999999"`, ""},
		{"ratio", `1e99999999`, "too long or too large"},
		{"ratio", `[{"a":1E-99999999999999999999}]`, "too long or too large"},
		{"ratio", strings.Repeat("9", 100_000), "too long or too large"},
		{"when", `"yesterday"`, "date-time"},
		{"log", `[{"n":"a"},{"n":1}]`, "at /1/n, got number, want string"},
		{"log", `{"__overwrite__":[]}`, ""},
		{"log", `{"__overwrite__":1}`, "want array"},
		{"own", `{"__overwrite__":1}`, ""},
		{"own", `1`, "want string"},
	} {
		err := g.CheckWrite(tc.channel, []byte(tc.write))
		refusal := fault.Of(err)
		refused := refusal.GetCode() == fault.InvalidArgument && refusal.GetChannel() == tc.channel &&
			strings.Contains(refusal.GetMessage(), tc.says)
		if tc.says == "" && err != nil || tc.says != "" && !refused {
			t.Errorf("%.40s to %s: got %v, want %q", tc.write, tc.channel, err, tc.says)
		}
	}
}

// FuzzFit checks that no schema and no value make the check panic, or give a verdict that varies.
func FuzzFit(f *testing.F) {
	f.Add(`{"type":"integer","minimum":0,"multipleOf":0.5}`, `1e99999999`)
	f.Add(`{"$ref":"#"}`, `1`)
	f.Add(`{"items":{"$ref":"#"},"uniqueItems":true}`, `[[1],[1.0]]`)
	f.Add(`{"enum":[1e400,"a"],"pattern":"^a"}`, `"a"`)
	f.Fuzz(func(t *testing.T, schemaText, text string) {
		schema, schemaErr := spec.CompileSchema([]byte(schemaText))
		clean, err := jsontext.Clean([]byte(text))
		if schemaErr != nil || err != nil {
			return
		}
		first := spec.Fit(schema, clean)
		second := spec.Fit(schema, jsontext.Canonical(clean))
		if (first == nil) != (second == nil) {
			t.Fatalf("%s gives %v, but its canonical text %v", clean, first, second)
		}
	})
}

package graph_test

import (
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/graph"
)

type tree struct {
	Value    int    `json:"value"`
	Children []tree `json:"children"`
	Quoted   int    `json:"quoted,string"`
}

// schemaAgrees checks that a channel of type T takes just the writes that decode into a T.
func schemaAgrees[T any](t *testing.T, writes ...string) {
	t.Helper()
	type state struct{ C T }
	g := checkedSpec(t, compiled(t, single(idle[state])))
	for _, write := range append(writes, `null`) {
		decodeErr := json.Unmarshal([]byte(write), new(T))
		if err := g.CheckWrite("C", []byte(write)); (err == nil) != (decodeErr == nil) {
			t.Errorf("%s as a %T: the schema says %v, but decoding says %v", write, *new(T), err, decodeErr)
		}
	}
}

func TestSchemasTakeWhatTheStateCanDecode(t *testing.T) {
	schemaAgrees[int8](t, `-128`, `-129`, `127`, `128`, `1.5`, `"1"`)
	schemaAgrees[int64](t, `-9223372036854775808`, `9223372036854775807`, `9223372036854775808`)
	schemaAgrees[uint64](t, `-1`, `18446744073709551615`, `18446744073709551616`)
	schemaAgrees[float64](t, `1`, `1.5e300`, `true`)
	schemaAgrees[*bool](t, `true`, `0`)
	schemaAgrees[[]byte](t, `"aGk="`, `{}`)
	schemaAgrees[[]string](t, `["a",null]`, `[1]`, `"a"`)
	schemaAgrees[map[string][]int](t, `{"a":[1]}`, `{"a":1}`, `[]`)
	schemaAgrees[time.Time](t, `"2030-01-02T03:04:05Z"`, `"2030-01-02"`, `1`)
	schemaAgrees[netip.Addr](t, `"192.0.2.1"`, `{}`)
	schemaAgrees[any](t, `1`, `{"a":[]}`)
	schemaAgrees[json.RawMessage](t, `1`, `{"a":[]}`)
	schemaAgrees[tree](t, `{}`, `{"unknown":1,"quoted":"2","children":[{"value":1}]}`,
		`{"value":"1"}`, `{"children":{}}`)
	schemaAgrees[struct {
		Count int `json:"user_id"`
		user
	}](t, `{"user_id":1}`, `{"user_id":"1"}`)
}

func TestAReducersSchemaRefusesNull(t *testing.T) {
	type state struct {
		Log  []int           `reducer:"append"`
		Chat []graph.Message `reducer:"messages"`
	}
	g := checkedSpec(t, compiled(t, single(idle[state])))
	if err := g.CheckWrite("Log", []byte(`null`)); err == nil {
		t.Error("null may be appended")
	}
	if err := g.CheckWrite("Chat", []byte(`"a lone message"`)); err != nil {
		t.Error(err)
	}
}

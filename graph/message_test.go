package graph_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

func rewritten(t *testing.T, text string, edit func(*graph.Message)) string {
	t.Helper()
	var m graph.Message
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		t.Fatal(err)
	}
	edit(&m)
	again, err := jsontext.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return string(again)
}

const foreignCall = `{"role":"assistant","content":null,` +
	`"tool_calls":[{"id":"c","type":"function","function":{"name":"f"}}],"id":"1"}`

var storedMessages = []string{
	`{"role":"user","content":"<hi> \"é\"\n","id":"1"}`,
	`{"role":"tool","content":"","name":"f","tool_call_id":"c","id":"1"}`,
	`{"role":"assistant","content":"",` +
		`"tool_calls":[{"id":"c","name":"f","args":{"z":1.0,"a":9007199254740993}}],"id":"1"}`,
	`{"role":"user","content":[{"type":"image"}],"cost":1.50,"usage":{"in":1},"id":"1"}`,
	`{"content":"x","$t":"AIMessage","type":"ai","id":"1"}`,
	foreignCall,
}

func TestAMessageIsWrittenBackUnchanged(t *testing.T) {
	for _, text := range storedMessages {
		if got := rewritten(t, text, func(*graph.Message) {}); got != text {
			t.Errorf("%s came back as %s", text, got)
		}
	}
}

func TestAMessagesFieldsOutrankItsExtras(t *testing.T) {
	for _, tc := range []struct {
		text string
		edit func(*graph.Message)
		want string
	}{
		{`"hi"`, func(*graph.Message) {}, `{"role":"user","content":"hi"}`},
		{`null`, func(*graph.Message) {}, `{"content":""}`},
		{`{"content":[1],"name":2}`, func(m *graph.Message) {
			m.Content = "a"
			m.Name = "b"
		}, `{"content":"a","name":"b"}`},
		{`{}`, func(m *graph.Message) { m.Extra = map[string]json.RawMessage{"x": nil} }, `{"content":"","x":null}`},
		{foreignCall, func(m *graph.Message) { m.ToolCalls = nil }, `{"role":"assistant","content":null,"id":"1"}`},
		{
			foreignCall,
			func(m *graph.Message) { m.ToolCalls[0].Name = "g" },
			`{"role":"assistant","content":null,"tool_calls":[{"id":"c","name":"g","args":null}],"id":"1"}`,
		},
		{
			`{}`,
			func(m *graph.Message) { *m = graph.RemoveAllMessages() },
			`{"role":"remove","content":"","id":"__remove_all__"}`,
		},
	} {
		if got := rewritten(t, tc.text, tc.edit); got != tc.want {
			t.Errorf("%s became %s, want %s", tc.text, got, tc.want)
		}
	}
}

// FuzzMessage checks that whatever decodes as a message encodes, and is stable from then on.
func FuzzMessage(f *testing.F) {
	odd := []string{`{"tool_calls":[]}`, `{"tool_calls":[ {"id":"c"} ],"id":7,"role":null}`, `7`}
	for _, text := range append(storedMessages, odd...) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := jsontext.Clean([]byte(text))
		if err != nil || json.Unmarshal([]byte(text), new(graph.Message)) != nil {
			return
		}
		first := rewritten(t, text, func(*graph.Message) {})
		second := rewritten(t, first, func(*graph.Message) {})
		if !bytes.Equal(jsontext.Canonical([]byte(first)), jsontext.Canonical([]byte(second))) {
			t.Fatalf("%s became %s, and then %s", text, first, second)
		}
	})
}

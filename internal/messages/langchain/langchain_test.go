package langchain

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const blanks = `"additional_kwargs":{},"response_metadata":{},"name":null`

func same(t *testing.T, got []byte, want string) {
	t.Helper()
	if !bytes.Equal(jsontext.Canonical(got), jsontext.Canonical([]byte(want))) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPlain(t *testing.T) {
	for _, c := range []struct{ tagged, want string }{
		{`{"$t":"object","$c":"shop:Item","$unset":["n"],"n":{"$t":"decimal","v":"1.50"}}`, `{"n":1.50}`},
		{`[{"$t":"set","v":[{"$t":"tuple","v":[1]}]},{"$t":"float","v":"inf"}]`, `[[[1]],null]`},
		{`{"$t":"map","v":[[1,"a"],["$t","set"],["v",[]]]}`, `{"1":"a","$t":"set","v":[]}`},
		{`{"$t":"timedelta","v":[1,2,500000]}`, `86402.5`},
		{`{"$t":"message","type":"human","id":"1"}`, `{"type":"human","id":"1","content":"",` + blanks + `}`},
		{
			`[{"$t":"mine","v":1},{"$t":"set"},{"$t":"map","v":3},"$t"]`,
			`[{"$t":"mine","v":1},{"$t":"set"},{"$t":"map","v":3},"$t"]`,
		},
	} {
		same(t, Plain([]byte(c.tagged)), c.want)
	}
}

func TestPlainShowsAnObjectAsItsMarksSay(t *testing.T) {
	for _, c := range []struct{ tagged, want string }{
		{
			`{"$t":"object","$c":"a:B","a":1,"b":2,"c":3,"$hide":["a"],"$show":{"b":{"$t":"set","v":[]},"d":4}}`,
			`{"b":[],"c":3,"d":4}`,
		},
		{`{"$t":"object","$c":"a:B","a":1,"$as":null}`, `null`},
		{`{"$t":"object","$c":"a:B","$fields":{"$as":1,"$x":2},"$hide":["$x"]}`, `{"$as":1}`},
		{
			`{"$t":"message","$c":"a:B","type":"human","key":"k","$hide":["key"]}`,
			`{"type":"human","content":"",` + blanks + `}`,
		},
		{
			`[{"$t":"secret","$c":"a:B","v":"k"},{"$t":"decimal","v":"NaN"},{"$t":"decimal","v":"-1E+3"}]`,
			`[null,null,-1E+3]`,
		},
		{`[{"$t":"tuple","$c":"a:B","names":["x"],"v":[1]},{"$t":"tuple","$c":"a:B","v":[1]}]`, `[{"x":1},[1]]`},
		{`{"$hide":["a"],"a":{"$t":"uuid","v":"u"},"$as":1}`, `{"$hide":["a"],"a":"u","$as":1}`},
	} {
		same(t, Plain([]byte(c.tagged)), c.want)
	}
}

func TestNoHalfOfASurrogatePairPassesEitherWay(t *testing.T) {
	for _, tagged := range []bool{false, true} {
		d := DialectOf(&pb.GraphSpec{TaggedValues: tagged})
		for _, translate := range []func([]byte) []byte{d.In, d.Input, d.Writes, d.Out, d.State} {
			same(t, translate([]byte(`{"k\ud83d":"\udc00"}`)), `{"k?":"?"}`)
			same(t, translate([]byte(`{"k\ud83d":"$t"}`)), `{"k?":"$t"}`)
		}
	}
}

func FuzzPlainUndoesEscape(f *testing.F) {
	for _, seed := range []string{
		`{"$t":"set","v":[{"$t":"map","v":[]}]}`,
		`{"\u0024t":"empty"}`,
		`[{"a":{"$\u0074":"message"}},"$t",1e400]`,
		`{"$t":"message","tool_calls":[1]}`,
		`["\ud83d",{"$t":"object","$hide":1,"$show":[],"$fields":2}]`,
		`[{"$t":"send"},{"$t":"decimal"},{"$t":"tuple","names":[1,2],"v":[3]}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if text, err := jsontext.Clean(text); err == nil {
			same(t, Plain(Escape(text)), string(jsontext.MendSurrogates(text)))
			var draft Draft
			draft.Add(text)
			draft.Add(text)
			for _, made := range [][]byte{Plain(text), Messages(text), draft.Message()} {
				if !json.Valid(made) {
					t.Errorf("%s became %s", text, made)
				}
			}
		}
	})
}

func TestOnlyMessageChannelsAndTaggedGraphsAreTranslated(t *testing.T) {
	g := &pb.GraphSpec{Channels: []*pb.ChannelSpec{{Name: "talk", Reducer: pb.Reducer_REDUCER_MESSAGES}}}
	const calls = `[{"id":"c","type":"function","function":{"name":"f","arguments":"{\"a\": 1}"}}]`
	const others = `"user":{"role":"user"},"own":{"$t":"set","v":[]}}`
	state := []byte(`{"talk":[{"role":"assistant","tool_calls":` + calls + `}],` + others)
	same(t, DialectOf(g).Input(state), string(state))
	same(t, DialectOf(g).State(state), `{"talk":[{"type":"ai","content":"",`+blanks+
		`,"usage_metadata":null,"invalid_tool_calls":[],`+
		`"tool_calls":[{"id":"c","name":"f","args":{"a":1},"type":"tool_call"}]}],`+others)
	g.TaggedValues = true
	same(t, DialectOf(g).Input([]byte(`{"$t":1,"own":{"$t":2}}`)), `{"$t":1,"own":{"$t":"map","v":[["$t",2]]}}`)
}

func TestADraftAddsUpBlocksAndToolCalls(t *testing.T) {
	var draft Draft
	for _, chunk := range []string{
		`"content":[{"type":"text","index":0,"text":"Let "}]`,
		`"content":[{"type":"text_delta","index":0,"text":"me"}],` +
			`"tool_call_chunks":[{"index":1,"id":"c","name":"f","args":"{\"a\""}],"tool_calls":[{"name":"f"}]`,
		`"content":"","tool_call_chunks":[{"index":1,"id":null,"name":null,"args":":1}"}],"chunk_position":"last"`,
	} {
		draft.Add([]byte(`{"type":"AIMessageChunk","id":"m",` + chunk + `}`))
	}
	same(t, draft.Message(), `{"type":"ai","id":"m","content":[{"type":"text","index":0,"text":"Let me"}],`+blanks+
		`,"usage_metadata":null,"invalid_tool_calls":[],`+
		`"tool_calls":[{"id":"c","name":"f","args":{"a":1},"type":"tool_call"}]}`)

	const call = `{"type":"ai","content":"",` + blanks + `,"usage_metadata":null,"invalid_tool_calls":[],` +
		`"tool_calls":[{"args":{"rows":[{"index":0},{"index":0}]},"type":"tool_call"}]}`
	var whole Draft
	whole.Add([]byte(call))
	same(t, whole.Message(), call)
}

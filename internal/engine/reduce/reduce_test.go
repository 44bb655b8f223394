package reduce_test

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	last      = pb.Reducer_REDUCER_UNSPECIFIED
	overwrite = pb.Reducer_REDUCER_OVERWRITE
	appends   = pb.Reducer_REDUCER_APPEND
	sum       = pb.Reducer_REDUCER_SUM
	maximum   = pb.Reducer_REDUCER_MAX
	merge     = pb.Reducer_REDUCER_MERGE
	messages  = pb.Reducer_REDUCER_MESSAGES
	worker    = pb.Reducer_REDUCER_WORKER
)

// held wraps a channel's text, which is empty if the channel is absent.
func held(text string) *value.Value {
	if text == "" {
		return nil
	}
	return value.New([]byte(text))
}

// apply merges writes from the nodes n0, n1 and so on into channel c.
func apply(reducer pb.Reducer, old *value.Value, texts ...string) (*value.Value, error) {
	var writes []reduce.Write
	for i, text := range texts {
		node := fmt.Sprint("n", i)
		writes = append(writes,
			reduce.Writes(node, "task of "+node, []*pb.Write{{Channel: "c", Value: []byte(text)}})...)
	}
	return reduce.Apply(&pb.ChannelSpec{Name: "c", Reducer: reducer}, old, writes)
}

var newID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func said(id, content string) string {
	return fmt.Sprintf(`{"role":"user","content":%q,"id":%q}`, content, id)
}
func removal(id string) string    { return fmt.Sprintf(`{"role":"remove","id":%q}`, id) }
func list(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func TestApply(t *testing.T) {
	a := said("1", "a")
	b := said("2", "b")
	again := said("1", "again")
	for _, tc := range []struct {
		name    string
		reducer pb.Reducer
		old     string
		writes  []string
		want    string
	}{
		{"null is a value", last, `1`, []string{`null`}, `null`},
		{
			"an overwrite mark is data without a reducer", last, `1`, []string{`{"__overwrite__":2}`},
			`{"__overwrite__":2}`,
		},
		{"the last write wins", overwrite, `1`, []string{`2`, `3`}, `3`},

		{"append to nothing", appends, ``, []string{`[1.50]`}, `[1.50]`},
		{"append in order", appends, `[0]`, []string{`[[1]]`, `[]`, `[2,3]`}, `[0,[1],2,3]`},
		{"append no items", appends, `[0]`, []string{`[]`}, `[0]`},

		{"integers stay exact", sum, `9223372036854775807`, []string{`1`, `-0`}, `9223372036854775808`},
		{"a float stays a float", sum, ``, []string{`1.5`, `1.5`, `1`}, `4.0`},
		{"floats round as floats", sum, `0.1`, []string{`0.2`}, `0.30000000000000004`},
		{"max starts at 0", maximum, ``, []string{`-3`}, `0`},
		{"max keeps the first of equals", maximum, `1.0`, []string{`1`}, `1.0`},
		{
			"max tells large integers apart", maximum, `9007199254740992`, []string{`9007199254740993`},
			`9007199254740993`,
		},
		{
			"max compares an integer with a float exactly", maximum, `9007199254740992.0`,
			[]string{`9007199254740993`}, `9007199254740993`,
		},
		{
			"max compares a float with an integer exactly", maximum, `9007199254740995`,
			[]string{`9007199254740996.0`}, `9007199254740996.0`,
		},

		{
			"merge adds keys at the end", merge, `{"z":1}`, []string{`{"b":2}`, `{}`, `{"a":null,"b":3}`},
			`{"z":1,"b":3,"a":null}`,
		},
		{
			"merge replaces a key in place, whole", merge, `{"a":{"x":1},"b":2}`, []string{`{"\u0061":{"y":1}}`},
			`{"a":{"y":1},"b":2}`,
		},

		{"an overwrite discards its siblings", appends, `[0]`, []string{`[1]`, `{"__overwrite__":[9]}`, `[2]`}, `[9]`},
		{"the second form of overwrite", sum, `5`, []string{`{"type":"__overwrite__","value":1}`}, `1`},
		{"an overwrite with an escaped mark", sum, `5`, []string{`{"\u005f_overwrite__":1}`}, `1`},
		{"an overwrite with null", merge, `{}`, []string{`{"__overwrite__":null}`}, `null`},
		{
			"a mark beside other keys is data", merge, `{}`, []string{`{"__overwrite__":1,"a":2}`},
			`{"__overwrite__":1,"a":2}`,
		},
		{"an overwrite needs no worker", worker, `1`, []string{`2`, `{"__overwrite__":3}`}, `3`},
		{"nor does a lone first write", worker, ``, []string{`2`}, `2`},

		{"messages take every form", messages, `[]`, []string{`["a",["ai","b"],{"type":"human","id":null,"x":1.0}]`},
			`[{"role":"user","content":"a","id":"*"},{"role":"assistant","content":"b","id":"*"},` +
				`{"role":"user","x":1.0,"id":"*"}]`},
		{
			"a framework's message stays as it is", messages, list(a), []string{`{"$t":"X","type":"odd","id":"2"}`},
			list(a, `{"$t":"X","type":"odd","id":"2"}`),
		},
		{"a known id keeps its place", messages, list(a, b), []string{again}, list(again, b)},
		{
			"a removal waits for the end of its write", messages, list(a, b), []string{list(removal("1"), again)},
			list(again, b),
		},
		{"but not for the next write", messages, list(a, b), []string{removal("1"), again}, list(b, again)},
		{
			"remove-all keeps what follows", messages, list(a), []string{list(again, removal(reduce.RemoveAll), b)},
			list(b),
		},
		{"a removal takes every copy of an id", messages, list(a, b, again), []string{removal("1")}, list(b)},
		{
			"an overwrite's messages get ids", messages, list(a), []string{`{"__overwrite__":["b"]}`},
			list(said("*", "b")),
		},
		{"held messages get ids", messages, `["a"]`, []string{b}, list(said("*", "a"), b)},
		{"held messages get roles", messages, `[{"type":"human","content":"a","id":"1"}]`, []string{b}, list(a, b)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got, err := apply(tc.reducer, held(tc.old), tc.writes...)
			if err != nil {
				t.Fatal(err)
			}
			if text := newID.ReplaceAllString(string(got.Bytes()), "*"); text != tc.want {
				t.Errorf("got %s, want %s", text, tc.want)
			}
		})
	}
}

func TestApplyNamesTheWriteThatItRejects(t *testing.T) {
	for _, tc := range []struct {
		reducer    pb.Reducer
		old        string
		writes     []string
		code       pb.ErrorCode
		node, says string
	}{
		{last, ``, []string{`1`, `1`}, fault.InvalidUpdate, "n1", `"n0" and "n1" both wrote`},
		{
			sum, ``, []string{`{"__overwrite__":1}`, `1`, `{"__overwrite__":1}`}, fault.InvalidUpdate, "n2",
			`"n0" and "n2" both overwrote`,
		},
		{appends, `[]`, []string{`[]`, `null`}, fault.ReducerFailed, "n1", "append takes a list, not null"},
		{appends, `7`, []string{`[]`}, fault.ReducerFailed, "n0", "holds a number, not a list"},
		{merge, `{}`, []string{`[]`}, fault.ReducerFailed, "n0", "merge takes an object, not a list"},
		{sum, `0`, []string{`1`, `"1"`}, fault.ReducerFailed, "n1", "sum takes a number, not a string"},
		{maximum, `null`, []string{`1`}, fault.ReducerFailed, "n0", "which the channel holds"},
		{sum, `1e308`, []string{`1e308`}, fault.ReducerFailed, "n0", "too large"},
		{sum, `0`, []string{strings.Repeat("9", 5000)}, fault.ReducerFailed, "n0", "at most 4300 digits"},
		{messages, `[]`, []string{`"a"`, `7`}, fault.ReducerFailed, "n1", "not a number"},
		{messages, `[]`, []string{`{"role":"robot"}`}, fault.ReducerFailed, "n0", `not "robot"`},
		{messages, `[]`, []string{`{"role":"user","id":1}`}, fault.ReducerFailed, "n0", "id must be a string"},
		{messages, `[]`, []string{`{"role":"remove"}`}, fault.ReducerFailed, "n0", "needs the id"},
		{
			messages, list(said("1", "a")), []string{removal("1"), removal("1")}, fault.ReducerFailed, "n1",
			`no message with id "1"`,
		},
		{messages, `[{"role":"robot","id":"1"}]`, []string{`"a"`}, fault.ReducerFailed, "n0", "holds a bad message"},
	} {
		_, err := apply(tc.reducer, held(tc.old), tc.writes...)
		got := fault.Of(err)
		blamed := got.GetCode() == tc.code && got.GetNode() == tc.node && got.GetChannel() == "c"
		if !blamed || !strings.Contains(got.GetMessage(), tc.says) {
			t.Errorf("%v of %.60s into %s: got %v; want %v from %s, saying %q", tc.reducer, tc.writes, tc.old, got,
				tc.code, tc.node, tc.says)
		}
	}
}

func TestAnAuthorsReducerNeedsAWorker(t *testing.T) {
	for old, writes := range map[string][]string{`1`: {`2`}, ``: {`1`, `2`}} {
		if _, err := apply(worker, held(old), writes...); !errors.Is(err, reduce.ErrNeedsWorker) {
			t.Errorf("%s into %q: got %v", writes, old, err)
		}
	}
}

func TestNewIDsAreDistinctAndRepeatable(t *testing.T) {
	var ids []string
	for range 2 {
		v, err := apply(messages, nil, `["a","a"]`, `"a"`)
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, newID.FindAllString(string(v.Bytes()), -1)...)
	}
	if len(ids) != 6 || ids[0] == ids[1] || ids[0] == ids[2] || fmt.Sprint(ids[:3]) != fmt.Sprint(ids[3:]) {
		t.Errorf("two merges of the same writes gave the ids %v", ids)
	}
}

func TestIdentified(t *testing.T) {
	channel := &pb.ChannelSpec{Reducer: messages}
	for text, want := range map[string]string{
		`"a"`:                           said("*", "a"),
		`[["human","a"],{"type":"ai"}]`: list(said("*", "a"), `{"type":"ai","id":"*"}`),
		`{"id":"1","role":"ai"}`:        `{"id":"1","role":"ai"}`,
		`{"__overwrite__":["a"]}`:       `{"__overwrite__":` + list(said("*", "a")) + `}`,
		`[7,{"role":"robot"}]`:          `[7,{"role":"robot"}]`,
	} {
		w := reduce.Write{Value: held(text), Seed: "seed"}
		got := string(reduce.Identified(channel, w).Bytes())
		if newID.ReplaceAllString(got, "*") != want {
			t.Errorf("%s is shown as %s, want %s", text, got, want)
		}
		if merged, err := reduce.Apply(channel, nil, []reduce.Write{w}); err == nil {
			shown := newID.FindAllString(got, -1)
			stored := newID.FindAllString(string(merged.Bytes()), -1)
			if fmt.Sprint(shown) != fmt.Sprint(stored) {
				t.Errorf("%s is shown with the ids %s, but stored with %s", text, shown, stored)
			}
		}
		if reduce.Identified(&pb.ChannelSpec{Reducer: appends}, w) != w.Value {
			t.Errorf("%s is changed on a channel that holds no messages", text)
		}
	}
}

func TestNewMessages(t *testing.T) {
	old := held(list(`"no id"`, said("1", "a")))
	write := reduce.Write{Value: held(list(said("1", "again"), `"fresh"`, removal("1"))), Seed: "seed"}
	merged, err := reduce.Apply(&pb.ChannelSpec{Reducer: messages}, old, []reduce.Write{write})
	if err != nil {
		t.Fatal(err)
	}
	got := reduce.NewMessages(old, write)
	want := jsontext.Items(merged.Bytes())[1]
	if len(got) != 1 || !bytes.Equal(got[0], want) {
		t.Errorf("got %s, want only %s", got, want)
	}
	if got := reduce.NewMessages(old, reduce.Write{Value: held(`{"__overwrite__":["a"]}`)}); len(got) != 1 {
		t.Errorf("an overwrite has the new messages %s", got)
	}
	if got := reduce.NewMessages(nil, reduce.Write{Value: held(`["a",7]`)}); got != nil {
		t.Errorf("a bad write has the new messages %s", got)
	}
}

func TestASmallChangeToALongValueIsSavedAsADelta(t *testing.T) {
	var items, members []string
	for i := range 200 {
		items = append(items, said(fmt.Sprint(i), "hello"))
		members = append(members, fmt.Sprintf(`"key %d":%d`, i, i))
	}
	object := "{" + strings.Join(members, ",") + "}"
	fresh := said("new", "hi")
	for _, tc := range []struct {
		reducer    pb.Reducer
		old, write string
	}{
		{last, list(items...), list(append(items, fresh)...)},
		{appends, list(items...), list(fresh)},
		{appends, list(items...), string(reduce.Overwrite([]byte(list(items[1:]...))))},
		{merge, object, `{"new":1}`},
		{merge, object, `{"key 100":null}`},
		{messages, list(items...), fresh},
		{messages, list(items...), said("100", "edited")},
		{messages, list(items...), list(removal("0"), fresh)},
		{messages, list(items...), list(append(items, fresh)...)},
	} {
		old := held(tc.old)
		old.Save(1)
		next, err := apply(tc.reducer, old, tc.write)
		if err != nil {
			t.Fatal(err)
		}
		base, delta := next.Save(2)
		inserted := 0
		for _, edit := range delta.GetEdits() {
			inserted += 12 + len(edit.GetInsert())
		}
		if base != 1 || inserted > 200 {
			t.Errorf("%v of %.40s is saved as %d bytes on version %d", tc.reducer, tc.write, inserted, base)
		}
	}
}

// FuzzApply checks that any two writes give clean JSON or a coded error, and leave the old value alone.
func FuzzApply(f *testing.F) {
	for reducer := range uint8(len(pb.Reducer_name)) {
		f.Add(reducer, `[{"role":"user","id":"1"},"a"]`, `[["ai","b"],{"$t":"x"}]`, removal("1"))
		f.Add(reducer, `{"a":1,"a":2}`, `{"a":{}}`, `{"type":"__overwrite__"}`)
		f.Add(reducer, `1e999`, `-1e999`, `12345678901234567890`)
		f.Add(reducer, ``, `{"__overwrite__":[]}`, `null`)
	}
	f.Fuzz(func(t *testing.T, kind uint8, oldText, firstText, secondText string) {
		old, _ := jsontext.Clean([]byte(oldText))
		first, firstErr := jsontext.Clean([]byte(firstText))
		second, secondErr := jsontext.Clean([]byte(secondText))
		if firstErr != nil || secondErr != nil {
			return
		}
		reducer := pb.Reducer(int(kind) % len(pb.Reducer_name))
		before := held(string(old))
		for _, writes := range [][]string{{string(first)}, {string(first), string(second)}} {
			got, err := apply(reducer, before, writes...)
			if err == nil {
				clean, err := jsontext.Clean(got.Bytes())
				if !errors.Is(err, jsontext.ErrTooDeep) && !bytes.Equal(clean, got.Bytes()) {
					t.Fatalf("%v of %s into %s gave %s", reducer, writes, old, got.Bytes())
				}
			} else if !fault.Is(err, fault.ReducerFailed) && !fault.Is(err, fault.InvalidUpdate) &&
				!errors.Is(err, reduce.ErrNeedsWorker) {
				t.Fatalf("%v of %s into %s: %v", reducer, writes, old, err)
			}
			if before != nil && !bytes.Equal(before.Bytes(), old) {
				t.Fatalf("the old value %s became %s", old, before.Bytes())
			}
		}
	})
}

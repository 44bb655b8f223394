package spec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/draw"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	entry   = `nodes {name: "__start__" edges: "a"} nodes {name: "a"} `
	minimal = `name: "g" ` + entry
	full    = `
		name: "review" revision: "r1" pool: "cpu" recursion_limit: 25 interrupt_before: "publish"
		channels {name: "log" reducer: REDUCER_APPEND initial: "[]" schema: '{"type":"array"}'}
		channels {name: "draft" lifetime: LIFETIME_RUN}
		input {channels: "draft"}
		nodes {name: "__start__" edges: "write" edges: "check" hidden: true}
		nodes {name: "write" pool: "gpu" routed: true destinations {node: "write" label: "again"} error_handler: "mend"
			retry {max_attempts: 3 initial_interval {seconds: 1} backoff_factor: 2} timeouts {run {seconds: 30}}}
		nodes {name: "check" pool: "io" subgraph {` + entry + `}}
		nodes {name: "publish" defer: true}
		nodes {name: "mend" callable: true}
		joins {sources: ["write", "check"] target: "publish"}
		joins {sources: ["check", "write", "check"] target: "publish"}`
)

func parse(t testing.TB, text string) *pb.GraphSpec {
	t.Helper()
	s := &pb.GraphSpec{}
	if err := prototext.Unmarshal([]byte(text), s); err != nil {
		t.Fatal(err)
	}
	return s
}

func compile(t *testing.T, text string) *spec.Graph {
	t.Helper()
	g, err := spec.Compile(parse(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// Stored threads name their graph's version, so the same spec must hash the same in every release.
func TestVersionIsPinned(t *testing.T) {
	const pinned = "e54d12ba89c2"
	if got := compile(t, full).Version; got != pinned {
		t.Errorf("the version is %s, want %s", got, pinned)
	}
	if compile(t, strings.Replace(full, `"r1"`, `"r2"`, 1)).Version == pinned {
		t.Error("a new revision kept the version")
	}
}

func TestIndex(t *testing.T) {
	g := compile(t, full)
	inner := g.At([]string{"check"})
	for _, tc := range []struct{ what, got, want string }{
		{"pools", fmt.Sprint(g.Pools()), "[cpu gpu io]"},
		{"the default pool", compile(t, minimal).Nodes["a"].Pool, spec.DefaultPool},
		{
			"the subgraph",
			fmt.Sprintf("%s %s %s %s", inner.Name, inner.Version, inner.Path, inner.Nodes["a"].Pool),
			"review " + g.Version + " [check] io",
		},
		{"paths to no subgraph", fmt.Sprint(g.At([]string{"write"}), g.At([]string{"check", "x"})), "<nil> <nil>"},
		{"runnable nodes", g.NodeNames(), `"write", "check", "publish"`},
		{"the join", fmt.Sprint(*g.Nodes["publish"].Awaits[0]), "{check|write:publish [check write] publish}"},
		{
			"a repeated join",
			fmt.Sprint(len(g.Joins), len(g.Nodes["check"].Feeds), len(g.Nodes["publish"].Awaits)),
			"1 1 1",
		},
		{
			"selections",
			fmt.Sprint(spec.Selects(g.Spec.GetInput(), "log"), spec.Selects(g.Spec.GetOutput(), "log")),
			"false true",
		},
		{"no names", spec.List(nil), "none"},
		{"many names", spec.List(slices.Repeat([]string{"a"}, 23)), strings.Repeat(`"a", `, 20) + "and 3 more"},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.what, tc.got, tc.want)
		}
	}
}

func nest(depth int) string {
	return strings.Repeat(entry+`nodes {name: "s" subgraph {`, depth) + entry + strings.Repeat("}}", depth)
}

var broken = map[string]string{
	entry:                                    "the graph has no name",
	`name: "g"`:                              "it has no entry",
	`name: "g" nodes {name: "__start__"}`:    "it has no entry",
	`name: "g" ` + nest(spec.MaxDepth+1):     "nest deeper than the limit",
	minimal + `nodes {}`:                     "a node has no name",
	minimal + `nodes {name: "a"}`:            `node "a" is defined twice`,
	minimal + `nodes {name: "__end__"}`:      "is reserved",
	minimal + `nodes {name: "*"}`:            "is reserved",
	minimal + `nodes {name: "b:c"}`:          "has a | or a :",
	minimal + `nodes {name: "b" edges: "x"}`: `an edge from "b" leads to unknown node "x"`,

	minimal + `nodes {name: "` + strings.Repeat("n", 257) + `"}`:              "a name of 257 bytes",
	minimal + `nodes {name: "b" edges: "__start__"}`:                          `unknown node "__start__"`,
	minimal + `nodes {name: "b" callable: true} nodes {name: "c" edges: "b"}`: `unknown node "b"`,
	minimal + `nodes {name: "b" error_handler: "a"}`:                          "is not a callable node",
	minimal + `nodes {name: "b" timeouts {idle {seconds: -1}}}`:               "negative timeout",
	minimal + `nodes {name: "b" retry {initial_interval {seconds: -1}}}`:      "negative interval",
	minimal + `nodes {name: "b" retry {max_interval {seconds: -1}}}`:          "negative interval",
	minimal + `nodes {name: "b" retry {backoff_factor: nan}}`:                 "not a finite number",
	minimal + `nodes {name: "b" callable: true subgraph {}}`:                  "cannot be a subgraph",
	minimal + `nodes {name: "b" timeouts {} subgraph {` + entry + `}}`:        "cannot have a timeout",
	minimal + `nodes {name: "b" subgraph {}}`:                                 `in subgraph "b", it has no entry`,
	`name: "g" nodes {name: "__start__" edges: "__end__" callable: true}`:     "cannot be callable or deferred",
	minimal + `joins {target: "a"}`:                                           "has no sources",
	minimal + `joins {sources: "x" target: "a"}`:                              `waits for unknown node "x"`,
	minimal + `joins {sources: "a" target: "x"}`:                              `a join leads to unknown node "x"`,
	minimal + `interrupt_after: "x"`:                                          `a breakpoint names unknown node "x"`,
	minimal + `channels {name: "c"} channels {name: "c"}`:                     `channel "c" is defined twice`,
	minimal + `channels {name: "c" reducer: 99}`:                              "unknown reducer 99",
	minimal + `channels {name: "c" lifetime: 99}`:                             "unknown lifetime 99",
	minimal + `channels {name: "c" initial: "[ ]"}`:                           "is not compact JSON",
	minimal + `channels {name: "c" schema: '{"type":7}'}`:                     `the schema of channel "c" is not valid`,
	minimal + `channels {name: "c" schema: '{"$ref":"other.json"}'}`:          `the schema of channel "c" is not valid`,
	minimal + `channels {name: "c" schema: '{"multipleOf":1e99999999}'}`:      "too long or too large",
	minimal + `input {channels: "x"}`:                                         `the input names "x"`,

	minimal + `nodes {name: "b" destinations {node: "x"}}`: `a path from "b" leads to unknown node "x"`,
	minimal + `output {bare: true}`:                        "a bare output needs exactly one channel",
}

func TestCompileRefuses(t *testing.T) {
	for text, says := range broken {
		_, err := spec.Compile(parse(t, text))
		if !fault.Is(err, fault.InvalidGraph) || !strings.Contains(err.Error(), says) ||
			strings.Contains(err.Error(), "problems") {
			t.Errorf("%.200s\ngave %v, want only %q", text, err, says)
		}
	}
}

func TestCompileListsEveryProblem(t *testing.T) {
	_, err := spec.Compile(parse(t, minimal+`interrupt_before: "x" channels {}`), "an earlier problem")
	const want = `graph "g" has 3 problems:
  - an earlier problem
  - a channel has no name
  - a breakpoint names unknown node "x"`
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestWarnings(t *testing.T) {
	const advice = "; if a command does, declare it as a destination"
	for text, want := range map[string][]string{
		full:                                     nil,
		minimal + `nodes {name: "b"}`:            {`nothing leads to node "b"` + advice},
		minimal + `nodes {name: "b" edges: "b"}`: {`nothing leads to node "b"` + advice},
		minimal + `nodes {name: "b" routed: true open_ended: true} nodes {name: "c"}`: nil,
		`name: "g" nodes {name: "__start__" edges: "s"} nodes {name: "s" subgraph {` + entry + `nodes {name: "b"}}}`: {
			`in subgraph "s", nothing leads to node "b"` + advice,
		},
	} {
		if got := compile(t, text).Warnings; !slices.Equal(got, want) {
			t.Errorf("%s\nwarns %q, want %q", text, got, want)
		}
	}
}

func TestADeadEndIsAdviceOnly(t *testing.T) {
	g := compile(t, `name: "g" nodes {name: "__start__" edges: "s"}
		nodes {name: "s" edges: "__end__" subgraph {nodes {name: "__start__" edges: "b"} nodes {name: "b"}}}`)
	want := `in subgraph "s", node "b" leads nowhere, so its branch ends there; ` +
		"if that is meant, add an edge to __end__"
	if len(g.Warnings) > 0 || !slices.Equal(g.Advice, []string{want}) {
		t.Errorf("the warnings are %q, and the advice %q", g.Warnings, g.Advice)
	}
}

// FuzzCompile checks that any spec is either refused, or can be indexed and drawn.
func FuzzCompile(f *testing.F) {
	seeds := []string{full, minimal, `name: "g" ` + nest(spec.MaxDepth)}
	for text := range broken {
		seeds = append(seeds, text)
	}
	for _, text := range seeds {
		encoded, err := proto.Marshal(parse(f, text))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		s := &pb.GraphSpec{}
		if proto.Unmarshal(encoded, s) != nil {
			return
		}
		g, err := spec.Compile(s)
		if err != nil {
			if !fault.Is(err, fault.InvalidGraph) {
				t.Fatalf("the error has the wrong code: %v", fault.Of(err))
			}
			return
		}
		if len(g.Pools()) == 0 || len(g.Nodes) != len(s.GetNodes()) {
			t.Fatalf("%d nodes are indexed as %d, in the pools %q", len(s.GetNodes()), len(g.Nodes), g.Pools())
		}
		text := draw.Text(s)
		chart := draw.Mermaid(s)
		if !strings.Contains(text, spec.Start) || !strings.HasPrefix(chart, "flowchart TD\n") {
			t.Fatalf("the drawings are\n%s\n%s", text, chart)
		}
	})
}

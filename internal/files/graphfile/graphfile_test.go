package graphfile_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/files/graphfile"
	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/tool"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var essay = string(must(os.ReadFile("testdata/essay.yaml")))

func read(text string) (*spec.Graph, error) { return graphfile.Read("g.yaml", strings.NewReader(text)) }

type state struct {
	Topic  string   `json:"topic"`
	Notes  []string `json:"notes" reducer:"append"`
	Drafts int      `json:"drafts"`
}

func serveEssay(t *testing.T) *stepmeshtest.Mesh {
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{
		Nodes: []*graph.HostedNode{
			graph.NewNode("research", func(ctx context.Context, s *state) (graph.Update, error) {
				if graph.Info(ctx).Attempt == 1 {
					return nil, errors.New("not yet")
				}
				return graph.Update{graph.Append(&s.Notes, s.Topic)}, nil
			}, graph.Pool("library")),
			graph.NewNode("draft", func(_ context.Context, s *state) (graph.Update, error) {
				if slices.Contains(s.Notes, "ink") {
					return nil, errors.New("out of ink")
				}
				return graph.Update{graph.Set(&s.Drafts, 1)}, nil
			}),
			graph.NewNode("apologise", func(_ context.Context, s *state) (graph.Update, error) {
				return graph.Update{graph.Append(&s.Notes, "sorry")}, nil
			}),
		},
		Tools: []*tool.Tool{tool.New("shout", "", func(_ context.Context, in struct {
			Text string `json:"text"`
		},
		) (string, error) {
			return in.Text + "!", nil
		})},
	})
	return mesh
}

func run(t *testing.T, mesh *stepmeshtest.Mesh, request client.Request) (string, error) {
	result, err := client.Invoke[json.RawMessage](t.Context(), mesh.Client, request)
	return string(result.Output), err
}

func TestAFileRuns(t *testing.T) {
	mesh := serveEssay(t)
	must(mesh.Apply(t.Context(), must(read(essay)).Spec))
	for input, want := range map[string]string{
		`{"topics":["b","a"]}`: `{"notes":["b","a"],"drafts":2,"stamp":{"content":"完成!"}}`,
		`{"topics":["ink"]}`:   `{"notes":["ink","sorry"],"drafts":0}`,
	} {
		got, err := run(t, mesh, client.Request{Graph: "essay", Input: json.RawMessage(input)})
		if got != want || err != nil {
			t.Errorf("%s gave %s, %v; want %s", input, got, err, want)
		}
	}

	// A state update runs the node's routes.
	must(mesh.UpdateState(t.Context(), "t", client.Edit{
		Graph:  "essay",
		AsNode: "draft",
		Values: map[string]any{"notes": []string{"x"}, "drafts": 1},
	}))
	next := must(mesh.State(t.Context(), "t", client.StateOptions{})).GetNext()
	if !slices.Equal(next, []string{"sign"}) {
		t.Errorf("next is %q, want sign", next)
	}
}

func TestAFileCountsTheWorkersOfItsNodes(t *testing.T) {
	mesh := serveEssay(t)
	must(mesh.Apply(t.Context(), must(read(essay)).Spec))
	// Its error handler alone has a worker.
	unhosted := strings.NewReplacer("name: essay", "name: unhosted", "research", "a", "draft", "b").Replace(essay)
	must(mesh.Apply(t.Context(), must(read(unhosted)).Spec))
	got := map[string]uint32{}
	for _, g := range must(mesh.Graphs(t.Context())) {
		got[g.GetName()] = g.GetVersions()[0].GetWorkers()
	}
	if want := map[string]uint32{"essay": 1, "unhosted": 0}; !maps.Equal(got, want) {
		t.Errorf("the workers are %v, want %v", got, want)
	}
}

func TestARouteThatGoesWrongFailsItsRun(t *testing.T) {
	mesh := stepmeshtest.Start(t)
	list := "[" + strings.Repeat("1,", 299) + "1]"
	for expression, says := range map[string]string{
		`'nowhere'`:  `it gave "nowhere", which is not among its paths`,
		`state.n`:    "no such key",
		`state.list`: "something other than a name",
		`(state.list + state.list).map(x, {'node': state.text, 'arg': x})`: "over the size limit",
		`state.list.all(a, state.list.all(b, state.list.all(c, true)))`:    "cost limit",
		`[[state.text]].map(a, state.list.map(x, a))` +
			`.map(b, {'node': 'a', 'arg': state.list.map(x, b)})`: "over the size limit",
	} {
		file := must(json.Marshal(map[string]any{
			"name":     "g",
			"channels": map[string]any{"n": nil, "list": nil, "text": nil},
			"nodes":    map[string]any{"a": nil},
			"routes":   []any{map[string]any{"from": "__start__", "expression": expression, "paths": []string{"a"}}},
		}))
		must(mesh.Apply(t.Context(), must(read(string(file))).Spec))
		_, err := run(t, mesh, client.Request{
			Graph: "g",
			Input: map[string]any{"list": json.RawMessage(list), "text": strings.Repeat("x", 100_000)},
		})
		if client.Code(err) != fault.InvalidRoute || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gave %v, want an invalid route with %q", expression, err, says)
		}
	}
	_, err := mesh.Apply(t.Context(), &pb.GraphSpec{
		Name:  "g",
		Nodes: []*pb.NodeSpec{{Name: graph.Start, Routes: []*pb.Route{{Expression: "1 +"}}}},
	})
	if client.Code(err) != fault.InvalidGraph {
		t.Errorf("registering a bad expression gave %v", err)
	}
}

func TestAMistakeHasItsLine(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"name: essay", "title: essay", `g.yaml:1:1: unknown key "title"`},
		{"reducer: sum", "reducer: add", `g.yaml:5:12: unknown reducer "add"`},
		{"reducer: sum", "reducer: sum, initial: []", `g.yaml:5:26: the reducer sum needs an initial value like 0`},
		{"type: array", "type: list", `g.yaml:3:12: the schema is not valid`},
		{"input: [topics]", "input: [topic]", `g.yaml:8:9: unknown channel "topic"`},
		{"timeout: 30s", "timeout: 30", `g.yaml:14:5: expected a time with its unit`},
		{"max_attempts: 2", "max_attempts: -2", `g.yaml:13:13: expected a whole number from 0, but got a number`},
		{"on_error: apologise", "on_error: sorry", `g.yaml:16:5: "sorry" must be another node`},
		{"result: stamp", "result: stmap", `g.yaml:18:41: unknown channel "stmap"`},
		{"[research, draft]", "[research, drat]", `g.yaml:20:16: unknown node "drat"`},
		{"[research, draft]", "[research, apologise]", `g.yaml:20:16: node "apologise" handles errors`},
		{"[sign, __end__]", "[sign, __end__, draft]", `g.yaml:21:12: unknown node "__end__"`},
		{"state.drafts >=", "state.draft >=", `g.yaml:27:5: the expression reads "draft", which is no channel`},
		{"state.drafts >=", "state.drafts >=>", `g.yaml:27:5: at 1:16 of the expression, Syntax error`},
		{"state.drafts >= size(state.notes)", "size(state.notes)", `g.yaml:27:5: the expression gives int`},
		{"true: sign", "true: sing", `g.yaml:28:13: unknown node "sing"`},
		{"  apologise:", "  draft:", `g.yaml:17:3: the key "draft" is given twice`},
		{
			"    pool: library",
			"    pool: " + strings.Repeat("p", 257),
			`g.yaml:12:5: the pool needs a name of 1 to 256 bytes`,
		},
		{"channels:\n", "channels:\n  '':\n", `g.yaml:3:3: a channel needs a name`},
		{"max_attempts: 2", "max_attempts: 0", `g.yaml:13:13: max_attempts includes the first`},
		{"max_attempts: 2", "backoff_factor: 0.5", `g.yaml:13:13: backoff_factor must be at least 1`},
		{"max_attempts: 2", "max_interval: 0s", `g.yaml:13:13: max_interval must be above 0`},
		{"name: essay", "name: essay\nrecursion_limit: 0", `g.yaml:2:1: recursion_limit must be at least 1`},
		{
			"name: essay", "name: essay\nmigrations: [{name: m}, {name: m}]",
			`g.yaml:2:26: migration "m" is defined twice`,
		},
		{
			"name: essay", "name: essay\nmigrations: [{name: m, only_renames: true}]",
			`g.yaml:2:24: migration "m" has no`,
		},
		{"    timeout: 30s", "   timeout: 30s", `g.yaml:14: did not find expected key`},
		{"timeout: 30s", "timeout: *slow", `g.yaml:14: a value that starts with * is an alias, but it names no anchor`},
		{"[research, draft]", "[research, draft", `g.yaml:20: did not find expected ',' or ']'`},
		{"name: essay", "```yaml", `g.yaml:1: found character that cannot start any token`},
		{"    pool: library", "\tpool: library", `g.yaml:12: found character that cannot start any token`},
	} {
		_, err := read(strings.Replace(essay, c.from, c.to, 1))
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s gave\n%v\nwant %s", c.to, err, c.want)
		}
	}
}

func TestARetryMayHaveNoWait(t *testing.T) {
	g := must(read("{name: g, nodes: {a: {retry: {initial_interval: 0s}}}, edges: [[__start__, a]]}"))
	if wait := g.Nodes["a"].Spec.GetRetry()[0].GetInitialInterval().AsDuration(); wait != 0 {
		t.Errorf("the first wait is %s", wait)
	}
}

func TestHowAFileIsSavedDoesNotChangeItsVersion(t *testing.T) {
	asJSON := must(yamlfile.Parse("", strings.NewReader(essay))).JSON
	want := must(read(essay)).Version
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(essay, "\n", "\r\n"),
		string(must(json.MarshalIndent(asJSON, "", "\t"))),
	} {
		if got := must(read(text)).Version; got != want {
			t.Errorf("version %s, want %s, of\n%s", got, want, text)
		}
	}
}

func TestTheSchemaIsCurrentAndFits(t *testing.T) {
	text := must(graphfile.Schema())
	if string(must(os.ReadFile("../../../docs/graph.schema.json"))) != string(text) {
		t.Error("run `stepmesh apply --schema > docs/graph.schema.json`")
	}
	schema := must(spec.CompileSchema(text))
	fit := func(file string) error {
		return spec.Fit(schema, must(yamlfile.Parse("", strings.NewReader(file))).JSON)
	}
	if err := fit(essay); err != nil {
		t.Error(err)
	}
	if fit(strings.Replace(essay, "reducer: sum", "reducer: add", 1)) == nil {
		t.Error("the schema allows an unknown reducer")
	}
}

package graph_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/graph"
)

type counter struct {
	N int `json:"n" reducer:"sum"`
}

func idle[S any](context.Context, *S) (graph.Update, error) { return nil, nil }

func compiled[S any](t *testing.T, b *graph.Builder[S]) *graph.Graph {
	t.Helper()
	g, err := b.Compile()
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// single is a graph of one node, "a".
func single[S any](run func(context.Context, *S) (graph.Update, error), options ...graph.Option) *graph.Builder[S] {
	b := graph.New[S]("g")
	b.Node("a", run, options...)
	b.Edge(graph.Start, "a")
	return b
}

func wantProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("the graph compiled; want the problems %q", want)
	}
	for _, problem := range want {
		if !strings.Contains(err.Error(), problem) {
			t.Errorf("the error lacks %q", problem)
		}
	}
	if listed := max(1, strings.Count(err.Error(), "\n  - ")); listed != len(want) || t.Failed() {
		t.Errorf("want %d problems, got: %v", len(want), err)
	}
}

func TestCompileReportsEveryProblemAtOnce(t *testing.T) {
	type state struct {
		Text  string `reducer:"append"`
		Typo  []int  `reducer:"apend"`
		Own   int    `reducer:"own"`
		Done  chan int
		Count int `json:",string"`
	}
	b := graph.New[state]("g")
	graph.Reducer(b, "own", func(_, write string) (string, error) { return write, nil })
	graph.Reducer[state, int](b, "sum", nil)
	b.Channel("extra", "")
	b.Node("a", idle, graph.Cache(-time.Second, "ghost"), graph.Destinations("nowhere"))
	b.Node("a", nil)
	b.Subgraph("inner", nil)
	b.Subgraph("cached", compiled(t, single(idle[counter])), graph.Cache(0))
	b.Edge("ghost", "a", "lost")
	b.Join([]string{"absent"}, "a")
	b.Route("phantom", nil, nil)
	b.OnError("missing", nil)
	b.Tasks(graph.NewTask[int, int]("empty", nil), nil, (*graph.Task[int, int])(nil))
	b.Output("unknown")
	b.InterruptBefore("later")
	_, err := b.Compile()
	wantProblems(t, err,
		`channel "Text" has type string, but the reducer "append" needs a slice`,
		`channel "Typo" has unknown reducer "apend"`,
		`channel "Own" has type int, but its reducer "own" takes string`,
		`channel "Done" has type chan int`,
		`channel "Count" has the json option "string"`,
		`the reducer name "sum" is taken`,
		`reducer "sum" is nil`,
		`channel "extra" is declared, but the state is a struct`,
		`the cache of node "a" names "ghost"`,
		`the cache of node "a" has a negative lifetime`,
		`a path from "a" leads to unknown node "nowhere"`,
		`node "a" is nil`,
		`node "a" is defined twice`,
		`node "inner" is nil`,
		`subgraph "cached" cannot be cached`,
		`an edge starts at unknown node "ghost"`,
		`an edge from "a" leads to unknown node "lost"`,
		`waits for unknown node "absent"`,
		`a router of "phantom" is nil`,
		`a router starts at unknown node "phantom"`,
		`node "__error_handler__missing" is nil`,
		`an error handler is set on unknown node "missing"`,
		`task "empty" is nil`,
		`a declared task is nil`,
		`a declared task is nil`,
		`the output names "unknown"`,
		`a breakpoint names unknown node "later"`,
		`it has no entry`,
	)
}

func TestCompileRefusesAStateOfAnotherKind(t *testing.T) {
	_, err := single(idle[[]int]).Compile()
	wantProblems(t, err, "the state must be a struct or a map with string keys, not []int")
	_, err = single(idle[map[int]int]).Compile()
	wantProblems(t, err, "the state must be a struct or a map with string keys")
}

func TestCompileRefusesANilEntrypoint(t *testing.T) {
	_, err := graph.Entrypoint[int, int]("w", nil).Compile()
	wantProblems(t, err, `node "w" is nil`)
}

func TestMustCompilePanicsWithTheProblems(t *testing.T) {
	defer func() {
		err, _ := recover().(error)
		wantProblems(t, err, "it has no entry")
	}()
	graph.New[counter]("g").MustCompile()
}

func TestAGraphDoesNotChangeWithItsBuilder(t *testing.T) {
	b := single(idle[counter])
	first := compiled(t, b)
	drawing := first.String()
	if again := compiled(t, b); again.Version() != first.Version() {
		t.Errorf("compiling again changed the version from %s to %s", first.Version(), again.Version())
	}
	b.Node("b", idle)
	b.Edge("a", "b")
	if compiled(t, b).Version() == first.Version() || first.String() != drawing {
		t.Errorf("after a node was added, the first graph is\n%s", first)
	}
}

func TestVersionFollowsTheShapeAndTheRevision(t *testing.T) {
	plain := compiled(t, single(idle[counter])).Version()
	otherCode := single(func(_ context.Context, s *counter) (graph.Update, error) {
		return graph.Update{graph.Set(&s.N, 1)}, nil
	}, graph.Option{})
	otherCode.Edge(graph.Start, "a")
	if got := compiled(t, otherCode).Version(); got != plain {
		t.Errorf("other code, an empty option and a repeated edge changed the version from %s to %s", plain, got)
	}
	otherCode.Revision("2")
	for what, b := range map[string]*graph.Builder[counter]{
		"a revision": otherCode,
		"a pool":     single(idle[counter], graph.Pool("gpu")),
	} {
		if compiled(t, b).Version() == plain {
			t.Errorf("%s kept the version", what)
		}
	}
}

func TestAnErrorHandlerRunsInItsNodesPool(t *testing.T) {
	b := single(idle[counter], graph.Pool("gpu"))
	b.OnError("a", func(context.Context, *counter, graph.Failure) (graph.Update, error) { return nil, nil })
	nodes := checkedSpec(t, compiled(t, b)).Nodes
	if pool := nodes[nodes["a"].Spec.GetErrorHandler()].Pool; pool != "gpu" {
		t.Errorf("the handler's pool is %q", pool)
	}
}

func TestDrawingsSurviveOddNames(t *testing.T) {
	const odd = "say \"hi\"\n--> end"
	b := single(idle[counter])
	b.Node(odd, idle)
	b.Node("unreached", idle)
	b.Route("a", func(context.Context, *counter) (graph.Next, error) { return nil, nil }, graph.Paths{"<b>|": odd})
	g := compiled(t, b)
	for drawing, want := range map[string]string{
		g.String():                       `└╌╌▶ "say \"hi\"\n--> end" [<b>|]`,
		g.Mermaid():                      `n1 -.->|"#60;b#62;#124;"| n2`,
		strings.Join(g.Warnings(), "\n"): `nothing leads to node "unreached"`,
	} {
		if !strings.Contains(drawing, want) {
			t.Errorf("%s\nlacks %s", drawing, want)
		}
	}
}

func TestARevisionMakesANewVersionOfAWorkflow(t *testing.T) {
	workflow := graph.Entrypoint("w", func(_ context.Context, n int) (int, error) { return n, nil })
	if before := workflow.MustCompile().Version(); workflow.Revision("2").MustCompile().Version() == before {
		t.Error("the version is the same")
	}
}

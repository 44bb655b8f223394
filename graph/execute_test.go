package graph_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// texts is the state of a host that has only the public API.
type texts map[string][]byte

func (t texts) All() iter.Seq2[string, []byte] { return maps.All(t) }

// execute runs a task as a worker would, for code that asks nothing of the mesh.
func execute(t *testing.T, g *graph.Graph, task *pb.Task, state string) *pb.TaskResult {
	values := texts{}
	for _, member := range jsontext.Members([]byte(state)) {
		values[member.Key] = member.Value
	}
	return g.Program().Run(t.Context(), &program.Task{Task: task, ID: "task", Values: values})
}

// checkedSpec is the graph as a coordinator reads it.
func checkedSpec(t *testing.T, g *graph.Graph) *spec.Graph {
	t.Helper()
	checked, err := spec.Compile(g.Program().Spec)
	if err != nil {
		t.Fatal(err)
	}
	return checked
}

// outcome runs node "a" on a state, and describes its update or its failure.
func outcome[S any](t *testing.T, b *graph.Builder[S], state string) string {
	t.Helper()
	result := execute(t, compiled(t, b), &pb.Task{Node: "a"}, state)
	if failure := result.GetFailure(); failure != nil {
		return "failed: " + failure.GetError().GetMessage()
	}
	var parts []string
	update := result.GetUpdate()
	if result.GetParent() != nil {
		update = result.GetParent()
		parts = []string{"parent"}
	}
	for _, w := range update.GetWrites() {
		parts = append(parts, fmt.Sprintf("%s=%s", w.GetChannel(), w.GetValue()))
	}
	for _, name := range update.GetGoto() {
		parts = append(parts, "→"+name)
	}
	for _, send := range update.GetSends() {
		parts = append(parts, fmt.Sprintf("→%s(%s)", send.GetNode(), send.GetArg()))
	}
	return strings.Join(parts, " ")
}

func TestARouterSeesItsNodesWritesReduced(t *testing.T) {
	type state struct {
		N    int    `json:"n" reducer:"sum"`
		Path string `json:"path" reducer:"join"`
	}
	b := single(func(_ context.Context, s *state) (graph.Update, error) {
		s.N = 100 // changes only the node's own copy
		return graph.Command(graph.Update{graph.Set(&s.N, 1), graph.Set(&s.Path, "b")}, graph.To("first")), nil
	})
	graph.Reducer(b, "join", func(old, write string) (string, error) { return old + "/" + write, nil })
	b.Route("a", func(_ context.Context, s *state) (graph.Next, error) {
		return append(graph.To("again"), graph.Send("unmapped", s)), nil
	}, graph.Paths{"again": "a"})
	const want = `n=1 path="b" →first →a →unmapped({"n":3,"path":"a/b"})`
	if got := outcome(t, b, `{"n":2,"path":"a"}`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARouteOutsideThePathsFails(t *testing.T) {
	b := single(idle[counter], graph.Retry(graph.RetryPolicy{}))
	b.Route("a", func(context.Context, *counter) (graph.Next, error) {
		return graph.To("typo"), nil
	}, graph.Among("a", graph.End))
	failure := execute(t, compiled(t, b), &pb.Task{Node: "a"}, `{}`).GetFailure()
	got := failure.GetError()
	if got.GetCode() != fault.InvalidRoute || failure.RetryPolicy != nil ||
		!strings.Contains(got.GetMessage(), `"__end__", "a"`) {
		t.Errorf("got %v", failure)
	}
}

func TestAFailureNamesThePolicyThatCoversIt(t *testing.T) {
	for name, tc := range map[string]struct {
		fail func() error
		want string
	}{
		"the first that matches": {func() error { return fmt.Errorf("reading: %w", io.EOF) }, "0"},
		"the catch-all":          {func() error { return errors.New("other \xff") }, "1"},
		"a permanent error":      {func() error { return fmt.Errorf("reading: %w", graph.Permanent(io.EOF)) }, "none"},
		"a panic":                {func() error { panic(io.EOF) }, "none"},
	} {
		b := single(func(context.Context, *counter) (graph.Update, error) { return nil, tc.fail() },
			graph.Retry(graph.RetryPolicy{On: func(err error) bool {
				return errors.Is(err, io.EOF)
			}}), graph.Retry(graph.RetryPolicy{}))
		failure := execute(t, compiled(t, b), &pb.Task{Node: "a"}, `{}`).GetFailure()
		got := "none"
		if failure == nil {
			t.Fatalf("%s: the node did not fail", name)
		}
		if failure.RetryPolicy != nil {
			got = fmt.Sprint(failure.GetRetryPolicy())
		}
		if got != tc.want || failure.GetError().GetPermanent() != (tc.want == "none") {
			t.Errorf("%s: got %v, want policy %s", name, failure, tc.want)
		}
	}
}

func TestAnInterruptHoldsUntilAnAnswerFits(t *testing.T) {
	g := compiled(t, single(func(ctx context.Context, s *counter) (graph.Update, error) {
		n, _ := graph.Interrupt[int](ctx, "how many?") // a node that drops ErrPaused still pauses
		return graph.Update{graph.Set(&s.N, n)}, nil
	}))
	asked := execute(t, g, &pb.Task{Node: "a"}, `{}`).GetInterrupted().GetInterrupts()
	if len(asked) != 1 || string(asked[0].GetValue()) != `"how many?"` {
		t.Fatalf("the node asked %v", asked)
	}
	answer := func(text string) *pb.TaskResult {
		return execute(t, g, &pb.Task{
			Node:    "a",
			Answers: []*pb.Answer{{InterruptId: asked[0].GetId(), Value: []byte(text)}},
		}, `{}`)
	}
	again := answer(`"three"`).GetInterrupted().GetInterrupts()
	if len(again) != 1 || again[0].GetId() != asked[0].GetId() {
		t.Errorf("after an answer of the wrong type, the node asked %v", again)
	}
	if writes := answer(`3`).GetUpdate().GetWrites(); len(writes) != 1 || string(writes[0].GetValue()) != "3" {
		t.Errorf("after a good answer, the node wrote %v", writes)
	}
}

func TestAnAuthorsReducer(t *testing.T) {
	type state struct {
		Quotient int  `json:"q" reducer:"divide"`
		First    *int `json:"first" reducer:"first"`
	}
	b := single(idle[state])
	graph.Reducer(b, "divide", func(old, write int) (int, error) { return old / write, nil })
	graph.Reducer(b, "first", func(old, _ *int) (*int, error) { return old, nil })
	g := compiled(t, b)
	channels := checkedSpec(t, g).Channels
	if string(channels["q"].GetInitial()) != "0" || channels["first"].GetInitial() != nil {
		t.Errorf("the channels are %v", channels)
	}
	reduce := func(channel string, writes ...string) *pb.TaskResult {
		task := &pb.Task{Kind: pb.TaskKind_TASK_KIND_REDUCE}
		for _, text := range writes {
			task.Writes = append(task.Writes, &pb.Write{Channel: channel, Value: []byte(text)})
		}
		return execute(t, g, task, `{"q":60}`)
	}
	got := string(reduce("q", "2", "3").GetValue()) + " " + string(reduce("first", "7", "8").GetValue())
	if got != "10 7" {
		t.Errorf("got %s, want 10 7", got)
	}
	for _, write := range []string{"0", `"two"`} {
		got := reduce("q", write).GetFailure().GetError()
		if got.GetCode() != fault.ReducerFailed || got.GetChannel() != "q" {
			t.Errorf("writing %s gave %v", write, got)
		}
	}
}

func TestTaskFunctionsRefuseAContextFromElsewhere(t *testing.T) {
	ctx := t.Context()
	_, interruptErr := graph.Interrupt[int](ctx, 1)
	_, callErr := graph.CallGraph[int](ctx, "g", 1).Get(ctx)
	_, contextErr := graph.RunContext[int](ctx)
	_, _, previousErr := graph.Previous[int](ctx)
	for i, err := range []error{
		interruptErr,
		callErr,
		contextErr,
		previousErr,
		graph.Emit(ctx, 1),
		graph.Sleep(ctx, 1),
		graph.Save(ctx, 1),
	} {
		if err == nil || !strings.Contains(err.Error(), "context of a running node") {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}

func TestAHostCannotChangeAGraph(t *testing.T) {
	g := compiled(t, single(idle[counter]))
	g.Program().Spec.Nodes = nil
	if len(g.Program().Spec.GetNodes()) == 0 {
		t.Error("the graph lost its nodes")
	}
}

func TestAToolRetryThatTheMeshCannotFollowIsRefused(t *testing.T) {
	for want, policy := range map[string]graph.RetryPolicy{
		"cannot have On": {On: func(error) bool { return true }},
		"negative":       {InitialInterval: -1},
		"below 1":        {BackoffFactor: 0.5},
	} {
		ctx, used := graph.WithToolRetry(t.Context(), "pay", policy)
		_, err := graph.CallTool[any](ctx, "pay", nil).Get(ctx)
		if !graph.IsPermanent(err) || !strings.Contains(err.Error(), want) || used() {
			t.Errorf("got %v with used %t, want %q", err, used(), want)
		}
	}
}

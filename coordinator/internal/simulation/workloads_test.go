package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// workload is a graph, and the answers that take a thread of it to its end.
type workload struct {
	graph   *graph.Graph
	answers []string
	// final is the state at the end, so that a quiet run cannot be wrong unnoticed either.
	final string
}

const (
	brief = 200 * time.Millisecond
	// long outlasts a takeover and the grace that follows it.
	long = 12 * time.Second
)

type trail struct {
	Log []string `json:"log" reducer:"append"`
	// Notes is large enough for workers to cache it and for the store to keep deltas of it.
	Notes []string `json:"notes" reducer:"append"`
}

// token is the Nth of the events that an execution emits.
type token struct{ N, Of int }

// tokenPace is quick enough for readers to get tokens before they are stored.
const tokenPace = 200 * time.Millisecond

// work takes a while, and emits tokens from its start to its end.
func work(ctx context.Context, d time.Duration) error {
	pauses := int(d/tokenPace) + 1
	for n := 1; n <= pauses; n++ {
		if err := graph.Emit(ctx, token{N: n, Of: pauses + 1}); err != nil {
			return err
		}
		if !rpc.Sleep(ctx, d/time.Duration(pauses)) {
			return context.Cause(ctx)
		}
	}
	return graph.Emit(ctx, token{N: pauses + 1, Of: pauses + 1})
}

// step logs its name with the sizes that it saw, so that a stale input changes the final state.
func step(d time.Duration) func(context.Context, *trail) (graph.Update, error) {
	return func(ctx context.Context, s *trail) (graph.Update, error) {
		node := graph.Info(ctx).Node
		entry := fmt.Sprintf("%s@%d/%d", node, len(s.Log), len(s.Notes))
		update := graph.Update{
			graph.Set(&s.Log, []string{entry}),
			graph.Set(&s.Notes, []string{strings.Repeat(node, 300)}),
		}
		return update, work(ctx, d)
	}
}

func newTrail(name string) *graph.Builder[trail] {
	b := graph.New[trail](name)
	b.Output("log")
	return b
}

func chain() *workload {
	b := newTrail("chain")
	b.Node("a", step(brief))
	b.Node("b", step(long))
	b.Node("c", step(0))
	b.Edge(graph.Start, "a", "b", "c", graph.End)
	return &workload{graph: b.MustCompile(), final: `{"log":["input","a@1/0","b@2/1","c@3/2"]}`}
}

func fanOut() *workload {
	b := newTrail("fan-out")
	b.Node("left", step(brief))
	b.Node("right", step(5*brief))
	graph.SendNode(b, "item", func(ctx context.Context, n int) (graph.Update, error) {
		update := graph.Update{graph.Set(&graph.Fields[trail]().Log, []string{fmt.Sprint("item", n)})}
		return update, work(ctx, time.Duration(n)*brief)
	})
	b.Node("join", step(0))
	b.Route(graph.Start, func(context.Context, *trail) (graph.Next, error) {
		return append(graph.To("left", "right"), graph.Send("item", 3), graph.Send("item", 2)), nil
	}, nil)
	b.Join([]string{"left", "right", "item"}, "join")
	return &workload{
		graph: b.MustCompile(),
		final: `{"log":["input","left@1/0","right@1/0","item3","item2","join@5/2"]}`,
	}
}

func subgraph() *workload {
	inner := newTrail("inner")
	inner.Node("x", step(brief))
	inner.Node("y", step(brief))
	inner.Edge(graph.Start, "x", "y")
	b := newTrail("subgraph")
	b.Subgraph("inner", inner.MustCompile())
	b.Node("beside", step(brief/2))
	b.Node("after", step(0))
	b.Edge(graph.Start, "inner", "after")
	b.Edge(graph.Start, "beside")
	return &workload{
		graph: b.MustCompile(),
		final: `{"log":["input","beside@1/0","input","x@1/0","y@2/1","after@5/1"]}`,
	}
}

func calls() *workload {
	square := graph.NewTask("square", func(ctx context.Context, n int) (int, error) {
		return n * n, work(ctx, time.Duration(n)*brief)
	})
	b := newTrail("calls")
	b.Tasks(square)
	b.Node("caller", func(ctx context.Context, s *trail) (graph.Update, error) {
		first := square.Call(ctx, 1)
		second := square.Call(ctx, 2)
		one, errOne := first.Get(ctx)
		four, errFour := second.Get(ctx)
		if err := errors.Join(errOne, errFour); err != nil {
			return nil, err
		}
		total, err := square.Call(ctx, one+four).Get(ctx)
		return graph.Update{graph.Set(&s.Log, []string{fmt.Sprint(total)})}, err
	})
	b.Edge(graph.Start, "caller")
	return &workload{graph: b.MustCompile(), final: `{"log":["input","25"]}`}
}

func questions() *workload {
	b := newTrail("questions")
	b.Node("ask", func(ctx context.Context, s *trail) (graph.Update, error) {
		first, err := graph.Interrupt[string](ctx, "first?")
		if err != nil {
			return nil, err
		}
		second, err := graph.Interrupt[string](ctx, "second?")
		return graph.Update{graph.Set(&s.Log, []string{first, second})}, err
	})
	b.Node("beside", step(brief))
	b.Node("after", step(0))
	b.Edge(graph.Start, "ask", "after")
	b.Edge(graph.Start, "beside")
	return &workload{
		graph:   b.MustCompile(),
		answers: []string{`"yes"`, `"no"`},
		final:   `{"log":["input","yes","no","beside@1/0","after@4/1"]}`,
	}
}

func ownReducer() *workload {
	type state struct {
		Log []string `json:"log" reducer:"prepend"`
	}
	b := graph.New[state]("own-reducer")
	graph.Reducer(b, "prepend", func(old, write []string) ([]string, error) { return append(write, old...), nil })
	for i, name := range []string{"p", "q", "r"} {
		b.Node(name, func(ctx context.Context, s *state) (graph.Update, error) {
			update := graph.Update{graph.Set(&s.Log, []string{fmt.Sprint(name, len(s.Log))})}
			return update, work(ctx, time.Duration(i)*brief)
		})
	}
	b.Edge(graph.Start, "p", "r")
	b.Edge(graph.Start, "q")
	return &workload{graph: b.MustCompile(), final: `{"log":["r3","q1","p1","input"]}`}
}

func timers() *workload {
	b := newTrail("timers")
	b.Node("flaky", func(ctx context.Context, s *trail) (graph.Update, error) {
		if attempt := graph.Info(ctx).Attempt; attempt > 1 {
			return graph.Update{graph.Set(&s.Log, []string{fmt.Sprint("attempt", attempt)})}, nil
		}
		return nil, errors.New("not yet")
	}, graph.Retry(graph.RetryPolicy{NoJitter: true}))
	b.Node("nap", func(ctx context.Context, s *trail) (graph.Update, error) {
		return graph.Update{graph.Set(&s.Log, []string{"woke"})}, graph.Sleep(ctx, long)
	})
	b.Edge(graph.Start, "flaky", "nap")
	return &workload{graph: b.MustCompile(), final: `{"log":["input","attempt2","woke"]}`}
}

var workloads = []*workload{chain(), fanOut(), subgraph(), calls(), questions(), ownReducer(), timers()}

// Package workload holds the graphs that the campaign runs, and plays them as a client would. A
// thread's results depend only on its graph and its seed.
package workload

import (
	"context"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
)

// The graphs' names.
const (
	Loop     = "loop"
	FanOut   = "fan-out"
	Nested   = "nested"
	Calls    = "calls"
	Approval = "approval"
	Review   = "review"
	Chat     = "chat"

	PythonFanOut = "python-fan-out"
	PythonCalls  = "python-calls"
)

// Names lists the graphs.
var Names = []string{Loop, FanOut, Nested, Calls, Approval, Review, Chat, PythonFanOut, PythonCalls}

type nodeFunc = func(context.Context, *state) (graph.Update, error)

// builder records every node that it adds.
type builder struct {
	*graph.Builder[state]
	book *ledger.Writer
}

func (b builder) node(name string, run nodeFunc, options ...graph.Option) {
	b.Node(name, recorded(b.book, run), options...)
}

func (b builder) caller(name string, calls int, next nodeFunc) {
	task := graph.NewTask("compute", recorded(b.book, compute), retried)
	b.Tasks(task)
	b.node(name, calling(b.book, task, calls, next))
}

func build(book *ledger.Writer, name string, shape func(builder)) *graph.Graph {
	b := builder{graph.New[state](name), book}
	graph.Reducer(b.Builder, "fold", fold)
	shape(b)
	return b.MustCompile()
}

// Graphs builds the graphs of the Go workers, with nodes that write to book.
func Graphs(book *ledger.Writer) []*graph.Graph {
	return []*graph.Graph{
		build(book, Loop, loop), build(book, FanOut, fanOut), build(book, Nested, nested), build(book, Calls, calls),
		build(book, Approval, approval), build(book, Review, review), build(book, Chat, chat),
	}
}

func loop(b builder) {
	b.node("turn", folding)
	b.Edge(graph.Start, "turn")
	b.Route("turn", func(_ context.Context, s *state) (graph.Next, error) {
		if s.Rounds < 2+s.Seed%4 {
			return graph.To("turn"), nil
		}
		return graph.To(graph.End), nil
	}, graph.Among("turn", graph.End))
}

func fanOut(b builder) {
	b.Route(graph.Start, func(_ context.Context, s *state) (next graph.Next, _ error) {
		for i := range 3 + s.Seed%4 {
			next = append(next, graph.Send("item", map[string]int{"seed": s.Seed + i}))
		}
		return next, nil
	}, graph.Among("item"))
	b.node("item", folding)
	b.node("side", plain)
	b.node("flaky", flaky, retried)
	b.node("gather", plain)
	b.Edge(graph.Start, "side", "flaky")
	b.Join([]string{"item", "flaky"}, "gather")
}

func nested(b builder) {
	b.Subgraph("inner", build(b.book, "diamond", func(b builder) {
		b.node("left", folding)
		b.node("right", flaky, retried)
		b.node("meet", plain)
		b.Edge(graph.Start, "left")
		b.Edge(graph.Start, "right")
		b.Join([]string{"left", "right"}, "meet")
	}))
	b.node("beside", plain)
	b.node("last", plain)
	b.Edge(graph.Start, "inner")
	b.Edge(graph.Start, "beside")
	b.Join([]string{"inner", "beside"}, "last")
}

func calls(b builder) {
	b.caller("call", 3, sleepy)
	b.node("delegate", delegating)
	b.Edge(graph.Start, "call", "delegate")
}

func approval(b builder) {
	b.node("once", asking("budget"))
	b.node("twice", asking("scope", "date"))
	b.node("sibling", plain)
	b.node("sign", folding)
	waiting := []string{"once", "twice", "sibling"}
	for _, name := range waiting {
		b.Edge(graph.Start, name)
	}
	b.Join(waiting, "sign")
}

func review(b builder) {
	b.Subgraph("inner", build(b.book, "reviewer", func(b builder) {
		b.node("read", plain)
		b.caller("ask", 2, asking("verdict"))
		b.node("sibling", plain)
		b.Edge(graph.Start, "read", "ask")
		b.Edge("read", "sibling")
	}))
	b.node("publish", plain)
	b.Edge(graph.Start, "inner", "publish")
}

func chat(b builder) {
	b.node("reply", replying)
	b.Edge(graph.Start, "reply")
}

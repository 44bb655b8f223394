// Example is the worker in the image, for trying a new mesh and its autoscaler. Its graph works
// for as long as it is told to, and then asks for approval.
//
//	stepmesh run example '{"seconds":2}' --thread first
//	stepmesh resume first true
package main

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

type State struct {
	Seconds  float64 `json:"seconds"`
	Worked   bool    `json:"worked"`
	Approved bool    `json:"approved"`
}

func work(ctx context.Context, s *State) (graph.Update, error) {
	select {
	case <-time.After(time.Duration(s.Seconds * float64(time.Second))):
		return graph.Update{graph.Set(&s.Worked, true)}, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func approve(ctx context.Context, s *State) (graph.Update, error) {
	approved, err := graph.Interrupt[bool](ctx, "Approve the work?")
	return graph.Update{graph.Set(&s.Approved, approved)}, err
}

func main() {
	b := graph.New[State]("example")
	// A pool of its own, so that other graphs' tasks do not scale it.
	b.Pool("example")
	b.Node("work", work)
	b.Node("approve", approve)
	b.Edge(graph.Start, "work", "approve", graph.End)
	nodeworker.Main(b.MustCompile())
}

// Checkout is a worker that takes an order, waits for its payment, and has a large order approved. If nobody approves
// in time, it asks a manager. It needs no model and no key. docs/waiting.md walks through it.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

const (
	payWithin = 7 * 24 * time.Hour
	// largeOrder is the least that needs an approval, in cents.
	largeOrder = 100_00
)

type Order struct {
	ID    string `json:"order"`
	Cents int    `json:"cents"`
	// ApproveWithin is how many seconds the first approver has. The default is two days.
	ApproveWithin int `json:"approve_within,omitzero"`
}

type Payment struct {
	Cents int `json:"cents"`
}

type State struct {
	Order
	Outcome string `json:"outcome"`
}

func end(s *State, outcome string) graph.Update {
	return graph.Update{graph.Set(&s.Outcome, outcome)}
}

func collect(ctx context.Context, s *State) (graph.Update, error) {
	payment, err := graph.WaitForEvent[Payment](ctx, graph.Event{Name: "payment", Key: s.ID, Timeout: payWithin})
	switch {
	case errors.Is(err, graph.ErrDeadlinePassed):
		return end(s, "never paid"), nil
	case err != nil:
		return nil, err
	case payment.Cents < s.Cents:
		return end(s, "underpaid"), nil
	case s.Cents < largeOrder:
		return end(s, "shipped"), nil
	}
	return graph.Command(nil, graph.To("approve")), nil
}

func approve(ctx context.Context, s *State) (graph.Update, error) {
	deadline := graph.Deadline{After: 48 * time.Hour}
	if s.ApproveWithin > 0 {
		deadline.After = time.Duration(s.ApproveWithin) * time.Second
	}
	approved, err := graph.Interrupt[bool](ctx, fmt.Sprintf("Ship order %s?", s.ID), deadline)
	if errors.Is(err, graph.ErrDeadlinePassed) {
		return graph.Command(nil, graph.To("escalate")), nil
	}
	return decide(s, approved), err
}

func escalate(ctx context.Context, s *State) (graph.Update, error) {
	question := fmt.Sprintf("Manager: nobody has approved order %s. Ship it?", s.ID)
	approved, err := graph.Interrupt[bool](ctx, question, graph.Deadline{After: 24 * time.Hour, Default: false})
	return decide(s, approved), err
}

func decide(s *State, approved bool) graph.Update {
	if approved {
		return end(s, "shipped")
	}
	return end(s, "refunded")
}

func build() *graph.Graph {
	b := graph.New[State]("checkout")
	b.Input(graph.Keys[Order]()...)
	b.Node("collect", collect, graph.Destinations("approve", graph.End))
	b.Node("approve", approve, graph.Destinations("escalate", graph.End))
	b.Node("escalate", escalate, graph.Destinations(graph.End))
	b.Edge(graph.Start, "collect")
	return b.MustCompile()
}

func main() { nodeworker.Main(build()) }

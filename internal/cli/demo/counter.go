package demo

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/graph"
)

type tally struct {
	To     int     `json:"to"`
	Pause  int     `json:"pause_ms"`
	Spread bool    `json:"spread"`
	Count  int     `json:"count" reducer:"sum"`
	Seen   []int64 `json:"seen" reducer:"append"`
}

type turn struct {
	Number int64 `json:"number"`
	Pause  int   `json:"pause_ms"`
}

func nextTurns(_ context.Context, s *tally) (graph.Next, error) {
	var turns graph.Next
	// A step past the mesh's limit on fan-out is refused anyway.
	for n := s.Count + 1; n <= s.To && (s.Spread || len(turns) == 0) && len(turns) <= 1e6; n++ {
		turns = append(turns, graph.Send("add", turn{int64(n), s.Pause}))
	}
	if len(turns) == 0 {
		return graph.To(graph.End), nil
	}
	return turns, nil
}

// counter makes a history as long, or a fan-out as wide, as it is asked to.
func counter() *graph.Graph {
	b := graph.New[tally]("counter")
	b.Input("to", "pause_ms", "spread")
	b.Node("check", func(context.Context, *tally) (graph.Update, error) { return nil, nil })
	graph.SendNode(b, "add", func(ctx context.Context, t turn) (graph.Update, error) {
		fields := graph.Fields[tally]()
		err := linger(ctx, time.Duration(t.Pause)*time.Millisecond)
		return graph.Update{
			graph.Set(&fields.Count, 1),
			graph.Append(&fields.Seen, t.Number),
		}, err
	})
	b.Edge(graph.Start, "check")
	b.Route("check", nextTurns, graph.Among("add", graph.End))
	b.Edge("add", "check")
	return b.MustCompile()
}

package formats

import (
	"context"
	"fmt"
	"strings"

	"github.com/stepmesh/stepmesh/graph"
)

type state struct {
	Messages []graph.Message `json:"messages,omitzero" reducer:"messages"`
	// Mode is "ask" to pause, or "stall" to stay in mid-step while the fixture is written.
	Mode  string   `json:"mode"`
	Trail []string `json:"trail,omitzero" reducer:"append"`
}

type question struct {
	Mode   string `json:"mode"`
	Answer string `json:"answer,omitzero"`
}

// tokensEach is how many events an execution of the node `slow` emits. In format 1 it emitted none.
const tokensEach = 100

// fixtureGraph must keep its shape, since stored runs wait for its version. era marks all that it
// writes, so that a test can tell what was stored from what ran again. Only the writer stalls.
func fixtureGraph(era string) *graph.Graph {
	// The task's name is stored in the fixtures.
	mark := graph.NewTask("stamp", func(context.Context, int) (string, error) { return "call " + era, nil })

	inner := graph.New[question]("inner")
	inner.Node("ask", func(ctx context.Context, s *question) (_ graph.Update, err error) {
		if s.Mode == "ask" {
			s.Answer, err = graph.Interrupt[string](ctx, "继续?")
		}
		return graph.Update{graph.Set(&s.Mode, s.Mode+s.Answer)}, err
	})
	inner.Edge(graph.Start, "ask")

	b := graph.New[state]("fixture")
	b.Tasks(mark)
	b.Node("quick", func(_ context.Context, s *state) (graph.Update, error) {
		return graph.Update{graph.Append(&s.Trail, "quick "+era)}, nil
	})
	b.Node("slow", func(ctx context.Context, s *state) (graph.Update, error) {
		for i := range tokensEach {
			if err := graph.Emit(ctx, fmt.Sprint(era, " token ", i)); err != nil {
				return nil, err
			}
		}
		marked, err := mark.Call(ctx, 1).Get(ctx)
		if s.Mode == "stall" && era == "old" {
			stalled <- struct{}{}
			<-ctx.Done()
			err = ctx.Err()
		}
		return graph.Update{graph.Append(&s.Trail, marked, "slow "+era)}, err
	})
	b.Subgraph("inner", inner.MustCompile())
	b.Node("reply", func(_ context.Context, s *state) (graph.Update, error) {
		return graph.Update{
			graph.Append(&s.Messages, graph.Message{Role: "assistant", Content: strings.Repeat(era, 100)}),
		}, nil
	})
	b.Edge(graph.Start, "quick")
	b.Edge(graph.Start, "slow", "inner")
	b.Join([]string{"quick", "inner"}, "reply")
	return b.MustCompile()
}

type reading struct {
	Document string   `json:"document"`
	Read     []string `json:"read,omitzero" reducer:"append"`
}

// fanGraph is in the fixtures from format 2 on. Its Sends quote the state, and it pauses before their results merge.
func fanGraph(era string) *graph.Graph {
	b := graph.New[reading]("fan")
	graph.SendNode(b, "read", func(ctx context.Context, arg reading) (graph.Update, error) {
		reader := arg.Read[0]
		if reader == "asker" {
			if _, err := graph.Interrupt[string](ctx, "go on?"); err != nil {
				return nil, err
			}
		}
		note := fmt.Sprint(reader, " ", era, " ", len(arg.Document))
		return graph.Update{graph.Append(&graph.Fields[reading]().Read, note)}, nil
	})
	b.Route(graph.Start, func(_ context.Context, s *reading) (graph.Next, error) {
		return graph.Next{
			graph.Send("read", reading{s.Document, []string{"quick"}}),
			graph.Send("read", reading{s.Document, []string{"asker"}}),
		}, nil
	}, graph.Among("read"))
	return b.MustCompile()
}

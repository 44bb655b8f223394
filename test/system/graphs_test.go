package system

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

func graphs(l ledger) []*graph.Graph {
	return []*graph.Graph{chainGraph(l), spreadGraph(l), approvalGraph(l), tickerGraph(l), chatGraph(), blobGraph(l)}
}

// trail is the state of the graphs "chain", "spread" and "approval".
type trail struct {
	Log []string `json:"log,omitzero" reducer:"append"`
	// The node named Hold waits for its thread's gate, then for Linger, and then with Crash kills its worker.
	Hold   string        `json:"hold,omitzero"`
	Linger time.Duration `json:"linger,omitzero"`
	Crash  bool          `json:"crash,omitzero"`
}

func (l ledger) step(ctx context.Context, s *trail) (graph.Update, error) {
	if err := l.record(ctx); err != nil {
		return nil, err
	}
	node := graph.Info(ctx).Node
	if node == s.Hold {
		if err := l.awaitGate(ctx); err != nil {
			return nil, err
		}
		if !rpc.Sleep(ctx, s.Linger) {
			return nil, context.Cause(ctx)
		}
		if s.Crash {
			return nil, syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
	}
	return graph.Update{graph.Set(&s.Log, []string{node})}, nil
}

func chainGraph(l ledger) *graph.Graph {
	b := graph.New[trail]("chain")
	b.Node("a", l.step)
	b.Node("b", l.step)
	b.Node("c", l.step)
	b.Edge(graph.Start, "a", "b", "c")
	return b.MustCompile()
}

// spreadGraph runs "quick" and four tasks of "part" in one superstep.
func spreadGraph(l ledger) *graph.Graph {
	b := graph.New[trail]("spread")
	b.Node("quick", l.step)
	b.Node("part", l.step)
	b.Node("join", l.step)
	b.Route(graph.Start, func(_ context.Context, s *trail) (graph.Next, error) {
		part := graph.Send("part", s)
		return append(graph.To("quick"), part, part, part, part), nil
	}, graph.Among("quick", "part"))
	b.Join([]string{"quick", "part"}, "join")
	return b.MustCompile()
}

func approvalGraph(l ledger) *graph.Graph {
	b := graph.New[trail]("approval")
	b.Node("draft", l.step)
	b.Node("ask", func(ctx context.Context, s *trail) (graph.Update, error) {
		answer, err := graph.Interrupt[string](ctx, "send it?")
		return graph.Update{graph.Set(&s.Log, []string{answer})}, err
	})
	b.Node("send", l.step)
	b.Edge(graph.Start, "draft", "ask", "send")
	return b.MustCompile()
}

// ticker is the state of a loop that ends after Limit ticks, or once its thread's gate is open.
type ticker struct {
	Ticks []int `json:"ticks,omitzero" reducer:"append"`
	Limit int   `json:"limit"`
}

func tickerGraph(l ledger) *graph.Graph {
	b := graph.New[ticker]("ticker")
	b.Node("tick", func(ctx context.Context, s *ticker) (graph.Update, error) {
		if err := l.record(ctx); err != nil {
			return nil, err
		}
		time.Sleep(30 * time.Millisecond)
		update := graph.Update{graph.Set(&s.Ticks, []int{len(s.Ticks)})}
		if len(s.Ticks)+1 == s.Limit || l.isOpen(ctx) {
			return update, nil
		}
		return graph.Command(update, graph.To("tick")), nil
	})
	b.Edge(graph.Start, "tick")
	return b.MustCompile()
}

type chat struct {
	Messages []graph.Message `json:"messages" reducer:"messages"`
}

const keptMessages = 6

func chatGraph() *graph.Graph {
	b := graph.New[chat]("chat")
	b.Node("reply", func(_ context.Context, s *chat) (graph.Update, error) {
		writes := []graph.Message{{Role: "assistant", Content: "re: " + s.Messages[len(s.Messages)-1].Content}}
		for _, old := range s.Messages[:max(0, len(s.Messages)+1-keptMessages)] {
			writes = append(writes, graph.RemoveMessage(old.ID))
		}
		return graph.Update{graph.Set(&s.Messages, writes)}, nil
	})
	b.Edge(graph.Start, "reply")
	return b.MustCompile()
}

// blob is the state of a graph that replaces Text with Size bytes, and reports what each node got.
type blob struct {
	Text string   `json:"text"`
	Size int      `json:"size"`
	Got  []string `json:"got,omitzero" reducer:"append"`
}

func blobGraph(l ledger) *graph.Graph {
	report := func(s *blob) graph.Change {
		counts := fmt.Sprintf("%d x, %d y", strings.Count(s.Text, "x"), strings.Count(s.Text, "y"))
		return graph.Set(&s.Got, []string{counts})
	}
	b := graph.New[blob]("blob")
	b.Node("replace", func(ctx context.Context, s *blob) (graph.Update, error) {
		return graph.Update{report(s), graph.Set(&s.Text, strings.Repeat("y", s.Size))}, l.record(ctx)
	}, graph.Retry(graph.RetryPolicy{}))
	b.Node("measure", func(ctx context.Context, s *blob) (graph.Update, error) {
		return graph.Update{report(s)}, l.record(ctx)
	})
	b.Edge(graph.Start, "replace", "measure")
	return b.MustCompile()
}

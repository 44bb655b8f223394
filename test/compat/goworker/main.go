// Command goworker serves the Go twin of the graph in ../chat.py.
package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/store"
)

type state struct {
	Messages []graph.Message `json:"messages" reducer:"messages"`
	Extra    map[string]any  `json:"extra,omitempty"`
}

func reply(ctx context.Context, s *state) (graph.Update, error) {
	said := s.Messages[len(s.Messages)-1].Content
	info := graph.Info(ctx)
	if said == "ask me" {
		answer, err := graph.Interrupt[string](ctx, "Which colour?")
		if err != nil {
			return nil, err
		}
		said = answer
	}
	message := graph.Message{ID: info.TaskID, Role: "assistant", Content: "you said " + said}
	for _, word := range strings.SplitAfter(message.Content, " ") {
		if err := graph.EmitToken(ctx, graph.Message{ID: message.ID, Content: word}); err != nil {
			return nil, err
		}
		if word == "hold " {
			if err := awaitRelease(ctx, info.ThreadID); err != nil {
				return nil, err
			}
		}
	}
	return graph.Update{graph.Append(&s.Messages, message)}, nil
}

func awaitRelease(ctx context.Context, thread string) error {
	for rpc.Sleep(ctx, 50*time.Millisecond) {
		if found, err := store.From(ctx).Get(ctx, []string{"released"}, thread, new(any)); found || err != nil {
			return err
		}
	}
	return fmt.Errorf("the thread was never released: %w", ctx.Err())
}

func main() {
	b := graph.New[state]("go-chat")
	b.Node("reply", reply)
	b.Edge(graph.Start, "reply", graph.End)
	nodeworker.Main(b.MustCompile())
}

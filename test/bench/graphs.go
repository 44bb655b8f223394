package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/graph"
)

const (
	chainSteps  = 20
	messageSize = 1024
	tokenCount  = 500
)

type counter struct {
	Count int `json:"count" reducer:"sum"`
	Width int `json:"width,omitzero"`
}

type chat struct {
	Messages []graph.Message `json:"messages" reducer:"messages"`
	// Read is how much text the node was given.
	Read int `json:"read,omitzero"`
}

// transcript has no reducer, so its node must return the whole list.
type transcript struct {
	Said     string          `json:"said"`
	Messages []graph.Message `json:"messages,omitzero"`
}

func randomMessage(role string) graph.Message {
	return graph.Message{Role: role, Content: randomText(messageSize)}
}

// randomText is base64. size must be a multiple of 4.
func randomText(size int) string {
	raw := make([]byte, size*3/4)
	_, _ = rand.Read(raw) // it never fails
	return base64.StdEncoding.EncodeToString(raw)
}

func count(_ context.Context, s *counter) (graph.Update, error) {
	return graph.Update{graph.Set(&s.Count, 1)}, nil
}

func single[S any](
	name string,
	node func(context.Context, *S) (graph.Update, error),
	options ...graph.Option,
) *graph.Graph {
	g := graph.New[S](name)
	g.Node("node", node, options...)
	g.Edge(graph.Start, "node")
	return g.MustCompile()
}

func graphs() []*graph.Graph {
	chain := graph.New[counter]("chain")
	last := graph.Start
	for i := range chainSteps {
		name := fmt.Sprint("n", i)
		chain.Node(name, count)
		chain.Edge(last, name)
		last = name
	}

	fan := graph.New[counter]("fanout")
	fan.Node("each", count)
	fan.Route(graph.Start, func(_ context.Context, s *counter) (next graph.Next, _ error) {
		for i := range s.Width {
			next = append(next, graph.Send("each", counter{Width: i}))
		}
		return next, nil
	}, graph.Among("each"))

	ticker := graph.New[counter]("ticker")
	ticker.Node("tick", func(ctx context.Context, s *counter) (graph.Update, error) {
		time.Sleep(time.Millisecond)
		return count(ctx, s)
	})
	ticker.Edge(graph.Start, "tick", "tick")
	ticker.RecursionLimit(1_000_000)

	streamed := graph.New[chat]("chat-streamed")
	streamed.Node("reply", func(_ context.Context, s *chat) (graph.Update, error) {
		read := 0
		for _, message := range s.Messages {
			read += len(message.Content)
		}
		return graph.Update{graph.Append(&s.Messages, randomMessage("assistant")), graph.Set(&s.Read, read)}, nil
	})
	streamed.Edge(graph.Start, "reply")
	streamed.Output("read")

	return []*graph.Graph{
		chain.MustCompile(),
		fan.MustCompile(),
		ticker.MustCompile(),
		streamed.MustCompile(),
		single("stuck", count, graph.Pool("nobody")),
		single(
			"chat-stuck",
			func(context.Context, *chat) (graph.Update, error) { return nil, nil },
			graph.Pool("nobody"),
		),
		single("tokens", func(ctx context.Context, _ *counter) (_ graph.Update, err error) {
			for i := 0; i < tokenCount && err == nil; i++ {
				time.Sleep(10 * time.Millisecond)
				err = graph.Emit(ctx, time.Now())
			}
			return nil, err
		}),
		single("ask", func(ctx context.Context, _ *counter) (graph.Update, error) {
			_, err := graph.Interrupt[bool](ctx, "go on?")
			return nil, err
		}),
		single("chat-new", func(_ context.Context, s *chat) (graph.Update, error) {
			return graph.Update{graph.Append(&s.Messages, randomMessage("assistant"))}, nil
		}),
		single("chat-whole", func(_ context.Context, s *chat) (graph.Update, error) {
			return graph.Update{graph.Set(&s.Messages, append(s.Messages, randomMessage("assistant")))}, nil
		}),
		single("chat-plain", func(_ context.Context, s *transcript) (graph.Update, error) {
			said := graph.Message{Role: "user", Content: s.Said}
			return graph.Update{graph.Set(&s.Messages, append(s.Messages, said, randomMessage("assistant")))}, nil
		}),
	}
}

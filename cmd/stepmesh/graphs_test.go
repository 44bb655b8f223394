package main

import (
	"context"
	"errors"

	"github.com/stepmesh/stepmesh/graph"
)

type state struct {
	Name     string          `json:"name"`
	Log      []string        `json:"log" reducer:"append"`
	Count    int64           `json:"count" reducer:"sum"`
	Messages []graph.Message `json:"messages" reducer:"messages"`
}

type node = func(context.Context, *state) (graph.Update, error)

func logged(s *state, entry string) graph.Update {
	return graph.Update{graph.Set(&s.Log, []string{entry})}
}

func note(word string) node {
	return func(_ context.Context, s *state) (graph.Update, error) { return logged(s, word+" "+s.Name), nil }
}

func ask(ctx context.Context, s *state) (graph.Update, error) {
	answer, err := graph.Interrupt[string](ctx, "What now, "+s.Name+"?")
	if err != nil {
		return nil, err
	}
	suffix, err := graph.RunContext[string](ctx)
	return logged(s, answer+suffix), err
}

// chain runs nodes named "first" and "second" in turn.
func chain(name string, first, second node, options ...graph.Option) *graph.Builder[state] {
	b := graph.New[state](name)
	b.Node("first", first)
	b.Node("second", second, options...)
	b.Edge(graph.Start, "first", "second", graph.End)
	return b
}

// pair runs nodes named "left" and "right" side by side.
func pair(name string, both node) *graph.Graph {
	b := graph.New[state](name)
	for _, side := range []string{"left", "right"} {
		b.Node(side, both)
		b.Edge(graph.Start, side)
	}
	return b.MustCompile()
}

func gpuGraph() *graph.Graph {
	return chain("gpu", note("hello"), note("render"), graph.Pool("gpu")).MustCompile()
}

func testGraphs() []*graph.Graph {
	nested := graph.New[state]("nested")
	nested.Subgraph("inner", chain("inner", note("inside"), ask).MustCompile())
	nested.Edge(graph.Start, "inner")
	return []*graph.Graph{
		chain("hello", note("hello"), note("bye")).MustCompile(),
		chain("ask", note("hello"), ask).MustCompile(),
		pair("ask-twice", ask), nested.MustCompile(), gpuGraph(),
		pair("conflict", func(_ context.Context, s *state) (graph.Update, error) {
			return graph.Update{graph.Set(&s.Name, "mine")}, nil
		}),
		chain("stuck", note("hello"), func(ctx context.Context, _ *state) (graph.Update, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}).MustCompile(),
		chain("fail", note("hello"), func(_ context.Context, s *state) (graph.Update, error) {
			if s.Name == "panic" {
				panic("out of cheese")
			}
			return nil, errors.New("no luck for " + s.Name)
		}).MustCompile(),
		chain("talk", note("hello"), func(ctx context.Context, s *state) (graph.Update, error) {
			err := graph.Emit(ctx, map[string]string{"for": s.Name})
			for _, token := range []string{"Good ", "day, ", s.Name} {
				err = errors.Join(err, graph.EmitToken(ctx, graph.Message{ID: "reply", Content: token}))
			}
			return graph.Update{graph.SetKey("misspelt", 1)}, err
		}).MustCompile(),
	}
}

// Greeting is a worker for a chain of two nodes.
//
//	stepmesh run greeting '{"name":"Ada"}'
package main

import (
	"context"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

type State struct {
	Name  string   `json:"name"`
	Lines []string `json:"lines" reducer:"append"`
}

func greet(_ context.Context, s *State) (graph.Update, error) {
	return graph.Update{graph.Set(&s.Lines, []string{"Hello, " + s.Name + "!"})}, nil
}

func farewell(_ context.Context, s *State) (graph.Update, error) {
	return graph.Update{graph.Set(&s.Lines, []string{"Goodbye, " + s.Name + "."})}, nil
}

func build() *graph.Graph {
	b := graph.New[State]("greeting")
	b.Node("greet", greet)
	b.Node("farewell", farewell)
	b.Edge(graph.Start, "greet", "farewell", graph.End)
	return b.MustCompile()
}

func main() { nodeworker.Main(build()) }

// Polyglot is the Go worker of a graph whose other nodes run in Python and TypeScript. The top of
// graph.yaml says how to run it.
package main

import (
	"context"
	"regexp"
	"strings"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

// State has the channels that this worker uses.
type State struct {
	Text      string   `json:"text"`
	Sentences []string `json:"sentences"`
}

var sentence = regexp.MustCompile(`[\pL\pN][^.!?]*[.!?]*`)

func split(_ context.Context, s *State) (graph.Update, error) {
	sentences := []string{}
	for _, found := range sentence.FindAllString(s.Text, -1) {
		sentences = append(sentences, strings.TrimSpace(found))
	}
	return graph.Update{graph.Set(&s.Sentences, sentences)}, nil
}

func main() {
	nodeworker.MainWith(nodeworker.Config{Nodes: []*graph.HostedNode{graph.NewNode("split", split, graph.Pool("go"))}})
}

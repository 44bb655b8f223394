package nodeworker_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// Keep it out of the packages that run under the race detector, which makes so many queues take minutes.
func TestAWorkerServesMoreGraphsThanNATSAllowsConsumersByDefault(t *testing.T) {
	type named struct {
		Name string `json:"name"`
	}
	const count = 1100
	var graphs []*graph.Graph
	for i := range count {
		b := graph.New[named](fmt.Sprint("g", i))
		b.Node("a", func(ctx context.Context, s *named) (graph.Update, error) {
			return graph.Update{graph.Set(&s.Name, graph.Info(ctx).Graph)}, nil
		})
		b.Edge(graph.Start, "a", graph.End)
		graphs = append(graphs, b.MustCompile())
	}
	// The test mesh's own workers have a minute to be ready, which is too little for this one on a busy machine.
	mesh := stepmeshtest.Start(t)
	worker, err := nodeworker.New(nodeworker.Config{Address: mesh.Address, IgnoreEnvironment: true}, graphs...)
	if err != nil {
		t.Fatal(err)
	}
	serving, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- worker.Run(serving) }()
	select {
	case <-worker.Ready(): // it has found all of its queues
	case err := <-ended:
		t.Fatal(err)
	}
	defer func() {
		stop()
		<-ended
	}()
	for _, g := range []*graph.Graph{graphs[0], graphs[count-1]} {
		result, err := client.Invoke[named](t.Context(), mesh.Client, client.Request{Graph: g.Name(), Input: named{}})
		if err != nil || result.Output.Name != g.Name() {
			t.Errorf("%s gave %v, %v", g.Name(), result.Output, err)
		}
	}
}

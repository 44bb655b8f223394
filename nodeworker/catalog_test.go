package nodeworker

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/graph"
)

func TestNilCodeIsRefused(t *testing.T) {
	var undefined *graph.Task[int, int]
	for _, config := range []Config{
		{Tasks: []graph.AnyTask{nil}},
		{Tasks: []graph.AnyTask{undefined}},
		{Nodes: []*graph.HostedNode{nil}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), "is nil") {
			t.Errorf("%+v gave %v", config, err)
		}
	}
}

func TestCalledGraphsAreServedOnce(t *testing.T) {
	build := func(name string, inner *graph.Graph, called ...*graph.Graph) *graph.Graph {
		b := graph.New[struct{ N int }](name)
		if inner != nil {
			b.Subgraph("n", inner)
		} else {
			b.Node("n", func(context.Context, *struct{ N int }) (graph.Update, error) { return nil, nil })
		}
		b.Edge(graph.Start, "n")
		b.Calls(called...)
		return b.MustCompile()
	}
	leaf := build("leaf", nil)
	listed := build("listed", nil)
	outer := build("outer", build("inner", nil, build("middle", nil, leaf, listed)), leaf)
	catalog, err := Config{}.catalog([]*graph.Graph{outer, listed})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, g := range catalog.Graphs {
		names = append(names, g.Spec.Name)
	}
	if got := fmt.Sprint(names); got != "[outer listed leaf middle]" {
		t.Errorf("it serves %s", got)
	}
}

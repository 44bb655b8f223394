package stepmeshtest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// t stands for the argument of your test function. An example has none, so these are compiled and not run.
var t *testing.T

func ExampleStart() {
	hello := graph.Entrypoint("hello", func(_ context.Context, name string) (string, error) {
		return "Hello, " + name + "!", nil
	})
	mesh := stepmeshtest.Start(t, hello.MustCompile())

	result, err := client.Invoke[string](t.Context(), mesh.Client, client.Request{Graph: "hello", Input: "Ada"})
	if err != nil || result.Output != "Hello, Ada!" {
		t.Errorf("got %q and %v", result.Output, err)
	}
}

func ExampleMesh_Skip() {
	remind := graph.Entrypoint("remind", func(ctx context.Context, note string) (string, error) {
		return note, graph.Sleep(ctx, 48*time.Hour)
	})
	mesh := stepmeshtest.Start(t, remind.MustCompile())
	run, err := mesh.Start(t.Context(), client.Request{Graph: "remind", Thread: "t", Input: "Water the plants."})
	if err != nil {
		t.Fatal(err)
	}

	mesh.Skip(t, 49*time.Hour)

	result, err := client.Join[string](t.Context(), mesh.Client, "t", run.GetId())
	if err != nil || result.Output != "Water the plants." {
		t.Errorf("got %q and %v", result.Output, err)
	}
}

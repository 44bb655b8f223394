package main

import (
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestGreetsThenSaysGoodbye(t *testing.T) {
	mesh := stepmeshtest.Start(t, build())
	result, err := client.Invoke[State](t.Context(), mesh.Client, client.Request{
		Graph: "greeting",
		Input: State{Name: "Ada"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"Hello, Ada!", "Goodbye, Ada."}; !slices.Equal(result.Output.Lines, want) {
		t.Errorf("got %q, want %q", result.Output.Lines, want)
	}
}

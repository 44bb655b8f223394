package main

import (
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestRollsBackToABetterPlan(t *testing.T) {
	mesh := stepmeshtest.Start(t, build())
	ctx := t.Context()
	squares := State{Cases: []Case{{1, 1}, {2, 4}, {3, 9}}}
	first, err := client.Invoke[State](ctx, mesh.Client, client.Request{
		Graph:  "codeloop",
		Thread: "job",
		Input:  squares,
	})
	if err != nil || first.Output.Passed || len(first.Output.Failures) != 3 {
		t.Fatalf("got %+v and %v, want three failures", first.Output, err)
	}

	edit := client.Edit{Values: State{Plan: "power"}}
	for state, err := range mesh.History(ctx, "job", client.HistoryOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if state.GetStep() == 1 {
			edit.Checkpoint = state.GetCheckpoint()
		}
	}
	if _, err := mesh.UpdateState(ctx, "job", edit); err != nil {
		t.Fatal(err)
	}

	second, err := client.Invoke[State](ctx, mesh.Client, client.Request{Thread: "job"})
	if got := second.Output; err != nil || !got.Passed || got.Code != "x * x" || len(got.Failures) != 1 {
		t.Fatalf("got %+v and %v, want x * x after one failure", got, err)
	}
}

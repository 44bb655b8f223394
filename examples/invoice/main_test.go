package main

import (
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestCarriesTheBalanceOver(t *testing.T) {
	mesh := stepmeshtest.Start(t, build())
	for _, want := range []Invoice{{1, 975, 975}, {2, 975, 1950}} {
		order := Order{Lines: []Line{{"tea", 2}, {"scone", 1}}}
		result, err := client.Invoke[Invoice](t.Context(), mesh.Client, client.Request{
			Graph:  "invoice",
			Thread: "ada",
			Input:  order,
		})
		if err != nil || result.Output != want {
			t.Fatalf("got %+v and %v, want %+v", result.Output, err, want)
		}
	}
}

func TestPricesOnceDespiteTheSleep(t *testing.T) {
	mesh := stepmeshtest.Start(t, build())
	order := Order{Lines: []Line{{"tea", 1}, {"jam", 1}}, HoldSeconds: 0.2}
	began := time.Now()
	priced := 0
	for event, err := range mesh.Stream(t.Context(), client.Request{
		Graph: "invoice",
		Input: order,
		Modes: []client.Mode{client.Custom},
	}) {
		if err != nil {
			t.Fatal(err)
		}
		if event.GetKind() == pb.EventKind_EVENT_KIND_DATA {
			priced++
		}
	}
	if took := time.Since(began); priced != 2 || took < 200*time.Millisecond {
		t.Errorf("priced %d lines in %v, want 2 lines and a hold of 200ms", priced, took)
	}
}

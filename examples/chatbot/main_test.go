package main

import (
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestAsksAPersonWhenStuck(t *testing.T) {
	mesh := stepmeshtest.Start(t, build())
	say := func(text string) State { return State{Messages: []graph.Message{{Role: "user", Content: text}}} }
	expect := func(input any, reply string, paused bool) {
		t.Helper()
		result, err := client.Invoke[State](t.Context(), mesh.Client, client.Request{
			Graph:  "chatbot",
			Thread: "chat",
			Input:  input,
		})
		if err != nil {
			t.Fatal(err)
		}
		last := result.Output.Messages[len(result.Output.Messages)-1]
		if last.Content != reply || result.Paused() != paused {
			t.Fatalf("got %q with paused %v, want %q with paused %v", last.Content, result.Paused(), reply, paused)
		}
	}

	expect(say("What are your hours?"), "We are open from nine to five.", false)

	expect(say("Can I pay in gold?"), "Let me ask a colleague.", true)
	edit := client.Edit{Values: State{Advice: "Cards only."}, AsNode: "person"}
	if _, err := mesh.UpdateState(t.Context(), "chat", edit); err != nil {
		t.Fatal(err)
	}
	expect(nil, "A colleague says: Cards only.", false)

	expect(say("And in silver?"), "Let me ask a colleague.", true)
	expect(nil, "Nobody could answer that. Please try again later.", false)
}

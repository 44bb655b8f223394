package main

import (
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestARefundWaitsForApproval(t *testing.T) {
	mesh := stepmeshtest.Start(t, build(scripted))
	expect := func(request client.Request, reply string, refunded float64) {
		t.Helper()
		request.Graph = "support"
		request.Thread = "chat"
		result, err := client.Invoke[agent.State](t.Context(), mesh.Client, request)
		if err != nil {
			t.Fatal(err)
		}
		var record refundRequest
		if _, err := mesh.Store().Get(t.Context(), []string{"refunds"}, "A1", &record); err != nil {
			t.Fatal(err)
		}
		if got := result.Output.Text(); got != reply || result.Paused() != (reply == "") || record.Amount != refunded {
			t.Fatalf("got %q with paused %v and %v refunded, want %q and %v",
				got, result.Paused(), record.Amount, reply, refunded)
		}
	}
	expect(client.Request{Input: agent.Ask("Where is Z9?")}, "Sorry, that did not work. There is no order Z9.", 0)
	expect(client.Request{Input: agent.Ask("Where is A1?")}, "Order A1 is shipped, and its total is 99.00.", 0)
	expect(client.Request{Input: agent.Ask("Please refund it.")}, "", 0)
	expect(client.Request{
		Resume: agent.Decide(agent.Decision{Type: agent.Approve}),
	}, "The refund on order A1 is 99.00.", 99)
}

package agent_test

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/examplemesh"
	"github.com/stepmesh/stepmesh/tool"
)

type OrderID struct {
	ID string `json:"order_id"`
}

// The model calls a tool, and then answers. A script stands for the model here, and package provider opens real ones.
func ExampleNew() {
	lookUp := tool.New("lookup_order", "Finds an order.", func(_ context.Context, in OrderID) (string, error) {
		return in.ID + " has shipped", nil
	})
	model := agenttest.Script(agenttest.Call("lookup_order", `{"order_id":"A1"}`), agenttest.Say("It is on its way."))
	support, err := agent.New(agent.Config{Name: "support", Model: model, Tools: []*tool.Tool{lookUp}})
	if err != nil {
		panic(err)
	}
	mesh := examplemesh.Start(support) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	request := client.Request{Graph: "support", Input: agent.Ask("Where is A1?")}
	result, err := client.Invoke[agent.State](context.Background(), mesh.Client, request)
	if err != nil {
		panic(err)
	}
	for _, message := range result.Output.Messages {
		fmt.Printf("%s: %q\n", message.Role, message.Text())
	}
	// Output:
	// user: "Where is A1?"
	// assistant: ""
	// tool: "A1 has shipped"
	// assistant: "It is on its way."
}

// The run pauses before the refund, and the tool runs only once a person has approved the call.
func ExampleApproval() {
	refund := tool.New("refund", "Refunds an order.", func(_ context.Context, in OrderID) (string, error) {
		fmt.Println("refunding", in.ID)
		return "done", nil
	})
	support := agent.MustNew(agent.Config{
		Name:     "support",
		Model:    agenttest.Script(agenttest.Call("refund", `{"order_id":"A1"}`), agenttest.Say("A1 is refunded.")),
		Tools:    []*tool.Tool{refund},
		Approval: agent.Approval{"refund": {}},
	})
	mesh := examplemesh.Start(support) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	ctx := context.Background()
	ask := client.Request{Graph: "support", Thread: "t", Input: agent.Ask("Please refund A1.")}
	result, err := client.Invoke[agent.State](ctx, mesh.Client, ask)
	if err != nil {
		panic(err)
	}
	fmt.Println("paused:", result.Paused())

	approve := client.Request{Thread: "t", Resume: agent.Decide(agent.Decision{Type: agent.Approve})}
	result, err = client.Invoke[agent.State](ctx, mesh.Client, approve)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output.Text())
	// Output:
	// paused: true
	// refunding A1
	// A1 is refunded.
}

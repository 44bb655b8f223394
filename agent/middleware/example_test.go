package middleware_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/examplemesh"
)

// The model repeats what it is told, which shows that it never sees the address.
func ExamplePII() {
	echo := agenttest.Func(func(_ context.Context, request agent.Request) (agent.Reply, error) {
		return agenttest.Say(request.Messages[0].Text()), nil
	})
	support := agent.MustNew(agent.Config{
		Name: "support", Model: echo,
		Middleware: []agent.Middleware{middleware.PII("email", middleware.Privacy{})},
	})
	mesh := examplemesh.Start(support) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	request := client.Request{Graph: "support", Input: agent.Ask("Write to ada@example.com today.")}
	result, err := client.Invoke[agent.State](context.Background(), mesh.Client, request)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output.Text())
	// Output: Write to [REDACTED_EMAIL] today.
}

func ExampleModelFallback() {
	broken := agenttest.Func(func(context.Context, agent.Request) (agent.Reply, error) {
		return agent.Reply{}, errors.New("the provider is down")
	})
	spare := agenttest.Script(agenttest.Say("The spare model answers."))
	support := agent.MustNew(agent.Config{
		Name: "support", Model: broken,
		Middleware: []agent.Middleware{middleware.ModelFallback(spare)},
	})
	mesh := examplemesh.Start(support) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	request := client.Request{Graph: "support", Input: agent.Ask("Is anyone there?")}
	result, err := client.Invoke[agent.State](context.Background(), mesh.Client, request)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output.Text())
	// Output: The spare model answers.
}

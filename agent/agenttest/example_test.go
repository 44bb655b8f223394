package agenttest_test

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/graph"
)

// A script gives its first reply to a conversation that has none yet, its second to one that has one, and so on.
func ExampleScript() {
	model := agenttest.Script(agenttest.Say("Hello."), agenttest.Say("Goodbye."))

	var conversation []graph.Message
	for _, text := range []string{"Hi.", "I must go."} {
		conversation = append(conversation, agent.User(text))
		reply, err := model.Generate(context.Background(), agent.Request{Messages: conversation})
		if err != nil {
			panic(err)
		}
		fmt.Println(reply.Text)
		conversation = append(conversation, reply.Message())
	}
	// Output:
	// Hello.
	// Goodbye.
}

func ExampleFunc() {
	echo := agenttest.Func(func(_ context.Context, request agent.Request) (agent.Reply, error) {
		last := request.Messages[len(request.Messages)-1]
		return agenttest.Say("You said: " + last.Text()), nil
	})

	reply, err := echo.Generate(context.Background(), agent.Request{Messages: []graph.Message{agent.User("Hi.")}})
	if err != nil {
		panic(err)
	}
	fmt.Println(reply.Text)
	// Output: You said: Hi.
}

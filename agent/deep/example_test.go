package deep_test

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/examplemesh"
)

// A deep agent has file tools. By default its files are in the thread's state, where a client can read them.
func ExampleNew() {
	model := agenttest.Script(
		agenttest.Call("write_file", `{"file_path": "/report.md", "content": "The battery lasts ten hours."}`),
		agenttest.Say("The report is in /report.md."),
	)
	research, err := deep.New(agent.Config{Name: "research", Model: model}, deep.Config{})
	if err != nil {
		panic(err)
	}
	mesh := examplemesh.Start(research) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	request := client.Request{Graph: "research", Input: agent.Ask("Write a report on the battery.")}
	result, err := client.Invoke[deep.State](context.Background(), mesh.Client, request)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output.Text())
	fmt.Println(result.Output.Files["/report.md"].Content)
	// Output:
	// The report is in /report.md.
	// The battery lasts ten hours.
}

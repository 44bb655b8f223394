package client_test

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/examplemesh"
)

type Tally struct {
	Total int `json:"total" reducer:"sum"`
}

// tally is a graph whose one node adds 1 to the total.
func tally() *graph.Graph {
	b := graph.New[Tally]("tally")
	b.Node("add", func(_ context.Context, s *Tally) (graph.Update, error) {
		return graph.Update{graph.Set(&s.Total, 1)}, nil
	})
	b.Edge(graph.Start, "add", graph.End)
	return b.MustCompile()
}

// A thread keeps its state, so the second run builds on the first.
func ExampleInvoke() {
	mesh := examplemesh.Start(tally()) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	c, err := client.New(client.Config{Address: mesh.Address})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	for range 2 {
		request := client.Request{Graph: "tally", Thread: "t", Input: Tally{Total: 10}}
		result, err := client.Invoke[Tally](context.Background(), c, request)
		if err != nil {
			panic(err)
		}
		fmt.Println(result.Output.Total)
	}
	// Output:
	// 11
	// 22
}

// Start returns once the run is stored. Any process can then wait for it with Join.
func ExampleClient_Start() {
	mesh := examplemesh.Start(tally()) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	ctx := context.Background()
	run, err := mesh.Client.Start(ctx, client.Request{Graph: "tally", Thread: "t", Input: Tally{Total: 2}})
	if err != nil {
		panic(err)
	}
	result, err := client.Join[Tally](ctx, mesh.Client, "t", run.GetId())
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output.Total)
	// Output: 3
}

func ExampleClient_Stream() {
	mesh := examplemesh.Start(tally()) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	request := client.Request{Graph: "tally", Input: Tally{}, Modes: []client.Mode{client.Updates}}
	for event, err := range mesh.Client.Stream(context.Background(), request) {
		if err != nil {
			panic(err)
		}
		if event.GetMode() == client.Updates { // the first and the last event describe the run
			fmt.Printf("%s wrote %s\n", event.GetNode(), event.GetData())
		}
	}
	// Output: add wrote {"total":1}
}

func ExampleCode() {
	mesh := examplemesh.Start() // stands for `stepmesh dev`
	defer mesh.Stop()

	_, err := mesh.Client.Thread(context.Background(), "no such thread")
	fmt.Println(client.Code(err))
	// Output: ERROR_CODE_NOT_FOUND
}

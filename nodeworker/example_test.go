package nodeworker_test

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/examplemesh"
	"github.com/stepmesh/stepmesh/nodeworker"
)

// Main is all that a worker's main function needs. It serves until the process gets SIGINT or SIGTERM.
func ExampleMain() {
	hello := graph.Entrypoint("hello", func(_ context.Context, name string) (string, error) {
		return "Hello, " + name + "!", nil
	})
	nodeworker.Main(hello.MustCompile())
}

// New and Run put a worker inside a larger program.
func ExampleNew() {
	mesh := examplemesh.Start() // stands for `stepmesh dev`
	defer mesh.Stop()

	hello := graph.Entrypoint("hello", func(_ context.Context, name string) (string, error) {
		return "Hello, " + name + "!", nil
	})
	worker, err := nodeworker.New(nodeworker.Config{Address: mesh.Address, Slots: 8}, hello.MustCompile())
	if err != nil {
		panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()
	select {
	case <-worker.Ready():
	case err := <-stopped:
		panic(err)
	}

	result, err := client.Invoke[string](ctx, mesh.Client, client.Request{Graph: "hello", Input: "Ada"})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output)

	stop() // the worker finishes its tasks, and then Run returns
	fmt.Println(<-stopped)
	// Output:
	// Hello, Ada!
	// <nil>
}

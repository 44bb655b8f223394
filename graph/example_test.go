package graph_test

import (
	"context"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/examplemesh"
)

// A node asks a person a question. The run pauses, and a second run brings the answer.
func ExampleInterrupt() {
	type Post struct {
		Published bool `json:"published"`
	}
	b := graph.New[Post]("bulletin")
	b.Node("publish", func(ctx context.Context, s *Post) (graph.Update, error) {
		approved, err := graph.Interrupt[bool](ctx, "Publish the bulletin?")
		if err != nil {
			return nil, err // graph.ErrPaused, until there is an answer
		}
		return graph.Update{graph.Set(&s.Published, approved)}, nil
	})
	b.Edge(graph.Start, "publish", graph.End)
	mesh := examplemesh.Start(b.MustCompile()) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	ctx := context.Background()
	result, err := client.Invoke[Post](ctx, mesh.Client, client.Request{Graph: "bulletin", Thread: "t", Input: Post{}})
	if err != nil {
		panic(err)
	}
	fmt.Println("paused:", result.Paused())

	result, err = client.Invoke[Post](ctx, mesh.Client, client.Request{Thread: "t", Resume: true})
	if err != nil {
		panic(err)
	}
	fmt.Println("published:", result.Output.Published)
	// Output:
	// paused: true
	// published: true
}

// A workflow is a function that calls tasks. The two calls here run in parallel.
func ExampleEntrypoint() {
	square := graph.NewTask("square", func(_ context.Context, n int) (int, error) { return n * n, nil })
	sumOfSquares := graph.Entrypoint("squares", func(ctx context.Context, sides [2]int) (int, error) {
		first := square.Call(ctx, sides[0])
		second := square.Call(ctx, sides[1])
		a, err := first.Get(ctx)
		if err != nil {
			return 0, err
		}
		b, err := second.Get(ctx)
		return a + b, err
	}).Tasks(square).MustCompile()
	mesh := examplemesh.Start(sumOfSquares) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	request := client.Request{Graph: "squares", Input: []int{3, 4}}
	result, err := client.Invoke[int](context.Background(), mesh.Client, request)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output)
	// Output: 25
}

// A thread keeps an event until a node waits for it, so the event may come first.
func ExampleWaitForEvent() {
	collect := graph.Entrypoint("collect", func(ctx context.Context, order string) (string, error) {
		cents, err := graph.WaitForEvent[int](ctx, graph.Event{Name: "payment", Timeout: 24 * time.Hour})
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%s is paid with %d cents", order, cents), nil
	}).MustCompile()
	mesh := examplemesh.Start(collect) // stands for `stepmesh dev` and a worker
	defer mesh.Stop()

	ctx := context.Background()
	_, err := mesh.Client.SendEvent(ctx, client.Event{Name: "payment", Thread: "A-7", Data: 2500})
	if err != nil {
		panic(err)
	}
	result, err := client.Invoke[string](
		ctx,
		mesh.Client,
		client.Request{Graph: "collect", Thread: "A-7", Input: "A-7"},
	)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output)
	// Output: A-7 is paid with 2500 cents
}

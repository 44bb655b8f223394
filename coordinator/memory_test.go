package coordinator_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

type document struct {
	Text  string `json:"text,omitempty"`
	Sizes []int  `json:"sizes,omitempty" reducer:"append"`
}

const documentBytes = 512 << 10

func largeDocument() document { return document{Text: strings.Repeat("x", documentBytes)} }

// measuring has two nodes that note the text's size. The second is in a pool, and first calls before.
func measuring(pool string, before func(context.Context)) *graph.Graph {
	measure := func(_ context.Context, s *document) (graph.Update, error) {
		return graph.Update{graph.Append(&s.Sizes, len(s.Text))}, nil
	}
	b := graph.New[document]("measure")
	b.Node("first", measure)
	b.Node("second", func(ctx context.Context, s *document) (graph.Update, error) {
		before(ctx)
		return measure(ctx, s)
	}, graph.Pool(pool))
	b.Edge(graph.Start, "first", "second", graph.End)
	return b.MustCompile()
}

func startWithBudget(t *testing.T, config coordinator.Config) (smallMesh, pb.CoordinatorServiceClient) {
	t.Parallel()
	config.MaxBytes = 1 << 20
	config.MaxActiveBytes = 8 << 20
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: config})
	conn := ok(rpc.Dial(mesh.Address))
	t.Cleanup(func() { _ = conn.Close() })
	return smallMesh{Mesh: mesh, t: t}, pb.NewCoordinatorServiceClient(conn)
}

func (m smallMesh) awaitHeld(atMost float64) {
	m.t.Helper()
	testenv.Eventually(m.t, func(context.Context) error {
		if held := m.metric("active_bytes", ""); held > atMost {
			return fmt.Errorf("%.0f bytes are held", held)
		}
		return nil
	})
}

func TestRunsThatOnlyWaitForAWorkerHoldAlmostNothing(t *testing.T) {
	mesh, _ := startWithBudget(t, coordinator.Config{})
	g := measuring("later", func(context.Context) {})
	mesh.Serve(t, nodeworker.Config{Pools: []string{"default"}}, g)
	request := func(i int) client.Request {
		return client.Request{Graph: "measure", Thread: fmt.Sprint(i), Input: largeDocument(), IdempotencyKey: "once"}
	}
	// Together they are larger than the budget.
	const rounds, atOnce = 4, 5
	for i := range rounds * atOnce {
		ok(mesh.Start(t.Context(), request(i)))
		if (i+1)%atOnce == 0 {
			mesh.awaitHeld(documentBytes / 10)
		}
	}
	cancelled := ok(mesh.Start(t.Context(), request(0)))
	ok(mesh.Cancel(t.Context(), cancelled.GetThreadId(), cancelled.GetId()))

	mesh.Serve(t, nodeworker.Config{Pools: []string{"later"}, Slots: 2}, g)
	for i := 1; i < rounds*atOnce; i++ {
		output := ok(client.Invoke[document](t.Context(), mesh.Client, request(i))).Output
		equal(t, "what the nodes saw", output.Sizes, []int{documentBytes, documentBytes})
		equal(t, "the text's size", len(output.Text), documentBytes)
	}
	mesh.awaitHeld(0)
}

func TestOneNamespaceCannotStarveAnother(t *testing.T) {
	for name, c := range map[string]struct {
		config  coordinator.Config
		input   string
		refusal string
	}{
		"memory":  {input: fmt.Sprintf(`{"text":%q}`, largeDocument().Text), refusal: "--max-active-bytes"},
		"threads": {config: coordinator.Config{MaxActiveThreads: 20}, input: "{}", refusal: "share of the limit of 20"},
	} {
		t.Run(name, func(t *testing.T) {
			mesh, api := startWithBudget(t, c.config)
			busy := measuring("default", func(ctx context.Context) {
				select {
				case <-ctx.Done():
				case <-t.Context().Done():
				}
			})
			mesh.Serve(t, nodeworker.Config{Namespace: "greedy", Slots: 100}, busy)
			mesh.Serve(t, nodeworker.Config{}, measuring("default", func(context.Context) {}))
			var err error
			for started := 0; err == nil && started < 100; started++ {
				run := &pb.RunRequest{Graph: "measure", Input: []byte(c.input)}
				_, err = api.StartRun(t.Context(), &pb.StartRunRequest{Namespace: "greedy", Run: run})
			}
			if got := fault.Of(
				err,
			); got.GetCode() != fault.Overloaded ||
				!strings.Contains(got.GetMessage(), c.refusal) {
				t.Fatalf("the greedy namespace got %v", err)
			}
			request := client.Request{Graph: "measure", Input: document{Text: "small"}}
			output := ok(client.Invoke[document](t.Context(), mesh.Client, request)).Output
			equal(t, "the other namespace's sizes", output.Sizes, []int{5, 5})
		})
	}
}

func TestTheClientRepeatsACallUntilThereIsMemory(t *testing.T) {
	mesh, _ := startWithBudget(t, coordinator.Config{})
	mesh.Serve(t, nodeworker.Config{}, measuring("default", func(context.Context) {}))
	ctx, free := mesh.Coordinator.Hooks().Meter(t.Context(), "default")
	budget.Of(ctx).Add(8 << 20)
	var freeing sync.WaitGroup
	defer freeing.Wait()
	freeing.Go(func() {
		defer free()
		for mesh.metric("memory_refusals_total", "") == 0 {
			time.Sleep(10 * time.Millisecond)
		}
	})
	request := client.Request{Graph: "measure", Input: largeDocument()}
	output := ok(client.Invoke[document](t.Context(), mesh.Client, request)).Output
	equal(t, "what the nodes saw", output.Sizes, []int{documentBytes, documentBytes})
}

func TestARequestWithTooManyFieldsIsRefusedUndecoded(t *testing.T) {
	_, api := startWithBudget(t, coordinator.Config{})
	run := &pb.RunRequest{Graph: "measure", InterruptBefore: make([]string, 500_001)}
	_, err := api.StartRun(t.Context(), &pb.StartRunRequest{Run: run})
	if got := fault.Of(err); got.GetCode() != fault.LimitExceeded || !strings.Contains(got.GetMessage(), "fields") {
		t.Errorf("got %v", err)
	}
}

package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/worker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestOneNameInTwoPools(t *testing.T) {
	draft := func(pool string) program.Function {
		return program.Function{
			Name: "draft",
			Pool: pool,
			Kind: pb.TaskKind_TASK_KIND_NODE,
			Run: func(context.Context, *program.Task) *pb.TaskResult {
				return &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: []byte(pool)}}
			},
		}
	}
	catalog := &worker.Catalog{Functions: []program.Function{draft("essays"), draft("poems")}}
	if err := catalog.Check(); err == nil || !strings.Contains(err.Error(), `"essays" and "poems"`) {
		t.Errorf("serving both gave %v", err)
	}
	catalog.Pools = []string{"poems"}
	if err := catalog.Check(); err != nil {
		t.Fatal(err)
	}
	task := &program.Task{Task: &pb.Task{Kind: pb.TaskKind_TASK_KIND_NODE, Node: "draft", HostedByName: true}}
	if ran := string(catalog.Run(t.Context(), task).GetValue()); ran != "poems" {
		t.Errorf("the code of %q ran", ran)
	}
}

func oneNode(name string, options ...graph.Option) *graph.Builder[struct{}] {
	b := graph.New[struct{}](name)
	b.Node("a", func(context.Context, *struct{}) (graph.Update, error) { return nil, nil }, options...)
	b.Edge(graph.Start, "a")
	return b
}

func TestAWorkerIsNotInThePoolOfATaskThatItOnlyCalls(t *testing.T) {
	b := oneNode("caller", graph.Pool("io"))
	b.Tasks(graph.RemoteTask[int, int]("render", graph.Pool("gpu")))
	var catalog worker.Catalog
	if err := catalog.AddGraph(b.MustCompile().Program()); err != nil {
		t.Fatal(err)
	}
	var pools []string
	for _, hosted := range catalog.Hosted(nil) {
		pools = append(pools, hosted.GetPool())
	}
	if got := strings.Join(pools, " "); got != "default io" {
		t.Errorf("the worker is in the pools %s", got)
	}
}

// slowRegistrar answers each request after a time.
type slowRegistrar time.Duration

func (s slowRegistrar) RegisterGraph(
	ctx context.Context, _ *pb.RegisterGraphRequest, _ ...grpc.CallOption,
) (*pb.RegisterGraphResponse, error) {
	rpc.Sleep(ctx, time.Duration(s))
	return &pb.RegisterGraphResponse{}, ctx.Err()
}

func (s slowRegistrar) RegisterTools(
	ctx context.Context, _ *pb.RegisterToolsRequest, _ ...grpc.CallOption,
) (*pb.RegisterToolsResponse, error) {
	rpc.Sleep(ctx, time.Duration(s))
	return &pb.RegisterToolsResponse{}, ctx.Err()
}

func TestEachRegistrationHasADeadlineOfItsOwn(t *testing.T) {
	const count = 1100
	var catalog worker.Catalog
	for i := range count {
		name := fmt.Sprint("n", i)
		if err := catalog.AddGraph(oneNode(name).MustCompile().Program()); err != nil {
			t.Fatal(err)
		}
		catalog.Functions = append(catalog.Functions, program.Function{Name: name, Tool: &pb.ToolSpec{Name: name}})
	}
	log := slog.New(slog.DiscardHandler)
	bubble.Test(t, func(t *testing.T) {
		hosted, err := catalog.Register(t.Context(), "default", slowRegistrar(time.Second), log)
		if err != nil || len(hosted) != 2*count {
			t.Errorf("a slow coordinator gave %d things to host, and %v", len(hosted), err)
		}
		_, err = catalog.Register(t.Context(), "default", slowRegistrar(time.Minute), log)
		if err == nil {
			t.Error("a frozen coordinator was waited for")
		}
	})
}

package worker_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/graph/program"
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

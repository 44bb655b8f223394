package cli

import (
	"context"
	"errors"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestBulkCancelSkipsAThreadThatHasCeasedToMatch(t *testing.T) {
	type state struct {
		Note string `json:"note"`
	}
	stuck := graph.New[state]("stuck")
	stuck.Node("wait", func(ctx context.Context, _ *state) (graph.Update, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	stuck.Edge(graph.Start, "wait")
	mesh := stepmeshtest.Start(t, stuck.MustCompile())
	if _, err := mesh.Start(t.Context(), client.Request{Graph: "stuck", Thread: "t", Input: state{}}); err != nil {
		t.Fatal(err)
	}
	listed := &pb.Thread{Id: "t", Graph: "stuck", Status: pb.ThreadStatus_THREAD_STATUS_IDLE}

	byStatus := bulkCancelCommand{bulkFlags: bulkFlags{Status: new("idle")}}
	if err := byStatus.cancel(t.Context(), mesh.Client, listed); !errors.Is(err, errChanged) {
		t.Errorf("a thread that is no longer idle gave %v", err)
	}
	byGraph := bulkCancelCommand{bulkFlags: bulkFlags{Graph: new("stuck")}}
	if err := byGraph.cancel(t.Context(), mesh.Client, listed); err != nil {
		t.Errorf("a thread that is still on its graph gave %v", err)
	}
}

package gateway_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// startOn starts a mesh that goes on from what is in dir.
func startOn(t *testing.T, dir string, grace time.Duration) (_ *mesh, stop func()) {
	running, err := devmesh.Start(devmesh.Config{
		DataDir:     dir,
		Logger:      slog.New(slog.DiscardHandler),
		Store:       checkpointsvc.Config{NoSync: true},
		Coordinator: coordinator.Config{Grace: grace},
	})
	must(t, err)
	conn, err := rpc.Dial(running.Address)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	return &mesh{t, ctx, conn, pb.NewCoordinatorServiceClient(conn)}, func() {
		must(t, running.Stop())
		cancel()
		_ = conn.Close()
	}
}

func TestAnUnsafeToolNodeOutlivesItsCoordinator(t *testing.T) {
	for _, reattach := range []bool{true, false} {
		t.Run(fmt.Sprint("reattach=", reattach), func(t *testing.T) {
			t.Parallel()
			graph := chain("pay")
			dir := t.TempDir()
			graph.Nodes[1].Tool = &pb.ToolStep{Tool: "pay", Result: "log"}
			graph.Nodes[1].Retry = []*pb.RetryPolicy{{MaxAttempts: 3}}
			offer := &pb.Offer{
				WorkerId:   "w",
				Reattaches: true,
				Graphs:     []*pb.GraphSpec{graph},
				Tools:      []*pb.ToolSpec{{Name: "pay", UnsafeToRepeat: true}},
			}
			m, stop := startOn(t, dir, 10*time.Second)
			l := m.connect(offer)
			m.run("t", `{}`)
			task, handle := l.task()
			stop()

			grace := 1500 * time.Millisecond
			kept := []*pb.ToGateway(nil)
			code := fault.OutcomeUnknown
			if reattach {
				kept = []*pb.ToGateway{
					{Handle: handle, Kind: &pb.ToGateway_Attach{Attach: &pb.Attach{Task: task.GetRef()}}},
					result(handle, paid),
				}
				grace = time.Minute
				code = 0
			}
			m, stop = startOn(t, dir, grace)
			defer stop()
			// A second start would get no answer, and so the run would not end.
			offer.Reattaches = false
			l = m.connect(offer, kept...)
			defer l.hangUp()
			ended, err := m.api.JoinRun(m.ctx, &pb.JoinRunRequest{ThreadId: "t", RunId: task.GetRunId()})
			must(t, err)
			expect(t, "the code", ended.GetRun().GetError().GetCode(), code)
			if reattach {
				expect(t, "the output", string(ended.GetOutput()), `{"log":[{"content":"paid"}]}`)
			}
		})
	}
}

package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type cancelCommand struct {
	Thread   string `arg:"" help:"The thread's id."`
	RunID    string `arg:"" name:"run" optional:"" help:"The run's id. Default the thread's active run."`
	Rollback bool   `xor:"how" help:"Undo what the run stored, instead of keeping its finished supersteps."`
	Drain    bool   `xor:"how" help:"Let running nodes finish, and pause before the next superstep."`
}

func (c *cancelCommand) Run(ctx context.Context, s *session) error {
	id := c.RunID
	if id == "" {
		thread, err := s.mesh.Thread(ctx, c.Thread)
		if err != nil {
			return err
		}
		if thread.GetStatus() != pb.ThreadStatus_THREAD_STATUS_BUSY {
			return notFoundf("thread %q has no active run; it is %s", c.Thread, nameOf(thread.GetStatus()))
		}
		id = thread.GetRunId()
	}
	run, err := c.stop(ctx, s.mesh, id)
	if err != nil {
		return err
	}
	switch status := run.GetStatus(); status {
	case pb.RunStatus_RUN_STATUS_RUNNING:
		s.confirm(run, "Run %s will pause before its next superstep.", id)
	case pb.RunStatus_RUN_STATUS_ROLLED_BACK:
		s.confirm(run, "Run %s is rolled back.", id)
	case pb.RunStatus_RUN_STATUS_CANCELLED:
		s.confirm(run, "Run %s is cancelled. Its finished supersteps are kept.", id)
	default:
		s.confirm(run, "Run %s had already ended (%s). Nothing has changed.", id, nameOf(status))
		return exitFailed
	}
	return nil
}

func (c *cancelCommand) stop(ctx context.Context, mesh *client.Client, run string) (*pb.Run, error) {
	switch {
	case c.Drain:
		return mesh.Drain(ctx, c.Thread, run, "")
	case c.Rollback:
		return mesh.RollBack(ctx, c.Thread, run)
	}
	return mesh.Cancel(ctx, c.Thread, run)
}

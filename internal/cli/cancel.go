package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type cancelCommand struct {
	Thread   string `arg:"" help:"The thread's id."`
	RunID    string `arg:"" name:"run" optional:"" help:"The run's id. Default the active or only queued run."`
	Rollback bool   `xor:"how" help:"Undo what the run stored, instead of keeping its finished supersteps."`
	Drain    bool   `xor:"how" help:"Let running nodes finish, and pause before the next superstep."`
}

func (c *cancelCommand) impliedRun(ctx context.Context, mesh *client.Client) (id string, _ error) {
	thread, err := mesh.Thread(ctx, c.Thread)
	if err != nil || thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_BUSY {
		return thread.GetRunId(), err
	}
	if thread.GetHeldRuns() == 0 && thread.GetDelayedUntil() == nil {
		return "", notFoundf("thread %q has no active run; it is %s", c.Thread, nameOf(thread.GetStatus()))
	}
	queued, _, err := openRuns(ctx, mesh, c.Thread)
	if err != nil {
		return "", err
	}
	if len(queued) != 1 {
		return "", usagef("thread %q has %d queued runs; name one of those that `stepmesh runs` lists",
			c.Thread, len(queued))
	}
	return queued[0], nil
}

// openRuns lists the ids of a thread's runs that have not ended. The queued ones include those that are delayed.
func openRuns(ctx context.Context, mesh *client.Client, thread string) (queued, active []string, _ error) {
	for run, err := range mesh.Runs(ctx, thread) {
		switch {
		case err != nil:
			return nil, nil, err
		case run.GetStatus() == pb.RunStatus_RUN_STATUS_QUEUED:
			queued = append(queued, run.GetId())
		case run.GetStatus() == pb.RunStatus_RUN_STATUS_RUNNING:
			active = append(active, run.GetId())
		}
	}
	return queued, active, nil
}

func (c *cancelCommand) Run(ctx context.Context, s *session) error {
	id := c.RunID
	if id == "" {
		found, err := c.impliedRun(ctx, s.mesh)
		if err != nil {
			return err
		}
		id = found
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

package cli

import (
	"context"
	"encoding/json"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type runsCommand struct {
	List runsListCommand `cmd:"" default:"withargs" help:"List a thread's runs, newest first. This is the default."`
	Get  runsGetCommand  `cmd:"" help:"Show a run."`
	Join runsJoinCommand `cmd:"" help:"Wait for a run to end or pause, and print its result."`
}

// runArgs name a run.
//
//nolint:lll // a struct tag cannot be broken
type runArgs struct {
	Thread string `arg:"" help:"The thread's id."`
	RunID  string `arg:"" name:"run" optional:"" help:"The run's id. Default the thread's active run, or else its latest."`
}

func (a runArgs) runID(ctx context.Context, s *session) (string, error) {
	if a.RunID != "" {
		return a.RunID, nil
	}
	thread, err := s.mesh.Thread(ctx, a.Thread)
	if err == nil && thread.GetRunId() == "" {
		err = notFoundf("thread %q has no run", a.Thread)
	}
	return thread.GetRunId(), err
}

func (a runArgs) fetch(ctx context.Context, s *session) (*pb.Run, error) {
	id, err := a.runID(ctx, s)
	if err != nil {
		return nil, err
	}
	return s.mesh.Run(ctx, a.Thread, id)
}

type runsListCommand struct {
	Thread string `arg:"" help:"The thread's id."`
	limitFlag
}

func (c *runsListCommand) Run(ctx context.Context, s *session) error {
	list := listing[*pb.Run]{noun: "runs", header: []string{"RUN", "STATUS", "GRAPH", "CREATED", "NOTE"}, row: runRow}
	return list.print(s, s.mesh.Runs(ctx, c.Thread), c.Limit)
}

func runRow(run *pb.Run) []string {
	note := run.GetError().GetMessage()
	if waiting := run.GetWaiting(); len(waiting) > 0 {
		note = describeWait(waiting[0])
	}
	return []string{run.GetId(), nameOf(run.GetStatus()), run.GetGraph(), when(run.GetCreatedAt()), brief(note)}
}

type runsGetCommand struct{ runArgs }

func (c *runsGetCommand) Run(ctx context.Context, s *session) error {
	run, err := c.fetch(ctx, s)
	if err == nil {
		s.printRun(run)
	}
	return err
}

func (s *session) printRun(run *pb.Run) {
	if s.JSON {
		s.out.json(run)
		return
	}
	rows := [][]string{
		{"run", run.GetId()}, {"thread", run.GetThreadId()}, {"status", nameOf(run.GetStatus())},
		{"graph", run.GetGraph()}, {"version", run.GetVersion()}, {"metadata", objectOrBlank(run.GetMetadata())},
		{"created", when(run.GetCreatedAt())}, {"ended", when(run.GetEndedAt())}, {"checkpoint", run.GetCheckpointId()},
		{"delayed until", when(run.GetNotBefore())}, {"deadline", when(run.GetDeadline())},
		{"error", run.GetError().GetMessage()}, {"drained", run.GetDrained()},
	}
	rows = append(rows, usageRows(run.GetUsage())...)
	for _, wait := range run.GetWaiting() {
		rows = append(rows, []string{"waiting", describeWait(wait)})
	}
	for _, warning := range run.GetWarnings() {
		rows = append(rows, []string{"warning", warning})
	}
	s.details(append(rows, interruptRows(run.GetInterrupts())...))
	if trace := run.GetError().GetTrace(); trace != "" {
		s.out.paragraph("trace\n" + trace)
	}
}

type runsJoinCommand struct{ runArgs }

func (c *runsJoinCommand) Run(ctx context.Context, s *session) error {
	run, err := c.fetch(ctx, s)
	if err != nil {
		return err
	}
	view := &runView{session: s, run: run}
	if !s.JSON {
		view.showWaiting(run)
	}
	result, err := client.Join[json.RawMessage](ctx, s.mesh, c.Thread, run.GetId())
	if result.Run == nil {
		return view.leave(ctx, err)
	}
	view.run = result.Run
	if s.JSON {
		s.out.json(&pb.JoinRunResponse{Run: result.Run, Output: result.Output})
	}
	return view.conclude(ctx, result.Output)
}

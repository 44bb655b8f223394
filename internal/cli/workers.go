package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type workersCommand struct{}

func (*workersCommand) Run(ctx context.Context, s *session) error {
	fleet, err := s.mesh.Workers(ctx)
	switch {
	case err != nil:
		return err
	case s.JSON:
		s.out.json(fleet)
		return nil
	case len(fleet.GetPools()) == 0:
		s.note("Namespace %q has no workers, and no tasks that wait for one.", s.Namespace)
		return nil
	}
	s.printPools(fleet.GetPools())
	rows := [][]string{{"WORKER", "SLOTS", "RUNNING", "CONNECTED", "POOLS", "HOSTS"}}
	for _, w := range fleet.GetWorkers() {
		var pools, hosts []string
		for _, hosted := range w.GetHosted() {
			what := hosted.GetName() + hosted.GetTool()
			if what == "" {
				what = hosted.GetGraph() + "@" + hosted.GetVersion()
			}
			pools, hosts = append(pools, hosted.GetPool()), append(hosts, what)
		}
		rows = append(rows, []string{w.GetId(), fmt.Sprint(w.GetSlots()), fmt.Sprint(w.GetRunningTasks()), when(w.GetConnectedAt()), few(pools), few(hosts)})
	}
	if len(rows) > 1 {
		s.out.line("")
		s.out.table(rows)
	}
	return nil
}

func few(names []string) string {
	const most = 5
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func (s *session) printPools(pools []*pb.Pool) {
	rows := [][]string{{"POOL", "WORKERS", "SLOTS", "WAITING", "RUNNING"}}
	for _, pool := range pools {
		rows = append(rows, []string{pool.GetName(), fmt.Sprint(pool.GetWorkers()), fmt.Sprint(pool.GetSlots()), fmt.Sprint(pool.GetWaitingTasks()), fmt.Sprint(pool.GetRunningTasks())})
	}
	s.out.table(rows)
}

type whyCommand struct {
	Thread string `arg:"" help:"The thread's id."`
}

func (c *whyCommand) Run(ctx context.Context, s *session) error {
	answer, err := s.mesh.Explain(ctx, c.Thread)
	if err != nil {
		return err
	}
	if s.JSON {
		s.out.json(answer)
		return nil
	}
	thread, waits := answer.GetThread(), answer.GetWaits()
	if thread.GetStatus() != 0 {
		s.out.line("Thread %s is %s.", thread.GetId(), nameOf(thread.GetStatus()))
	}
	if len(waits) == 0 && thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_BUSY {
		s.out.line("It is moving, and waits for nothing.")
	} else if len(waits) == 0 {
		s.out.line("It has nothing left to do, and takes new input.")
	}
	for _, wait := range waits {
		s.out.line("")
		s.out.paragraph(strings.ReplaceAll(nameOf(wait.GetKind()), "_", " ") + ": " + wait.GetDetail())
		s.out.line("  %s", wait.GetAdvice())
		if next := c.next(s, wait.GetKind(), thread); next != "" {
			s.out.write("  " + next + "\n")
		}
	}
	return nil
}

// next is the command that looks further into a wait, or ends it.
func (c *whyCommand) next(s *session, kind pb.WaitKind, thread *pb.Thread) string {
	switch kind {
	case pb.WaitKind_WAIT_KIND_POOL, pb.WaitKind_WAIT_KIND_BACKLOG, pb.WaitKind_WAIT_KIND_SILENT_WORKER:
		return s.command("workers", nil)
	case pb.WaitKind_WAIT_KIND_STORE:
		return s.command("doctor", nil)
	case pb.WaitKind_WAIT_KIND_PERSON:
		return s.command("state", []string{thread.GetId()})
	case pb.WaitKind_WAIT_KIND_FAILURE:
		return s.command("resume", []string{thread.GetId()})
	}
	return ""
}

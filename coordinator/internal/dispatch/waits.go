package dispatch

import (
	"fmt"

	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Waits says what each task is waiting for, in no order. It leaves out those that only wait for their calls.
func (d *Dispatcher) Waits(maxConcurrency uint32) []waits.Task {
	served := map[*window]bool{}
	for _, w := range d.windows {
		served[w] = d.env.Mesh.Workers(w.queue) > 0
	}
	all := make([]waits.Task, 0, len(d.entries))
	for _, e := range d.entries {
		if e.phase == claimed && e.blockedOnCalls() {
			continue
		}
		wait := d.waitOf(e, served[e.window])
		if e.phase == ready && d.atLimit(maxConcurrency) {
			wait.MaxConcurrency = int(maxConcurrency)
		}
		all = append(all, wait)
	}
	return all
}

// waitOf names the kind of wait in each phase. served says that the task's queue has a worker.
func (d *Dispatcher) waitOf(e *entry, served bool) waits.Task {
	wait := waits.Task{ID: e.TaskID, Name: e.Name, Worker: e.worker}
	if e.phase != sleeping {
		wait.Pool = e.Queue.Pool
	}
	switch {
	case e.phase == sleeping && e.lastFailure != "":
		wait.Kind = pb.WaitKind_WAIT_KIND_RETRY
		wait.Since = e.deadline.at
		wait.Failures = int(e.Attempt) - 1
		wait.LastFailure = e.lastFailure
	case e.phase == sleeping:
		wait.Kind = pb.WaitKind_WAIT_KIND_TIMER
		wait.Since = e.deadline.at
	case e.phase == adrift:
		wait.Kind = pb.WaitKind_WAIT_KIND_SILENT_WORKER
		wait.Since = e.driftedAt
		wait.Grace = d.env.Grace
	case e.phase == claimed:
		wait.Kind = pb.WaitKind_WAIT_KIND_TASKS
		wait.Since = e.startedAt
		wait.ProgressAt = e.progressAt
	case e.phase == ready || e.phase == ticketed:
		wait.Kind = pb.WaitKind_WAIT_KIND_BACKLOG
		wait.Since = e.readyAt
		if !served {
			wait.Kind = pb.WaitKind_WAIT_KIND_POOL
			wait.Graph = e.Queue.Graph
			wait.Version = e.Queue.Version
		}
	default:
		panic(fmt.Sprintf("phase %d has no kind of wait", e.phase))
	}
	return wait
}

package dispatch

import (
	"fmt"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// supply is the workers of one queue.
type supply struct {
	workers int
	machine.Holdups
}

// Waits says what each task is waiting for, in no order. It leaves out those that only wait for their calls.
func (d *Dispatcher) Waits(maxConcurrency uint32) []waits.Task {
	supplies := map[*window]supply{}
	for _, w := range d.windows {
		supplies[w] = supply{workers: d.env.Mesh.Workers(w.queue), Holdups: d.env.Mesh.Holdups(w.queue)}
	}
	all := make([]waits.Task, 0, len(d.entries))
	for _, e := range d.entries {
		if e.phase == claimed && e.blockedOnCalls() && e.awaitedTools == 0 {
			continue
		}
		wait := d.waitOf(e, supplies[e.window])
		if e.phase == limited && e.unasked && maxConcurrency > 0 {
			wait.Kind = pb.WaitKind_WAIT_KIND_BACKLOG
			wait.MaxConcurrency = int(maxConcurrency)
		}
		if e.phase == ready && d.atLimit(maxConcurrency) {
			wait.MaxConcurrency = int(maxConcurrency)
			if wait.Kind == pb.WaitKind_WAIT_KIND_SUSPECT {
				wait.Kind = pb.WaitKind_WAIT_KIND_BACKLOG
			}
		}
		all = append(all, wait)
	}
	return all
}

// waitOf names the kind of wait in each phase.
func (d *Dispatcher) waitOf(e *entry, from supply) waits.Task {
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
	case e.phase == claimed && e.awaitsTurn:
		wait.Kind = pb.WaitKind_WAIT_KIND_SUSPECT
		wait.Since = e.startedAt
		wait.LostWorkers = int(e.LostWorkers)
	case e.phase == claimed && e.awaitedTools > 0:
		wait.Kind = pb.WaitKind_WAIT_KIND_LIMIT
		wait.Since = e.oldestAwaitedTool().since
		wait.Limits = d.env.Mesh.Limits(d.env.Namespace)
		wait.Uses = e.oldestAwaitedTool().uses
	case e.phase == claimed:
		wait.Kind = pb.WaitKind_WAIT_KIND_TASKS
		wait.Since = e.startedAt
		wait.ProgressAt = e.progressAt
	case e.phase == limited && from.workers > 0:
		wait.Kind = pb.WaitKind_WAIT_KIND_LIMIT
		wait.Since = e.readyAt
		wait.Limits = d.env.Mesh.Limits(d.env.Namespace)
		if e.permit != nil {
			wait.Uses = e.permit.uses
		}
	case e.phase == limited || e.phase == ready || e.phase == ticketed:
		wait.Since = e.readyAt
		from.explain(e, &wait)
	default:
		panic(fmt.Sprintf("phase %d has no kind of wait", e.phase))
	}
	return wait
}

// explain says why no worker has claimed a task.
func (s supply) explain(e *entry, wait *waits.Task) {
	switch {
	case s.workers == 0:
		wait.Kind = pb.WaitKind_WAIT_KIND_POOL
		wait.Graph = e.Queue.Graph
		wait.Version = e.Queue.Version
	case s.QueueFailure != nil:
		wait.Kind = pb.WaitKind_WAIT_KIND_QUEUE
		wait.LastFailure = s.QueueFailure.Error()
	case s.Reserved == s.workers:
		wait.Kind = pb.WaitKind_WAIT_KIND_SUSPECT
	case e.Suspicion > 0 && s.Blocked < s.workers:
		wait.Kind = pb.WaitKind_WAIT_KIND_SUSPECT
		wait.LostWorkers = int(e.LostWorkers)
	default:
		wait.Kind = pb.WaitKind_WAIT_KIND_BACKLOG
		wait.Workers = s.workers
		wait.Blocked = s.Blocked
		wait.Reserved = s.Reserved
	}
}

// AllQueued reports whether every task waits for a permit, or for a worker to claim it.
func (d *Dispatcher) AllQueued() bool {
	for _, e := range d.entries {
		if e.phase < limited || e.phase > ticketed {
			return false
		}
	}
	return true
}

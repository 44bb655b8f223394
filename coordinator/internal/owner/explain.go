package owner

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Explain says what the tasks of a thread's active run are waiting for at this moment.
func (o *Owner) Explain(ctx context.Context, namespace, threadID string) ([]*pb.Wait, error) {
	return call(ctx, o, records.AddressOf(namespace, threadID), func(a *actor) ([]*pb.Wait, error) {
		if a.run == nil {
			return nil, a.damage
		}
		return a.run.explain(), nil
	})
}

func (r *run) explain() []*pb.Wait {
	var waiting []waits.Task
	for _, t := range r.tasks {
		if t.waitKind() != pb.WaitKind_WAIT_KIND_UNSPECIFIED {
			waiting = append(waiting, t.waitFacts())
		}
	}
	return waits.OfTasks(time.Now(), waiting)
}

func (t *task) pool() string {
	if t.phase < ready {
		return ""
	}
	return t.lane.queue.Pool
}

// waitKind is 0 for a task that waits for other tasks.
func (t *task) waitKind() pb.WaitKind {
	switch {
	case t.phase == sleeping && t.record.GetLastFailure() != "":
		return pb.WaitKind_WAIT_KIND_RETRY
	case t.phase == sleeping:
		return pb.WaitKind_WAIT_KIND_TIMER
	case t.phase == adrift:
		return pb.WaitKind_WAIT_KIND_SILENT_WORKER
	case t.phase == claimed && (t.working || len(t.children) == 0):
		return pb.WaitKind_WAIT_KIND_TASKS
	case t.phase != ready && t.phase != ticketed:
		return 0
	case t.lane.queue.workers.Load() == 0:
		return pb.WaitKind_WAIT_KIND_POOL
	}
	return pb.WaitKind_WAIT_KIND_BACKLOG
}

func (t *task) waitingSince() time.Time {
	switch t.phase {
	case sleeping:
		return time.Unix(0, t.record.GetWakeAt())
	case adrift:
		return t.driftedAt
	case claimed:
		return t.startedAt
	default:
		return t.readyAt
	}
}

func (t *task) waitFacts() waits.Task {
	r := t.frame.run
	facts := waits.Task{
		Kind:        t.waitKind(),
		ID:          t.id,
		Name:        t.runnerName(),
		Pool:        t.pool(),
		Since:       t.waitingSince(),
		Worker:      t.worker,
		ProgressAt:  t.progressAt,
		Grace:       r.a.o.Grace,
		Failures:    int(t.record.GetFailures()),
		LastFailure: t.record.GetLastFailure(),
	}
	if facts.Kind == pb.WaitKind_WAIT_KIND_POOL && t.lane.queue.Name == "" {
		facts.Graph = t.lane.queue.Graph
		facts.Version = t.lane.queue.Version
	}
	if limit := int(r.record.GetRequest().GetMaxConcurrency()); r.occupied >= limit && t.phase == ready {
		facts.MaxConcurrency = limit
	}
	return facts
}

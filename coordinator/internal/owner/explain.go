package owner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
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

// explain describes, for each kind of wait and each pool, the task that has waited longest.
func (r *run) explain() (waits []*pb.Wait) {
	type group struct {
		oldest *task
		count  int
	}
	groups := map[string]*group{}
	for _, t := range r.tasks {
		if kind := t.waitKind(); kind != 0 {
			key := fmt.Sprintf("%02d %s", kind, t.pool())
			g := cmp.Or(groups[key], &group{oldest: t})
			if groups[key], g.count = g, g.count+1; t.waitingSince().Before(g.oldest.waitingSince()) {
				g.oldest = t
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		wait := groups[key].oldest.explain()
		if others := groups[key].count - 1; others > 0 {
			wait.Detail += fmt.Sprintf(" (and %d more like it)", others)
		}
		waits = append(waits, wait)
	}
	return waits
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

func (t *task) explain() *pb.Wait {
	r, since := t.frame.run, t.waitingSince()
	name, span := spec.List([]string{t.runnerName()}), time.Since(since).Abs().Round(100*time.Millisecond)
	wait := &pb.Wait{Kind: t.waitKind(), Pool: t.pool()}
	switch wait.GetKind() {
	case pb.WaitKind_WAIT_KIND_RETRY:
		wait.Detail = fmt.Sprintf("attempt %d of %s starts in %s; the last one ended with: %s", t.record.GetFailures()+1, name, span, t.record.GetLastFailure())
		wait.Advice = "Mend the cause of the error. To try again sooner, cancel the run and resume the thread."
	case pb.WaitKind_WAIT_KIND_TIMER:
		wait.Detail = fmt.Sprintf("%s sleeps until %s, which is in %s", name, since.UTC().Format(time.RFC3339), span)
		wait.Advice = "Nothing is wrong: it wakes by itself."
	case pb.WaitKind_WAIT_KIND_SILENT_WORKER:
		wait.Detail = fmt.Sprintf("%s may be running on a worker (%s) that has not been heard for %s", name, cmp.Or(t.worker, "not known yet"), span)
		wait.Advice = fmt.Sprintf("After %s it goes to another worker. If this keeps happening, look for workers that crash or run out of memory.", r.a.o.Grace)
	case pb.WaitKind_WAIT_KIND_TASKS:
		wait.Detail = fmt.Sprintf("%s has been running for %s on worker %s, and last showed progress %s ago", name, span, t.worker, time.Since(t.progressAt).Round(100*time.Millisecond))
		wait.Advice = fmt.Sprintf("If that is too long, look for task %s in the worker's logs, or cancel the run. A timeout on the node would bound it.", t.id)
	case pb.WaitKind_WAIT_KIND_POOL:
		wait.Detail = fmt.Sprintf("%s has waited %s for a worker in pool %q, and none hosts it", name, span, wait.GetPool())
		if wait.Advice = "Start a worker that hosts it in that pool."; t.lane.queue.Name == "" {
			wait.Advice = fmt.Sprintf("Start a worker for version %s of graph %q in that pool. If that version is gone for good, retire it.", t.lane.queue.Version, t.lane.queue.Graph)
		}
	default:
		wait.Detail = fmt.Sprintf("%s has waited %s for a free slot in pool %q", name, span, wait.GetPool())
		wait.Advice = "Add workers to the pool, or give them more slots. If they are idle, check that they can reach NATS."
		if limit := r.record.GetRequest().GetMaxConcurrency(); limit > 0 && r.occupied >= int(limit) && t.phase == ready {
			wait.Detail, wait.Advice = fmt.Sprintf("%s has waited %s for the run's max_concurrency of %d", name, span, limit), "It starts when another of the run's tasks ends."
		}
	}
	return wait
}

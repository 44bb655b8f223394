package waits

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Task is what a run knows about one task that waits.
type Task struct {
	Kind           pb.WaitKind
	ID, Name, Pool string
	// Since is when the wait began. For a sleep or a retry's delay, it is when the wait will end.
	Since time.Time

	// Worker is the one that last claimed the task, and ProgressAt is when that last showed progress.
	Worker     string
	ProgressAt time.Time
	// Grace is how long a silent worker keeps the task.
	Grace time.Duration

	// Failures counts the attempts that have failed, and LastFailure is the latest one's message. For a queue
	// that is missing, it is what NATS said.
	Failures    int
	LastFailure string

	// Graph and Version are what a worker must serve to take the task. They are empty for a task
	// that workers host by name.
	Graph, Version string
	// MaxConcurrency is the run's, if that is what holds the task back. Otherwise it is 0.
	MaxConcurrency int

	// LostWorkers is how many the task has lost, if that is what holds it back. Otherwise it is 0.
	LostWorkers int
	// Workers counts those that host the task. Of them, Blocked run code that blocks their program, and Reserved
	// hold a task that must run alone.
	Workers, Blocked, Reserved int

	// Event is what the task waits for, if it waits for one.
	Event *pb.AwaitedEvent
	// Uses names those of the namespace's Limits that hold the task back.
	Uses   []*pb.LimitUse
	Limits []*pb.Limit
}

// Sleeps reports whether the task waits for a time.
func (t Task) Sleeps() bool {
	return t.Kind == pb.WaitKind_WAIT_KIND_TIMER || t.Kind == pb.WaitKind_WAIT_KIND_RETRY
}

// LacksWorkers reports whether the task waits for a worker, and none hosts it.
func (t Task) LacksWorkers() bool { return t.Kind == pb.WaitKind_WAIT_KIND_POOL }

// isOlderThan breaks a tie by id, so that the order of the tasks does not matter.
func (t Task) isOlderThan(other Task) bool {
	return cmp.Or(t.Since.Compare(other.Since), strings.Compare(t.ID, other.ID)) < 0
}

// OfTasks describes, for each kind of wait and each pool, the task that has waited longest.
func OfTasks(now time.Time, tasks []Task) []*pb.Wait {
	type group struct {
		kind pb.WaitKind
		pool string
	}
	oldest := map[group]Task{}
	counts := map[group]int{}
	for _, t := range tasks {
		g := group{t.Kind, t.Pool}
		if counts[g] == 0 || t.isOlderThan(oldest[g]) {
			oldest[g] = t
		}
		counts[g]++
	}
	byKindThenPool := func(a, b group) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.pool, b.pool))
	}
	var waits []*pb.Wait
	for _, g := range slices.SortedFunc(maps.Keys(oldest), byKindThenPool) {
		k, _ := find(g.kind)
		detail, advice := k.describe(oldest[g], now)
		if others := counts[g] - 1; others > 0 {
			detail += fmt.Sprintf(" (and %d more like it)", others)
		}
		waits = append(waits, &pb.Wait{Kind: g.kind, Pool: g.pool, Detail: detail, Advice: advice})
	}
	return waits
}

// BlameNATS corrects what looks like a lack of slots, for when no ticket can reach a worker.
func BlameNATS(waits []*pb.Wait) {
	for _, wait := range waits {
		if wait.GetKind() != pb.WaitKind_WAIT_KIND_BACKLOG && wait.GetKind() != pb.WaitKind_WAIT_KIND_QUEUE {
			continue
		}
		wait.Kind = pb.WaitKind_WAIT_KIND_QUEUE
		wait.Detail = fmt.Sprintf(
			"no task can reach the workers of pool %q, since the coordinator is not connected to NATS", wait.GetPool())
		wait.Advice = "Check NATS; `stepmesh doctor` says more. Runs go on by themselves once it is back."
	}
}

func (t Task) quotedName() string { return spec.List([]string{t.Name}) }

// between is the distance from one time to another, as people want to read it.
func between(a, b time.Time) time.Duration { return b.Sub(a).Abs().Round(100 * time.Millisecond) }

func describeRetry(t Task, now time.Time) (detail, advice string) {
	detail = fmt.Sprintf("attempt %d of %s starts in %s; the last one ended with: %s",
		t.Failures+1, t.quotedName(), between(now, t.Since), t.LastFailure)
	return detail, "Mend the cause of the error. To try again sooner, cancel the run and resume the thread."
}

func describeTimer(t Task, now time.Time) (detail, advice string) {
	detail = fmt.Sprintf("%s sleeps until %s, which is in %s",
		t.quotedName(), t.Since.UTC().Format(time.RFC3339), between(now, t.Since))
	return detail, "Nothing is wrong: it wakes by itself."
}

func describeSilentWorker(t Task, now time.Time) (detail, advice string) {
	detail = fmt.Sprintf("%s may be running on a worker (%s) that has not been heard for %s",
		t.quotedName(), cmp.Or(t.Worker, "not known yet"), between(t.Since, now))
	advice = fmt.Sprintf("After %s it goes to another worker. "+
		"If this keeps happening, look for workers that crash or run out of memory.", t.Grace)
	return detail, advice
}

func describeRunning(t Task, now time.Time) (detail, advice string) {
	detail = fmt.Sprintf("%s has been running for %s on worker %s, and last showed progress %s ago",
		t.quotedName(), between(t.Since, now), t.Worker, between(t.ProgressAt, now))
	advice = fmt.Sprintf("If that is too long, look for task %s in the worker's logs, or cancel the run. "+
		"A timeout on the node would bound it.", t.ID)
	return detail, advice
}

func describePool(t Task, now time.Time) (detail, advice string) {
	detail = fmt.Sprintf("%s has waited %s for a worker in pool %q, and none hosts it",
		t.quotedName(), between(t.Since, now), t.Pool)
	if t.Graph == "" {
		return detail, "Start a worker that hosts it in that pool."
	}
	advice = fmt.Sprintf("Start a worker for version %s of graph %q in that pool. "+
		"If another version is deployed instead, the run moves to that by itself.", t.Version, t.Graph)
	return detail, advice
}

func describeBacklog(t Task, now time.Time) (detail, advice string) {
	waited := fmt.Sprintf("%s has waited %s", t.quotedName(), between(t.Since, now))
	if t.MaxConcurrency > 0 {
		detail = fmt.Sprintf("%s for the run's max_concurrency of %d", waited, t.MaxConcurrency)
		return detail, "It starts when another of the run's tasks ends."
	}
	detail = fmt.Sprintf("%s for a free slot in pool %q", waited, t.Pool)
	if t.Reserved > 0 {
		detail += fmt.Sprintf("; %d of its %d workers are kept for a task that must run alone", t.Reserved, t.Workers)
	}
	if t.Blocked > 0 {
		detail += fmt.Sprintf("; %d of its %d workers are blocked, and take no tasks", t.Blocked, t.Workers)
		return detail, "Look for code that holds Python's GIL or blocks Node's event loop. For such work, add workers."
	}
	return detail, "Add workers to the pool, or give them more slots. If they are idle, check that they can reach NATS."
}

func describeQueue(t Task, now time.Time) (detail, advice string) {
	detail = fmt.Sprintf("%s has waited %s, and its queue for pool %q cannot be made in NATS: %s",
		t.quotedName(), between(t.Since, now), t.Pool, t.LastFailure)
	return detail, "Mend JetStream's limits, storage or permissions. Runs go on by themselves once the queue is made."
}

func describeSuspect(t Task, now time.Time) (detail, advice string) {
	waited := fmt.Sprintf("%s has waited %s", t.quotedName(), between(t.Since, now))
	switch {
	case t.LostWorkers == 0:
		detail = fmt.Sprintf("%s, since each worker of pool %q is kept for a task that has lost several workers "+
			"and must run alone", waited, t.Pool)
	case t.Worker != "":
		detail = fmt.Sprintf("%s for the other tasks of worker %s to end, since it has lost %d workers "+
			"and must run alone", waited, t.Worker, t.LostWorkers)
	default:
		detail = fmt.Sprintf("%s for its turn in pool %q, since it has lost %d workers, and a worker runs "+
			"only a few such tasks at once", waited, t.Pool, t.LostWorkers)
	}
	return detail, "This finds a task that crashes its workers, and ends by itself. Their logs may say why they died."
}

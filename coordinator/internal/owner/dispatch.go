package owner

import (
	"cmp"
	"math"
	"time"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A run's window of unclaimed tickets in one queue is all that can be ahead of another run's
// ticket there. It widens while claims come quickly, and narrows while tickets wait.
const (
	narrowestWindow = 2
	firstWindow     = 16
	widestWindow    = 256
	promptClaim     = 20 * time.Millisecond

	firstRepublish   = time.Second
	longestRepublish = 30 * time.Second
)

// dispatcher is a run's books on its tasks.
type dispatcher struct {
	lanes []*lane
	// engaged counts the tasks that need a worker or have one, and occupied those of them that
	// count against max_concurrency.
	engaged, occupied int
	sleepers          map[*task]struct{}
	// handedOver holds, during a restore, the tasks that the last owner said were claimed.
	handedOver map[string]bool
	patrolling
}

// lane is a run's tasks for one queue.
type lane struct {
	queue  *queue
	window int
	// ready may hold tasks that have since left that phase.
	ready    []*task
	ticketed map[*task]struct{}
}

// ticket is a task's place in its lane.
type ticket struct {
	lane        *lane
	readyAt     time.Time
	ticketedAt  time.Time
	publishedAt time.Time
	republishIn time.Duration
}

// account adds a task to the books (1) or takes it off them (-1), according to its phase.
func (r *run) account(t *task, sign int) {
	switch {
	case t.phase == sleeping && sign < 0:
		delete(r.sleepers, t)
	case t.phase == sleeping:
		if r.sleepers == nil {
			r.sleepers = map[*task]struct{}{}
		}
		r.sleepers[t] = struct{}{}
	case t.phase == ticketed && sign < 0:
		delete(t.lane.ticketed, t)
	case t.phase == ticketed:
		t.lane.ticketed[t] = struct{}{}
	}
	if t.phase < ready {
		return
	}
	r.engaged += sign
	q := t.lane.queue
	if t.phase >= adrift {
		q.running.Add(int64(sign))
	} else {
		q.waiting.Add(int64(sign))
	}
	if t.phase >= ticketed && !q.Quick && (len(t.children) == 0 || t.working && t.phase == claimed) {
		r.occupied += sign
	}
}

// queueName says which workers can run the task now.
func (t *task) queueName() tickets.Queue {
	g := t.frame.graph
	q := tickets.Queue{Namespace: t.frame.run.a.address.Namespace, Pool: g.Pool}
	node := t.runner()
	switch {
	case t.call.GetName() != "" || t.call.GetTool() != "":
		q.Pool, q.Name, q.Tool = cmp.Or(t.call.GetPool(), spec.DefaultPool), t.name, t.call.GetTool() != ""
		return q
	case node != nil && node.Spec.GetHostedByName() && t.kind != pb.TaskKind_TASK_KIND_ROUTE:
		q.Pool, q.Name = node.Pool, node.Spec.GetName()
		return q
	case node != nil:
		q.Pool = node.Pool
	}
	q.Graph, q.Version = g.Name, spec.Registered(g.Version)
	q.Quick = t.kind == pb.TaskKind_TASK_KIND_ROUTE || t.kind == pb.TaskKind_TASK_KIND_REDUCE
	return q
}

// pickLane first takes the task off the books of the lane that it was in.
func (t *task) pickLane() {
	r, name := t.frame.run, t.queueName()
	t.enter(delegated)
	for _, t.lane = range r.lanes {
		if t.lane.queue.Queue == name {
			return
		}
	}
	t.lane = &lane{queue: r.a.o.useQueue(name), window: firstWindow, ticketed: map[*task]struct{}{}}
	r.lanes = append(r.lanes, t.lane)
}

// enqueue makes the task wait for a worker: for one that may have it already, if the run has just
// been taken over.
func (t *task) enqueue() {
	r := t.frame.run
	t.pickLane()
	if r.restoring && (r.a.info.GetHandover() == nil || r.handedOver[t.id]) {
		t.drift()
		return
	}
	if t.record.GetInDoubt() {
		t.enter(delegated)
		t.failInDoubt("it was started and brought no result")
		return
	}
	t.enter(ready)
	t.lane.ready, t.readyAt = append(t.lane.ready, t), time.Now()
}

// dispatch gives out the tickets that fit. They are published with the commit.
func (r *run) dispatch() {
	if r.a.o.leaving.Load() {
		return
	}
	room := int(cmp.Or(r.record.GetRequest().GetMaxConcurrency(), math.MaxInt32))
	a := r.a
	for _, l := range r.lanes {
		for len(l.ready) > 0 && len(l.ticketed) < l.window && (l.queue.Quick || r.occupied < room) {
			t := l.ready[0]
			if l.ready[0], l.ready = nil, l.ready[1:]; t.phase == ready && t.lane == l {
				t.enter(ticketed)
				t.republishIn, a.issued = firstRepublish, append(a.issued, t)
			}
		}
	}
	r.schedulePatrol(len(a.issued) > 0)
}

func (a *actor) publishIssued() {
	for _, t := range a.issued {
		t.publish(time.Now())
	}
}

// openIssued follows the commit, from which a ticket's wait for its claim is counted.
func (a *actor) openIssued() {
	for _, t := range a.issued {
		t.ticketedAt = time.Now()
	}
	clear(a.issued)
	a.issued = a.issued[:0]
}

func (t *task) publish(now time.Time) {
	a := t.frame.run.a
	t.publishedAt = now
	a.o.Tickets.Publish(t.lane.queue.subject, &pb.Ticket{
		Owner: a.o.lease.ID, Alone: t.record.GetLostWorkers() >= aloneAfter,
		Task: &pb.TaskRef{ThreadKey: a.address.Key, TaskId: t.id, Lease: t.lease()},
	})
}

// republish sends the tickets again that have gone unclaimed for too long, or all of them if the
// queues may have lost them.
func (r *run) republish(all bool) {
	r.a.afterCommit(func() {
		now := time.Now()
		for _, l := range r.lanes {
			for t := range l.ticketed {
				if all {
					t.republishIn = firstRepublish
				} else if now.Sub(t.publishedAt) >= t.republishIn {
					t.republishIn = min(2*t.republishIn, longestRepublish)
				} else {
					continue
				}
				t.publish(now)
			}
		}
	})
}

// adapt fits the window to how long a ticket waited for its claim.
func (l *lane) adapt(waited time.Duration) {
	if waited < promptClaim {
		l.window = min(l.window+1, widestWindow)
	} else {
		l.window = max(l.window*3/4, narrowestWindow)
	}
}

// claimed lists the tasks that workers may be running.
func (r *run) claimed() []string {
	var ids []string
	for id, t := range r.tasks {
		if t.phase >= adrift {
			ids = append(ids, id)
		}
	}
	return ids
}

// wakesAt is when the first sleeping task wakes, in Unix nanoseconds.
func (r *run) wakesAt() (at int64) {
	for t := range r.sleepers {
		at = earliest(at, t.record.GetWakeAt())
	}
	return at
}

package owner

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/internal/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	checkQueuesEvery = 3 * time.Second
	retryQueuesIn    = 250 * time.Millisecond
)

// fleet is the workers that are connected. It is guarded by the owner's lock.
type fleet struct {
	queues map[tickets.Queue]*queue
	// unbuilt yields when a queue has gained its first worker.
	unbuilt chan struct{}
}

type queue struct {
	tickets.Queue
	subject  string
	sessions map[*session]struct{}
	// workers counts the sessions, and the others count tasks. They can be read without the lock.
	workers, waiting, running atomic.Int64
}

func (o *Owner) queue(name tickets.Queue) *queue {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queues[name] == nil {
		o.queues[name] = &queue{Queue: name, subject: name.Subject(), sessions: map[*session]struct{}{}}
	}
	return o.queues[name]
}

// enlist counts a session among its queues' workers, until the returned function is called.
func (o *Owner) enlist(s *session, names []tickets.Queue) (discharge func()) {
	each := func(change func(*queue)) {
		for _, name := range names {
			q := o.queue(name)
			o.mu.Lock()
			change(q)
			q.workers.Store(int64(len(q.sessions)))
			o.mu.Unlock()
		}
	}
	first := false
	each(func(q *queue) { first, q.sessions[s] = first || len(q.sessions) == 0, struct{}{} })
	if first {
		select {
		case o.unbuilt <- struct{}{}:
		default:
		}
	}
	return func() { each(func(q *queue) { delete(q.sessions, s) }) }
}

// served lists the queues that have a worker.
func (o *Owner) served() []tickets.Queue {
	o.mu.Lock()
	defer o.mu.Unlock()
	var names []tickets.Queue
	for name, q := range o.queues {
		if len(q.sessions) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// keepQueues keeps the queues of connected workers in being. Whenever tickets may have had
// nowhere to go, it has them published again.
func (o *Owner) keepQueues(ctx context.Context) {
	for wait, missed := checkQueuesEvery, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-o.unbuilt:
			missed = true
		case <-o.Tickets.Reconnected():
			missed = true
		case <-time.After(wait):
		}
		attempt, cancel := context.WithTimeout(ctx, checkQueuesEvery)
		lost, err := o.Tickets.Ensure(attempt, o.served())
		cancel()
		if missed = missed || lost; err != nil {
			if wait != retryQueuesIn && ctx.Err() == nil {
				o.Log.Warn("waiting for NATS JetStream", "error", err)
			}
			wait, missed = retryQueuesIn, true
			continue
		}
		if wait = checkQueuesEvery; missed {
			missed = false
			o.broadcast(func(a *actor) {
				if a.run != nil {
					a.run.republish(true)
					a.run.schedulePatrol(true)
				}
			})
		}
	}
}

// workersOf counts the distinct workers of the queues that match.
func (o *Owner) workersOf(match func(tickets.Queue) bool) uint32 {
	o.mu.Lock()
	defer o.mu.Unlock()
	ids := map[string]bool{}
	for name, q := range o.queues {
		if match(name) {
			for s := range q.sessions {
				ids[s.worker] = true
			}
		}
	}
	return uint32(len(ids))
}

// Workers counts those that host a version of a graph.
func (o *Owner) Workers(namespace, graph, version string) uint32 {
	return o.workersOf(func(q tickets.Queue) bool {
		return q.Namespace == namespace && q.Graph == graph && q.Version == version
	})
}

// Pools reports on the pools of a namespace that have workers or tasks.
func (o *Owner) Pools(namespace string) []*pb.Pool {
	pools := map[string]*pb.Pool{}
	o.mu.Lock()
	for name, q := range o.queues {
		if waiting, running := q.waiting.Load(), q.running.Load(); name.Namespace == namespace && waiting+running+q.workers.Load() > 0 {
			if pools[name.Pool] == nil {
				pools[name.Pool] = &pb.Pool{Name: name.Pool}
			}
			pools[name.Pool].WaitingTasks += uint64(waiting)
			pools[name.Pool].RunningTasks += uint64(running)
		}
	}
	o.mu.Unlock()
	var sorted []*pb.Pool
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		pools[name].Workers = o.workersOf(func(q tickets.Queue) bool { return q.Namespace == namespace && q.Pool == name })
		sorted = append(sorted, pools[name])
	}
	return sorted
}

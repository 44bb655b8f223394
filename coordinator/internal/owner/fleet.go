package owner

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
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
	metrics  *metrics.Pool
	sessions map[*session]struct{}
	// users counts the sessions and runs that hold the queue.
	users int
	// workers counts the sessions, and the others count tasks. They can be read without the lock.
	workers, waiting, running atomic.Int64
}

// useQueue returns a queue, which is kept until it has been passed to leaveQueue as often.
func (o *Owner) useQueue(name tickets.Queue) *queue {
	o.mu.Lock()
	defer o.mu.Unlock()
	q := o.queues[name]
	if q == nil {
		q = &queue{Queue: name, subject: name.Subject(), metrics: metrics.Of(name.Namespace, name.Pool), sessions: map[*session]struct{}{}}
		o.queues[name] = q
	}
	q.users++
	return q
}

func (o *Owner) leaveQueue(q *queue) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if q.users--; q.users == 0 {
		delete(o.queues, q.Queue)
	}
}

// enlist counts a session among its queues' workers, until the returned function is called.
func (o *Owner) enlist(s *session, names []tickets.Queue) (discharge func()) {
	queues, first := make([]*queue, len(names)), false
	for i, name := range names {
		q := o.useQueue(name)
		o.mu.Lock()
		queues[i], first, q.sessions[s] = q, first || len(q.sessions) == 0, struct{}{}
		q.workers.Store(int64(len(q.sessions)))
		o.mu.Unlock()
	}
	if first {
		select {
		case o.unbuilt <- struct{}{}:
		default:
		}
	}
	return func() {
		for _, q := range queues {
			o.mu.Lock()
			delete(q.sessions, s)
			q.workers.Store(int64(len(q.sessions)))
			o.mu.Unlock()
			o.leaveQueue(q)
		}
	}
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

// Workers counts those that host a version of a graph. Given its spec, it also counts those that
// host a node of its flow by name.
func (o *Owner) Workers(namespace, graph, version string, g *spec.Graph) uint32 {
	named := map[tickets.Queue]bool{}
	var visit func(*spec.Graph)
	visit = func(g *spec.Graph) {
		if g == nil {
			return
		}
		for name, node := range g.Nodes {
			if visit(node.Subgraph); node.Spec.GetHostedByName() && !node.Spec.GetCallable() {
				named[tickets.Queue{Namespace: namespace, Pool: node.Pool, Name: name}] = true
			}
		}
	}
	visit(g)
	return o.workersOf(func(q tickets.Queue) bool {
		return named[q] || q.Namespace == namespace && q.Graph == graph && q.Version == version
	})
}

// Pools reports on the pools of a namespace that have workers or tasks.
func (o *Owner) Pools(namespace string) []*pb.Pool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.pools(func(name string) bool { return name == namespace })[namespace]
}

// pools gives each wanted namespace's, sorted by name. The caller holds the lock.
func (o *Owner) pools(wanted func(namespace string) bool) map[string][]*pb.Pool {
	byNamespace, pools, counted := map[string][]*pb.Pool{}, map[[2]string]*pb.Pool{}, map[[3]string]bool{}
	for name, q := range o.queues {
		waiting, running := q.waiting.Load(), q.running.Load()
		if !wanted(name.Namespace) || waiting+running+q.workers.Load() == 0 {
			continue
		}
		pool := pools[[2]string{name.Namespace, name.Pool}]
		if pool == nil {
			pool = &pb.Pool{Name: name.Pool}
			pools[[2]string{name.Namespace, name.Pool}], byNamespace[name.Namespace] = pool, append(byNamespace[name.Namespace], pool)
		}
		pool.WaitingTasks += uint64(waiting)
		pool.RunningTasks += uint64(running)
		for s := range q.sessions {
			if key := [3]string{name.Namespace, name.Pool, s.worker}; !counted[key] {
				counted[key], pool.Workers, pool.Slots = true, pool.GetWorkers()+1, pool.GetSlots()+uint64(s.hello.GetSlots())
			}
		}
	}
	for _, list := range byNamespace {
		slices.SortFunc(list, func(a, b *pb.Pool) int { return strings.Compare(a.GetName(), b.GetName()) })
	}
	return byNamespace
}

// ListWorkers lists a namespace's workers by id, each with this owner's tasks.
func (o *Owner) ListWorkers(namespace string) (list []*pb.Worker) {
	sessions, workers := map[*session]struct{}{}, map[string]*pb.Worker{}
	o.mu.Lock()
	for name, q := range o.queues {
		if name.Namespace == namespace {
			maps.Copy(sessions, q.sessions)
		}
	}
	o.mu.Unlock()
	for s := range sessions {
		if workers[s.worker] == nil {
			workers[s.worker] = &pb.Worker{Id: s.worker, Slots: s.hello.GetSlots(), Hosted: s.hello.GetHosted(), ConnectedAt: timestamppb.New(s.since)}
		}
		s.mu.Lock()
		workers[s.worker].RunningTasks += uint32(len(s.claims))
		s.mu.Unlock()
	}
	for _, id := range slices.Sorted(maps.Keys(workers)) {
		list = append(list, workers[id])
	}
	return list
}

// Package fleet is the workers that are connected to one coordinator: their streams, the queues that they serve, and
// how many tasks wait for each.
package fleet

import (
	"sync"
	"sync/atomic"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
)

// Fleet is safe for concurrent use.
type Fleet struct {
	mu     sync.Mutex
	queues map[queues.Queue]*queue
	// graphs is by version.
	graphs map[GraphName]map[string]*presence
	// newlyServed yields when a queue has gained its first worker.
	newlyServed chan struct{}
}

// queue is kept for as long as a session or a thread holds it.
type queue struct {
	name    queues.Queue
	subject string
	// sessions and holders are guarded by the fleet's lock.
	sessions map[*session]struct{}
	holders  int
	// failure is why the last try at making it in NATS failed, or nil. It is guarded by that lock too.
	failure error
	// waiting and running count tasks.
	waiting, running atomic.Int64
}

// New returns a fleet with no workers.
func New() *Fleet {
	return &Fleet{
		queues:      map[queues.Queue]*queue{},
		graphs:      map[GraphName]map[string]*presence{},
		newlyServed: make(chan struct{}, 1),
	}
}

// hold returns a queue, which is kept until it has been passed to letGo as often. The caller has the lock.
func (f *Fleet) hold(name queues.Queue) *queue {
	q := f.queues[name]
	if q == nil {
		q = &queue{name: name, subject: name.Subject(), sessions: map[*session]struct{}{}}
		f.queues[name] = q
	}
	q.holders++
	return q
}

// letGo undoes hold. The caller has the lock.
func (f *Fleet) letGo(q *queue) {
	q.holders--
	if q.holders == 0 {
		delete(f.queues, q.name)
	}
}

// join counts a session among the workers of its queues.
func (f *Fleet) join(s *session) {
	f.mu.Lock()
	defer f.mu.Unlock()
	first := false
	for _, name := range s.queues {
		q := f.hold(name)
		first = first || len(q.sessions) == 0
		q.sessions[s] = struct{}{}
	}
	for _, q := range s.versionQueues() {
		f.count(graphOf(q), q.Version, q.Pool, 1)
	}
	if first {
		signal(f.newlyServed)
	}
}

// Workers counts the streams of the workers that serve a queue.
func (f *Fleet) Workers(name queues.Queue) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if q := f.queues[name]; q != nil {
		return len(q.sessions)
	}
	return 0
}

// Served lists the queues that have a worker.
func (f *Fleet) Served() []queues.Queue {
	f.mu.Lock()
	defer f.mu.Unlock()
	var names []queues.Queue
	for name, q := range f.queues {
		if len(q.sessions) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// QueueCount is how many queues are kept in memory.
func (f *Fleet) QueueCount() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.queues)
}

package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/worker"
)

const (
	// cacheBytes is the most that is cached for one worker.
	cacheBytes = 64 << 20
	// taskCopies is how often a task's state is in memory on its way to a worker, and its result on the way back.
	taskCopies = 3
	// lookAgainIn is how often a worker that is held back looks for room.
	lookAgainIn = 50 * time.Millisecond
)

// memory is what a gateway's workers share: two thirds for their tasks, and one for their caches.
type memory struct {
	tasks      *budget.Budget
	cacheBytes int

	mu      sync.Mutex
	workers map[*worker.Worker]bool
}

func newMemory(bytes int) *memory {
	return &memory{tasks: budget.New(bytes - bytes/3), cacheBytes: bytes / 3, workers: map[*worker.Worker]bool{}}
}

// await returns once a namespace's tasks leave room for another, or ctx has ended. Until then its tickets stay in
// their queues, for other gateways to take.
func (m *memory) await(ctx context.Context, namespace string) {
	for ctx.Err() == nil && !m.tasks.HasRoom(namespace) {
		rpc.Sleep(ctx, lookAgainIn)
	}
}

// join gives a worker its part of the room for caches, until it leaves.
func (m *memory) join(w *worker.Worker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.workers[w] = true
	m.divide()
}

func (m *memory) leave(w *worker.Worker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.workers, w)
	m.divide()
}

func (m *memory) divide() {
	for w := range m.workers {
		w.ResizeCache(min(cacheBytes, m.cacheBytes/len(m.workers)))
	}
}

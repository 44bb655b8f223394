package owner

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/internal/base/goroutines"
	"github.com/stepmesh/stepmesh/internal/storage/records"
)

// table holds the threads that have a loop. It is what workers' streams and the sweeper see of the owner.
type table struct {
	services *thread.Services
	loops    *goroutines.Group
	// sendOff is closed, and replaced, to send off the callers that are waiting.
	sendOff atomic.Pointer[chan struct{}]

	// mu also keeps a thread from being closed while it is given something to do.
	mu      sync.Mutex
	threads map[records.Address]*thread.Thread
	// byNamespace counts the threads.
	byNamespace map[string]int
}

func newTable(services *thread.Services) *table {
	t := &table{
		services:    services,
		loops:       goroutines.New(services.Ctx),
		threads:     map[records.Address]*thread.Thread{},
		byNamespace: map[string]int{},
	}
	t.sendOff.Store(new(make(chan struct{})))
	return t
}

// findOrStart returns a thread, starting its loop if need be. It gives nil if the owner is leaving. The caller has the
// lock, and gives the thread something to do before it lets go.
func (t *table) findOrStart(address records.Address) *thread.Thread {
	if known := t.threads[address]; known != nil {
		return known
	}
	if t.services.Status.Leaving.Load() {
		return nil
	}
	started := thread.New(t.services, address)
	t.threads[address] = started
	t.byNamespace[address.Namespace]++
	t.loops.Go(func() {
		for closed := false; !closed; {
			started.Run()
			closed = t.close(address, started)
		}
	})
	return started
}

// close takes a thread out of the table, unless it has more to do.
func (t *table) close(address records.Address, idle *thread.Thread) (closed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	closed = idle.Close()
	if !closed {
		return false
	}
	delete(t.threads, address)
	t.byNamespace[address.Namespace]--
	if t.byNamespace[address.Namespace] == 0 {
		delete(t.byNamespace, address.Namespace)
	}
	return true
}

// Open gives a thread the first message of a worker's handle. Only an Attach can make the owner take a thread up.
func (t *table) Open(address records.Address, first machine.Message) fleet.Inbox {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.threads[address]
	if _, attaches := first.(machine.Attach); attaches {
		found = t.findOrStart(address)
	}
	if found == nil {
		return nil
	}
	found.Deliver(first)
	return found
}

// wake has a thread go through a cycle, if it has a loop.
func (t *table) wake(address records.Address) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found := t.threads[address]; found != nil {
		found.Wake()
	}
}

// deliver gives a thread a message, if it has a loop.
func (t *table) deliver(address records.Address, message machine.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found := t.threads[address]; found != nil {
		found.Deliver(message)
	}
}

// republish has every thread publish its unclaimed tickets again.
func (t *table) republish() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, found := range t.threads {
		found.Deliver(machine.Republish{})
	}
}

// leave has each thread store its handover, if it still can, and waits for their loops to end.
func (t *table) leave() {
	t.mu.Lock()
	t.services.Status.Leaving.Store(true)
	for _, found := range t.threads {
		found.Wake()
	}
	t.mu.Unlock()
	t.loops.Wait()
}

func (t *table) sendCallersOff() {
	old := t.sendOff.Swap(new(make(chan struct{})))
	close(*old)
}

func (t *table) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.threads)
}

// InMemory reports whether a thread has a loop.
func (t *table) InMemory(address records.Address) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.threads[address] != nil
}

// Adopt takes a thread over by loading it. If that fails, the next sweep tries again.
func (t *table) Adopt(ctx context.Context, address records.Address, activeKey string) {
	if t.admit(address) != nil || !t.services.Memory.HasRoom(address.Namespace) {
		return
	}
	_ = do(ctx, t, to(address), func(s *thread.State) error {
		s.Adopt(activeKey)
		return nil
	})
}

// DoWhatIsDue wakes a thread for the sweeper.
func (t *table) DoWhatIsDue(ctx context.Context, address records.Address) (wakeAt int64, err error) {
	return get(ctx, t, to(address), (*thread.State).DoWhatIsDue)
}

// FireTimer wakes a thread for the sweeper.
func (t *table) FireTimer(ctx context.Context, address records.Address) (timerAt int64, err error) {
	if err := t.admit(address); err != nil {
		return 0, err
	}
	return get(ctx, t, to(address), (*thread.State).StoredTimer)
}

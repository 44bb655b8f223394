// Package budget bounds the memory that a process spends on its callers. Each call has a [Hold], which it raises
// before it allocates. What does not fit waits briefly, and is then refused as overloaded.
package budget

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

const (
	// Patience is how long a call waits for room.
	Patience = 2 * time.Second

	// trifle is the least that is counted. So a cancel or a delete always gets through.
	trifle = 32 << 10
	// small is the most that a hold can have and still use the room that large ones must leave.
	small = 1 << 20
)

// A namespace may hold at most this many times what is still free. Alone it gets 2/3 of the budget for large holds, 4/5
// with an overdraft and 15/16 for small ones. However many namespaces press, each leaves room for the next.
const (
	largeShare     = 2
	overdraftShare = 4
	smallShare     = 15
)

// Budget is safe for concurrent use.
type Budget struct {
	limit int

	mu          sync.Mutex
	used        int
	byNamespace map[string]int
	// waiters are in the order in which they came.
	waiters []*waiter
	// overdrawn is the one hold that has been let past its share, or nil.
	overdrawn *Hold
	refusals  int
}

// waiter is a hold that wants to have more.
type waiter struct {
	hold    *Hold
	bytes   int
	granted chan struct{}
}

// New returns a budget of so many bytes.
func New(limit int) *Budget { return &Budget{limit: limit, byNamespace: map[string]int{}} }

// Usage is a budget's state.
type Usage struct{ Limit, Used, Refusals int }

// Usage counts refusals since the start.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Usage{Limit: b.limit, Used: b.used, Refusals: b.refusals}
}

// Add counts memory that nothing can refuse, such as the state of a run that is under way. Negative bytes give it back.
func (b *Budget) Add(namespace string, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(namespace, bytes)
	if bytes < 0 {
		b.grant()
	}
}

// HasRoom reports whether a namespace could take on something small.
func (b *Budget) HasRoom(namespace string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fits(namespace, b.capped(trifle), smallShare)
}

func (b *Budget) add(namespace string, bytes int) {
	b.used += bytes
	b.byNamespace[namespace] += bytes
	if b.byNamespace[namespace] == 0 {
		delete(b.byNamespace, namespace)
	}
}

func (b *Budget) fits(namespace string, more, share int) bool {
	free := b.limit - b.used - more + b.excessOfOthers(namespace)
	return free >= 0 && b.byNamespace[namespace]+more <= share*free
}

// excessOfOthers is how far other namespaces have been let past the largest share, which is not held against this one.
func (b *Budget) excessOfOthers(namespace string) (excess int) {
	largest := b.limit - b.limit/(smallShare+1)
	if b.used <= largest {
		return 0
	}
	for other, used := range b.byNamespace {
		if other != namespace {
			excess += max(0, used-largest)
		}
	}
	return excess
}

// capped lets any legal call be served by a process that has little else to do, even if it has two holds.
func (b *Budget) capped(bytes int) int { return min(bytes, b.limit/3) }

// raise gives a hold so many bytes in all, if there is room.
func (b *Budget) raise(h *Hold, bytes int, ahead []*waiter) bool {
	if h.closed || bytes <= h.bytes {
		return true
	}
	more := bytes - h.bytes
	hasSmallRoom := bytes <= small && b.fits(h.namespace, more, smallShare)
	// A large call that has not begun cannot pass others of its namespace that wait.
	isUnderWay := h.continues || h.bytes > small
	isBehind := slices.ContainsFunc(ahead, func(w *waiter) bool { return w.hold.namespace == h.namespace })
	hasLargeRoom := (isUnderWay || !isBehind) && b.fits(h.namespace, more, largeShare)
	if hasLargeRoom || hasSmallRoom {
		b.set(h, bytes)
		return true
	}
	// Calls that hold memory and need more would wait for each other. So one at a time may have an overdraft, which has
	// no bound if the call cannot be refused.
	isTaken := b.overdrawn != nil && b.overdrawn.root() != h.root()
	mayOverdraw := h.bound || isUnderWay && b.fits(h.namespace, more, overdraftShare)
	if isTaken || !mayOverdraw {
		return false
	}
	b.overdrawn = cmp.Or(b.overdrawn, h)
	b.set(h, bytes)
	return true
}

func (b *Budget) set(h *Hold, bytes int) {
	b.add(h.namespace, bytes-h.bytes)
	h.bytes = bytes
}

// grant serves the waiters that now fit.
func (b *Budget) grant() {
	left := b.waiters[:0]
	for _, w := range b.waiters {
		raised := b.raise(w.hold, w.bytes, left)
		if raised {
			close(w.granted)
		} else {
			left = append(left, w)
		}
	}
	clear(b.waiters[len(left):])
	b.waiters = left
}

// withdraw ends a wait, and reports whether it was still going on.
func (b *Budget) withdraw(w *waiter) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	position := slices.Index(b.waiters, w)
	if position < 0 {
		return false
	}
	b.waiters = slices.Delete(b.waiters, position, position+1)
	b.grant()
	return true
}

func (b *Budget) refuse() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusals++
	return fault.ShortOfMemory("the request does not fit beside other requests and runs in the %d bytes of memory "+
		"that --max-active-bytes allows; try again in a moment, or add replicas", b.limit)
}

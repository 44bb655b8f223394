package budget

import (
	"context"
	"time"
)

// Hold is one call's part of a budget. It is safe for concurrent use. A nil hold counts nothing and refuses nothing,
// which suits work that no caller has asked for.
type Hold struct {
	budget    *Budget
	namespace string
	// caller is nil unless the call is made for another in this process, and continues says that that has a large hold.
	caller    *caller
	continues bool
	// sent counts the replies of a stream that have gone to caller. Only their sender uses it.
	sent int64

	// The budget's lock guards the rest.
	bytes int
	// pinned is the part of bytes that only Close gives back.
	pinned int
	// bound says that the call can no longer be refused.
	bound bool
	// closed makes a late goroutine of the call take nothing that nobody would give back.
	closed bool
}

// Open returns an empty hold, which must be closed.
func (b *Budget) Open(namespace string) *Hold { return &Hold{budget: b, namespace: namespace} }

type holdKey struct{}

// With returns a context for the call that has a hold.
func With(ctx context.Context, h *Hold) context.Context { return context.WithValue(ctx, holdKey{}, h) }

// Of returns a call's hold, or nil.
func Of(ctx context.Context) *Hold {
	h, _ := ctx.Value(holdKey{}).(*Hold)
	return h
}

// Need raises a call's hold to so many bytes in all, before they are allocated. It waits for room.
func Need(ctx context.Context, bytes int) error {
	if bytes < trifle {
		return nil
	}
	h := Of(ctx)
	if h == nil {
		return nil
	}
	w, isBound := h.raiseOrQueue(bytes)
	if w == nil {
		return nil
	}
	var giveUp <-chan time.Time
	if !isBound {
		giveUp = time.After(Patience)
	}
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
		h.budget.withdraw(w)
		return context.Cause(ctx)
	case <-giveUp:
	}
	wasWaiting := h.budget.withdraw(w)
	if !wasWaiting {
		return nil
	}
	return h.budget.refuse()
}

// raiseOrQueue gives no waiter if the hold has its bytes.
func (h *Hold) raiseOrQueue(bytes int) (_ *waiter, isBound bool) {
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	bytes = b.capped(bytes)
	raised := b.raise(h, bytes, b.waiters)
	if raised {
		return nil, h.bound
	}
	w := &waiter{hold: h, bytes: bytes, granted: make(chan struct{})}
	b.waiters = append(b.waiters, w)
	return w, h.bound
}

// Arrived is [Need] for data whose size was not known until it was in memory, and which will be there in so many
// copies. If not even the first fits, the call is refused at once, since waiting would keep it in memory.
func Arrived(ctx context.Context, size, copies int) error {
	if size*copies < trifle {
		return nil
	}
	h := Of(ctx)
	kept := h.keep(size)
	if !kept {
		return h.budget.refuse()
	}
	return Need(ctx, size*copies)
}

func (h *Hold) keep(size int) bool {
	if h == nil {
		return true
	}
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	size = b.capped(size)
	if h.closed || size <= h.bytes {
		return true
	}
	if !h.bound && size > small && !b.fits(h.namespace, size-h.bytes, largeShare) {
		return false
	}
	b.set(h, size)
	return true
}

// Try is [Need] for a goroutine that must not wait. It reports whether the hold has the bytes.
func (h *Hold) Try(bytes int) bool {
	if h == nil {
		return true
	}
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.raise(h, b.capped(bytes), b.waiters)
}

// Add counts further bytes whether or not they fit. It is for data that is in memory already.
func (h *Hold) Add(bytes int) {
	if h == nil || bytes < trifle {
		return
	}
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	if !h.closed {
		h.budget.set(h, h.bytes+bytes)
	}
}

// Pin has so many of the hold's bytes stay counted until it is closed. It is for a request that its handler keeps.
func (h *Hold) Pin(bytes int) {
	if h == nil || bytes < trifle {
		return
	}
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.pinned = min(bytes, h.bytes)
}

// Bind says that the call has had effects, or has begun its reply. From now on it waits for as long as it must.
func (h *Hold) Bind() {
	if h == nil {
		return
	}
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.bound = true
}

func (h *Hold) isBound() bool {
	if h == nil {
		return false
	}
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	return h.bound
}

// isLarge reports whether the hold is worth keeping until the call's reply has left the process.
func (h *Hold) isLarge() bool {
	if h == nil {
		return false
	}
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	return h.bytes-h.pinned > small
}

// root is the hold of the request that the call serves.
func (h *Hold) root() *Hold {
	if h.caller == nil {
		return h
	}
	return h.caller.hold
}

// handOver closes the hold, and in the same step counts the bytes of its reply in its caller's.
func (h *Hold) handOver(bytes int) {
	defer h.Close()
	if bytes < trifle {
		return
	}
	b := h.budget
	to := h.caller.hold
	b.mu.Lock()
	defer b.mu.Unlock()
	if to.closed {
		return
	}
	b.set(to, max(to.bytes, b.capped(to.bytes+bytes)))
	if b.overdrawn == h {
		b.overdrawn = to
	}
}

// Release gives back all that the hold has, and has not pinned. It may be raised again.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if h.bytes == h.pinned && b.overdrawn != h {
		return
	}
	b.set(h, h.pinned)
	if b.overdrawn == h {
		b.overdrawn = nil
	}
	b.grant()
}

// Close releases the hold for good. It may be called again.
func (h *Hold) Close() {
	if h == nil {
		return
	}
	h.budget.mu.Lock()
	h.closed = true
	h.pinned = 0
	h.budget.mu.Unlock()
	h.Release()
}

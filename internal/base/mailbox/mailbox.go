// Package mailbox is a queue whose reader takes everything that is ready. That is how each hop
// of the mesh batches without a timer.
package mailbox

import (
	"runtime"
	"sync"
)

// Box has any number of writers and one reader. Writers never block, so they must bound what
// they put in by other means.
type Box[T any] struct {
	mu     sync.Mutex
	items  []T
	closed bool
	ready  chan struct{}
}

// New returns an open, empty box.
func New[T any]() *Box[T] { return &Box[T]{ready: make(chan struct{}, 1)} }

// Put adds an item, unless the box is closed.
func (b *Box[T]) Put(item T) bool {
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return false
	}
	b.items = append(b.items, item)
	first := len(b.items) == 1
	b.mu.Unlock()
	if first {
		select {
		case b.ready <- struct{}{}:
		default:
		}
	}
	return true
}

// Ready yields when Take may have something.
func (b *Box[T]) Ready() <-chan struct{} { return b.ready }

// Take empties the box.
func (b *Box[T]) Take() []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	items := b.items
	b.items = nil
	return items
}

// Drain hands batches to write until that fails, or stop yields and what was there then has gone.
// It is for a reader whose every batch costs a system call.
func (b *Box[T]) Drain(stop <-chan struct{}, write func([]T) error) error {
	for open := true; open; {
		select {
		case <-stop:
			open = false
		case <-b.ready:
		}
		// The scheduler runs a woken reader ahead of the goroutines that are about to write.
		runtime.Gosched()
		if err := write(b.Take()); err != nil {
			return err
		}
	}
	return nil
}

// Close refuses further items and returns those that were left.
func (b *Box[T]) Close() []T {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	return b.Take()
}

// CloseIfEmpty closes the box only if no item would be left in it.
func (b *Box[T]) CloseIfEmpty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = b.closed || len(b.items) == 0
	return b.closed
}

package worker

import (
	"context"
	"sync"
	"time"
)

const (
	// awakeFor is how long a sign of life spares a worker the next probe.
	awakeFor = 50 * time.Millisecond
	// blockedAfter is how long a probe goes unanswered before the worker counts as blocked.
	blockedAfter = 250 * time.Millisecond
)

// Attention tells whether the program behind a gateway could start a task now. One that is blocked, as by a held GIL,
// keeps its tasks and must get no more. A nil Attention stands for a program that is always awake.
type Attention struct {
	probe func()

	mu                sync.Mutex
	heardAt, probedAt time.Time
	// answered is closed at the next sign of life. It is nil unless a probe is out.
	answered chan struct{}
}

// NewAttention takes a function that asks the program for a sign of life, and does not block.
func NewAttention(probe func()) *Attention { return &Attention{probe: probe} }

// Heard notes a sign of life.
func (a *Attention) Heard() {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heardAt = time.Now()
	if a.answered != nil {
		close(a.answered)
		a.answered = nil
	}
}

// ask gives nil if the program is known to be awake. Otherwise it gives a channel that is closed once it is.
func (a *Attention) ask() <-chan struct{} {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.answered == nil && time.Since(a.heardAt) > awakeFor {
		a.answered = make(chan struct{})
		a.probedAt = time.Now()
		a.probe()
	}
	return a.answered
}

// blockedUntil gives nil unless a probe is overdue. The channel is closed when the answer comes.
func (a *Attention) blockedUntil() <-chan struct{} {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.probedAt) < blockedAfter {
		return nil
	}
	return a.answered
}

// await waits while the program is blocked, or until ctx ends.
func (a *Attention) await(ctx context.Context) {
	if answered := a.blockedUntil(); answered != nil {
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
}

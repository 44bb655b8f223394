package thread

import (
	"cmp"
	"errors"
	"sync/atomic"
)

// call is a *Call of any type.
type call interface {
	run(*State)
	refuse(error)
	isUrgent() bool
}

// Call is one caller's work on a thread. The work runs in a turn, and the caller gets its answer after the commit.
type Call[T any] struct {
	// Urgent lets the thread's commits through a full store, so that work which frees space can be reached and stored.
	Urgent bool

	// work is nil once the caller has gone. A call may wait for long behind a stalled commit, and must not keep a gone
	// caller's request alive.
	work    atomic.Pointer[Work[T]]
	answers chan Answer[T]
}

// Work calls reply once, now or in a later turn. It runs again if its turn is thrown away.
type Work[T any] func(s *State, reply func(T, error))

// Answer is what came of a call.
type Answer[T any] struct {
	Value T
	Err   error
}

// Again reports whether the thread had changed under the call, which should be made anew.
func (a Answer[T]) Again() bool { return errors.Is(a.Err, errAgain) }

// NewCall returns a call that can be sent once.
func NewCall[T any](work Work[T]) *Call[T] {
	c := &Call[T]{answers: make(chan Answer[T], 1)}
	c.work.Store(&work)
	return c
}

// SendTo gives the call to a thread.
func (c *Call[T]) SendTo(t *Thread) { t.box.Put(job{call: c}) }

// Answer yields once.
func (c *Call[T]) Answer() <-chan Answer[T] { return c.answers }

// Withdraw says that the caller has gone. Work that has not begun is not done.
func (c *Call[T]) Withdraw() { c.work.Store(nil) }

func (c *Call[T]) isUrgent() bool { return c.Urgent && c.work.Load() != nil }

func (c *Call[T]) run(s *State) {
	work := c.work.Load()
	if work == nil {
		return
	}
	(*work)(s, func(value T, err error) {
		if s.undone {
			c.refuse(err)
			return
		}
		s.outbox.replies = append(s.outbox.replies, func(failed error) {
			c.answer(Answer[T]{Value: value, Err: cmp.Or(failed, err)})
		})
	})
}

func (c *Call[T]) refuse(cause error) { c.answer(Answer[T]{Err: cause}) }

// answer drops all but the first.
func (c *Call[T]) answer(answer Answer[T]) {
	select {
	case c.answers <- answer:
	default:
	}
}

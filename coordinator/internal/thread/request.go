package thread

import (
	"cmp"
	"errors"
	"sync/atomic"
)

// anyRequest is a *Request of any type.
type anyRequest interface {
	run(*State)
	refuse(error)
	isUrgent() bool
}

// Request is one caller's work on a thread. The work runs in a cycle, and the caller gets its reply after the commit.
type Request[T any] struct {
	// Urgent lets the thread's commits through a full store, so that work which frees space can be reached and stored.
	Urgent bool

	// work is nil once the caller has gone. A request may wait for long behind a stalled commit, and must not keep a
	// gone caller's data alive.
	work    atomic.Pointer[Work[T]]
	replies chan Reply[T]
}

// Work calls reply once, now or in a later cycle.
type Work[T any] func(s *State, reply func(T, error))

// Reply is what came of a request.
type Reply[T any] struct {
	Value T
	Err   error
}

// Again reports whether the request's cycle was thrown away, so that it must be made anew.
func (r Reply[T]) Again() bool { return errors.Is(r.Err, errAgain) }

// NewRequest returns a request that can be sent once.
func NewRequest[T any](work Work[T]) *Request[T] {
	r := &Request[T]{replies: make(chan Reply[T], 1)}
	r.work.Store(&work)
	return r
}

// SendTo gives the request to a thread.
func (r *Request[T]) SendTo(t *Thread) { t.box.Put(arrival{request: r}) }

// Reply yields once.
func (r *Request[T]) Reply() <-chan Reply[T] { return r.replies }

// Withdraw says that the caller has gone. Work that has not begun is not done.
func (r *Request[T]) Withdraw() { r.work.Store(nil) }

func (r *Request[T]) isUrgent() bool { return r.Urgent && r.work.Load() != nil }

func (r *Request[T]) run(s *State) {
	work := r.work.Load()
	if work == nil {
		return
	}
	(*work)(s, func(value T, err error) {
		if s.undone {
			r.refuse(err)
			return
		}
		s.outbox.replies = append(s.outbox.replies, func(failed error) {
			r.send(Reply[T]{Value: value, Err: cmp.Or(failed, err)})
		})
	})
}

func (r *Request[T]) refuse(cause error) { r.send(Reply[T]{Err: cause}) }

// send drops all but the first.
func (r *Request[T]) send(reply Reply[T]) {
	select {
	case r.replies <- reply:
	default:
	}
}

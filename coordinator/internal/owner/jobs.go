package owner

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/records"
)

// job is work for an actor. Exactly one of its functions is called, unless run panics.
type job struct {
	run func(*actor)
	// drop, if set, is called when the thread cannot be worked on here.
	drop func(error)
	// claims says that the job is a worker's claim.
	claims bool
}

// post gives a job to the thread's actor, and returns that. If there is none, it starts one or gives nil.
func (o *Owner) post(address records.Address, j job, start bool) *actor {
	o.mu.Lock()
	defer o.mu.Unlock()
	a := o.actors[address]
	if a == nil {
		if !start || o.leaving.Load() {
			return nil
		}
		a = &actor{o: o, address: address, box: mailbox.New[job](), metrics: metrics.In(address.Namespace)}
		o.actors[address] = a
		o.busy.Go(a.loop)
	}
	a.box.Put(j) // it is closed only under the lock
	return a
}

// retire ends an actor, unless it has more to do.
func (o *Owner) retire(a *actor) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !a.box.CloseIfEmpty() {
		return false
	}
	delete(o.actors, a.address)
	return true
}

// broadcast runs a function on each actor that has its thread in memory.
func (o *Owner) broadcast(run func(*actor)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, a := range o.actors {
		a.box.Put(job{run: run})
	}
}

func (o *Owner) actorFor(address records.Address) (a *actor, total int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.actors[address], len(o.actors)
}

// undo is a refusal that comes after changes were made. The turn is thrown away, and the thread
// is loaded again as it was.
type undo struct{ error }

// ask runs work on a thread's actor, which calls reply now or later. The reply reaches the caller
// after the next commit.
func ask[T any](ctx context.Context, o *Owner, address records.Address, work func(a *actor, reply func(T, error))) (T, error) {
	type answer struct {
		value T
		err   error
	}
	// A job may wait for long behind a stalled commit, and must not keep a gone caller's request alive.
	var wanted atomic.Pointer[func(*actor, func(T, error))]
	wanted.Store(&work)
	defer wanted.Store(nil)
	for {
		answers := make(chan answer, 1)
		deliver := func(value T, err error) {
			select {
			case answers <- answer{value, err}:
			default:
			}
		}
		var none T
		var j job
		j.drop = func(err error) { deliver(none, err) }
		j.run = func(a *actor) {
			switch work := wanted.Load(); {
			case work == nil:
			case a.run != nil && a.run.edit != nil:
				a.postponed = append(a.postponed, j)
			default:
				(*work)(a, func(value T, err error) {
					if refusal, ok := errors.AsType[*undo](err); ok {
						a.undone = true
						deliver(none, refusal.error)
						return
					}
					a.after(func(failed error) { deliver(value, cmp.Or(failed, err)) })
				})
			}
		}
		if o.post(address, j, true) == nil {
			return none, errLeaving
		}
		select {
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case <-*o.isolated.Load():
			return none, errIsolated
		case got := <-answers:
			if !errors.Is(got.err, errAgain) {
				return got.value, got.err
			}
		}
	}
}

// call is ask for work that is done at once.
func call[T any](ctx context.Context, o *Owner, address records.Address, work func(*actor) (T, error)) (T, error) {
	return ask(ctx, o, address, func(a *actor, reply func(T, error)) { reply(work(a)) })
}

// Package thread is the loop of one thread, and its only writer in this process.
//
// The loop works in cycles. A cycle takes all the messages and requests that are ready, steps the thread's run or state
// edit with them, commits their writes as one guarded batch, and only then answers anyone. cycle.go is the place to
// start reading. A thread that needs no work has no loop.
package thread

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// Thread is the loop of one thread. Deliver, Wake and Close are safe for concurrent use.
type Thread struct {
	services *Services
	address  records.Address
	box      *mailbox.Box[arrival]
	metrics  *metrics.Namespace

	// backlog holds the arrivals that were taken from the box and have not been applied. postponed holds the
	// requests that wait for a state edit to end.
	backlog, postponed []arrival
	// running is the arrival that is being applied.
	running arrival
	// state is nil between cycles, unless the thread has work in hand.
	state *State
	// crash is a fault of our own, for which the active run is failed instead of being tried again.
	crash error
	alarm alarm
}

// arrival is a message for the thread's machine, or a caller's request. One with neither only causes a cycle.
type arrival struct {
	message machine.Message
	request anyRequest
}

// New returns a thread whose loop is not running.
func New(services *Services, address records.Address) *Thread {
	return &Thread{
		services: services,
		address:  address,
		box:      mailbox.New[arrival](),
		metrics:  metrics.In(address.Namespace),
	}
}

// Deliver gives the thread a message for its run or its state edit.
func (t *Thread) Deliver(message machine.Message) { t.box.Put(arrival{message: message}) }

// Wake has the thread go through a cycle.
func (t *Thread) Wake() { t.box.Put(arrival{}) }

// Close refuses further arrivals, unless there are some that Run has not seen. It reports whether it did.
func (t *Thread) Close() bool { return t.box.CloseIfEmpty() }

// Run goes through cycles until the thread has nothing left in memory. Call it again unless Close succeeds.
func (t *Thread) Run() {
	defer t.alarm.stop()
	wake := t.Wake // made once, since it allocates
	for {
		takenAt := t.services.DB.Now()
		t.takeArrivals()
		reload := false
		if err := t.cycle(takenAt); err != nil {
			reload = t.abandon(err)
		} else if !t.state.worthKeeping() {
			t.unload(errAgain)
		}
		if reload || len(t.backlog) > 0 {
			continue
		}
		if t.state == nil {
			return
		}
		t.alarm.set(t.state.nextCycleAt(), wake)
		<-t.box.Ready() // a coordinator that stops wakes every thread
	}
}

func (t *Thread) takeArrivals() {
	if len(t.backlog) == 0 {
		t.backlog = t.box.Take()
	} else {
		t.backlog = append(t.backlog, t.box.Take()...)
	}
}

// abandon gives up on a cycle that has failed, and reports whether to load the thread again.
func (t *Thread) abandon(err error) (reload bool) {
	held := t.state != nil && t.state.fence.heldBy(t.services.Lease.ID)
	refused := errors.Is(err, records.ErrRefused)
	if refused && held {
		t.services.Log.Warn("a write to a thread was refused: it has a new owner, or the store lost writes",
			"thread", t.state.draft.ID())
	}
	if refused || errors.Is(err, errAgain) {
		t.unload(errAgain)
		return held
	}
	if t.services.Ctx.Err() != nil {
		err = fault.Leaving()
	} else if t.state != nil && t.crash == nil && fault.Is(err, fault.Internal) {
		t.crash = err
		reload = true
	}
	t.unload(err)
	for _, a := range t.backlog {
		a.refuse(err)
	}
	t.backlog = nil
	return reload
}

// unload forgets the thread, and tells whoever depends on it to look again.
func (t *Thread) unload(reason error) {
	if t.state == nil {
		return
	}
	t.state.close(reason)
	t.state = nil
	t.resumePostponed()
}

func (t *Thread) resumePostponed() {
	if len(t.postponed) > 0 {
		t.backlog = slices.Concat(t.postponed, t.backlog)
		t.postponed = nil
	}
}

// refuse tells whoever waits for an arrival that it cannot be done here.
func (a arrival) refuse(cause error) {
	if a.request != nil {
		a.request.refuse(cause)
	}
	switch m := a.message.(type) {
	case machine.Claim:
		redirect(m.Handle, cause)
	case machine.Attach:
		redirect(m.Handle, cause)
	}
}

// alarm wakes a thread for its machine's next Tick.
type alarm struct {
	timer *time.Timer
	// at is zero if the alarm is not set.
	at   time.Time
	rang atomic.Bool
}

// set leaves an alarm that will ring sooner, since most cycles keep the time or put it off. Its cycle sets it again.
func (a *alarm) set(at time.Time, wake func()) {
	if !a.at.IsZero() && !at.Before(a.at) && !a.rang.Load() {
		return
	}
	a.stop()
	if at.IsZero() {
		return
	}
	a.at = at
	a.timer = time.AfterFunc(time.Until(at), func() {
		a.rang.Store(true)
		wake()
	})
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	a.timer = nil
	a.at = time.Time{}
	a.rang.Store(false)
}

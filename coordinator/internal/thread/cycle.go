package thread

import (
	"runtime/debug"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// cycle handles what was ready at takenAt. For a run that is under way, one cycle is one superstep: the last result
// comes in, the next checkpoint is committed, and the next tasks go out.
func (t *Thread) cycle(takenAt time.Time) (err error) {
	defer t.recoverInto(&err)

	// 1. Have the thread in memory. Loading it takes its run over, unless a live coordinator has that.
	if err := t.load(); err != nil {
		return err
	}
	s := t.state
	s.pruneIfDue()

	// 2. Step its machine with what has arrived: claims, events, results and callers' requests. Then with the time.
	// A claim is granted at once, since its task was committed with its ticket.
	if err := t.applyBacklog(); err != nil {
		return err
	}
	if len(t.backlog) == 0 {
		s.tick(takenAt)
		s.fireTimer()
	}

	// 3. Take the machine's effects. If a superstep's last result has come, it has been merged, and the engine has
	// planned the next tasks.
	owner := s.advance()
	if t.services.Ctx.Err() != nil {
		return fault.Leaving() // a read may have been cut short
	}

	// 4. Commit the writes under the fence. The next tickets travel meanwhile, unless the commit may be slow. Their
	// claims wait in the box, holding workers' slots, until the next cycle.
	if s.ticketsMayGoEarly(owner) {
		s.publishTickets()
	}
	if err := t.commit(owner); err != nil {
		return err
	}
	t.crash = nil

	// 5. Only now accept the results, pass on the events, and answer the callers.
	s.releaseAnswers()
	s.publishTickets()
	s.committed()
	if s.edit == nil {
		t.resumePostponed()
	}
	return nil
}

// applyBacklog applies the backlog, or as much of it as one commit should hold.
func (t *Thread) applyBacklog() error {
	s := t.state
	for s.table.Gathered() < rpc.BatchBytes && !s.replaced {
		if s.edit == nil {
			t.resumePostponed()
		}
		if len(t.backlog) == 0 {
			t.backlog = nil
			break
		}
		a := t.backlog[0]
		t.backlog[0] = arrival{}
		t.backlog = t.backlog[1:]
		t.running = a
		t.apply(a)
		t.running = arrival{}
		if s.undone {
			return errAgain
		}
	}
	return nil
}

func (t *Thread) apply(a arrival) {
	s := t.state
	switch {
	case a.message != nil:
		s.receive(a.message)
	case a.request != nil && s.edit != nil:
		t.postponed = append(t.postponed, a)
	case a.request != nil:
		s.draft.SetTime(s.now())
		s.outbox.urgent = s.outbox.urgent || a.request.isUrgent()
		a.request.run(s)
	}
}

// recoverInto turns a panic into the cycle's error, so that one thread cannot bring the others down.
func (t *Thread) recoverInto(err *error) {
	p := recover()
	if p == nil {
		return
	}
	t.services.Log.Error("a thread's loop panicked",
		"thread", t.address.Key, "panic", p, "trace", string(debug.Stack()))
	*err = fault.New(fault.Internal, "the coordinator failed on this thread: %v", p)
	t.running.refuse(*err)
	t.running = arrival{}
}

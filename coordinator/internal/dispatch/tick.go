package dispatch

import (
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
)

// tick does what was due at a time up to through.
func (d *Dispatcher) tick(through time.Time, notify func(Notice)) {
	for {
		e := d.deadlines.takeDue(through)
		if e == nil {
			break
		}
		notice := d.expire(e)
		if notice != nil {
			notify(notice)
		}
	}
	if d.review.due(through) {
		d.review.at = time.Time{}
		d.republishOverdue()
		d.returnIdlePermits()
		notify(Review{Rarest: d.review.interval == longestReview})
	}
}

// expire handles an entry whose deadline has come.
func (d *Dispatcher) expire(e *entry) Notice {
	switch e.phase {
	case sleeping:
		d.Remove(e.TaskID, nil)
		return Woke{about(e.TaskID)}
	case adrift:
		return d.endGrace(e)
	case claimed:
		return d.checkTimeouts(e)
	}
	panic(fmt.Sprintf("a task in phase %d has a deadline", e.phase))
}

func (d *Dispatcher) endGrace(e *entry) Notice {
	// While this coordinator was cut off or stopped, no worker could have attached to it.
	if left := d.env.Grace - d.env.Mesh.ReachableFor(); left > 0 {
		d.deadlines.set(e, d.env.Now.Add(left))
		return nil
	}
	return Silent{about: about(e.TaskID), Worker: e.worker}
}

// checkTimeouts gives a notice if the task has passed one, and otherwise looks again when it might have.
func (d *Dispatcher) checkTimeouts(e *entry) Notice {
	if e.isCalling() || e.lookups > 0 {
		e.progressAt = d.env.Now
	}
	if e.awaitedTools > 0 {
		d.RestartTimeout(e.TaskID, d.env.Now)
	}
	for _, t := range e.timeouts() {
		if t.limit > 0 && d.env.Now.Sub(t.since) >= t.limit {
			return TimedOut{about: about(e.TaskID), Cause: fmt.Sprintf("it passed its %s of %s", t.name, t.limit)}
		}
	}
	d.armTimeouts(e)
	return nil
}

func (d *Dispatcher) armTimeouts(e *entry) {
	if e.Timeouts == nil || e.awaitsTurn {
		return
	}
	var next time.Time
	for _, t := range e.timeouts() {
		if t.limit > 0 {
			next = machine.Earliest(next, t.since.Add(t.limit))
		}
	}
	if !next.IsZero() {
		d.deadlines.set(e, next)
	}
}

type timeout struct {
	name  string
	since time.Time
	// limit is 0 if there is none.
	limit time.Duration
}

func (e *entry) timeouts() []timeout {
	began := e.startedAt
	if e.timedFrom.After(began) {
		began = e.timedFrom
	}
	return []timeout{
		{name: "timeout", since: began, limit: e.Timeouts.GetRun().AsDuration()},
		{name: "idle timeout", since: e.progressAt, limit: e.Timeouts.GetIdle().AsDuration()},
	}
}

// The time between two reviews doubles for as long as no ticket goes out.
const (
	firstReview   = 500 * time.Millisecond
	longestReview = 8 * time.Second
)

// review times the next [Review].
type review struct {
	// at is zero if none is planned.
	at       time.Time
	interval time.Duration
}

// soon makes sure that there is a review within the shortest interval.
func (r *review) soon(now time.Time) {
	if r.at.IsZero() || r.interval != firstReview {
		r.interval = firstReview
		r.at = now.Add(r.interval)
	}
}

// eventually makes sure that there is a review.
func (r *review) eventually(now time.Time) {
	if r.at.IsZero() {
		r.interval = min(max(2*r.interval, firstReview), longestReview)
		r.at = now.Add(r.interval)
	}
}

func (r *review) due(through time.Time) bool {
	return !r.at.IsZero() && !r.at.After(through)
}

package dispatch

import (
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// observeStart is for an execution that has got its worker.
func (d *Dispatcher) observeStart(e *entry) {
	since := e.startedAt
	if !e.readyAt.IsZero() {
		since = e.readyAt
		d.env.Observer.Claimed(e.Queue.Pool, e.startedAt.Sub(e.readyAt))
	}
	d.startSpan(e, since)
	if e.span != nil {
		e.span.Claimed(e.worker, e.startedAt)
	}
}

// startSpan gives an execution its span, unless it has one or the run is not traced.
func (d *Dispatcher) startSpan(e *entry, since time.Time) {
	if e.span != nil {
		return
	}
	var parent machine.Span
	for _, id := range e.Above {
		above := d.entries[id]
		// After a change of owner, a call's worker may attach before its caller's.
		if above != nil && (above.span != nil || above.phase == adrift) {
			d.startSpan(above, above.driftedAt)
			parent = above.span
			break
		}
	}
	e.span = d.env.Observer.StartSpan(parent, e.Execution, since)
}

// LoseWorker reports that the worker of a [Silent] task is given up for lost. It returns what the task was doing.
func (d *Dispatcher) LoseWorker(taskID string) Activity {
	e := d.entries[taskID]
	d.env.Observer.LostWorker(e.Execution, e.worker)
	if e.span != nil {
		e.span.Failed(&pb.Error{Code: fault.WorkerLost})
	}
	return e.activity()
}

func (d *Dispatcher) observeEnd(e *entry, failure *pb.Error) {
	if e.worker != "" {
		d.env.Observer.Executed(e.Queue.Pool, d.env.Now.Sub(e.startedAt))
	}
	if e.span == nil {
		return
	}
	if failure != nil {
		e.span.Failed(failure)
	}
	e.span.End()
}

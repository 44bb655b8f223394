package dispatch

import (
	"slices"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A window widens while claims come within promptClaim, and narrows while tickets wait for longer.
const (
	narrowestWindow = 2
	firstWindow     = 16
	widestWindow    = 256
	promptClaim     = 20 * time.Millisecond
)

// An unclaimed ticket is published again after a wait that doubles each time.
const (
	firstRepublish   = time.Second
	longestRepublish = 30 * time.Second
)

// window is a machine's unclaimed tickets in one queue. They are all that can stand ahead of another run's ticket.
type window struct {
	queue queues.Queue
	// ticketed is how many there are, and size how many there may be.
	ticketed, size int
	// ready holds the tasks that wait for room, oldest first. Some may have left that phase since.
	ready []*entry
	// waiting counts the tasks that are ready or ticketed, and running those that are adrift or claimed.
	waiting, running int
}

func (d *Dispatcher) windowFor(queue queues.Queue) *window {
	for _, w := range d.windows {
		if w.queue == queue {
			return w
		}
	}
	w := &window{queue: queue, size: firstWindow}
	d.windows = append(d.windows, w)
	return w
}

// adapt fits the window to how long a ticket waited for its claim.
func (w *window) adapt(waited time.Duration) {
	if waited < promptClaim {
		w.size = min(w.size+1, widestWindow)
	} else {
		w.size = max(w.size*3/4, narrowestWindow)
	}
}

func (d *Dispatcher) issueTickets(maxConcurrency uint32) {
	issued := false
	for _, w := range d.windows {
		for len(w.ready) > 0 && w.ticketed < w.size && (w.queue.Quick || !d.atLimit(maxConcurrency)) {
			e := w.ready[0]
			w.ready[0] = nil
			w.ready = w.ready[1:]
			if e.phase != ready {
				continue
			}
			d.enter(e, ticketed)
			d.publish(e, firstRepublish)
			d.uncommitted = append(d.uncommitted, e)
			issued = true
		}
	}
	if issued {
		d.review.soon(d.env.Now)
	} else if len(d.entries) > 0 {
		d.review.eventually(d.env.Now)
	}
}

func (d *Dispatcher) atLimit(maxConcurrency uint32) bool {
	return maxConcurrency > 0 && d.occupying >= int(maxConcurrency)
}

func (d *Dispatcher) publish(e *entry, republishIn time.Duration) {
	e.publishedAt = d.env.Now
	e.republishIn = republishIn
	ticket := machine.Ticket{
		Queue: e.Queue, TaskID: e.TaskID, ExecutionID: e.ID, Suspicion: e.Suspicion, Alone: e.Alone,
	}
	d.effects.Tickets = append(d.effects.Tickets, ticket)
	d.offerToCallers(e, ticket)
}

// offerToCallers sends a ticket that no worker would pull to the workers of the tasks above it. One of those may be
// the last that hosts the queue, and be leaving: it takes no more tickets, yet its own task waits for this one.
func (d *Dispatcher) offerToCallers(e *entry, ticket machine.Ticket) {
	for _, id := range e.Above {
		caller := d.entries[id]
		if caller == nil || caller.handle == nil || d.env.Mesh.Workers(e.Queue) > 0 {
			continue
		}
		direct := &pb.DirectTicket{Consumer: e.Queue.Consumer(), Ticket: ticket.Message(d.env.CoordinatorID, "")}
		message := &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_DirectTicket{DirectTicket: direct}}
		d.sendAfterCommit(machine.Send{To: caller.handle, Message: message})
	}
}

// republishOverdue publishes again the tickets that have gone unclaimed for too long. NATS may have lost them.
func (d *Dispatcher) republishOverdue() {
	for _, e := range d.unclaimed() {
		if d.env.Now.Sub(e.publishedAt) >= e.republishIn {
			d.publish(e, min(2*e.republishIn, longestRepublish))
		}
	}
}

func (d *Dispatcher) republishAll() {
	for _, e := range d.unclaimed() {
		d.publish(e, firstRepublish)
	}
	d.review.soon(d.env.Now)
}

// unclaimed lists the ticketed tasks, sorted by id.
func (d *Dispatcher) unclaimed() []*entry {
	var all []*entry
	for _, e := range d.entries {
		if e.phase == ticketed {
			all = append(all, e)
		}
	}
	slices.SortFunc(all, func(a, b *entry) int { return strings.Compare(a.TaskID, b.TaskID) })
	return all
}

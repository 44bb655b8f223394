// Package dispatch gets tasks to workers and keeps track of them there: tickets and their windows, claims, sleeps,
// timeouts and the grace. It knows nothing of graphs, or of what a task's result means. It is part of a state machine,
// so it reads no clock and sends nothing.
package dispatch

import (
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Order asks for one execution of a task.
type Order struct {
	machine.Execution
	// Above lists the ids of the tasks that this one runs inside, nearest first.
	Above []string
	// LostWorkers is how many the task has lost. Suspicion and Alone follow from it, and go in its ticket.
	LostWorkers, Suspicion uint32
	Alone                  bool
	Timeouts               *pb.Timeouts
	// Calling says that the task has calls that have not ended. See SetCalling.
	Calling bool
}

// phase is how far an order has got. docs/architecture.md draws the ways between them. Their order matters: from
// ready on a task needs a worker, and from adrift on it may have one.
type phase int

const (
	// removed entries are in none of the dispatcher's counts.
	removed phase = iota
	// sleeping tasks wait for a time.
	sleeping
	// limited tasks wait for a permit.
	limited
	// ready tasks wait for room in their window, or under the run's max_concurrency.
	ready
	// ticketed tasks wait for a claim.
	ticketed
	// adrift tasks may be running on a worker, which has the grace to attach.
	adrift
	// claimed tasks are running on a worker that is attached.
	claimed
)

// entry is what the dispatcher knows of one order.
type entry struct {
	Order
	phase phase
	// window is nil while the task sleeps.
	window *window
	// deadline ends the sleep or the grace. While the task is claimed, it is when to check its timeouts.
	deadline deadline
	// lastFailure is why a sleeping task is to be tried again. It is empty for a plain sleep.
	lastFailure string

	readyAt     time.Time
	ticketedAt  time.Time
	publishedAt time.Time
	republishIn time.Duration

	// worker stays set while the task is adrift. It is empty if the task was another owner's.
	worker string
	// attachment is empty unless the task is claimed.
	attachment
	// Timeouts do not run while the task is adrift, since its result may be ready.
	startedAt  time.Time
	progressAt time.Time
	driftedAt  time.Time
	// timedFrom is when the execution's timeout began to run, if that is after startedAt.
	timedFrom time.Time
	// awaitsTurn says that the worker has the task, and holds it back until it can run alone.
	awaitsTurn bool
	// driftedOnCalls says that the task was blocked on its calls when it went adrift.
	driftedOnCalls bool
	// span is nil unless the run is traced.
	span machine.Span
	// permit is nil unless a limit covers the task. A ticketed task may have given its own back.
	permit *permit
	// unasked says that a limited task has not asked for its permit yet.
	unasked bool
	// toolUses holds the limited tools that run inside the task, by number. awaitedTools counts those that wait.
	toolUses     map[uint64]*toolUse
	awaitedTools int
}

// attachment is what holds only as long as one handle.
type attachment struct {
	handle machine.Handle
	// working says that the task is known not to be blocked on its calls.
	working bool
	// lookups counts those that have not been answered.
	lookups int
	// unacked is the sequence of the latest event, until it is acknowledged.
	unacked uint64
	// hasResult says that the worker has sent the task's result.
	hasResult bool
}

// Dispatcher holds the orders of one machine, by task id.
type Dispatcher struct {
	// Cover says which limits cover a task now, and gives its priority. It may be nil.
	Cover func(taskID string) (uses []*pb.LimitUse, priority int32)

	env       *machine.Env
	entries   map[string]*entry
	byHandle  map[machine.Handle]*entry
	windows   []*window
	deadlines deadlines
	review    review
	// awake counts the tasks that do not sleep, and occupying those of them that count against
	// max_concurrency.
	awake, occupying int
	// unasked holds the limited tasks that wait to ask for their permits, oldest first. Some may have left since.
	unasked []*entry
	// permitted counts the tasks that have asked for a permit, and have no ticket yet.
	permitted int
	// handingOver stops further tickets.
	handingOver bool

	// atOnce and effects are those that have not been handed over.
	atOnce  machine.AtOnce
	effects machine.Effects
	// emitters holds the entries that have events to acknowledge.
	emitters []*entry
	// uncommitted holds the entries whose wait for a worker is counted from the next commit.
	uncommitted []*entry
	demand      []machine.Demand
}

// New returns a dispatcher with no orders.
func New(env *machine.Env) *Dispatcher {
	return &Dispatcher{env: env, entries: map[string]*entry{}, byHandle: map[machine.Handle]*entry{}}
}

// Enqueue has the task wait for a worker. The task must have no order, or have had a [Silent] notice that names no
// worker.
func (d *Dispatcher) Enqueue(order Order) {
	e := d.entries[order.TaskID]
	if e == nil {
		e = d.add(order)
	}
	e.window = d.windowFor(order.Queue)
	e.readyAt = d.env.Now
	if d.isCovered(e) {
		d.holdBack(e)
	} else {
		d.makeReady(e)
	}
}

func (d *Dispatcher) makeReady(e *entry) {
	d.enter(e, ready)
	e.window.ready = append(e.window.ready, e)
}

// Await is Enqueue for a task that a worker may have got from an earlier owner. No ticket goes out. Unless a worker
// attaches within the grace, there is a [Silent] notice.
func (d *Dispatcher) Await(order Order) {
	e := d.add(order)
	e.window = d.windowFor(order.Queue)
	d.drift(e)
	d.uncommitted = append(d.uncommitted, e)
}

// Sleep gives a [Woke] notice at a time. Until then a worker may attach, if the order has a queue: an earlier owner
// whose clock was ahead may have handed the task out.
func (d *Dispatcher) Sleep(order Order, until time.Time, lastFailure string) {
	e := d.add(order)
	e.lastFailure = lastFailure
	d.enter(e, sleeping)
	d.deadlines.set(e, until)
}

// Remove forgets a task's order, if it has one, and fences off its worker. failure is nil unless the execution has
// failed. Remove reports whether a worker may have started the execution, in which case its id must not be used again.
func (d *Dispatcher) Remove(taskID string, failure *pb.Error) (started bool) {
	e := d.entries[taskID]
	if e == nil {
		return false
	}
	started = e.phase >= adrift
	if e.handle != nil {
		reason := pb.ReleaseReason_RELEASE_REASON_CANCELLED
		if e.hasResult {
			reason = pb.ReleaseReason_RELEASE_REASON_ACCEPTED
		}
		d.sendAfterCommit(machine.Release(e.handle, reason, ""))
		delete(d.byHandle, e.handle)
	}
	d.observeEnd(e, failure)
	d.endPermit(e)
	d.endToolUses(e)
	d.enter(e, removed)
	delete(d.entries, taskID)
	return started
}

// Reset forgets every order without a word to any worker, and lets go of the queues.
func (d *Dispatcher) Reset() {
	d.endAllPermits()
	d.unasked = nil
	d.permitted = 0
	d.entries = map[string]*entry{}
	d.byHandle = map[machine.Handle]*entry{}
	d.windows = nil
	d.deadlines = deadlines{}
	d.review = review{}
	d.awake = 0
	d.occupying = 0
	d.emitters = nil
	d.uncommitted = nil
	d.effects.Tickets = nil
}

// SetCalling says whether a task has calls that have not ended. Such a task leaves its room under max_concurrency to
// them, and does not time out for being idle.
func (d *Dispatcher) SetCalling(taskID string, calling bool) {
	e := d.entries[taskID]
	if e == nil {
		return
	}
	changed := e.Calling != calling
	d.count(e, subtract)
	e.Calling = calling
	d.count(e, add)
	if changed && e.permit != nil && e.phase >= adrift {
		d.reportPermit(e, pb.PermitPhase_PERMIT_PHASE_STARTED)
	}
	e.progressAt = d.env.Now
}

// RestartTimeout gives a task's execution its whole timeout again, from a time.
func (d *Dispatcher) RestartTimeout(taskID string, from time.Time) {
	if e := d.entries[taskID]; e != nil && from.After(e.timedFrom) {
		e.timedFrom = from
	}
}

// Started lists the tasks that workers may be running, sorted by id.
func (d *Dispatcher) Started() []string {
	var ids []string
	for id, e := range d.entries {
		if e.phase >= adrift {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// HasOnly reports whether one task's order is all that there is.
func (d *Dispatcher) HasOnly(taskID string) bool {
	return len(d.entries) == 1 && d.entries[taskID] != nil
}

// Sleeps reports whether a task has an order that waits for a time.
func (d *Dispatcher) Sleeps(taskID string) bool {
	return d.entries[taskID] != nil && d.entries[taskID].phase == sleeping
}

// Steady reports whether every task has a worker attached, and the coordinator is not leaving.
func (d *Dispatcher) Steady() bool { return len(d.byHandle) == len(d.entries) && !d.handingOver }

// AllSleep reports whether there are tasks, and all of them sleep.
func (d *Dispatcher) AllSleep() bool { return d.awake == 0 && len(d.entries) > 0 }

// NextDeadline is when the first sleep, grace or timeout ends, or zero.
func (d *Dispatcher) NextDeadline() time.Time { return d.deadlines.next() }

func (d *Dispatcher) add(order Order) *entry {
	e := &entry{Order: order}
	d.entries[order.TaskID] = e
	return e
}

// enter moves an entry to a phase, and clears its deadline.
func (d *Dispatcher) enter(e *entry, next phase) {
	d.deadlines.clear(e)
	d.count(e, subtract)
	e.phase = next
	d.count(e, add)
}

// The directions in which count goes.
const (
	add      = 1
	subtract = -1
)

// count adds an entry to the counts that it belongs in, or takes it out of them. Whatever changes which those are
// must take it out first, and add it afterwards.
func (d *Dispatcher) count(e *entry, direction int) {
	if e.phase < limited {
		return
	}
	d.awake += direction
	if e.permit != nil && e.phase < ticketed {
		d.permitted += direction
	}
	if e.phase == limited {
		return
	}
	if e.phase < adrift {
		e.window.waiting += direction
	} else if e.awaitedTools == 0 {
		e.window.running += direction
	}
	if e.phase >= ticketed && !e.Queue.Quick && !e.blockedOnCalls() {
		d.occupying += direction
	}
	if e.phase == ticketed {
		e.window.ticketed += direction
	}
}

func (e *entry) blockedOnCalls() bool {
	knownToWork := e.phase == claimed && e.working
	return e.isCalling() && !knownToWork
}

// isCalling also counts a wait for a tool's limit as a call.
func (e *entry) isCalling() bool { return e.Calling || e.awaitedTools > 0 }

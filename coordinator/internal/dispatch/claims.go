package dispatch

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	stale = pb.ReleaseReason_RELEASE_REASON_STALE
	moved = pb.ReleaseReason_RELEASE_REASON_MOVED
)

// BeatsPerGrace is how many heartbeats a worker sends within one grace.
const BeatsPerGrace = 5

// Refuse answers a claim or an attach that no task is waiting for. It gives nothing for another message.
func Refuse(message machine.Message) (machine.AtOnce, machine.Effects) {
	var d Dispatcher
	switch m := message.(type) {
	case machine.Claim:
		d.claim(m)
	case machine.Attach:
		d.attach(m)
	}
	return d.atOnce, d.effects
}

// find returns the entry of the execution that ref names, or nil.
func (d *Dispatcher) find(ref *pb.TaskRef) *entry {
	e := d.entries[ref.GetTaskId()]
	if e == nil || e.ID != ref.GetLease() {
		return nil
	}
	return e
}

func (d *Dispatcher) claim(m machine.Claim) Notice {
	e := d.find(m.Claim.GetTask())
	if e == nil || e.phase != ticketed {
		d.sendAtOnce(machine.Release(m.Handle, stale, ""))
		return nil
	}
	if e.permit == nil && d.isCovered(e) {
		// The limit is newer than the ticket, or the task has given its permit back.
		d.holdBack(e)
		d.sendAtOnce(machine.Release(m.Handle, stale, ""))
		return nil
	}
	e.window.adapt(d.env.Now.Sub(e.ticketedAt))
	e.awaitsTurn = e.Alone && m.Claim.GetWaitsTurn()
	d.giveTo(e, attachment{handle: m.Handle, working: m.Claim.GetReportsWaiting()})
	return Claimed{about: about(e.TaskID), Worker: e.worker, Cached: m.Claim.GetCachedVersions(), ReadyAt: e.readyAt}
}

// Grant answers a claim at once. All that the task rests on was committed with its ticket.
func (d *Dispatcher) Grant(taskID string, task *pb.Task) {
	d.sendAtOnce(d.entries[taskID].grant(task))
}

// GrantAfterCommit answers a claim once it is stored that the task may have begun.
func (d *Dispatcher) GrantAfterCommit(taskID string, task *pb.Task) {
	d.sendAfterCommit(d.entries[taskID].grant(task))
}

func (e *entry) grant(task *pb.Task) machine.Send {
	task.HostedByName = e.Queue.Name != ""
	if e.span != nil {
		task.Traceparent = e.span.Traceparent()
	}
	return machine.Send{To: e.handle, Message: &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Task{Task: task}}}
}

// attach gives a task back to the worker that has been running it, unless it has gone to another.
func (d *Dispatcher) attach(m machine.Attach) Notice {
	e := d.find(m.Task)
	if e == nil || !e.mayBeRunningOn(m.Handle.Worker()) {
		// The commit comes first, so that no worker forgets a result that is only in memory here.
		d.sendAfterCommit(machine.Release(m.Handle, stale, ""))
		return nil
	}
	if e.handle != nil {
		// This Attach may be the late one, so the other stream is told in case it is the live one.
		d.sendAtOnce(machine.Release(e.handle, moved, d.env.CoordinatorID))
	}
	if e.window == nil {
		e.window = d.windowFor(e.Queue)
	}
	d.giveTo(e, attachment{handle: m.Handle})
	attached := &pb.CoordinatorMessage_Attached{Attached: &pb.Attached{}}
	d.sendAfterCommit(machine.Send{To: m.Handle, Message: &pb.CoordinatorMessage{Kind: attached}})
	return Attached{about: about(e.TaskID), Worker: e.worker}
}

func (e *entry) mayBeRunningOn(worker string) bool {
	if e.Queue == (queues.Queue{}) {
		return false
	}
	return e.worker == "" || e.worker == worker
}

func (d *Dispatcher) giveTo(e *entry, to attachment) {
	now := d.env.Now
	if e.worker == "" {
		e.worker = to.handle.Worker()
		e.startedAt = now
		d.observeStart(e)
		d.startPermit(e)
	} else if e.phase == adrift {
		// The stream may have been broken for up to a heartbeat before that was noticed.
		unheardFor := now.Sub(e.driftedAt) + d.env.Grace/BeatsPerGrace
		e.startedAt = e.startedAt.Add(unheardFor)
	}
	e.progressAt = now
	d.setAttachment(e, to)
	d.enter(e, claimed)
	d.armTimeouts(e)
}

func (d *Dispatcher) setAttachment(e *entry, next attachment) {
	delete(d.byHandle, e.handle)
	d.count(e, subtract)
	e.attachment = next
	d.count(e, add)
	if next.handle != nil {
		d.byHandle[next.handle] = e
	}
}

func (d *Dispatcher) detach(m machine.Detach) {
	if e := d.byHandle[m.Handle]; e != nil {
		e.driftedOnCalls = e.blockedOnCalls()
		d.setAttachment(e, attachment{})
		d.drift(e)
	}
}

// drift starts the grace.
func (d *Dispatcher) drift(e *entry) {
	e.driftedAt = d.env.Now
	d.enter(e, adrift)
	d.deadlines.set(e, d.env.Now.Add(d.env.Grace))
}

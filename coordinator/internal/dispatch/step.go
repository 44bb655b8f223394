package dispatch

import (
	"fmt"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
)

// Step applies a message, and passes what comes of it to notify, which may give and remove orders.
func (d *Dispatcher) Step(message machine.Message, notify func(Notice)) machine.AtOnce {
	var notice Notice
	switch m := message.(type) {
	case machine.Claim:
		notice = d.claim(m)
	case machine.Attach:
		notice = d.attach(m)
	case machine.Detach:
		d.detach(m)
	case machine.Emit:
		notice = d.emit(m)
	case machine.Progress:
		d.progress(m)
	case machine.Request:
		notice = d.request(m)
	case machine.LookupDone:
		d.lookupDone(m)
	case machine.Result:
		notice = d.result(m)
	case machine.Tick:
		d.tick(m.Through, notify)
	case machine.Committed:
		d.committed()
	case machine.Republish:
		d.republishAll()
	case machine.Permitted:
		d.takePermit(m)
	case machine.HandOver:
		d.handingOver = true
	default:
		panic(fmt.Sprintf("no part of the machine takes a %T", message))
	}
	if notice != nil {
		notify(notice)
	}
	atOnce := d.atOnce
	d.atOnce = machine.AtOnce{}
	return atOnce
}

// Effects gives out the tickets that fit, and hands over what is to be sent. maxConcurrency is 0 for no limit.
func (d *Dispatcher) Effects(maxConcurrency uint32) machine.Effects {
	if !d.handingOver {
		d.askForPermits(maxConcurrency)
		d.issueTickets(maxConcurrency)
	}
	effects := d.effects
	d.effects = machine.Effects{}
	d.demand = d.demand[:0]
	for _, w := range d.windows {
		d.demand = append(d.demand, machine.Demand{Queue: w.queue, Waiting: w.waiting, Running: w.running})
	}
	effects.Demand = d.demand
	effects.WakeAt = machine.Earliest(d.deadlines.next(), d.review.at)
	return effects
}

// Abandon lists the handles that are attached, or have something waiting for a commit.
func (d *Dispatcher) Abandon() []machine.Handle {
	var handles []machine.Handle
	for _, id := range d.Started() {
		if handle := d.entries[id].handle; handle != nil {
			handles = append(handles, handle)
		}
	}
	for _, unsent := range d.effects.AfterCommit.Sends {
		handles = append(handles, unsent.To)
	}
	return handles
}

// committed restarts the waits that began before the commit, since no worker could be heard during it.
func (d *Dispatcher) committed() {
	for _, e := range d.uncommitted {
		switch e.phase {
		case ticketed:
			e.ticketedAt = d.env.Now
		case adrift:
			d.deadlines.set(e, d.env.Now.Add(d.env.Grace))
		}
	}
	clear(d.uncommitted)
	d.uncommitted = d.uncommitted[:0]
}

func (d *Dispatcher) sendAtOnce(send machine.Send) {
	d.atOnce.Sends = append(d.atOnce.Sends, send)
}

func (d *Dispatcher) sendAfterCommit(send machine.Send) {
	d.effects.AfterCommit.Sends = append(d.effects.AfterCommit.Sends, send)
}

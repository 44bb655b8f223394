package dispatch

import (
	"maps"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A task that a limit covers has no ticket until the arbiter has granted it a permit, so it holds no slot and is not
// counted among its pool's waiting tasks. The permit ends with the execution.
//
// A task that waits for its calls keeps its permit. If the same limit covers the calls, they could then wait for it
// for ever. So it lends its place to them, one at a time. The others wait their turn like any task.

// permit is one that a task has asked for.
type permit struct {
	serial uint64
	uses   []*pb.LimitUse
	// lender is the nearest task above that has a permit under one of the same limits, or nil.
	lender *permit
	// borrower has this permit's place, and hopefuls are the calls that could have it next.
	borrower *entry
	hopefuls []*entry
}

func (p *permit) isUnder(limit string) bool {
	return slices.ContainsFunc(p.uses, func(use *pb.LimitUse) bool { return use.GetLimit() == limit })
}

func (d *Dispatcher) cover(e *entry) (uses []*pb.LimitUse, priority int32) {
	if d.Cover == nil || e.Queue.Quick {
		return nil, 0
	}
	return d.Cover(e.TaskID)
}

func (d *Dispatcher) isCovered(e *entry) bool {
	uses, _ := d.cover(e)
	return len(uses) > 0
}

// holdBack has a task wait for a permit.
func (d *Dispatcher) holdBack(e *entry) {
	d.endPermit(e)
	d.enter(e, limited)
	e.unasked = true
	d.unasked = append(d.unasked, e)
}

// askForPermits asks only for as many as the run could use under its max_concurrency.
func (d *Dispatcher) askForPermits(maxConcurrency uint32) {
	for len(d.unasked) > 0 && (maxConcurrency == 0 || d.occupying+d.permitted < int(maxConcurrency)) {
		e := d.unasked[0]
		d.unasked[0] = nil
		d.unasked = d.unasked[1:]
		if e.phase != limited || !e.unasked {
			continue
		}
		e.unasked = false
		d.openPermit(e, pb.PermitPhase_PERMIT_PHASE_WANTED)
		if e.permit == nil {
			d.makeReady(e) // its limit has been deleted
		}
	}
}

// openPermit tells the arbiter of a new permit for a task, if a limit covers that. It replaces any that the task had.
func (d *Dispatcher) openPermit(e *entry, phase pb.PermitPhase) {
	uses, priority := d.cover(e)
	if len(uses) == 0 {
		return
	}
	opened := &permit{serial: d.env.Random(), uses: uses}
	for _, id := range slices.Backward(e.Above) {
		above := d.entries[id]
		if above == nil || above.permit == nil {
			continue
		}
		for _, use := range uses {
			if above.permit.isUnder(use.GetLimit()) {
				use.Borrowed = true
				opened.lender = above.permit
			}
		}
	}
	switch lender := opened.lender; {
	case lender == nil:
	case lender.borrower == nil:
		lender.borrower = e
	default:
		lender.hopefuls = append(lender.hopefuls, e)
		for _, use := range uses {
			use.Borrowed = false
		}
	}
	d.setPermit(e, opened)
	d.effects.Permits = append(d.effects.Permits, &pb.Permit{
		Id: e.TaskID, Serial: opened.serial, Phase: phase, Calling: e.Calling,
		Pool: e.Queue.Pool, Uses: uses, Priority: priority,
	})
}

func (d *Dispatcher) setPermit(e *entry, p *permit) {
	d.count(e, subtract)
	e.permit = p
	d.count(e, add)
}

func (d *Dispatcher) reportPermit(e *entry, phase pb.PermitPhase) {
	d.effects.Permits = append(d.effects.Permits, &pb.Permit{
		Id: e.TaskID, Serial: e.permit.serial, Phase: phase, Calling: e.isCalling(),
	})
}

// takePermit lets a task go on to its ticket.
func (d *Dispatcher) takePermit(m machine.Permitted) {
	if strings.Contains(m.TaskID, useSeparator) {
		d.takeToolPermit(m)
		return
	}
	e := d.entries[m.TaskID]
	if e == nil || e.phase != limited || e.permit == nil || e.permit.serial != m.Serial {
		return
	}
	d.makeReady(e)
	if d.wastesPermits(e.window) {
		d.endPermit(e)
	}
}

// startPermit is for a task that has got its worker. One that has attached with no permit is running already, so it
// counts without asking.
func (d *Dispatcher) startPermit(e *entry) {
	if e.permit == nil {
		d.openPermit(e, pb.PermitPhase_PERMIT_PHASE_STARTED)
	} else {
		d.reportPermit(e, pb.PermitPhase_PERMIT_PHASE_STARTED)
	}
}

// endPermit gives a task's permit back, if it has one, and passes on the place that it had borrowed.
func (d *Dispatcher) endPermit(e *entry) {
	ended := e.permit
	if ended == nil {
		return
	}
	d.reportPermit(e, pb.PermitPhase_PERMIT_PHASE_ENDED)
	d.setPermit(e, nil)
	lender := ended.lender
	if lender == nil || lender.borrower != e {
		return
	}
	lender.borrower = nil
	for lender.borrower == nil && len(lender.hopefuls) > 0 {
		next := lender.hopefuls[0]
		lender.hopefuls = lender.hopefuls[1:]
		if next != e && next.phase == limited && next.permit != nil {
			d.openPermit(next, pb.PermitPhase_PERMIT_PHASE_WANTED)
		}
	}
}

func (d *Dispatcher) endAllPermits() {
	for _, id := range slices.Sorted(maps.Keys(d.entries)) {
		e := d.entries[id]
		if e.permit != nil {
			d.reportPermit(e, pb.PermitPhase_PERMIT_PHASE_ENDED)
		}
		d.endToolUses(e)
	}
}

// returnIdlePermits takes the permits from the tasks that would waste them. Such a task keeps its ticket, and asks
// again when that is claimed.
func (d *Dispatcher) returnIdlePermits() {
	for _, w := range d.windows {
		if w.waiting == 0 || !d.wastesPermits(w) {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(d.entries)) {
			if e := d.entries[id]; e.window == w && (e.phase == ready || e.phase == ticketed) {
				d.endPermit(e)
			}
		}
	}
}

// wastesPermits reports whether no worker hosts a window's tasks, while a limit covers their pool and that has workers
// for other tasks.
func (d *Dispatcher) wastesPermits(w *window) bool {
	mesh := d.env.Mesh
	onPool := func(limit *pb.Limit) bool { return limit.GetPool() == w.queue.Pool }
	return slices.ContainsFunc(mesh.Limits(d.env.Namespace), onPool) &&
		mesh.Workers(w.queue) == 0 && mesh.Slots(d.env.Namespace, w.queue.Pool) > 0
}

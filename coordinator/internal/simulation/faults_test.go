package simulation

import (
	"context"
	"time"
)

// injection gives a process, a stream or a service a fault that lasts about d.
type injection func(w *world, hosted []*workload, d time.Duration)

// A seed picks injections by position, so a change to this list changes what every seed plays.
var injections = []injection{
	onCoordinator("crashes", func(w *world, c *coordinator, d time.Duration) {
		c.crash()
		w.replace(c, d)
	}),
	onCoordinator("is told to stop", func(w *world, c *coordinator, d time.Duration) {
		c.stop()
		w.replace(c, d)
	}),
	onCoordinator("freezes", func(_ *world, c *coordinator, d time.Duration) { c.frozen.extend(d) }),
	onCoordinator("loses the store", func(_ *world, c *coordinator, d time.Duration) { c.storeless.extend(d) }),
	onWorker("crashes", func(w *world, n *nodeWorker, hosted []*workload, d time.Duration) {
		w.crashWorker(n)
		w.after(d, func() { w.startWorker(hosted) })
	}),
	onWorker("is told to stop", func(w *world, n *nodeWorker, hosted []*workload, _ time.Duration) {
		n.stop()
		w.startWorker(hosted)
		w.after(drainTimeout-usualHop, func() {
			if n.alive() {
				w.ledger.noteAbsence(n, patience)
			}
		})
	}),
	onWorker("is cut off", func(w *world, n *nodeWorker, _ []*workload, d time.Duration) {
		w.ledger.noteAbsence(n, d)
		n.cutOff.extend(d)
	}),
	onStream("breaks", func(_ *world, s *stream, _ time.Duration) { s.cut() }),
	onStream("stalls", func(w *world, s *stream, d time.Duration) {
		w.ledger.noteAbsence(s.worker, min(d, tolerated))
		s.stalled.extend(d)
	}),
	func(w *world, _ []*workload, d time.Duration) {
		w.notef("FAULT: the store is down (%v)", d)
		w.storeDown.extend(d)
	},
	func(w *world, _ []*workload, _ time.Duration) {
		w.notef("FAULT: the queues are wiped")
		w.queues.wipe()
	},
}

func onCoordinator(what string, inject func(*world, *coordinator, time.Duration)) injection {
	return func(w *world, _ []*workload, d time.Duration) {
		if c := pick(w, &w.coordinators); c != nil {
			w.notef("FAULT: %s %s (%v)", c.address, what, d)
			inject(w, c, d)
		}
	}
}

func onWorker(what string, inject func(*world, *nodeWorker, []*workload, time.Duration)) injection {
	return func(w *world, hosted []*workload, d time.Duration) {
		if n := pick(w, &w.workers); n != nil {
			w.notef("FAULT: %s %s (%v)", n.id, what, d)
			inject(w, n, hosted, d)
		}
	}
}

func onStream(what string, inject func(*world, *stream, time.Duration)) injection {
	return func(w *world, _ []*workload, d time.Duration) {
		if s := pick(w, &w.streams); s != nil {
			w.notef("FAULT: a stream from %s to %s %s (%v)", s.worker.id, s.coordinator.address, what, d)
			inject(w, s, d)
		}
	}
}

// replace starts another coordinator on the address, d after this one has gone.
func (w *world) replace(c *coordinator, d time.Duration) {
	context.AfterFunc(c.ctx, func() {
		if w.ctx.Err() == nil {
			w.after(d, func() {
				if w.coordinatorAt(c.address) == nil {
					w.startCoordinator(c.address)
				}
			})
		}
	})
}

func (w *world) crashWorker(n *nodeWorker) {
	w.ledger.noteAbsence(n, patience)
	n.crash()
}

package fleet

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
)

// Demand is one thread's part in the counts of tasks. It is for the thread's goroutine, and its zero value is empty.
type Demand struct{ shares []share }

type share struct {
	queue            *queue
	waiting, running int
}

// Count makes the thread's part what its machine now reports. Nil lets go of every queue.
func (f *Fleet) Count(d *Demand, current []machine.Demand) {
	// A machine only adds to its list, unless it starts afresh.
	kept := 0
	for kept < len(d.shares) && kept < len(current) && d.shares[kept].queue.name == current[kept].Queue {
		kept++
	}
	if kept < len(d.shares) || kept < len(current) {
		f.replaceShares(d, kept, current[kept:])
	}
	for i, counts := range current {
		d.shares[i].set(counts)
	}
}

// replaceShares gives up all but the first shares, and adds empty ones.
func (f *Fleet) replaceShares(d *Demand, kept int, added []machine.Demand) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range d.shares[kept:] {
		s.set(machine.Demand{})
		f.letGo(s.queue)
	}
	d.shares = d.shares[:kept]
	for _, counts := range added {
		d.shares = append(d.shares, share{queue: f.hold(counts.Queue)})
	}
}

func (s *share) set(counts machine.Demand) {
	s.queue.waiting.Add(int64(counts.Waiting - s.waiting))
	s.queue.running.Add(int64(counts.Running - s.running))
	s.waiting = counts.Waiting
	s.running = counts.Running
}

// Subject is name.Subject(), which is slow to work out, and so is remembered for the queues that are counted.
func (d *Demand) Subject(name queues.Queue) string {
	for _, s := range d.shares {
		if s.queue.name == name {
			return s.queue.subject
		}
	}
	return name.Subject()
}

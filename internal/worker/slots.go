package worker

import (
	"context"
	"sync"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// slots counts the tasks that are running.
type slots struct {
	mu          sync.Mutex
	limit, used int
	// exclusive is set while a task that must run alone waits or runs.
	exclusive bool
	suspects  suspects
	// freed is closed when a slot is given up. It is nil while nobody waits.
	freed chan struct{}
}

func newSlots(limit int) *slots { return &slots{limit: limit, suspects: suspects{}} }

// await waits until holds, which runs under the lock, is true, or ctx ends.
func (s *slots) await(ctx context.Context, holds func() bool) {
	for ctx.Err() == nil {
		s.mu.Lock()
		if holds() {
			s.mu.Unlock()
			return
		}
		if s.freed == nil {
			s.freed = make(chan struct{})
		}
		freed := s.freed
		s.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
}

func (s *slots) free() int {
	if s.exclusive {
		return 0
	}
	return s.limit - s.used
}

// room waits for a free slot, and returns how many there are, or 0 once ctx has ended.
func (s *slots) room(ctx context.Context) int {
	free := 0
	s.await(ctx, func() bool {
		free = max(s.free(), 0)
		return free > 0
	})
	return free
}

// take returns nil if there is no room for a ticket's task. A nil ticket stands for a task that is no suspect.
func (s *slots) take(ticket *pb.Ticket) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := &slot{all: s, alone: ticket.GetAlone(), suspectLimit: suspectLimit(ticket, s.limit)}
	if s.free() <= 0 || !s.suspects.admits(taken.suspectLimit) {
		return nil
	}
	s.used++
	s.suspects.add(taken.suspectLimit, 1)
	s.exclusive = taken.alone
	return taken
}

// isReserved reports whether a task that must run alone waits or runs.
func (s *slots) isReserved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.exclusive
}

// slot is one task's. Its fields are guarded by the lock of all.
type slot struct {
	all   *slots
	alone bool
	// suspectLimit is the task's key in all.suspects.
	suspectLimit int
	// idlers counts the reasons why the task does not need the slot now.
	idlers int
	// own is its place within its queue's own limit, if there is one. It is kept while the task idles.
	own *slot
}

// free gives the slot up for good.
func (s *slot) free() {
	s.release()
	if s.own != nil {
		s.own.release()
	}
}

// awaitTurn waits, for a task that must run alone, until the others have finished.
func (s *slot) awaitTurn(ctx context.Context) {
	s.all.await(ctx, func() bool { return !s.alone || s.all.used <= 1 })
}

// release gives the slot up.
func (s *slot) release() {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.idlers++
	if s.idlers > 1 {
		return
	}
	s.all.used--
	s.all.suspects.add(s.suspectLimit, -1)
	if s.alone {
		// Even if it only waits: its children may need this worker.
		s.alone = false
		s.all.exclusive = false
	}
	if s.all.freed != nil {
		close(s.all.freed)
		s.all.freed = nil
	}
}

// retake undoes a release. It may pass the limit, since a task that has begun must not starve.
func (s *slot) retake() {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.idlers--
	if s.idlers == 0 {
		s.all.used++
		s.all.suspects.add(s.suspectLimit, 1)
	}
}

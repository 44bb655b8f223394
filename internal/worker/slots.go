package worker

import (
	"context"
	"sync"
)

// slots counts the tasks that are running.
type slots struct {
	mu          sync.Mutex
	limit, used int
	// exclusive is set while a task that must run alone waits or runs.
	exclusive bool
	// freed is closed when a slot is given up. It is nil while nobody waits.
	freed chan struct{}
}

func newSlots(limit int) *slots { return &slots{limit: limit} }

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

// withOthers is take's argument for a task that need not run alone.
const withOthers = false

// take returns nil if there is no room.
func (s *slots) take(alone bool) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free() <= 0 {
		return nil
	}
	s.used++
	s.exclusive = alone
	return &slot{all: s, alone: alone}
}

// slot is one task's. Its fields are guarded by the lock of all.
type slot struct {
	all   *slots
	alone bool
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

// awaitTurn waits, if the task must run alone, until the others have finished.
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
	}
}

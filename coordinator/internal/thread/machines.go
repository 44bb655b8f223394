package thread

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/edit"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/observe"
	"github.com/stepmesh/stepmesh/coordinator/internal/run"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// activeRun is the run that has the thread.
type activeRun struct {
	*run.Run
	runInfo
}

// runInfo is what is needed of a run after its commit.
type runInfo struct {
	id       string
	observer *observe.Observer
}

// activeEdit is a state edit that waits for a worker.
type activeEdit struct {
	*edit.Edit
	// caller ends when the edit's caller has gone.
	caller context.Context
	reply  func(*pb.CheckpointRef, error)
}

// machine is the thread's run or its edit, or nil.
func (s *State) machine() machine.Machine {
	switch {
	case s.run != nil:
		return s.run
	case s.edit != nil:
		return s.edit
	}
	return nil
}

func (s *State) newEnv(observer *observe.Observer) *machine.Env {
	return &machine.Env{
		Namespace:     s.address.Namespace,
		CoordinatorID: s.services.Lease.ID,
		Limits:        s.services.Limits,
		Mesh:          mesh{s.services},
		Observer:      observer,
		Random:        s.services.Drafts.Random,
	}
}

// receive takes a message from a worker or from the coordinator.
func (s *State) receive(message machine.Message) {
	_, claims := message.(machine.Claim)
	if s.machine() == nil || claims && !s.services.TakesWork() {
		atOnce, effects := dispatch.Refuse(message)
		s.sendAtOnce(atOnce)
		s.gather(effects, nil)
		return
	}
	s.step(message)
}

// step applies a message to the thread's machine. One that ends is gone before the next arrival.
func (s *State) step(message machine.Message) {
	m := s.machine()
	atOnce := m.Step(s.now(), message)
	s.sendAtOnce(atOnce)
	if m.Ended() {
		s.collect()
	}
}

// tick has the machine do what was due at takenAt. All that had arrived by then must have been applied, since it
// may be the sign of life that a deadline is waiting for.
func (s *State) tick(takenAt time.Time) {
	if s.machine() != nil && !s.wakeAt.IsZero() && !s.wakeAt.After(takenAt) {
		s.step(machine.Tick{Through: takenAt})
	}
}

// advance moves the thread on as far as it goes without another message, and gathers all that has come of the cycle.
// It says who is to own the thread after the commit.
func (s *State) advance() (owner string) {
	leaving := s.services.Status.Leaving.Load()
	if s.edit != nil && s.edit.caller.Err() != nil {
		s.step(machine.Cancel{})
	}
	for {
		s.startQueued()
		if s.machine() == nil {
			break
		}
		if leaving {
			s.step(machine.HandOver{})
		}
		s.collect()
		if s.machine() != nil {
			break
		}
	}
	s.countHeld()
	if !leaving && s.canPark() {
		return s.park()
	}
	next := s.nextOwner(leaving)
	s.draft.SaveRecord(next.wakeAt, next.handover)
	return next.owner
}

// collect takes the machine's effects, and forgets the machine if it has ended.
func (s *State) collect() {
	m := s.machine()
	effects := m.Effects(s.now())
	s.count(effects)
	var from *runInfo
	if s.run != nil {
		from = &s.run.runInfo
	}
	s.gather(effects, from)
	if !m.Ended() {
		return
	}
	if s.edit != nil {
		s.edit.reply(s.edit.Outcome())
		s.outbox.runsChanged = true // a thread's stream tells of edits too
	}
	s.run = nil
	s.edit = nil
}

// count notes what the machine now holds and waits for.
func (s *State) count(effects machine.Effects) {
	s.services.Fleet.Count(&s.demand, effects.Demand)
	if effects.HeldBytes != s.heldBytes {
		s.services.Memory.Add(s.address.Namespace, int(effects.HeldBytes-s.heldBytes))
		s.heldBytes = effects.HeldBytes
	}
	s.wakeAt = effects.WakeAt
}

// committed tells the draft and the machine that their writes are stored.
func (s *State) committed() {
	s.crash = nil
	s.draft.Committed()
	if s.machine() != nil {
		s.step(machine.Committed{})
	}
}

package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A worker that is told to stop first finishes the runs that need it: in a rollout, the last worker of a version goes
// on taking that version's tasks, so that its runs do not change code half-way. It is dismissed at once otherwise.

// FinishRunsWithin sets how long a worker may take for that. It must come before Run's context ends.
func (w *Worker) FinishRunsWithin(limit time.Duration) { w.finishRunsWithin.Store(int64(limit)) }

// StopTaking cuts that short.
func (w *Worker) StopTaking() { w.stopTaking() }

// leave returns when the worker should take no more tickets, which is some time after told ends.
func (w *Worker) leave(told context.Context) {
	defer w.announce(&pb.Leaving{})
	defer w.stopTaking()
	select {
	case <-told.Done():
	case <-w.taking.Done():
	}
	limit := time.Duration(w.finishRunsWithin.Load())
	if limit <= 0 || errors.Is(context.Cause(told), ErrRefused) {
		return
	}
	w.announce(&pb.Leaving{FinishingRuns: true})
	timeUp := time.After(limit)
	for w.isNeeded() {
		select {
		case <-w.sessionsChanged:
		case <-timeUp:
			return
		case <-w.taking.Done():
			return
		}
	}
}

func (w *Worker) isNeeded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.sessions, func(s *session) bool { return !s.dismissed.Load() })
}

// announce tells every coordinator, and those that the worker reaches later.
func (w *Worker) announce(leaving *pb.Leaving) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leaving = leaving
	for _, s := range w.sessions {
		s.sayLeaving(leaving)
	}
}

func (s *session) sayLeaving(leaving *pb.Leaving) {
	s.out.Put(&pb.WorkerMessage{Kind: &pb.WorkerMessage_Leaving{Leaving: leaving}})
}

func (w *Worker) noteSessionsChanged() {
	select {
	case w.sessionsChanged <- struct{}{}:
	default:
	}
}

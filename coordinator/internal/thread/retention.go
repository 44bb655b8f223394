package thread

import (
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// All that is here frees space, so its commits go through a full store.

// DoWhatIsDue deletes the thread if it has expired. Loading it has done whatever else was due. It returns the time
// for which the thread has an entry among the sweeper's jobs, in Unix nanoseconds, or 0.
func (s *State) DoWhatIsDue() (wakeAt int64, err error) {
	wakeAt = s.draft.Saved().GetWakeAt()
	if s.run != nil {
		return wakeAt, nil
	}
	s.outbox.urgent = true
	if at := s.draft.ExpiresAt(); at != 0 && at <= s.now().UnixNano() {
		err = s.delete()
	}
	return wakeAt, err
}

// ApplyRetention brings a thread with no run under the coordinator's defaults. The commit plans its expiry.
func (s *State) ApplyRetention() error {
	_, err := s.DoWhatIsDue()
	if err == nil && s.run == nil {
		s.pruneNow()
	}
	return err
}

// GiveWay deletes a temporary thread whose run has ended, or prunes another now. It returns when the thread is next to
// be pruned, in Unix nanoseconds, or 0.
func (s *State) GiveWay() (pruneAt int64, err error) {
	if s.isBusy() || s.hasDelayedRuns() {
		return 0, s.errBusy()
	}
	if s.draft.Record().GetTemporary() {
		return 0, s.delete()
	}
	s.pruneNow()
	return s.draft.Record().GetPruneAt(), nil
}

// pruneNow begins to prune in this cycle if it can, and otherwise in the next.
func (s *State) pruneNow() {
	s.draft.HastenPrune()
	s.pruneIfDue()
}

// pruneIfDue does a bounded part of the pruning. It waits for a cycle in which nothing has been written yet, and for a
// run or an edit that is under way to have chosen its checkpoint.
func (s *State) pruneIfDue() {
	s.draft.SetTime(s.now())
	if !s.draft.PruneIsDue() || s.crash != nil || s.table.Gathered() > 0 || s.edit != nil {
		return
	}
	var active *recordpb.Run
	if s.run != nil {
		active = s.run.Record()
		if active.GetStartId() == 0 {
			return
		}
	}
	s.outbox.urgent = true
	if err := s.draft.Prune(active); err != nil {
		s.services.Log.Error("a thread cannot be pruned", "thread", s.draft.ID(), "error", err)
	}
}

// pruneWaits reports whether the time to prune has come, while the thread is stuck in a commit.
func (s *State) pruneWaits() bool {
	at := s.draft.Record().GetPruneAt()
	return at != 0 && at <= s.now().UnixNano()
}

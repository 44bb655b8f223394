package thread

import (
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// All that is here frees space, so its commits go through a full store.

// retentionDueAt is when a thread with no run is next deleted, trimmed or pruned, in Unix nanoseconds, or 0.
func (s *State) retentionDueAt() int64 {
	return records.Earliest(records.Earliest(s.draft.ExpiresAt(), s.draft.TrimsAt()), s.draft.Record().GetPruneAt())
}

// DoWhatIsDue deletes or trims the thread if its time has come. Loading it has done whatever else was due. It returns
// the time for which the thread has an entry among the sweeper's jobs, in Unix nanoseconds, or 0.
func (s *State) DoWhatIsDue() (wakeAt int64, err error) {
	wakeAt = s.draft.Saved().GetWakeAt()
	if s.run != nil {
		return wakeAt, nil
	}
	s.outbox.urgent = true
	if at := s.draft.ExpiresAt(); at != 0 && at <= s.now().UnixNano() {
		return wakeAt, s.delete()
	}
	if at := s.draft.TrimsAt(); at != 0 && at <= s.now().UnixNano() {
		return wakeAt, s.trim()
	}
	return wakeAt, nil
}

func (s *State) trimOnRequest(threadID string) (*pb.Thread, error) {
	if s.draft.Record() == nil {
		return nil, fault.NoThread(threadID)
	}
	if err := s.writable(); err != nil {
		return nil, err
	}
	return proto.CloneOf(s.draft.Record().GetInfo()), s.trim()
}

// trim begins to delete all checkpoints before the newest. It does not count as a change of the thread.
func (s *State) trim() error {
	if err := s.draft.PlanTrim(); err != nil {
		return err
	}
	s.pruneNow()
	return nil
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
	if s.hasRuns() {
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

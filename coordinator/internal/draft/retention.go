package draft

import (
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

func (t *Thread) checkpointsToKeep() uint32 {
	own := t.record.GetInfo().GetRetention()
	if own != nil && own.KeepCheckpoints != nil {
		return own.GetKeepCheckpoints()
	}
	return t.config.Limits.KeepCheckpoints
}

// ExpiresAt is when the thread is deleted unless it changes, in Unix nanoseconds, or 0.
func (t *Thread) ExpiresAt() int64 { return ExpiryOf(t.record, t.config.Limits) }

// ExpiryOf is [Thread.ExpiresAt] for a stored record.
func ExpiryOf(record *recordpb.Thread, defaults *limits.Limits) int64 {
	info := record.GetInfo()
	ttl := defaults.ThreadTTL
	if own := info.GetRetention().GetTtl(); own != nil {
		ttl = own.AsDuration()
	}
	if info == nil || ttl <= 0 {
		return 0
	}
	// A thread that is to start a run by itself has not been given up.
	if records.TimerAt(record) != 0 {
		return 0
	}
	return records.Later(info.GetUpdatedAt().AsTime(), ttl)
}

// TrimsAt is when the thread is trimmed unless it changes, in Unix nanoseconds, or 0.
func (t *Thread) TrimsAt() int64 {
	after := t.record.GetInfo().GetRetention().GetTrimAfter().AsDuration()
	changedAt := t.record.GetInfo().GetUpdatedAt().AsTime()
	if after <= 0 || t.record.GetTrimmedAt() >= changedAt.UnixNano() {
		return 0
	}
	return records.Later(changedAt, after)
}

// PlanTrim has the next pruning delete all checkpoints before the one that is now the newest.
func (t *Thread) PlanTrim() error {
	newest, err := t.table.OldestKept(t.ctx, 1)
	if err != nil {
		return err
	}
	t.record.TrimBefore = newest
	t.record.TrimmedAt = t.table.Now.UnixNano()
	t.changed = true
	return nil
}

func (t *Thread) keepsAll() bool { return t.checkpointsToKeep() == 0 && t.record.GetTrimBefore() == 0 }

// PlanPrune has the thread pruned once its latest events have expired. Pruning writes full values, so it is done at
// most once in a replay window, however many runs there are.
func (t *Thread) PlanPrune() {
	if t.record == nil || t.record.GetTemporary() || t.record.GetPruneAt() != 0 || t.keepsAll() {
		return
	}
	t.record.PruneAt = records.Later(t.table.Now, max(t.config.Limits.ReplayWindow, time.Second))
	t.changed = true
}

// HastenPrune makes pruning due now, if it is planned or the thread keeps only some checkpoints.
func (t *Thread) HastenPrune() {
	t.PlanPrune()
	if t.record.GetPruneAt() != 0 {
		t.record.PruneAt = t.table.Now.UnixNano()
		t.changed = true
	}
}

// PruneIsDue reports whether it is time to call Prune.
func (t *Thread) PruneIsDue() bool {
	at := t.record.GetPruneAt()
	return at != 0 && at <= t.table.Now.UnixNano()
}

// Prune does a bounded part of the pruning, and plans the rest. active is the run that is under way, or nil.
func (t *Thread) Prune(active *recordpb.Run) error {
	t.record.PruneAt = 0
	t.changed = true
	wanted, err := t.oldestWanted()
	if err != nil || wanted == 0 {
		return err
	}
	wanted, err = t.table.SafeCut(t.ctx, wanted)
	if err != nil {
		return err
	}
	cut, err := t.oldestInUse(wanted, active)
	if err != nil {
		return err
	}
	done, err := t.table.Prune(t.ctx, cut)
	if err != nil {
		return err
	}
	switch {
	case !done:
		t.record.PruneAt = t.table.Now.UnixNano()
	case cut < wanted:
		t.PlanPrune()
	default:
		t.record.TrimBefore = 0
	}
	return nil
}

// oldestWanted gives the id of the oldest checkpoint that retention and any trim leave, or 0 if they leave all.
func (t *Thread) oldestWanted() (uint64, error) {
	if t.keepsAll() {
		return 0, nil
	}
	// A rollback may have deleted the checkpoint that a trim was to keep.
	trimmed, err := t.table.NewestUpTo(t.ctx, t.record.GetTrimBefore())
	if err != nil || t.checkpointsToKeep() == 0 {
		return trimmed, err
	}
	kept, err := t.table.OldestKept(t.ctx, int(t.checkpointsToKeep()))
	return max(kept, trimmed), err
}

// oldestInUse lowers a cut to spare what a rollback or a reader of events may still need. A trim waits for no reader,
// and deletes the events of runs that have ended instead.
func (t *Thread) oldestInUse(cut uint64, active *recordpb.Run) (uint64, error) {
	if active != nil {
		cut = min(cut, OldestNeeded(active))
	}
	entries, err := t.table.Scan(t.ctx, records.Prefix(records.Replays))
	marks, err := records.All[recordpb.Replay](entries, err)
	if err != nil {
		return 0, err
	}
	for i, mark := range marks {
		if mark.GetExpiresAt() != 0 && mark.GetBaseCheckpoint() < t.record.GetTrimBefore() {
			t.dropMarkedEvents(entries[i : i+1])
			t.table.Delete(records.Key(string(entries[i].GetKey())))
			continue
		}
		cut = min(cut, mark.GetBaseCheckpoint())
	}
	return t.table.SafeCut(t.ctx, cut)
}

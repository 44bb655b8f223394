package owner

import (
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

func (a *actor) keep() uint32 {
	if own := a.info.GetInfo().GetRetention(); own != nil && own.KeepCheckpoints != nil {
		return own.GetKeepCheckpoints()
	}
	return a.o.KeepCheckpoints
}

// expiresAt is when a thread without a run is deleted, in Unix nanoseconds, or 0.
func (a *actor) expiresAt() int64 {
	info, ttl := a.info.GetInfo(), a.o.ThreadTTL
	if own := info.GetRetention().GetTtl(); own != nil {
		ttl = own.AsDuration()
	}
	if info == nil || ttl <= 0 {
		return 0
	}
	return records.Later(info.GetUpdatedAt().AsTime(), ttl)
}

// planPrune has the thread pruned once its latest events have expired. Pruning writes full
// values, so it is done at most once in a replay window however many runs there are.
func (a *actor) planPrune() {
	if a.info != nil && a.info.GetPruneAt() == 0 && a.keep() > 0 && !a.info.GetTemporary() {
		a.info.PruneAt, a.infoChanged = records.Later(time.Now(), max(a.o.ReplayWindow, time.Second)), true
	}
}

// prune does a bounded part of the pruning that is due.
func (a *actor) prune() {
	if at := a.info.GetPruneAt(); at == 0 || at > time.Now().UnixNano() || a.thread.Gathered() > 0 || a.run != nil && a.run.record.GetStartId() == 0 {
		return
	}
	a.info.PruneAt, a.infoChanged = 0, true
	if a.keep() == 0 {
		return
	}
	wanted, err := a.thread.OldestKept(a.o.ctx, int(a.keep()))
	cut, done := wanted, true
	if err == nil && wanted != 0 {
		if cut, err = a.oldestInUse(wanted); err == nil {
			done, err = a.thread.Prune(a.o.ctx, cut)
		}
	}
	switch {
	case err != nil:
		a.o.Log.Error("a thread cannot be pruned", "thread", a.threadID(), "error", err)
	case !done:
		a.info.PruneAt = time.Now().UnixNano()
	case cut < wanted:
		a.planPrune()
	}
}

// oldestInUse lowers a cut to spare what a rollback or a reader of events may still need.
func (a *actor) oldestInUse(cut uint64) (uint64, error) {
	if a.run != nil {
		cut = min(cut, a.run.oldestNeeded())
	}
	marks, err := records.All[recordpb.Replay](a.thread.Scan(a.o.ctx, records.Prefix(records.Replays)))
	for _, mark := range marks {
		cut = min(cut, mark.GetBaseCheckpoint())
	}
	return cut, err
}

// attend deletes the thread if it has expired. Loading it has done whatever else was due.
func (a *actor) attend() error {
	if at := a.expiresAt(); a.run == nil && at != 0 && at <= time.Now().UnixNano() {
		return a.delete()
	}
	return nil
}

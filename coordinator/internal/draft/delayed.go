package draft

import (
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// DelayedRuns lists the runs whose delay has not ended, soonest first. Each has only its id and its NotBefore.
func (t *Thread) DelayedRuns() ([]*pb.Run, error) {
	if t.record.GetInfo().GetDelayedUntil() == nil {
		return nil, nil
	}
	return records.All[pb.Run](t.table.Scan(t.ctx, records.Prefix(records.DelayedRuns)))
}

// Delay adds a run to those of a thread that exists.
func (t *Thread) Delay(run *recordpb.Run) {
	until := run.GetInfo().GetNotBefore()
	t.table.Insert(records.DelayedRunKey(run), &pb.Run{Id: run.GetInfo().GetId(), NotBefore: until})
	info := t.Touch().GetInfo()
	info.DelayedUntil = records.Timestamp(records.Earliest(records.Nanos(info.GetDelayedUntil()), records.Nanos(until)))
}

// IsDelayed reports whether a run is among them.
func (t *Thread) IsDelayed(run *recordpb.Run) (bool, error) {
	if run.GetInfo().GetNotBefore() == nil {
		return false, nil
	}
	found, err := t.table.Get(t.ctx, records.DelayedRunKey(run))
	return len(found) > 0, err
}

// EndDelay takes a run off them.
func (t *Thread) EndDelay(run *recordpb.Run) error {
	return t.endDelays(records.Key(records.DelayedRunKey(run)))
}

// EndDelaysThrough takes off those whose delay ends no later than a time in Unix nanoseconds.
func (t *Thread) EndDelaysThrough(at int64) error {
	return t.endDelays(records.Below(records.DelayedRuns, uint64(at)+1))
}

func (t *Thread) endDelays(span records.Span) error {
	t.table.Delete(span)
	next, err := records.First[pb.Run](t.table.Range(t.ctx, records.Prefix(records.DelayedRuns), 1, records.Ascending))
	t.Touch().Info.DelayedUntil = next.GetNotBefore()
	return err
}

package draft

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// eventsPerRecord keeps a record, and so a reader's page, small.
const eventsPerRecord = 256

// firstEventID is where a run's numbering starts.
const firstEventID = 1

// SaveEvents writes some of a run's events, which follow those that are written. They may quote sources, which are
// values of the run's checkpoints.
func (t *Thread) SaveEvents(run *recordpb.Run, events []view.Event, sources []*value.Value) {
	runID := run.GetInfo().GetId()
	if events[0].Stored.GetEvent().GetId() == firstEventID {
		// The mark keeps the checkpoints that the events refer to from being pruned.
		t.table.Put(records.ReplayKey(runID), &recordpb.Replay{BaseCheckpoint: OldestNeeded(run)})
	}
	for chunk := range slices.Chunk(events, eventsPerRecord) {
		batch := &recordpb.Events{Events: make([]*recordpb.Event, len(chunk))}
		for i, event := range chunk {
			batch.Events[i] = event.Stored
		}
		lastID := chunk[len(chunk)-1].Stored.GetEvent().GetId()
		record := records.EncodePacked(batch, sources)
		t.table.Add(records.Insert(t.table.EventTable(runID), records.EventKey(lastID), record))
	}
}

// LastEventID reads the id of a run's last stored event, or gives 0.
func (t *Thread) LastEventID(runID string) (uint64, error) {
	entries, _, err := t.table.Page(t.ctx, records.Query{
		Shard:   t.table.Shard(),
		Table:   t.table.EventTable(runID),
		Span:    records.Prefix(""),
		Limit:   1,
		Reverse: true,
	})
	if len(entries) == 0 {
		return 0, err
	}
	return records.LastID(entries[0]), err
}

// ExpireEvents has a run's events deleted at a time in Unix nanoseconds.
func (t *Thread) ExpireEvents(run *recordpb.Run, at int64) {
	runID := run.GetInfo().GetId()
	t.table.Put(records.ReplayKey(runID), &recordpb.Replay{ExpiresAt: at, BaseCheckpoint: OldestNeeded(run)})
	t.table.Add(records.Schedule(at, t.table.EventsJob(runID)))
}

// DropEvents deletes the events of a run that is still active.
func (t *Thread) DropEvents(runID string) {
	t.table.Add(records.Drop(t.table.EventTable(runID)))
	t.table.Delete(records.Key(records.ReplayKey(runID)))
}

// dropMarkedEvents deletes the events that some marks stand for, and the jobs that would have.
func (t *Thread) dropMarkedEvents(marks []*pb.Entry) {
	for _, entry := range marks {
		runID := records.ParseReplayKey(string(entry.GetKey()))
		mark, _ := records.Decode[recordpb.Replay](entry) // if it is damaged, its job finds nothing to do
		t.table.Add(records.Drop(t.table.EventTable(runID)))
		t.table.Add(records.Unschedule(mark.GetExpiresAt(), t.table.EventsJob(runID)))
	}
}

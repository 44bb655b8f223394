package draft

import (
	"slices"

	"google.golang.org/protobuf/proto"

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

// A table and its records cost the store more than a few events do, and each record repeats what the others say. So a
// run's end moves its events into its mark, if they are in at least minGathered records and take at most maxGathered
// bytes.
const (
	minGathered = 4
	maxGathered = 16 << 10
)

// SavedEvents remembers all that has been written of a run's events, for as long as that is little.
type SavedEvents struct {
	// folded is nil if some are missing.
	folded []*recordpb.Event
	size   int
	// count is that of the records, and recorded is their size.
	count, recorded int
}

func (s *SavedEvents) add(folded []*recordpb.Event, record []byte) {
	if s.folded == nil && folded[0].GetEvent().GetId() != firstEventID {
		return
	}
	s.folded = append(s.folded, folded...)
	s.size += proto.Size(&recordpb.Events{Events: folded})
	s.count++
	s.recorded += len(record)
	if s.size > maxGathered {
		s.folded = nil
	}
}

// SaveEvents writes some of a run's events, which follow those that are written. They may quote sources, which are
// values of the run's checkpoints.
func (t *Thread) SaveEvents(run *recordpb.Run, saved *SavedEvents, events []view.Event, sources []*value.Value) {
	runID := run.GetInfo().GetId()
	if events[0].Stored.GetEvent().GetId() == firstEventID {
		// The mark keeps the checkpoints that the events refer to from being pruned.
		t.table.Put(records.ReplayKey(runID), &recordpb.Replay{BaseCheckpoint: OldestNeeded(run)})
	}
	for chunk := range slices.Chunk(events, eventsPerRecord) {
		batch := make([]*recordpb.Event, len(chunk))
		for i, event := range chunk {
			batch[i] = event.Stored
		}
		lastID := chunk[len(chunk)-1].Stored.GetEvent().GetId()
		folded := records.FoldEvents(batch)
		record := records.EncodeEvents(folded, sources)
		if !t.table.MayPack() {
			record = records.Encode(&recordpb.Events{Events: batch})
		}
		t.table.Add(records.Insert(t.table.EventTable(runID), records.EventKey(lastID), record))
		saved.add(folded, record)
	}
}

// Gathered gives all the events as one record, which may quote sources, or nil if that would save no room.
func (s *SavedEvents) Gathered(sources []*value.Value) []byte {
	if s.folded == nil || s.count < minGathered {
		return nil
	}
	record := records.EncodeEvents(s.folded, sources)
	if len(record) >= s.recorded {
		return nil
	}
	return record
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

// ExpireEvents has a run's events deleted at a time in Unix nanoseconds. If they have been gathered, that record
// replaces the others.
func (t *Thread) ExpireEvents(run *recordpb.Run, at int64, gathered []byte) {
	runID := run.GetInfo().GetId()
	if !t.table.MayPack() {
		gathered = nil
	}
	if gathered != nil {
		t.table.Add(records.Drop(t.table.EventTable(runID)))
	}
	mark := &recordpb.Replay{ExpiresAt: at, BaseCheckpoint: OldestNeeded(run), Events: gathered}
	t.table.Put(records.ReplayKey(runID), mark)
	t.table.Add(records.Schedule(at, t.table.EventsJob(runID)))
}

// DropEvents deletes the events of a run that is still active.
func (t *Thread) DropEvents(runID string) {
	t.table.Add(t.table.DropEvents(runID)...)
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

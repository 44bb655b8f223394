package owner

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// eventsPerRecord keeps a record, and so a reader's page, small.
const eventsPerRecord = 64

// eventLog numbers a run's events and stores them with the writes that they describe.
type eventLog struct {
	modes view.Modes
	// lastEvent is the id of the latest event, and flushedEvent of the latest that is gathered or stored.
	lastEvent, flushedEvent uint64
	unflushed               []view.Event
}

func (r *run) log(event *pb.Event) {
	r.lastEvent++
	event.Id, event.Time = r.lastEvent, timestamppb.Now()
	r.unflushed = append(r.unflushed, view.Event{Stored: &recordpb.Event{Event: event}})
}

func (r *run) eventTable() string { return r.a.address.EventTable(r.id()) }

// replayMark keeps the checkpoints that the run's events refer to from being pruned.
func (r *run) replayMark(expiresAt int64) *recordpb.Replay {
	return &recordpb.Replay{ExpiresAt: expiresAt, BaseCheckpoint: r.oldestNeeded()}
}

func (r *run) oldestNeeded() uint64 {
	return cmp.Or(r.record.GetBaseCheckpoint(), r.record.GetStartId())
}

func (r *run) flushEvents() {
	a, events := r.a, r.unflushed
	if len(events) == 0 {
		return
	}
	if r.flushedEvent == 0 {
		a.thread.Put(records.Replays+r.id(), r.replayMark(0))
	}
	for chunk := range slices.Chunk(events, eventsPerRecord) {
		batch := &recordpb.Events{Events: make([]*recordpb.Event, len(chunk))}
		for i, event := range chunk {
			batch.Events[i] = event.Stored
		}
		a.thread.Add(records.Insert(r.eventTable(), records.Hex(chunk[len(chunk)-1].Stored.GetEvent().GetId()), records.Encode(batch)))
	}
	r.flushedEvent, r.unflushed = r.lastEvent, nil
	if readers := slices.Clone(a.subscribers[r.id()]); len(readers) > 0 {
		a.afterCommit(func() {
			for _, s := range readers {
				s.deliver(events)
			}
		})
	}
}

// restoreEvents finds where the last owner's numbering had got to.
func (r *run) restoreEvents() error {
	if r.modes == 0 {
		return nil
	}
	a := r.a
	entries, _, err := a.thread.Page(a.o.ctx, records.Query{Shard: a.address.Shard(), Table: r.eventTable(), Span: records.Prefix(""), Limit: 1, Reverse: true})
	if len(entries) > 0 {
		r.lastEvent = records.ParseHex(string(entries[0].GetKey()))
		r.flushedEvent = r.lastEvent
	}
	return err
}

// dropEvents deletes the events of a run that is rolled back, since the state they refer to is gone.
func (r *run) dropEvents() {
	if r.lastEvent > 0 {
		r.a.thread.Add(records.Drop(r.eventTable()))
		r.a.thread.Delete(records.Key(records.Replays + r.id()))
	}
}

// closeEvents starts the replay window of a run that has ended, and sends its last event.
func (r *run) closeEvents(output []records.Named) {
	a := r.a
	if r.lastEvent > 0 && r.record.GetInfo().GetStatus() != pb.RunStatus_RUN_STATUS_ROLLED_BACK {
		expiresAt := records.Later(time.Now(), a.o.ReplayWindow)
		a.thread.Put(records.Replays+r.id(), r.replayMark(expiresAt))
		a.thread.Add(records.Schedule(expiresAt, a.address.EventsJob(r.id())))
	}
	readers := a.subscribers[r.id()]
	if delete(a.subscribers, r.id()); len(readers) == 0 {
		return
	}
	end := view.End(r.record, publicRun(r.record, a.threadID()))
	end.State = output
	a.after(func(err error) {
		for _, s := range readers {
			if err != nil {
				s.cutOff()
			} else {
				s.box.Put(delivery{events: []view.Event{end}, last: true})
			}
		}
	})
}

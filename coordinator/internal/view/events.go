package view

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// replayPage is how many stored batches of events are read at a time.
	replayPage = 50
	// sendBytes is about how much is sent to a reader at a time, counting eventOverhead for each event.
	sendBytes     = 1 << 20
	eventOverhead = 100
)

// Event is a stored event, which nobody may change, with the values that it refers to if they
// are at hand.
type Event struct {
	Stored *recordpb.Event
	State  []records.Named
}

// Modes is a set of stream modes.
type Modes uint32

// ModesOf makes a set. Unknown modes are left out.
func ModesOf(modes ...pb.StreamMode) Modes {
	var set Modes
	for _, mode := range modes {
		if mode > 0 && mode <= pb.StreamMode_STREAM_MODE_EVENTS {
			set |= 1 << mode
		}
	}
	return set
}

// Has reports whether the mode is in the set.
func (m Modes) Has(mode pb.StreamMode) bool { return m&(1<<mode) != 0 }

// Recorded is what a run must record to serve these modes.
func (m Modes) Recorded() Modes {
	if m.Has(pb.StreamMode_STREAM_MODE_DEBUG) {
		m |= ModesOf(pb.StreamMode_STREAM_MODE_TASKS, pb.StreamMode_STREAM_MODE_CHECKPOINTS)
	}
	return m
}

// Standard lists every mode but debug, which only wraps two others, and events, which costs workers much.
var Standard = []pb.StreamMode{
	pb.StreamMode_STREAM_MODE_VALUES, pb.StreamMode_STREAM_MODE_UPDATES, pb.StreamMode_STREAM_MODE_MESSAGES,
	pb.StreamMode_STREAM_MODE_CUSTOM, pb.StreamMode_STREAM_MODE_TASKS, pb.StreamMode_STREAM_MODE_CHECKPOINTS,
}

// Feed is one reader's place in a run's events.
type Feed struct {
	Thread *records.Thread
	RunID  string
	// After is the id of the last event that the reader has had.
	After uint64
	// OnlyNew starts a reader that has had no event after those that are already recorded.
	OnlyNew bool
	// With no Modes, the reader gets only the run's first and last events.
	Modes     Modes
	Subgraphs bool
	// Stateless leaves out the state that events refer to.
	Stateless bool
	Send      func([]*pb.Event) error

	greeted, ended bool
}

// Relay sends events that another coordinator's feed has chosen.
func (f *Feed) Relay(events []*pb.Event) error {
	if len(events) > 0 && events[0].GetKind() == pb.EventKind_EVENT_KIND_RUN {
		return f.Greet(events[0].GetRun())
	}
	for _, event := range events {
		f.After = max(f.After, event.GetId())
		f.ended = event.GetKind() == pb.EventKind_EVENT_KIND_END
	}
	return f.Send(events)
}

// Greeted reports whether the run has been sent.
func (f *Feed) Greeted() bool { return f.greeted }

// Ended reports whether Relay has sent the run's last event.
func (f *Feed) Ended() bool { return f.ended }

// Greet sends the run as the first event, once.
func (f *Feed) Greet(run *pb.Run) error {
	if f.greeted {
		return nil
	}
	f.greeted = true
	return f.Send([]*pb.Event{{Kind: pb.EventKind_EVENT_KIND_RUN, Run: run}})
}

// Replay sends the stored events up to an id.
func (f *Feed) Replay(ctx context.Context, through uint64) error {
	for f.Modes != 0 && f.After < through {
		entries, err := f.nextRecords(ctx)
		if err != nil {
			return err
		}
		events, err := f.unpack(ctx, entries)
		if err != nil {
			return f.blame(ctx, err)
		}
		if !holdsNext(events, f.After) {
			return f.errExpired()
		}
		if err := f.Deliver(ctx, events); err != nil {
			return err
		}
	}
	return nil
}

func (f *Feed) errExpired() error {
	return fault.New(fault.EventsExpired,
		"the events of run %s after id %d have left the replay window; read the thread's state instead",
		f.RunID, f.After)
}

// nextRecords reads the run's table of events, or else its mark, to which a short run's end moves them.
func (f *Feed) nextRecords(ctx context.Context) ([]*pb.Entry, error) {
	entries, _, err := f.Thread.Page(ctx, records.Query{
		Shard: f.Thread.Shard(),
		Table: f.Thread.EventTable(f.RunID),
		Span:  records.EventsAfter(f.After),
		Limit: replayPage,
	})
	if err != nil || len(entries) > 0 {
		return entries, err
	}
	key := records.ReplayKey(f.RunID)
	mark, err := records.First[recordpb.Replay](f.Thread.Get(ctx, key))
	if len(mark.GetEvents()) == 0 {
		return nil, err
	}
	return []*pb.Entry{{Key: []byte(key), Value: mark.GetEvents()}}, nil
}

func (f *Feed) unpack(ctx context.Context, entries []*pb.Entry) ([]Event, error) {
	var events []Event
	loader := f.Thread.Loader()
	size := 0
	for _, entry := range entries {
		batch, err := records.UnpackEvents(ctx, loader, entry)
		if err != nil {
			return nil, err
		}
		for _, stored := range batch {
			events = append(events, Event{Stored: stored})
			size += len(stored.GetEvent().GetData())
		}
		if size > pageBytes {
			break // small records may quote large values
		}
	}
	return events, nil
}

// holdsNext reports whether consecutive events include the one that follows an id. Only a marker skips ids.
func holdsNext(events []Event, id uint64) bool {
	if len(events) == 0 {
		return false
	}
	first := events[0].Stored.GetEvent()
	last := events[len(events)-1].Stored.GetEvent()
	isMarker := first.GetKind() == pb.EventKind_EVENT_KIND_SUPERSEDED ||
		first.GetKind() == pb.EventKind_EVENT_KIND_PARTIAL
	return (first.GetId() <= id+1 || isMarker) && last.GetId() > id
}

// Deliver sends those of the events that the reader wants and has not had.
func (f *Feed) Deliver(ctx context.Context, events []Event) error {
	var batch []*pb.Event
	size := 0
	reached := f.After
	loader := f.Thread.Loader()
	hold := budget.Of(ctx)
	for i, e := range events {
		event := e.Stored.GetEvent()
		if id := event.GetId(); id == 0 || id > reached || event.GetKind() == pb.EventKind_EVENT_KIND_END {
			rendered, err := f.render(ctx, loader, e)
			if err != nil {
				return f.blame(ctx, err)
			}
			for _, one := range rendered {
				size += eventOverhead + len(one.GetData())
			}
			batch = append(batch, rendered...)
			reached = max(reached, id)
		}
		if len(batch) > 0 && (size > sendBytes || i == len(events)-1) {
			if err := f.Send(batch); err != nil {
				return err
			}
			batch = nil
			size = 0
			// A call with one response has not sent its last event yet.
			if f.Modes != 0 {
				hold.Release()
			}
		}
		if len(batch) == 0 {
			f.After = reached
		}
	}
	return nil
}

var debugTypes = map[pb.EventKind]string{
	pb.EventKind_EVENT_KIND_TASK_STARTED: "task",
	pb.EventKind_EVENT_KIND_TASK_ENDED:   "task_result",
	pb.EventKind_EVENT_KIND_CHECKPOINT:   "checkpoint",
}

// stateKeys say under which key of an event's data its state goes. For others, it is the data.
var stateKeys = map[pb.EventKind]string{
	pb.EventKind_EVENT_KIND_TASK_STARTED: "input",
	pb.EventKind_EVENT_KIND_CHECKPOINT:   "values",
}

func (f *Feed) render(ctx context.Context, loader *records.Loader, e Event) (rendered []*pb.Event, err error) {
	event := e.Stored.GetEvent()
	plain := f.Modes.Has(event.GetMode()) || event.GetMode() == pb.StreamMode_STREAM_MODE_UNSPECIFIED
	debug := f.Modes.Has(pb.StreamMode_STREAM_MODE_DEBUG) && debugTypes[event.GetKind()] != ""
	if !plain && !debug || len(event.GetPath()) > 0 && !f.Subgraphs {
		return nil, nil
	}
	size := len(event.GetData())
	if !f.Stateless {
		size += records.SizeOf(e.Stored.GetState())
	}
	if err := budget.Need(ctx, records.ShownCopies*size); err != nil {
		return nil, err
	}
	if e.Stored.GetHasState() && !f.Stateless {
		if e.State == nil {
			e.State, err = loader.Values(ctx, e.Stored.GetState())
			if err != nil {
				return nil, err
			}
		}
		data := Render(e.State, e.Stored.GetBareState())
		if key := stateKeys[event.GetKind()]; key != "" {
			data = jsontext.Object(append(jsontext.Members(event.GetData()), jsontext.Member{Key: key, Value: data})...)
		}
		event = withData(event, event.GetMode(), data)
	}
	if plain {
		rendered = append(rendered, event)
	}
	if debug {
		head := fmt.Appendf(nil, `{"type":%q,"step":%d,"timestamp":%q,"payload":`,
			debugTypes[event.GetKind()], event.GetStep(), event.GetTime().AsTime().Format(time.RFC3339Nano))
		wrapped := slices.Concat(head, event.GetData(), []byte("}"))
		rendered = append(rendered, withData(event, pb.StreamMode_STREAM_MODE_DEBUG, wrapped))
	}
	return rendered, nil
}

func withData(event *pb.Event, mode pb.StreamMode, data []byte) *pb.Event {
	changed := proto.CloneOf(event)
	changed.Mode = mode
	changed.Data = data
	return changed
}

package run

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// eventLog numbers a run's events, so that they are stored with the writes that they describe.
type eventLog struct {
	// modes are those that the run records.
	modes view.Modes
	// last is the id of the latest event.
	last uint64
	// maybeSeen is the highest id that readers may have had in the last owner's preview, or 0.
	maybeSeen uint64
	// unsaved events are not in the draft yet, and outgoing ones have not been in any Effects.
	unsaved, outgoing []view.Event
	// quotable lists the supersteps whose state the unsaved events may repeat.
	quotable []*pendingStep
	saved    draft.SavedEvents

	// As of the last Effects, the events through lastStored were written, and previewed ones were only sent.
	lastStored uint64
	previewed  []view.Event
}

// eventTime drops the nanoseconds, which do not compress.
func eventTime(at time.Time) *timestamppb.Timestamp {
	return timestamppb.New(at.Truncate(time.Microsecond))
}

// add gives an event the next id.
func (l *eventLog) add(now time.Time, event view.Event) {
	l.last++
	event.Stored.Event.Id = l.last
	event.Stored.Event.Time = eventTime(now)
	l.unsaved = append(l.unsaved, event)
	l.outgoing = append(l.outgoing, event)
}

// skipMaybeSeen makes sure that no reader has had the next id.
func (l *eventLog) skipMaybeSeen() { l.last = max(l.last, l.maybeSeen) }

// announce sends an event that has no id and is not stored.
func (l *eventLog) announce(event view.Event) { l.outgoing = append(l.outgoing, event) }

func (l *eventLog) save(thread *draft.Thread, run *recordpb.Run) {
	if len(l.unsaved) == 0 {
		return
	}
	var sources []*value.Value
	for _, step := range l.quotable {
		sources = append(sources, records.Sources(step.State)...)
	}
	thread.SaveEvents(run, &l.saved, l.unsaved, sources)
	l.unsaved = nil
	l.quotable = nil
}

// handOver returns the events that are to be sent. Those that have not been saved are a preview.
func (l *eventLog) handOver() []view.Event {
	events := l.outgoing
	l.outgoing = nil
	l.lastStored = l.last - uint64(len(l.unsaved))
	l.previewed = slices.Clip(l.unsaved)
	return events
}

// restore finds where the last owner's numbering had got to.
func (l *eventLog) restore(thread *draft.Thread, runID string) (err error) {
	if l.modes != 0 {
		l.last, err = thread.LastEventID(runID)
		l.lastStored = l.last
	}
	return err
}

func (r *Run) log(event *pb.Event) {
	// A stage holds the input and the output of a graph, and so may repeat the run's state.
	if event.GetStage() != nil && r.top != nil {
		r.events.mayQuote(r.top.step)
	}
	r.events.add(r.env.Now, view.Event{Stored: &recordpb.Event{Event: event}})
}

// logIn adds an event whose data may repeat the state that a superstep began with.
func (r *Run) logIn(step *pendingStep, event *pb.Event) {
	if len(event.GetData()) >= quote.Smallest {
		r.events.mayQuote(step)
	}
	r.log(event)
}

func (l *eventLog) mayQuote(step *pendingStep) {
	if !slices.Contains(l.quotable, step) {
		l.quotable = append(l.quotable, step)
	}
}

// logWithState adds an event that refers to part of a state, instead of repeating it.
func (r *Run) logWithState(event *pb.Event, g *spec.Graph, selection *pb.Selection, values superstep.Values) {
	state := view.Select(g, selection, values)
	stored := &recordpb.Event{
		Event:     event,
		State:     r.draft.Refer(state, values),
		HasState:  true,
		BareState: selection.GetBare(),
	}
	r.events.add(r.env.Now, view.Event{Stored: stored, State: state})
}

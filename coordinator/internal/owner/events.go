package owner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	modeValues      = pb.StreamMode_STREAM_MODE_VALUES
	modeUpdates     = pb.StreamMode_STREAM_MODE_UPDATES
	modeMessages    = pb.StreamMode_STREAM_MODE_MESSAGES
	modeTasks       = pb.StreamMode_STREAM_MODE_TASKS
	modeCheckpoints = pb.StreamMode_STREAM_MODE_CHECKPOINTS
	modeEvents      = pb.StreamMode_STREAM_MODE_EVENTS
)

func (f *frame) visible() bool {
	return f.parent == nil || f.run.record.GetRequest().GetStreamSubgraphs()
}

func (f *frame) records(mode pb.StreamMode) bool {
	return f.run.modes.Has(mode) && (f.visible() || mode == modeEvents)
}

// recordedModes tells a worker which events to send.
func (t *task) recordedModes() []pb.StreamMode {
	switch f := t.frame; {
	case t.helping:
		return nil
	case f.visible():
		return f.run.record.GetRequest().GetStreamModes()
	case f.records(modeEvents):
		return []pb.StreamMode{modeEvents}
	}
	return nil
}

// shown is the part of the state that the frame's events show: all at the top, and the output of a
// subgraph or an entry point.
func (f *frame) shown() *pb.Selection {
	if output := f.graph.Spec.GetOutput(); f.parent != nil || output.GetBare() {
		return output
	}
	return nil
}

func (f *frame) selectsAny(selection *pb.Selection, channels []string) bool {
	return slices.ContainsFunc(channels, func(name string) bool { return view.Shows(f.graph, selection, name) })
}

func (f *frame) event(kind pb.EventKind, mode pb.StreamMode) *pb.Event {
	return &pb.Event{Kind: kind, Mode: mode, Path: records.Segments(f.ns), Step: f.state.Step, CheckpointId: records.Hex(f.record.GetId())}
}

// logState adds an event that refers to the state instead of repeating it.
func (f *frame) logState(event *pb.Event, selection *pb.Selection, values superstep.Values) {
	state := view.Select(f.graph, selection, values)
	f.run.log(event)
	logged := &f.run.unflushed[len(f.run.unflushed)-1]
	logged.State, logged.Stored.State, logged.Stored.HasState = state, f.run.a.refer(state, values), true
	logged.Stored.BareState = selection.GetBare()
}

// refer stores those of the selected values that are not stored yet, and refers to them all.
func (a *actor) refer(selected []records.Named, written superstep.Values) []*recordpb.Value {
	refs := make([]*recordpb.Value, len(selected))
	for i, v := range selected {
		if written[v.Name] == nil {
			refs[i] = &recordpb.Value{Name: v.Name, Inline: v.Value.Bytes()} // an initial value
		} else {
			refs[i] = a.thread.SaveValue(v.Name, v.Value)
		}
	}
	return refs
}

func (f *frame) emitValues(values superstep.Values) {
	if f.records(modeValues) {
		f.logValues(f.event(pb.EventKind_EVENT_KIND_DATA, modeValues), values)
	}
}

// emitWritten records the state after a superstep, if that wrote to a channel which events show.
func (f *frame) emitWritten(values superstep.Values, wrote []string) {
	if f.records(modeValues) && f.selectsAny(f.shown(), wrote) {
		event := f.event(pb.EventKind_EVENT_KIND_DATA, modeValues)
		event.OutputUnchanged = !f.selectsAny(f.graph.Spec.GetOutput(), wrote)
		f.logValues(event, values)
	}
}

func (f *frame) logValues(event *pb.Event, values superstep.Values) {
	if shown := f.shown(); !shown.GetBare() || values[shown.GetChannels()[0]] != nil {
		f.logState(event, shown, values)
	}
}

func (f *frame) emitBreakpoint() {
	if f.records(modeUpdates) {
		f.run.log(f.event(pb.EventKind_EVENT_KIND_INTERRUPT, modeUpdates))
	}
}

func (f *frame) emitCheckpoint() {
	if !f.records(modeCheckpoints) {
		return
	}
	about := struct {
		ID       string   `json:"id"`
		ParentID *string  `json:"parent_id"`
		Step     int64    `json:"step"`
		Source   string   `json:"source"`
		Next     []string `json:"next"`
	}{ID: records.Hex(f.record.GetId()), Step: f.state.Step, Source: f.state.Source, Next: make([]string, len(f.plan))}
	if parent := f.record.GetParent(); parent != 0 {
		about.ParentID = new(records.Hex(parent))
	}
	for i, task := range f.plan {
		about.Next[i] = task.Node
	}
	event := f.event(pb.EventKind_EVENT_KIND_CHECKPOINT, modeCheckpoints)
	event.Data, _ = jsontext.Marshal(about) // it holds only text and numbers
	f.logState(event, nil, f.state.Values)
}

func (t *task) records(mode pb.StreamMode) bool {
	hidden := t.name == spec.Start || t.node != nil && t.node.Spec.GetHidden()
	return t.frame.records(mode) && !t.helping && !hidden
}

func (t *task) event(kind pb.EventKind, mode pb.StreamMode) *pb.Event {
	event := t.frame.event(kind, mode)
	event.Step++
	event.Node, event.TaskId, event.Worker = t.runnerName(), t.id, cmp.Or(t.worker, t.lastWorker)
	if event.Execution = t.record.GetExecutions(); t.worker != "" || t.record.GetEmitted() > 0 {
		event.Execution++ // it has not ended
	}
	return event
}

func (t *task) identity(more ...jsontext.Member) []byte {
	return jsontext.Object(append([]jsontext.Member{{Key: "id", Value: jsontext.Quote(t.id)}, {Key: "name", Value: jsontext.Quote(t.runnerName())}}, more...)...)
}

func (t *task) emitStart() {
	if !t.records(modeTasks) {
		return
	}
	event := t.event(pb.EventKind_EVENT_KIND_TASK_STARTED, modeTasks)
	if t.worker != "" && !t.readyAt.IsZero() {
		event.QueuedAt = timestamppb.New(t.readyAt)
	}
	if len(t.arg) > 0 {
		event.Data = t.identity(jsontext.Member{Key: "input", Value: t.arg})
		t.frame.run.log(event)
	} else {
		event.Data = t.identity()
		t.frame.logState(event, nil, t.frame.state.Values)
	}
}

// output is what the task made, as events show it.
func (t *task) output() []byte {
	if t.result != nil {
		return view.Writes(t.frame.graph, t.frame.shown(), t.result.Writes)
	}
	if len(t.record.GetValue()) > 0 {
		return t.record.GetValue()
	}
	return []byte("null")
}

func (t *task) emitUpdate(cached bool) {
	t.endStages(stageEnd{})
	if r := t.frame.run; t.name != spec.Start && !cached && r.record.GetStage() == nil {
		r.given = given{} // a node that had wanted the run's stage would have opened it
	}
	if t.records(modeUpdates) {
		event := t.event(pb.EventKind_EVENT_KIND_DATA, modeUpdates)
		event.Data, event.Cached = t.output(), cached
		t.frame.run.log(event)
	}
}

func (t *task) emitEnd() {
	if t.record.GetStatus() == recordpb.TaskStatus_TASK_STATUS_FAILED {
		t.emitAttemptEnd(t.record.GetError(), nil)
	} else {
		t.emitAttemptEnd(nil, t.record.GetInterrupts())
	}
}

func (t *task) emitRetry(err *pb.Error) { t.emitAttemptEnd(err, nil) }

func (t *task) emitAttemptEnd(err *pb.Error, interrupts []*pb.Interrupt) {
	t.endStages(stageEnd{err: err, interrupts: interrupts})
	if !t.records(modeTasks) {
		return
	}
	event := t.event(pb.EventKind_EVENT_KIND_TASK_ENDED, modeTasks)
	event.Error, event.Interrupts = err, slices.Clone(interrupts)
	message := []byte("null")
	if err != nil {
		message = jsontext.Quote(err.GetMessage())
	}
	asked := make([][]byte, len(interrupts))
	for i, interrupt := range interrupts {
		asked[i] = jsontext.Object(jsontext.Member{Key: "id", Value: jsontext.Quote(interrupt.GetId())}, jsontext.Member{Key: "value", Value: interrupt.GetValue()})
	}
	event.Data = t.identity(jsontext.Member{Key: "result", Value: t.output()}, jsontext.Member{Key: "error", Value: message}, jsontext.Member{Key: "interrupts", Value: jsontext.List(asked)})
	t.frame.run.log(event)
}

// emitInterrupts leaves a call's questions to be announced by its caller.
func (t *task) emitInterrupts() {
	f := t.frame
	for _, mode := range []pb.StreamMode{modeUpdates, modeValues} {
		if t.caller != nil || len(t.record.GetInterrupts()) == 0 || !t.records(mode) {
			continue
		}
		event := t.event(pb.EventKind_EVENT_KIND_INTERRUPT, mode)
		if event.Interrupts = slices.Clone(t.record.GetInterrupts()); mode == modeValues {
			f.logState(event, f.shown(), f.state.Values)
		} else {
			f.run.log(event)
		}
	}
}

// emitMessages streams the new messages of a subgraph whose own events are not recorded.
func (t *task) emitMessages(writes []reduce.Write) {
	f := t.frame
	if !t.records(modeMessages) || f.run.record.GetRequest().GetStreamSubgraphs() {
		return
	}
	about := fmt.Appendf(nil, `{"langgraph_node":%s,"langgraph_step":%d}`, jsontext.Quote(t.name), f.state.Step+1)
	for _, w := range writes {
		if f.graph.Channels[w.Channel].GetReducer() != pb.Reducer_REDUCER_MESSAGES {
			continue
		}
		for _, message := range reduce.NewMessages(f.state.Values[w.Channel], w) {
			event := t.event(pb.EventKind_EVENT_KIND_DATA, modeMessages)
			event.Data = jsontext.List([][]byte{message, about})
			f.run.log(event)
		}
	}
}

// repeatsACall reports whether a message has been streamed by a task that this one called. It
// also tells this task's own callers of the message.
func (t *task) repeatsACall(emit *pb.Emit) bool {
	if emit.GetMode() != modeMessages {
		return false
	}
	id := gjson.GetBytes(emit.GetData(), "0.id").Str
	for caller := cmp.Or(t.caller, t.frame.parent); caller != nil && id != ""; caller = cmp.Or(caller.caller, caller.frame.parent) {
		if caller.streamed == nil {
			caller.streamed = map[string]bool{}
		}
		caller.streamed[id] = true
	}
	return t.streamed[id]
}

// emit takes an event from the task's worker, which may be sending it again.
func (t *task) emit(emit *pb.Emit) {
	r, c := t.frame.run, t.claim
	t.progressAt = time.Now()
	if emit.GetSequence() > t.record.GetEmitted() && !t.helping && t.frame.records(emit.GetMode()) {
		var check cleaner
		check.limit("an event", len(emit.GetData()), r.a.o.MaxBytes)
		if check.required("an event", &emit.Data); check.err != nil {
			t.failed(t.describe(fault.Of(check.err)), -1, pb.ReleaseReason_RELEASE_REASON_CANCELLED)
			return
		}
		if !t.repeatsACall(emit) {
			event := t.event(pb.EventKind_EVENT_KIND_DATA, emit.GetMode())
			event.Data, event.Path = emit.GetData(), append(event.Path, emit.GetPath()...)
			if emit.GetMode() == modeEvents {
				event.Path = nil // every reader of the mode gets every depth
				t.trackRunnable(emit.GetData())
			}
			r.log(event)
		}
		t.record.Emitted = emit.GetSequence()
		t.touch()
	}
	if c.emitted = max(c.emitted, emit.GetSequence()); !c.ackDue {
		c.ackDue = true
		r.a.afterCommit(func() {
			c.ackDue = false
			c.send(&pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_EmitAck{EmitAck: &pb.EmitAck{Sequence: c.emitted}}})
		})
	}
}

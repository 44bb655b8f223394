package run

import (
	"encoding/json"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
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

// streams reports whether the run streams the graph that a superstep is in.
func (r *Run) streams(step *pendingStep) bool {
	return step.isTop() || r.request().GetStreamSubgraphs()
}

// logs reports whether the run records a superstep's events in a mode.
func (r *Run) logs(step *pendingStep, mode pb.StreamMode) bool {
	return r.events.modes.Has(mode) && (r.streams(step) || mode == modeEvents)
}

// modesToSend tells the worker of a superstep's task which events to send.
func (r *Run) modesToSend(step *pendingStep) []pb.StreamMode {
	switch {
	case r.streams(step):
		return r.request().GetStreamModes()
	case r.logs(step, modeEvents):
		return []pb.StreamMode{modeEvents}
	}
	return nil
}

// shown is the part of the state that events show: all at the top, and the output of a subgraph or an entry point.
func (s *pendingStep) shown() *pb.Selection {
	if output := s.Graph.Spec.GetOutput(); !s.isTop() || output.GetBare() {
		return output
	}
	return nil
}

// input is the part of the state that events show as a task's input: all, but for an entry point's hidden channel.
func (s *pendingStep) input() *pb.Selection {
	if s.Graph.IsEntrypoint() {
		return &pb.Selection{Channels: s.Graph.Spec.GetInput().GetChannels()}
	}
	return nil
}

func (s *pendingStep) selectsAny(selection *pb.Selection, channels []string) bool {
	return slices.ContainsFunc(channels, func(name string) bool { return view.Shows(s.Graph, selection, name) })
}

// event is about the checkpoint that the superstep follows.
func (s *pendingStep) event(kind pb.EventKind, mode pb.StreamMode) *pb.Event {
	return &pb.Event{
		Kind:         kind,
		Mode:         mode,
		Path:         records.Segments(s.NS),
		Step:         s.State.Step,
		CheckpointId: records.Hex(s.Checkpoint.GetId()),
	}
}

// emitValues records the state from which a frame continues.
func (r *Run) emitValues(step *pendingStep) {
	if r.logs(step, modeValues) {
		r.logValues(step, step.event(pb.EventKind_EVENT_KIND_DATA, modeValues), step.State.Values)
	}
}

// emitWritten records the state after a superstep, if that wrote to a channel which events show.
func (r *Run) emitWritten(step *pendingStep, values superstep.Values, wrote []string) {
	if r.logs(step, modeValues) && step.selectsAny(step.shown(), wrote) {
		event := step.event(pb.EventKind_EVENT_KIND_DATA, modeValues)
		event.OutputUnchanged = !step.selectsAny(step.Graph.Spec.GetOutput(), wrote)
		r.logValues(step, event, values)
	}
}

func (r *Run) logValues(step *pendingStep, event *pb.Event, values superstep.Values) {
	shown := step.shown()
	// An entry point that has not returned yet shows as null.
	if !shown.GetBare() || values[shown.GetChannels()[0]] != nil || step.Graph.IsEntrypoint() {
		r.logWithState(event, step.Graph, shown, values)
	}
}

func (r *Run) emitBreakpoint(step *pendingStep) {
	if r.logs(step, modeUpdates) {
		r.log(step.event(pb.EventKind_EVENT_KIND_INTERRUPT, modeUpdates))
	}
}

// checkpointData is the data of a checkpoint's event, to which a reader adds the values.
type checkpointData struct {
	ID       string   `json:"id"`
	ParentID *string  `json:"parent_id"`
	Step     int64    `json:"step"`
	Source   string   `json:"source"`
	Next     []string `json:"next"`
	// Tasks is in the order of Next.
	Tasks []taskInCheckpoint `json:"tasks"`
	// Around is as in pb.State.
	Around []checkpointAround `json:"around,omitempty"`
}

type checkpointAround struct {
	NS string `json:"ns"`
	ID string `json:"id"`
}

type taskInCheckpoint struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Send *int   `json:"send,omitempty"`
	// Interrupts are those that it asked last, in an earlier run.
	Interrupts []interruptData `json:"interrupts,omitempty"`
}

type interruptData struct {
	ID     string          `json:"id"`
	Value  json.RawMessage `json:"value"`
	Schema json.RawMessage `json:"answer_schema,omitempty"`
}

func (r *Run) emitCheckpoint(step *pendingStep, plan []superstep.Task) {
	if !r.logs(step, modeCheckpoints) {
		return
	}
	data := checkpointData{
		ID:     records.Hex(step.Checkpoint.GetId()),
		Step:   step.State.Step,
		Source: step.State.Source,
		Next:   make([]string, len(plan)),
		Tasks:  make([]taskInCheckpoint, len(plan)),
	}
	if parent := view.ShownParent(step.Checkpoint); parent != 0 {
		data.ParentID = new(records.Hex(parent))
	}
	for _, around := range view.Around(step.NS, step.Checkpoint) {
		data.Around = append(data.Around, checkpointAround{around.GetNs(), around.GetId()})
	}
	for i, planned := range plan {
		data.Next[i] = planned.Node
		data.Tasks[i] = taskInCheckpoint{ID: records.TaskID(step.Checkpoint, planned), Name: planned.Node}
		if planned.Send != superstep.ByName {
			data.Tasks[i].Send = &planned.Send
		}
		for _, question := range step.stored[data.Tasks[i].ID].GetQuestions() {
			if question.GetLatest() {
				asked := question.GetInterrupt()
				shown := interruptData{asked.GetId(), asked.GetValue(), asked.GetAnswerSchema()}
				data.Tasks[i].Interrupts = append(data.Tasks[i].Interrupts, shown)
			}
		}
	}
	event := step.event(pb.EventKind_EVENT_KIND_CHECKPOINT, modeCheckpoints)
	event.Data, _ = jsontext.Marshal(data) // what it holds has been checked
	r.logWithState(event, step.Graph, nil, step.State.Values)
}

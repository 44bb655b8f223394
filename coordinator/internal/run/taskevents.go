package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// logsTask reports whether the run records a task's events in a mode.
func (r *Run) logsTask(t anyTask, mode pb.StreamMode) bool {
	return r.logs(t.base().step, mode) && !t.hidden()
}

func taskEvent(t anyTask, kind pb.EventKind, mode pb.StreamMode) *pb.Event {
	b := t.base()
	event := b.step.event(kind, mode)
	event.Step++
	event.Node = t.runner()
	event.TaskId = b.id
	event.Worker = cmp.Or(b.worker, b.lastWorker)
	event.Execution = b.record.GetExecutions()
	if b.worker != "" || b.record.GetEmitted() > 0 {
		event.Execution++ // it has not ended
	}
	return event
}

// taskData is an object with the task's id and name, and then more.
func taskData(t anyTask, more ...jsontext.Member) []byte {
	identity := []jsontext.Member{
		{Key: "id", Value: jsontext.Quote(t.base().id)},
		{Key: "name", Value: jsontext.Quote(t.runner())},
	}
	return jsontext.Object(append(identity, more...)...)
}

func orNull(text []byte) []byte {
	if len(text) == 0 {
		return []byte("null")
	}
	return text
}

// emitOwnStart is emitStart for work that no worker claims. After a takeover, the last owner has emitted it.
func (r *Run) emitOwnStart(t anyTask) {
	if r.takeover == nil {
		r.emitStart(t, time.Time{})
	}
}

// emitStart records that a task has started. queuedAt is when it began to wait for a worker, or zero.
func (r *Run) emitStart(t anyTask, queuedAt time.Time) {
	if !r.logsTask(t, modeTasks) {
		return
	}
	b := t.base()
	event := taskEvent(t, pb.EventKind_EVENT_KIND_TASK_STARTED, modeTasks)
	if !queuedAt.IsZero() {
		event.QueuedAt = eventTime(queuedAt)
	}
	if len(b.arg) > 0 {
		event.Data = taskData(t, jsontext.Member{Key: "input", Value: b.arg.Bytes()})
		event.HasArg = true
		r.logIn(b.step, event)
	} else {
		event.Data = taskData(t)
		r.logWithState(event, b.step.Graph, b.step.input(), b.step.State.Values)
	}
}

// emitUpdate records what a task has made.
func (r *Run) emitUpdate(t anyTask, from source) {
	r.endStages(t, stageEnd{})
	if t.base().name != spec.Start && from == computed && r.record.GetStage() == nil {
		r.given = given{} // a node that had wanted the run's stage would have opened it
	}
	if r.logsTask(t, modeUpdates) {
		event := taskEvent(t, pb.EventKind_EVENT_KIND_DATA, modeUpdates)
		event.Data = t.output()
		event.Cached = from == cached
		r.logIn(t.base().step, event)
	}
}

// emitEnd records that a task has ended, or is to be retried: with an error, with questions, or with neither.
func (r *Run) emitEnd(t anyTask, err *pb.Error, interrupts []*pb.Interrupt) {
	r.endStages(t, stageEnd{err: err, interrupts: interrupts})
	if !r.logsTask(t, modeTasks) {
		return
	}
	var message []byte
	if err != nil {
		message = jsontext.Quote(err.GetMessage())
	}
	asked := make([][]byte, len(interrupts))
	for i, interrupt := range interrupts {
		asked[i] = jsontext.Object(
			jsontext.Member{Key: "id", Value: jsontext.Quote(interrupt.GetId())},
			jsontext.Member{Key: "value", Value: interrupt.GetValue()},
		)
	}
	event := taskEvent(t, pb.EventKind_EVENT_KIND_TASK_ENDED, modeTasks)
	event.Error = err
	event.Interrupts = slices.Clone(interrupts)
	event.Data = taskData(t,
		jsontext.Member{Key: "result", Value: t.output()},
		jsontext.Member{Key: "error", Value: orNull(message)},
		jsontext.Member{Key: "interrupts", Value: jsontext.List(asked)},
	)
	r.logIn(t.base().step, event)
}

func (r *Run) emitInterrupts(t *nodeTask) {
	if len(t.record.GetInterrupts()) == 0 {
		return
	}
	asking := func(mode pb.StreamMode) *pb.Event {
		event := taskEvent(t, pb.EventKind_EVENT_KIND_INTERRUPT, mode)
		event.Interrupts = slices.Clone(t.record.GetInterrupts())
		return event
	}
	if r.logsTask(t, modeUpdates) {
		r.log(asking(modeUpdates))
	}
	if r.logsTask(t, modeValues) {
		r.logWithState(asking(modeValues), t.step.Graph, t.step.shown(), t.step.State.Values)
	}
}

// emitMessages streams the new messages of a subgraph whose own events are not recorded.
func (r *Run) emitMessages(t *nodeTask, writes []reduce.Write) {
	if !r.logsTask(t, modeMessages) || r.request().GetStreamSubgraphs() {
		return
	}
	about := fmt.Appendf(nil, `{"langgraph_node":%s,"langgraph_step":%d}`, jsontext.Quote(t.name), t.step.State.Step+1)
	for _, w := range writes {
		if !t.step.Graph.HoldsMessages(w.Channel) {
			continue
		}
		for _, message := range reduce.NewMessages(t.step.State.Values[w.Channel], w) {
			event := taskEvent(t, pb.EventKind_EVENT_KIND_DATA, modeMessages)
			event.Data = jsontext.List([][]byte{message, about})
			r.log(event)
		}
	}
}

// takeEvent takes an event from a task's worker, unless it is a repeat or is in a mode that nobody asked for.
func (r *Run) takeEvent(w workerWork, emit *pb.Emit) {
	t := w.base()
	if emit.GetSequence() <= t.record.GetEmitted() || !r.logs(t.step, emit.GetMode()) {
		return
	}
	var check validate.Checker
	check.Size("an event", len(emit.GetData()), r.env.MaxBytes)
	check.Required("an event", &emit.Data)
	if check.Err() != nil {
		r.failWithoutRetry(w, check.Err())
		return
	}
	if t.record.GetEmitted() == 0 {
		// An execution's first event is never a preview.
		r.touch(w)
	}
	t.record.Emitted = emit.GetSequence()

	if emit.GetMode() == modeMessages {
		id := gjson.GetBytes(emit.GetData(), "0.id").Str
		if id != t.lastMessage {
			// Nor is a message's first token, so that a replay knows of every message that a reader has begun.
			t.lastMessage = id
			r.touch(w)
		}
		r.noteStreamed(t, id)
		if t.streamed[id] {
			r.touch(w)
			return // a task inside this one has streamed the message
		}
	}
	event := taskEvent(w, pb.EventKind_EVENT_KIND_DATA, emit.GetMode())
	event.Data = emit.GetData()
	event.Path = append(event.Path, emit.GetPath()...)
	if emit.GetMode() == modeEvents {
		event.Path = nil // every reader of the mode gets every depth
		trackRunnable(t.record, emit.GetData())
	}
	r.logIn(t.step, event)
	r.noteEmitted(w, len(event.GetData()))
}

// noteStreamed tells the tasks above one that it has streamed a message, so that they do not repeat it.
func (r *Run) noteStreamed(t *task, messageID string) {
	if messageID == "" {
		return
	}
	for _, id := range t.above {
		above := r.active[id].base()
		if above.streamed == nil {
			above.streamed = map[string]bool{}
		}
		above.streamed[messageID] = true
	}
}

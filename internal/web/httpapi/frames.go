package httpapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Each frame that an event can give has its own place, so that ids are the same in any modes.
const (
	placeOwn = iota
	placeDebug
	placeMetadata
	placeMessage
	placeTools
)

// runStyle says how a run's frames differ in its thread's stream. The zero value is that of the run's own stream.
type runStyle struct {
	// prefix starts each frame's id, and nextID is the id of the last frame.
	prefix, nextID string
	// endsWithValues has a run that recorded no values show its output.
	endsWithValues bool
}

// framer turns a run's events into the frames of a run stream.
type framer struct {
	reader
	modes []string
	after position
	style runStyle
	// hadValues is set once the run has had an event of the mode "values".
	hadValues bool
	// late is set for a reader that has had none of the frames up to after.
	late bool
	// hasEvents is set for a run that was started with the mode "events". Its events show every node's input
	// and output, and LangGraph's server does not keep its other modes to the output schema either.
	hasEvents bool
	// drafts holds unfinished messages by id, for the mode "messages".
	drafts map[string]*partial
	// streamed holds the ids of each task's messages, for the mode "messages-tuple".
	streamed map[string][]string

	// started is set once frames need not wait for that at rootStart. Until then, they are in held.
	started bool
	held    []byte
	asked   bool

	text  []byte
	event *pb.Event
}

type partial struct {
	langchain.Draft
	task string
	// announced is set once the reader has the message's metadata.
	announced bool
}

func (f *framer) wants(mode string) bool { return slices.Contains(f.modes, mode) }

func (f *framer) at(place int) position { return position{int64(f.event.GetId()), int64(place)} }

func (f *framer) idAt(p position) string { return f.style.prefix + p.String() }

func (f *framer) add(place int, name string, data []byte) {
	if at := f.at(place); at.follows(f.after) {
		withPath := strings.Join(append([]string{name}, f.event.GetPath()...), "|")
		f.text = appendFrame(f.text, withPath, data, f.idAt(at))
	}
}

func (f *framer) render(text []byte, event *pb.Event) []byte {
	switch {
	case startsRoot(event):
		if rootStart.follows(f.after) {
			for _, data := range f.langchainEvents(event) {
				text = appendFrame(text, "events", data, f.idAt(rootStart))
			}
		}
		return f.release(text)
	case event.GetKind() == pb.EventKind_EVENT_KIND_END:
		text = f.release(text)
	case f.awaitsRoot():
		f.held = f.frames(f.held, event)
		return text
	}
	return f.frames(text, event)
}

func (f *framer) awaitsRoot() bool {
	return !f.started && !f.late && rootStart.follows(f.after) && f.wants("events") && f.hasEvents
}

func (f *framer) release(text []byte) []byte {
	text = append(text, f.held...)
	f.started = true
	f.held = nil
	return text
}

func (f *framer) frames(text []byte, event *pb.Event) []byte {
	f.text = text
	f.event = event
	if event.GetMode() == modeEvents {
		if stage := event.GetStage(); stage.GetKind() == pb.Stage_KIND_RUN {
			f.ask(stage.GetInterrupts(), stage.GetOutput())
		}
		for i, data := range f.langchainEvents(event) {
			f.add(placeAfterQuestions+i, "events", data)
		}
		return f.text
	}
	payload := f.outputPayload
	if f.hasEvents {
		payload = f.payload
	}
	mode, data := payload(event)
	f.hadValues = f.hadValues || mode == "values"
	asksAtRoot := len(event.GetPath()) == 0 && len(event.GetInterrupts()) > 0
	switch {
	case event.GetKind() == pb.EventKind_EVENT_KIND_END:
		f.end(event.GetRun())
	case event.GetKind() == pb.EventKind_EVENT_KIND_INTERRUPT && asksAtRoot:
		// Clients look for all of a run's questions in its last events, so end sends them.
	case event.GetKind() == pb.EventKind_EVENT_KIND_SUPERSEDED:
		f.void()
	case mode == "messages":
		if f.wants("messages-tuple") {
			f.noteStreamed(data)
			f.add(placeOwn, mode, data)
		}
		if f.wants("messages") {
			f.messageSoFar()
		}
	case f.wants(mode):
		f.add(placeOwn, mode, data)
	}
	if f.wants("debug") && (mode == "tasks" || mode == "checkpoints") {
		f.debug(mode, data)
	}
	if f.wants("tools") && mode == "updates" {
		_, update := f.payload(event) // tools are shown even if the messages are not in the output
		f.tools(update)
	}
	return f.text
}

func (f *framer) noteStreamed(tuple []byte) {
	task := f.event.GetTaskId()
	id := gjson.GetBytes(tuple, "0.id").Str
	if id != "" && !slices.Contains(f.streamed[task], id) {
		f.streamed[task] = append(f.streamed[task], strings.Clone(id))
	}
}

// void takes back the messages of an execution that will start again, as LangChain's clients understand it.
func (f *framer) void() {
	task := f.event.GetTaskId()
	maps.DeleteFunc(f.drafts, func(_ string, p *partial) bool { return p.task == task })
	for i, id := range f.streamed[task] {
		removal := langchain.Message(encode(fields{"type": "remove", "id": id}))
		f.add(placeOwn+i, "messages", jsontext.List([][]byte{removal, f.metadata(f.event, nil)}))
	}
	delete(f.streamed, task)
}

// The frames that ask sends come first among those of their event.
const (
	placeAskedUpdates = iota
	placeAskedValues
	placeAfterQuestions
)

// ask sends a paused run's questions once: before the end of its root in the mode "events", or else at its end.
func (f *framer) ask(interrupts []*pb.Interrupt, state []byte) {
	if len(interrupts) == 0 || f.asked {
		return
	}
	f.asked = true
	questions := interruptsOf(f.dialect, interrupts)
	if f.wants("updates") {
		f.add(placeAskedUpdates, "updates", withInterrupts(nil, questions))
	}
	if f.wants("values") {
		f.add(placeAskedValues, "values", withInterrupts(f.dialect.State(state), questions))
	}
}

func (f *framer) end(r *pb.Run) {
	const failed = placeAfterQuestions
	const last = failed + 1
	f.ask(r.GetInterrupts(), f.event.GetData())
	if f.style.endsWithValues && !f.hadValues && !f.asked && len(f.event.GetData()) > 0 {
		f.add(placeAskedValues, "values", f.dialect.State(f.event.GetData()))
	}
	if agentserver.StatusOf(r) == "error" && len(f.modes) > 0 {
		f.add(failed, "error", encode(agentserver.FailureOf(agentserver.ErrorOf(r))))
	}
	if f.style.nextID != "" {
		done := encode(fields{"status": "run_done", "run_id": r.GetId()})
		f.text = appendFrame(f.text, "metadata", done, f.style.nextID)
		return
	}
	// It is sent even to a reader that has had it, so that its stream does not seem cut off.
	data := encode(fields{"run_id": r.GetId(), "status": agentserver.StatusOf(r)})
	f.text = appendFrame(f.text, "end", data, f.at(last).String())
}

func (f *framer) messageSoFar() {
	message, metadata := f.message(f.event)
	id := gjson.GetBytes(message, "id").Str
	kind := gjson.GetBytes(message, "type").Str
	draft := f.drafts[id]
	if draft == nil {
		draft = &partial{task: f.event.GetTaskId()}
	}
	if !draft.announced && (!f.late || f.at(placeMetadata).follows(f.after)) {
		draft.announced = true
		f.add(placeMetadata, "messages/metadata", encode(fields{id: fields{"metadata": metadata}}))
	}
	if !f.dialect.MayBeChunk(kind) {
		f.add(placeMessage, "messages/complete", jsontext.List([][]byte{message}))
		return
	}
	f.drafts[id] = draft
	draft.Add(message)
	if f.at(placeMessage).follows(f.after) {
		f.add(placeMessage, "messages/partial", jsontext.List([][]byte{draft.Message()}))
	}
}

func (f *framer) debug(mode string, payload []byte) {
	kind := "checkpoint"
	if mode == "tasks" {
		kind = "task"
		if dict(payload).Get("result") != nil {
			kind = "task_result"
		}
	}
	f.add(placeDebug, "debug", encode(fields{
		"type":      kind,
		"step":      f.event.GetStep(),
		"timestamp": f.event.GetTime().AsTime(),
		"payload":   raw(payload),
	}))
}

func (f *framer) tools(update []byte) {
	for i, tool := range f.toolEvents(update) {
		data := fields{"event": "on_tool_start", "toolCallId": tool.id, "name": tool.name}
		switch {
		case tool.failure != nil:
			data["event"] = "on_tool_error"
			data["error"] = tool.failure
		case tool.output != nil:
			data["event"] = "on_tool_end"
			data["output"] = tool.output
		default:
			data["input"] = tool.input
		}
		f.add(placeTools+i, "tools", encode(data))
	}
}

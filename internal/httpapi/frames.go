package httpapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/langchain"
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

// framer turns a run's events into the frames of a run stream.
type framer struct {
	reader
	modes []string
	after position
	// late is set for a reader that has had none of the frames up to after.
	late bool
	// drafts holds unfinished messages by id, for the mode "messages".
	drafts map[string]*partial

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

func (f *framer) add(place int, name string, data []byte) {
	if at := f.at(place); at.follows(f.after) {
		f.text = appendFrame(f.text, strings.Join(append([]string{name}, f.event.GetPath()...), "|"), data, at.String())
	}
}

func (f *framer) render(text []byte, event *pb.Event) []byte {
	f.text, f.event = text, event
	mode, data := f.outputPayload(event)
	switch {
	case event.GetKind() == pb.EventKind_EVENT_KIND_END:
		f.end(event.GetRun())
	case event.GetKind() == pb.EventKind_EVENT_KIND_INTERRUPT && len(event.GetPath()) == 0 && len(event.GetInterrupts()) > 0:
		// Clients look for all of a run's questions in its last events, so end sends them.
	case event.GetKind() == pb.EventKind_EVENT_KIND_SUPERSEDED:
		maps.DeleteFunc(f.drafts, func(_ string, p *partial) bool { return p.task == event.GetTaskId() })
	case mode == "messages":
		if f.wants("messages-tuple") {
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

func (f *framer) end(r *pb.Run) {
	const updates, values, failed, last = 0, 1, 2, 3
	asked := interruptsOf(f.dialect, r.GetInterrupts())
	if len(asked) > 0 && f.wants("updates") {
		f.add(updates, "updates", withInterrupts(nil, asked))
	}
	if len(asked) > 0 && f.wants("values") {
		f.add(values, "values", withInterrupts(f.dialect.State(f.event.GetData()), asked))
	}
	if r.GetStatus() == pb.RunStatus_RUN_STATUS_FAILED {
		f.add(failed, "error", encode(failureOf(r.GetError())))
	}
	// It is sent even to a reader that has had it, so that its stream does not seem cut off.
	f.text = appendFrame(f.text, "end", encode(fields{"run_id": r.GetId(), "status": runStatuses[r.GetStatus()]}), f.at(last).String())
}

func (f *framer) messageSoFar() {
	message, metadata := f.message(f.event)
	id, kind := gjson.GetBytes(message, "id").Str, gjson.GetBytes(message, "type").Str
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
	if draft.Add(message); f.at(placeMessage).follows(f.after) {
		f.add(placeMessage, "messages/partial", jsontext.List([][]byte{draft.Message()}))
	}
}

func (f *framer) debug(mode string, payload []byte) {
	kind := "checkpoint"
	if mode == "tasks" {
		if kind = "task"; dict(payload).get("result") != nil {
			kind = "task_result"
		}
	}
	f.add(placeDebug, "debug", encode(fields{"type": kind, "step": f.event.GetStep(), "timestamp": f.event.GetTime().AsTime(), "payload": raw(payload)}))
}

func (f *framer) tools(update []byte) {
	for i, tool := range f.toolEvents(update) {
		data := fields{"event": "on_tool_start", "toolCallId": tool.id, "name": tool.name}
		switch {
		case tool.failure != nil:
			data["event"], data["error"] = "on_tool_error", tool.failure
		case tool.output != nil:
			data["event"], data["output"] = "on_tool_end", tool.output
		default:
			data["input"] = tool.input
		}
		f.add(placeTools+i, "tools", encode(data))
	}
}

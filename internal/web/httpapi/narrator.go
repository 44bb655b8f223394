package httpapi

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// narrator turns all of a run's events into those of the thread protocol. What it makes depends on
// them alone, so every reader sees the same numbers.
type narrator struct {
	reader
	subscription *subscription
	seq          uint64
	// subgraphs holds the paths of those that have started and not ended, by their task's id.
	subgraphs map[string][]string
	// messages holds the unfinished ones by their task's id.
	messages map[string][]*liveMessage
	// values waits for its checkpoint, which clients want first.
	values *pb.Event
	// muted leaves out the channel "messages".
	muted bool

	text []byte
	now  time.Time
}

func newNarrator(r reader, s *subscription, muted bool) *narrator {
	return &narrator{
		reader: r, subscription: s, muted: muted, seq: seqBefore(r.run), now: r.run.GetCreatedAt().AsTime(),
		subgraphs: map[string][]string{}, messages: map[string][]*liveMessage{},
	}
}

// source is where an event comes from.
type source struct {
	namespace []string
	node      string
}

// sendLazily numbers an event, and sends it if the reader wants it. Only then does it call data. name is a
// channel's, or a method of the channel "input".
func (n *narrator) sendLazily(name string, from source, data func() any) {
	method, _, _ := strings.Cut(name, ":")
	if strings.HasPrefix(name, "input.") {
		name = "input"
	}
	n.seq++
	wanted := n.subscription.wants(n.seq, name, from.namespace)
	muted := n.muted && name == "messages"
	if !wanted || muted {
		return
	}
	id := fmt.Sprintf("%s:%d", n.run.GetId(), n.seq)
	if method == "lifecycle" && len(from.namespace) == 0 {
		id = "synth:" + id // where clients look for the run's id
	}
	params := fields{"namespace": append([]string{}, from.namespace...), "timestamp": n.now.UnixMilli(), "data": data()}
	if from.node != "" {
		params["node"] = from.node
	}
	event := encode(fields{"type": "event", "event_id": id, "seq": n.seq, "method": method, "params": params})
	if n.subscription.feed != nil {
		n.text = append(append(n.text, event...), '\n')
		return
	}
	n.text = appendFrame(n.text, method, event, strconv.FormatUint(n.seq, 10))
}

// send is sendLazily for data that is at hand.
func (n *narrator) send(name string, from source, data any) {
	n.sendLazily(name, from, func() any { return data })
}

func (n *narrator) begin() []byte {
	n.send("lifecycle", source{}, fields{"event": "running", "graph_name": n.run.GetGraph()})
	if answered := agentserver.NoteOf(n.run).Answered; len(answered) > 0 {
		n.send("input.answered", source{}, fields{"interrupt_ids": answered})
	}
	return n.text
}

func (n *narrator) render(text []byte, event *pb.Event) []byte {
	n.text = text
	n.now = event.GetTime().AsTime()
	from := source{namespace: event.GetPath()}
	kind := event.GetKind()
	if kind == pb.EventKind_EVENT_KIND_CHECKPOINT {
		n.enter(event.GetPath())
		n.sendLazily("checkpoints", from, func() any { return checkpointIn(event).checkpointPlace })
	}
	if held := n.values; held != nil {
		n.values = nil
		n.sendLazily("values", source{namespace: held.GetPath()}, n.payloadOf(held))
	}
	n.enter(event.GetPath())
	switch kind {
	case pb.EventKind_EVENT_KIND_DATA:
		n.written(event)
	case pb.EventKind_EVENT_KIND_TASK_STARTED:
		n.sendLazily("tasks", from, n.payloadOf(event))
	case pb.EventKind_EVENT_KIND_TASK_ENDED:
		if event.GetError() != nil {
			n.abandonMessages(event.GetTaskId())
		}
		n.finishMessages(event.GetTaskId())
		n.leave(event.GetTaskId(), ending(event.GetError(), len(event.GetInterrupts()) > 0))
		n.sendLazily("tasks", from, n.payloadOf(event))
	case pb.EventKind_EVENT_KIND_SUPERSEDED, pb.EventKind_EVENT_KIND_PARTIAL:
		n.skipTo(event.GetId())
		n.abandonMessages(event.GetTaskId())
		n.skipTo(event.GetId() + 1)
	case pb.EventKind_EVENT_KIND_END:
		n.end(event.GetRun())
	}
	return n.text
}

// seqsPerEvent is far more than a run's events make on average.
const seqsPerEvent = 64

// skipTo makes the numbering depend on an event's id, and no longer on the events before it. After a crash, some
// readers have had more of a voided execution's tokens than others.
func (n *narrator) skipTo(eventID uint64) {
	n.seq = max(n.seq, seqBefore(n.run)+eventID*seqsPerEvent)
}

func (n *narrator) payloadOf(event *pb.Event) func() any {
	return func() any {
		_, data := n.payload(event)
		return raw(data)
	}
}

func (n *narrator) written(event *pb.Event) {
	from := source{event.GetPath(), event.GetNode()}
	switch event.GetMode() {
	case modeValues:
		// This channel has the whole state on LangGraph's server too, as a read of the thread does.
		n.values = event
	case modeMessages:
		n.chunk(event)
	case modeTasks:
		n.sendLazily("tasks", from, n.payloadOf(event))
	case modeCustom:
		data := n.dialect.Out(event.GetData())
		name := dict(data).Text("name")
		if data[0] == '{' && name != "" && dict(data).Get("payload") != nil && len(jsontext.Members(data)) == 2 {
			n.send("custom:"+name, from, raw(data))
		} else {
			n.send("custom", from, fields{"payload": raw(data)})
		}
	case modeUpdates:
		if !isChunk(event) {
			n.finishMessages(event.GetTaskId())
		}
		_, update := n.payload(event)
		n.tools(from, update)
		_, shown := n.outputPayload(event)
		for _, m := range jsontext.Members(shown) {
			if m.Key != "__interrupt__" {
				n.send("updates", from, fields{"node": m.Key, "values": raw(m.Value)})
			}
		}
	}
}

func (n *narrator) tools(from source, update []byte) {
	for _, tool := range n.toolEvents(update) {
		switch {
		case tool.failure != nil:
			n.send("tools", from, fields{"event": "tool-error", "tool_call_id": tool.id, "message": tool.failure})
		case tool.output != nil:
			n.send("tools", from, fields{"event": "tool-finished", "tool_call_id": tool.id, "output": tool.output})
		default:
			n.send("tools", from, fields{
				"event":        "tool-started",
				"tool_call_id": tool.id,
				"tool_name":    tool.name,
				"input":        tool.input,
			})
		}
	}
}

// enter announces the subgraphs on a path that are new.
func (n *narrator) enter(path []string) {
	for i, segment := range path {
		if name, taskID, _ := strings.Cut(segment, ":"); n.subgraphs[taskID] == nil {
			n.subgraphs[taskID] = path[:i+1]
			n.send("lifecycle", source{namespace: path[:i+1]}, fields{"event": "started", "graph_name": name})
		}
	}
}

func (n *narrator) leave(taskID string, how fields) {
	if path := n.subgraphs[taskID]; path != nil {
		delete(n.subgraphs, taskID)
		n.send("lifecycle", source{namespace: path}, how)
	}
}

func ending(failed *pb.Error, stopped bool) fields {
	switch {
	case stopped:
		return fields{"event": "interrupted"}
	case failed != nil:
		return fields{"event": "failed", "error": agentserver.PublicText(failed)}
	}
	return fields{"event": "completed"}
}

func (n *narrator) end(r *pb.Run) {
	for _, taskID := range slices.Sorted(maps.Keys(n.messages)) {
		if r.GetError() != nil {
			n.abandonMessages(taskID)
		}
		n.finishMessages(taskID)
	}
	stopped := r.GetStatus() != pb.RunStatus_RUN_STATUS_SUCCEEDED && r.GetStatus() != pb.RunStatus_RUN_STATUS_FAILED
	how := ending(agentserver.ErrorOf(r), stopped && refusalIn(r) == nil)
	// A task's id rises with its depth, so inner subgraphs end first.
	for _, taskID := range slices.Backward(slices.Sorted(maps.Keys(n.subgraphs))) {
		n.leave(taskID, how)
	}
	for _, asked := range interruptsOf(n.dialect, r.GetInterrupts()) {
		n.send("input.requested", source{}, fields{"interrupt_id": asked.ID, "payload": asked.Value})
	}
	how["graph_name"] = r.GetGraph()
	n.send("lifecycle", source{}, how)
}

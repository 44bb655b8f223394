package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// reader gives a run's events the data that LangGraph's streams have for them.
type reader struct {
	run *pb.Run
	// dialect is nil until learnGraph has asked findDialect for it.
	dialect      *langchain.Dialect
	findDialect  func() (*langchain.Dialect, error)
	lastMetadata *lastMetadata
	states       *langchain.Series
}

func (c *call) readerOf(r *pb.Run) reader {
	findDialect := func() (*langchain.Dialect, error) { return c.dialectOfRun(r) }
	return reader{run: r, findDialect: findDialect, lastMetadata: &lastMetadata{}, states: &langchain.Series{}}
}

// dialectOfRun is called once for a stream, when the run has recorded an event or has ended.
func (c *call) dialectOfRun(r *pb.Run) (*langchain.Dialect, error) {
	dialect, err := c.dialect(r.GetThreadId(), r.GetGraph(), r.GetVersion())
	if err != nil || !dialect.Unbuilt && r.GetVersion() != "" {
		return dialect, err
	}
	found, err := c.Coordinator.GetRun(c.ctx, &pb.GetRunRequest{
		Namespace: c.namespace,
		ThreadId:  r.GetThreadId(),
		RunId:     r.GetId(),
	})
	if fault.Is(err, fault.NotFound) {
		return dialect, nil // its thread was deleted, so only its end is left to show
	}
	if err != nil {
		return nil, err
	}
	return c.dialect(r.GetThreadId(), r.GetGraph(), found.GetRun().GetVersion())
}

// learnGraph must come before the first recorded event is read, and no sooner, since a run whose graph
// is made by a factory has no shape at first.
func (r *reader) learnGraph() (err error) {
	if r.dialect == nil {
		r.dialect, err = r.findDialect()
	}
	return err
}

func (r reader) state(text []byte) []byte { return r.states.State(r.dialect, text) }

var modeNames = map[pb.StreamMode]string{
	modeValues:      "values",
	modeUpdates:     "updates",
	modeMessages:    "messages",
	modeCustom:      "custom",
	modeTasks:       "tasks",
	modeCheckpoints: "checkpoints",
}

// isChunk reports whether an event is from a graph that runs inside a node of the LangGraph
// adapter, and so is in LangGraph's form already.
func isChunk(event *pb.Event) bool {
	return event.GetMode() != modeCustom && bytes.HasPrefix(event.GetData(), []byte(`{"$chunk":`))
}

// payload gives no mode for an event that LangGraph has no form for.
func (r reader) payload(event *pb.Event) (mode string, data []byte) {
	mode = modeNames[event.GetMode()]
	data = event.GetData()
	if isChunk(event) {
		return dict(data).Text("$chunk"), r.dialect.State(dict(data).Get("data"))
	}
	switch event.GetKind() {
	case pb.EventKind_EVENT_KIND_DATA:
		return mode, r.data(event)
	case pb.EventKind_EVENT_KIND_INTERRUPT:
		return mode, withInterrupts(r.dialect.State(data), interruptsOf(r.dialect, event.GetInterrupts()))
	case pb.EventKind_EVENT_KIND_TASK_STARTED:
		trigger := "branch:to:" + event.GetNode()
		if event.GetHasArg() {
			trigger = bySend
		}
		return mode, encode(fields{
			"id":       event.GetTaskId(),
			"name":     event.GetNode(),
			"input":    raw(r.dialect.State(dict(data).Get("input"))),
			"triggers": []string{trigger},
		})
	case pb.EventKind_EVENT_KIND_TASK_ENDED:
		result := r.dialect.State(dict(data).Get("result"))
		if !present(result) {
			result = []byte("{}")
		}
		return mode, encode(fields{
			"id": event.GetTaskId(), "name": event.GetNode(), "result": raw(result),
			"error": failureOrNull(event.GetError()), "interrupts": interruptsOf(r.dialect, event.GetInterrupts()),
		})
	case pb.EventKind_EVENT_KIND_CHECKPOINT:
		return mode, r.checkpoint(event)
	}
	return "", nil
}

// outputPayload is payload with `values` and `updates` kept to the graph's output schema. Events from
// inside a subgraph or a node keep to theirs already.
func (r reader) outputPayload(event *pb.Event) (mode string, data []byte) {
	if !r.dialect.HasOutputSchema() || len(event.GetPath()) > 0 || isChunk(event) {
		return r.payload(event)
	}
	switch {
	case event.GetOutputUnchanged():
		return "", nil
	case event.GetMode() == modeValues && event.GetKind() == pb.EventKind_EVENT_KIND_DATA:
		return "values", r.state(r.dialect.OutputValues(event.GetData()))
	case event.GetMode() == modeUpdates && event.GetKind() == pb.EventKind_EVENT_KIND_DATA:
		writes := r.dialect.State(r.dialect.OutputWrites(event.GetData()))
		return "updates", jsontext.Object(jsontext.Member{Key: event.GetNode(), Value: writes})
	}
	return r.payload(event)
}

func (r reader) data(event *pb.Event) []byte {
	data := event.GetData()
	switch event.GetMode() {
	case modeValues:
		return r.state(data)
	case modeUpdates:
		return jsontext.Object(jsontext.Member{Key: event.GetNode(), Value: r.dialect.State(data)})
	case modeMessages:
		message, metadata := r.message(event)
		return jsontext.List([][]byte{message, metadata})
	default:
		return r.dialect.Out(data)
	}
}

// checkpointPlace is what the thread protocol shows of a checkpoint.
type checkpointPlace struct {
	ID       string `json:"id"`
	ParentID string `json:"parent_id,omitempty"`
	Step     int64  `json:"step"`
	Source   string `json:"source"`
}

// checkpointEvent is the data of EVENT_KIND_CHECKPOINT.
type checkpointEvent struct {
	checkpointPlace
	Next []string `json:"next"`
	// Tasks is in the order of Next. An event of format 1 has none.
	Tasks  []plannedTask       `json:"tasks"`
	Around []*pb.CheckpointRef `json:"around"`
	Values raw                 `json:"values"`
}

type plannedTask struct {
	ID   string  `json:"id"`
	Name string  `json:"name"`
	Send *uint32 `json:"send"`
}

func checkpointIn(event *pb.Event) (saved checkpointEvent) {
	_ = json.Unmarshal(event.GetData(), &saved) // the coordinator wrote it
	return saved
}

func (r reader) checkpoint(event *pb.Event) []byte {
	saved := checkpointIn(event)
	config := func(id string) any {
		if id == "" {
			return nil
		}
		return fields{"configurable": checkpoint{r.run.GetThreadId(), strings.Join(event.GetPath(), "|"), &id}}
	}
	for _, node := range saved.Next[min(len(saved.Tasks), len(saved.Next)):] {
		saved.Tasks = append(saved.Tasks, plannedTask{Name: node})
	}
	next := []string{}
	tasks := []fields{}
	for _, t := range sendsFirst(saved.Tasks, func(t plannedTask) bool { return t.Send != nil }) {
		next = append(next, t.Name)
		tasks = append(tasks, fields{"id": t.ID, "name": t.Name, "interrupts": []interrupt{}, "state": nil})
	}
	return encode(fields{
		"config":        config(saved.ID),
		"parent_config": config(saved.ParentID),
		"values":        raw(r.state(saved.Values)),
		"metadata":      fields{"source": saved.Source, "step": saved.Step, "parents": parentsOf(saved.Around)},
		"next":          next,
		"tasks":         tasks,
	})
}

// toolEvent is a tool call that a model has made, or its answer.
type toolEvent struct {
	id, name string
	// Only a call has input, and only an answer has output.
	input, output raw
	// failure is the text of an answer whose status is "error".
	failure *string
}

// toolEvents reads the end of the messages that an update writes, since a subgraph's update
// repeats the earlier ones.
func (r reader) toolEvents(update []byte) (found []toolEvent) {
	for _, node := range jsontext.Members(update) {
		messages := r.dialect.Written(node.Value)
		last := len(messages) - 1
		for last > 0 && gjson.GetBytes(messages[last], "type").Str == "tool" {
			last--
		}
		for _, text := range messages[max(last, 0):] {
			message := gjson.ParseBytes(text)
			for _, call := range message.Get("tool_calls").Array() {
				found = append(found, toolEvent{
					id:    call.Get("id").Str,
					name:  call.Get("name").Str,
					input: raw(cmp.Or(call.Get("args").Raw, "{}")),
				})
			}
			if message.Get("type").Str == "tool" {
				answer := toolEvent{id: message.Get("tool_call_id").Str, name: message.Get("name").Str, output: text}
				if message.Get("status").Str == "error" {
					answer.failure = new(message.Get("content").String())
				}
				found = append(found, answer)
			}
		}
	}
	return found
}

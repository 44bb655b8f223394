package httpapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type checkpoint struct {
	ThreadID string  `json:"thread_id"`
	NS       string  `json:"checkpoint_ns"`
	ID       *string `json:"checkpoint_id" jsonschema:"nullable"`
}

func (c *call) checkpointOf(ref *pb.CheckpointRef) *checkpoint {
	if ref == nil {
		return nil
	}
	return &checkpoint{c.threadID(), ref.GetNs(), orNull(ref.GetId())}
}

// ref takes an id that was given apart from the checkpoint, which may be nil.
func (p *checkpoint) ref(id string) *pb.CheckpointRef {
	if p == nil {
		p = &checkpoint{}
	}
	if p.ID != nil && *p.ID != "" {
		id = *p.ID
	}
	if id == "" && p.NS == "" {
		return nil
	}
	return &pb.CheckpointRef{Ns: p.NS, Id: id}
}

type interrupt struct {
	ID             string     `json:"id"`
	Value          raw        `json:"value"`
	ResponseSchema raw        `json:"response_schema,omitempty"`
	Deadline       *time.Time `json:"deadline,omitempty"`
}

func responseSchema(dialect *langchain.Dialect, asked *pb.Interrupt) raw {
	if len(asked.GetAnswerSchema()) == 0 {
		return nil
	}
	return resume.SchemaToShow(dialect.Out(asked.GetAnswerSchema()))
}

func interruptsOf(dialect *langchain.Dialect, asked []*pb.Interrupt) []interrupt {
	shown := make([]interrupt, len(asked))
	for i, one := range asked {
		shown[i] = interrupt{
			one.GetId(),
			dialect.Out(one.GetValue()),
			responseSchema(dialect, one),
			timeOrNull(one.GetDeadline()),
		}
	}
	return shown
}

// bySend starts the path of a task that a Send made, and is its trigger.
const bySend = "__pregel_push"

type task struct {
	ID         string      `json:"id"`
	Name       string      `json:"name"`
	Path       []any       `json:"path"`
	Error      *string     `json:"error" jsonschema:"nullable"`
	Interrupts []interrupt `json:"interrupts"`
	Checkpoint *checkpoint `json:"checkpoint" jsonschema:"nullable"`
	State      *state      `json:"state" jsonschema:"nullable"`
	Result     raw         `json:"result"`
}

type state struct {
	Values             raw         `json:"values"`
	Next               []string    `json:"next"`
	Tasks              []task      `json:"tasks"`
	Interrupts         []interrupt `json:"interrupts"`
	Checkpoint         *checkpoint `json:"checkpoint" jsonschema:"nullable"`
	ParentCheckpoint   *checkpoint `json:"parent_checkpoint" jsonschema:"nullable"`
	CheckpointID       *string     `json:"checkpoint_id" jsonschema:"nullable"`
	ParentCheckpointID *string     `json:"parent_checkpoint_id" jsonschema:"nullable"`
	Metadata           dict        `json:"metadata"`
	CreatedAt          *time.Time  `json:"created_at" jsonschema:"nullable"`
	Stamp              string      `json:"stamp,omitempty"`
}

// stateReader shows the states of the request's thread.
type stateReader struct {
	*call
	// runs holds the metadata of the runs that have been read.
	runs map[string]dict
}

func (c *call) stateReader() stateReader { return stateReader{c, map[string]dict{"": nil}} }

// metadata is that of the run which saved the checkpoint, with the checkpoint's own.
func (r stateReader) metadata(s *pb.State) (dict, error) {
	if s.GetCheckpoint() == nil {
		return nil, nil
	}
	own := fields{
		"step":      s.GetStep(),
		"source":    s.GetSource(),
		"parents":   parentsOf(s.GetAround()),
		"thread_id": r.threadID(),
		"graph_id":  s.GetGraph(),
	}
	id := s.GetRunId()
	if _, known := r.runs[id]; !known {
		found, err := r.Coordinator.GetRun(r.ctx, &pb.GetRunRequest{
			Namespace: r.namespace,
			ThreadId:  r.threadID(),
			RunId:     id,
		})
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
		assistantID := cmp.Or(agentserver.NoteOf(found.GetRun()).Assistant, agentserver.DefaultID(s.GetGraph()))
		r.runs[id] = agentserver.Merged(
			found.GetRun().GetMetadata(),
			encode(fields{"run_id": id, "assistant_id": assistantID}),
		)
	}
	return agentserver.Merged(agentserver.Merged(s.GetMetadata(), r.runs[id]), encode(own)), nil
}

// parentsOf gives the ids of the checkpoints around a nested graph's, by their namespaces.
func parentsOf(around []*pb.CheckpointRef) fields {
	parents := fields{}
	for _, ref := range around {
		parents[ref.GetNs()] = ref.GetId()
	}
	return parents
}

// sendsFirst puts tasks in LangGraph's order.
func sendsFirst[Task any](tasks []Task, isSend func(Task) bool) []Task {
	sends := slices.DeleteFunc(slices.Clone(tasks), func(t Task) bool { return !isSend(t) })
	return append(sends, slices.DeleteFunc(slices.Clone(tasks), isSend)...)
}

// show gives a state that is not live as a record of its superstep. That lists the finished tasks among the
// next ones, and keeps the questions that they asked.
func (r stateReader) show(s *pb.State, live bool) (*state, error) {
	dialect, err := r.dialect(r.threadID(), s.GetGraph(), s.GetVersion())
	if s == nil || err != nil {
		return nil, err
	}
	shown := &state{
		Values:             dialect.State(s.GetValues()),
		Next:               []string{},
		Tasks:              []task{},
		Interrupts:         []interrupt{},
		Checkpoint:         r.checkpointOf(s.GetCheckpoint()),
		ParentCheckpoint:   r.checkpointOf(s.GetParent()),
		CheckpointID:       orNull(s.GetCheckpoint().GetId()),
		ParentCheckpointID: orNull(s.GetParent().GetId()),
		Stamp:              s.GetStamp(),
	}
	if s.GetCreatedAt() != nil {
		shown.CreatedAt = new(s.GetCreatedAt().AsTime())
	}
	for _, t := range sendsFirst(s.GetTasks(), func(t *pb.TaskState) bool { return t.Send != nil }) {
		one, err := r.task(t, dialect)
		if err != nil {
			return nil, err
		}
		if !live && len(t.GetInterrupts()) == 0 {
			one.Interrupts = interruptsOf(dialect, latestQuestions(t))
		}
		if !live && one.Error == nil {
			one.Error = orNull(agentserver.PublicText(pastFailure(t)))
		}
		if !live || len(t.GetResult()) == 0 {
			shown.Next = append(shown.Next, t.GetNode())
		}
		shown.Tasks = append(shown.Tasks, one)
		shown.Interrupts = append(shown.Interrupts, one.Interrupts...)
	}
	shown.Metadata, err = r.metadata(s)
	return shown, err
}

// pastFailure gives the latest error that failed a run, after which another took the task up again, or nil.
func pastFailure(t *pb.TaskState) (failure *pb.Error) {
	attempts := t.GetAttempts()
	for i := 1; i < len(attempts); i++ {
		err := attempts[i-1].GetError()
		wasCutShort := err.GetCode() == fault.WorkerLost || err.GetCode() == fault.Cancelled
		if err != nil && !wasCutShort && attempts[i].GetNumber() == 1 {
			failure = err
		}
	}
	return failure
}

func latestQuestions(t *pb.TaskState) (asked []*pb.Interrupt) {
	for _, question := range t.GetQuestions() {
		if question.GetLatest() {
			asked = append(asked, question.GetInterrupt())
		}
	}
	return asked
}

func (r stateReader) task(t *pb.TaskState, dialect *langchain.Dialect) (shown task, err error) {
	shown = task{
		ID:         t.GetId(),
		Name:       t.GetNode(),
		Path:       []any{"__pregel_pull", t.GetNode()},
		Error:      orNull(agentserver.PublicText(t.GetError())),
		Interrupts: interruptsOf(dialect, t.GetInterrupts()),
		Result:     dialect.State(t.GetResult()),
	}
	if t.Send != nil {
		shown.Path = []any{bySend, t.GetSend(), false}
	}
	if t.GetCheckpointNs() != "" {
		shown.Checkpoint = r.checkpointOf(&pb.CheckpointRef{Ns: t.GetCheckpointNs()})
	}
	shown.State, err = r.show(t.GetState(), true)
	return shown, err
}

func (c *call) readState(ref *pb.CheckpointRef, subgraphs bool) (*state, error) {
	read, err := c.Coordinator.GetState(c.ctx, &pb.GetStateRequest{
		Namespace:  c.namespace,
		ThreadId:   c.threadID(),
		Checkpoint: ref,
		Subgraphs:  subgraphs,
	})
	if err == nil && read.GetState().GetCheckpoint() == nil {
		err = c.requireThread()
	}
	if err != nil {
		return nil, err
	}
	return c.stateReader().show(read.GetState(), ref.GetId() == "")
}

func (c *call) getState(*none) (*state, error) {
	subgraphs, err := c.queryFlag("subgraphs")
	if err != nil {
		return nil, err
	}
	return c.readState(&pb.CheckpointRef{Id: c.r.PathValue("checkpoint_id")}, subgraphs)
}

type stateQuery struct {
	Checkpoint *checkpoint `json:"checkpoint"`
	Subgraphs  bool        `json:"subgraphs"`
}

func (c *call) stateAt(body *stateQuery) (*state, error) {
	return c.readState(body.Checkpoint.ref(""), body.Subgraphs)
}

type historyQuery struct {
	Limit      uint32      `json:"limit"`
	Before     raw         `json:"before"`
	Checkpoint *checkpoint `json:"checkpoint"`
	Metadata   pattern     `json:"metadata"`
}

// beforeID reads an id, a checkpoint, or a config that holds one.
func beforeID(before raw) (id string, _ error) {
	if !present(before) || before[0] == '"' {
		err := decode("before", before, &id)
		return id, err
	}
	var given struct {
		ID           string      `json:"checkpoint_id"`
		Configurable *checkpoint `json:"configurable"`
	}
	err := decode("before", before, &given)
	return given.Configurable.ref(given.ID).GetId(), err
}

func (c *call) getHistory(*none) (longList[*state], error) {
	limit, err := c.queryNumber("limit")
	if err != nil {
		return nil, err
	}
	return c.history(&historyQuery{Limit: limit, Before: jsontext.Quote(c.query("before"))})
}

func (c *call) history(body *historyQuery) (longList[*state], error) {
	before, err := beforeID(body.Before)
	if err != nil {
		return nil, err
	}
	reader := c.stateReader()
	limit := pageRequest{Limit: body.Limit}.limit()
	states := paging.All(func(token string) ([]*pb.State, string, error) {
		page, err := c.Coordinator.ListHistory(c.ctx, &pb.ListHistoryRequest{
			Namespace:    c.namespace,
			ThreadId:     c.threadID(),
			CheckpointNs: body.Checkpoint.ref("").GetNs(),
			Limit:        uint32(limit),
			PageToken:    cmp.Or(token, before),
		})
		return page.GetStates(), page.GetNextPageToken(), err
	})
	wanted := convert(states, func(s *pb.State) ([]byte, bool, error) {
		one, err := reader.show(s, false)
		if err != nil || !body.Metadata.in(one.Metadata) {
			c.hold.Release() // or a long search would count all that it has passed over
			return nil, false, err
		}
		return encode(one), true, nil
	})
	return func(yield func([]byte, error) bool) {
		left := limit
		for entry, err := range wanted {
			left--
			goOn := yield(entry, err)
			if !goOn || left == 0 {
				return
			}
		}
		if err := c.requireThread(); err != nil {
			yield(nil, err)
		}
	}, nil
}

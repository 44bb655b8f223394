package httpapi

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/base/paging"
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
	ID    string `json:"id"`
	Value raw    `json:"value"`
}

func interruptsOf(dialect *langchain.Dialect, asked []*pb.Interrupt) []interrupt {
	shown := make([]interrupt, len(asked))
	for i, one := range asked {
		shown[i] = interrupt{one.GetId(), dialect.Out(one.GetValue())}
	}
	return shown
}

type task struct {
	ID         string      `json:"id"`
	Name       string      `json:"name"`
	Path       []string    `json:"path"`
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
		"parents":   fields{},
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
		assistantID := cmp.Or(noteOf(found.GetRun()).Assistant, defaultID(s.GetGraph()))
		r.runs[id] = merged(found.GetRun().GetMetadata(), encode(fields{"run_id": id, "assistant_id": assistantID}))
	}
	return merged(r.runs[id], encode(own)), nil
}

func (r stateReader) show(s *pb.State) (*state, error) {
	dialect, err := r.dialect(r.threadID(), s.GetGraph(), s.GetVersion())
	if s == nil || err != nil {
		return nil, err
	}
	shown := &state{
		Values:             dialect.State(s.GetValues()),
		Next:               append([]string{}, s.GetNext()...),
		Tasks:              make([]task, len(s.GetTasks())),
		Interrupts:         interruptsOf(dialect, s.GetInterrupts()),
		Checkpoint:         r.checkpointOf(s.GetCheckpoint()),
		ParentCheckpoint:   r.checkpointOf(s.GetParent()),
		CheckpointID:       orNull(s.GetCheckpoint().GetId()),
		ParentCheckpointID: orNull(s.GetParent().GetId()),
	}
	if s.GetCreatedAt() != nil {
		shown.CreatedAt = new(s.GetCreatedAt().AsTime())
	}
	for i, t := range s.GetTasks() {
		shown.Tasks[i] = task{
			ID:         t.GetId(),
			Name:       t.GetNode(),
			Path:       []string{"__pregel_pull", t.GetNode()},
			Error:      orNull(publicText(t.GetError())),
			Interrupts: interruptsOf(dialect, t.GetInterrupts()),
			Result:     dialect.State(t.GetResult()),
		}
		if t.GetCheckpointNs() != "" {
			shown.Tasks[i].Checkpoint = r.checkpointOf(&pb.CheckpointRef{Ns: t.GetCheckpointNs()})
		}
		shown.Tasks[i].State, err = r.show(t.GetState())
		if err != nil {
			return nil, err
		}
	}
	shown.Metadata, err = r.metadata(s)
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
	return c.stateReader().show(read.GetState())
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

type stateUpdate struct {
	Values       raw         `json:"values"`
	AsNode       string      `json:"as_node"`
	Checkpoint   *checkpoint `json:"checkpoint"`
	CheckpointID string      `json:"checkpoint_id"`
}

// saved names a new checkpoint, in the forms of both the Python client and the JavaScript one.
type saved struct {
	Checkpoint   *checkpoint `json:"checkpoint"`
	Configurable *checkpoint `json:"configurable"`
	CheckpointID string      `json:"checkpoint_id"`
}

// graphOf names the graph of a thread that has run, or that was created for one.
func graphOf(t *pb.Thread) string {
	return cmp.Or(t.GetGraph(), dict(t.GetMetadata()).text("graph_id"))
}

func (c *call) updateState(body *stateUpdate) (saved, error) {
	t, err := c.findThread(c.threadID())
	if err != nil {
		return saved{}, err
	}
	if graphOf(t) == "" {
		return saved{}, invalid("the thread has no graph yet; run one on it, or set graph_id in its metadata")
	}
	dialect, err := c.dialect(t.GetId(), graphOf(t), t.GetVersion())
	values, badValues := writesOf("values", body.Values)
	err = cmp.Or(err, badValues)
	if err != nil {
		return saved{}, err
	}
	source, err := c.sourceFor(t, dialect)
	if err != nil {
		return saved{}, err
	}
	updated, err := c.Coordinator.UpdateState(c.ctx, &pb.UpdateStateRequest{
		Filter:     c.writeFilter(),
		BuiltFrom:  source,
		Namespace:  c.namespace,
		ThreadId:   t.GetId(),
		Graph:      graphOf(t),
		Values:     dialect.Writes(values),
		AsNode:     body.AsNode,
		Checkpoint: body.Checkpoint.ref(body.CheckpointID),
	})
	made := c.checkpointOf(updated.GetCheckpoint())
	return saved{made, made, updated.GetCheckpoint().GetId()}, err
}

// sourceFor gives what a factory builds from, should the thread have kept no settings: the user, and
// the settings of the graph's own assistant.
func (c *call) sourceFor(t *pb.Thread, dialect *langchain.Dialect) (*pb.BuildSettings, error) {
	source := &pb.BuildSettings{User: c.user}
	if !dialect.Unbuilt {
		return source, nil
	}
	found, err := c.findAssistant(graphOf(t))
	if err != nil {
		return nil, err
	}
	g, err := c.graphSpec("", found.GetGraph(), "")
	if err != nil {
		return nil, err
	}
	settings := &pb.RunRequest{}
	err = c.addSettings(settings, &runCreation{}, found, g)
	source.Config = settings.GetConfig()
	source.Context = settings.GetContext()
	return source, err
}

// writesOf reads an object keyed by channel, which may come as a list of [channel, value] pairs.
func writesOf(name string, given raw) ([]byte, error) {
	if !present(given) {
		return nil, nil
	}
	if given[0] != '[' {
		return given, nil
	}
	var members []jsontext.Member
	for _, pair := range jsontext.Items(given) {
		parts := jsontext.Items(pair)
		if pair[0] != '[' || len(parts) != 2 || parts[0][0] != '"' {
			return nil, invalid("%s must be an object keyed by channel, or a list of [channel, value] pairs", name)
		}
		channel, _ := jsontext.Unquote(parts[0])
		members = append(members, jsontext.Member{Key: channel, Value: parts[1]})
	}
	writes := jsontext.Object(members...)
	if len(jsontext.Members(writes)) < len(members) {
		return nil, invalid("%s may write each channel once", name)
	}
	return writes, nil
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

func (c *call) history(body *historyQuery) ([]*state, error) {
	before, err := beforeID(body.Before)
	if err != nil {
		return nil, err
	}
	shown := []*state{}
	reader := c.stateReader()
	size := 0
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
	for s, err := range states {
		if err != nil {
			return nil, err
		}
		one, err := reader.show(s)
		if err == nil && body.Metadata.in(one.Metadata) {
			shown = append(shown, one)
			size += proto.Size(s) + len(one.Metadata)
			err = checkReplySize(size)
		}
		if err != nil || len(shown) == limit {
			return shown, err
		}
	}
	return shown, c.requireThread()
}

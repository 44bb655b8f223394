package view

import (
	"cmp"
	"context"
	"math"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// pageBytes ends a page of history early.
	pageBytes = 8 << 20
	// suggestedCheckpoints is how many ids an error offers in place of one that was not found.
	suggestedCheckpoints = 5
	// noRun is the start id for a read of pending tasks that wants no run's calls.
	noRun = 0
)

// resultsMode says how a state shows the tasks that have finished since its checkpoint.
type resultsMode int

const (
	// unmerged leaves them among the next tasks, and their writes out of the values.
	unmerged resultsMode = iota
	merged
)

// Reader reads one thread for one call.
type Reader struct {
	threadID string
	thread   *records.Thread
	loader   *records.Loader
	graphs   *registry.Registry
}

// NewReader opens a thread, which need not exist.
func NewReader(db *records.DB, graphs *registry.Registry, namespace, threadID string) *Reader {
	thread := db.Thread(records.AddressOf(namespace, threadID))
	return &Reader{threadID, thread, thread.Loader(), graphs}
}

// Find returns the checkpoint that ref names. It gives nil only for the newest of a thread with none.
func Find(ctx context.Context, thread *records.Thread, ref *pb.CheckpointRef) (*recordpb.Checkpoint, error) {
	id := records.ParseHex(ref.GetId())
	if id != 0 || ref.GetId() == "" {
		record, err := thread.Checkpoint(ctx, ref.GetNs(), id)
		if record != nil || err != nil || id == 0 && ref.GetNs() == "" {
			return record, err
		}
	}
	recent, _, err := thread.History(ctx, ref.GetNs(), math.MaxUint64, suggestedCheckpoints)
	if err != nil {
		return nil, err
	}
	if len(recent) == 0 && ref.GetNs() != "" {
		return nil, fault.New(fault.NotFound,
			"the thread has no checkpoint in %.300q; a subgraph's task gives its checkpoint_ns", ref.GetNs())
	}
	var ids []string
	for _, record := range recent {
		ids = append(ids, records.Hex(record.GetId()))
	}
	return nil, fault.New(fault.NotFound,
		"the thread has no checkpoint %.40q; the newest in its history are %s", ref.GetId(), spec.List(ids))
}

// graphOf returns the graph that saved a checkpoint.
func (r *Reader) graphOf(ctx context.Context, record *recordpb.Checkpoint) (*spec.Graph, error) {
	g, err := r.graphs.InThread(ctx, r.thread, record.GetGraph(), record.GetVersion())
	if err != nil {
		return nil, err
	}
	g = g.At(record.GetPath())
	if g == nil {
		return nil, fault.New(fault.CorruptRecord,
			"checkpoint %s belongs to a subgraph that its graph does not have", records.Hex(record.GetId()))
	}
	return g, nil
}

// State returns the state at a checkpoint. The newest, when not asked for by id, includes the
// writes of finished tasks.
func (r *Reader) State(ctx context.Context, ref *pb.CheckpointRef, subgraphs bool) (*pb.State, error) {
	record, err := Find(ctx, r.thread, ref)
	if record == nil {
		return &pb.State{Values: []byte("{}")}, err
	}
	pending, err := r.thread.Pending(ctx, record.GetId(), noRun)
	if err != nil {
		return nil, err
	}
	results := unmerged
	if ref.GetId() == "" {
		results = merged
	}
	state, err := r.state(ctx, ref.GetNs(), record, pending, results)
	if err != nil || !subgraphs {
		return state, err
	}
	for _, task := range state.GetTasks() {
		if task.GetCheckpointNs() == "" {
			continue
		}
		task.State, err = r.State(ctx, &pb.CheckpointRef{Ns: task.GetCheckpointNs()}, subgraphs)
		// A subgraph that has not started has no state.
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	return state, nil
}

func (r *Reader) state(
	ctx context.Context, ns string, record *recordpb.Checkpoint, pending records.Pending, results resultsMode,
) (*pb.State, error) {
	g, err := r.graphOf(ctx, record)
	if err != nil {
		return nil, err
	}
	c, err := r.loader.Checkpoint(ctx, record)
	if err != nil {
		return nil, err
	}
	state := &pb.State{
		Checkpoint: &pb.CheckpointRef{Ns: ns, Id: records.Hex(record.GetId())}, Step: c.Step, Source: c.Source,
		CreatedAt: timestamppb.New(records.TimeOf(record.GetId())), Graph: g.Name, Version: g.Version,
	}
	if record.GetParent() != 0 {
		state.Parent = &pb.CheckpointRef{Ns: cmp.Or(record.GetParentNs(), ns), Id: records.Hex(record.GetParent())}
	}
	if run, err := uuid.FromBytes(record.GetRunId()); err == nil {
		state.RunId = run.String()
	}
	var finished []*superstep.Result
	for _, planned := range superstep.Plan(g, c) {
		id := records.TaskID(record, planned)
		stored := pending.Tasks[id]
		task := &pb.TaskState{Id: id, Node: planned.Node, Interrupts: stored.GetInterrupts()}
		if g.Nodes[planned.Node].Subgraph != nil {
			task.CheckpointNs = records.ChildNS(ns, planned.Node, id)
		}
		result := records.ResultOf(planned.Node, id, stored)
		if result == nil {
			task.Error = stored.GetError()
		} else {
			task.Result = Writes(g, nil, result.Writes)
		}
		if result != nil && !stored.GetToParent() {
			finished = append(finished, result)
		}
		if result == nil || results == unmerged {
			state.Next = append(state.Next, planned.Node)
		}
		state.Tasks = append(state.Tasks, task)
		state.Interrupts = append(state.Interrupts, task.GetInterrupts()...)
	}
	values := c.Values
	if results == merged && len(finished) > 0 {
		values, err = r.preview(ctx, g, values, finished, pending.Preview)
		if err != nil {
			return nil, err
		}
	}
	state.Values = Render(Select(g, nil, values), AsObject)
	return state, nil
}

// preview merges finished tasks without a worker. What cannot be merged shows as it was.
func (r *Reader) preview(
	ctx context.Context, g *spec.Graph, values superstep.Values, finished []*superstep.Result, stored *recordpb.Preview,
) (superstep.Values, error) {
	loaded, err := r.loader.Values(ctx, stored.GetValues())
	if err != nil {
		return nil, err
	}
	reduced := superstep.Values{}
	for _, v := range loaded {
		reduced[v.Name] = v.Value
	}
	if preview, conflict := superstep.Merge(g, values, finished, reduced); conflict == nil {
		return preview.Values, nil
	}
	return values, nil
}

// History returns a page of checkpoints, newest first.
func (r *Reader) History(ctx context.Context, request *pb.ListHistoryRequest) (*pb.ListHistoryResponse, error) {
	before, err := pageStart(request.GetPageToken())
	if err != nil {
		return nil, err
	}
	ns := request.GetCheckpointNs()
	page, more, err := r.thread.History(ctx, ns, before, records.PageSize(request.GetLimit()))
	if err != nil {
		return nil, err
	}
	response := &pb.ListHistoryResponse{}
	size := 0
	for i, record := range page {
		var pending records.Pending
		if i == 0 && request.GetPageToken() == "" {
			pending, err = r.thread.Pending(ctx, record.GetId(), noRun)
			if err != nil {
				return nil, err
			}
		}
		if request.GetWithoutValues() {
			record.Values = nil
		}
		state, err := r.state(ctx, ns, record, pending, unmerged)
		if err != nil {
			return nil, err
		}
		if request.GetWithoutValues() {
			state.Values = nil // it holds the channels' initial values
		}
		response.States = append(response.States, state)
		response.NextPageToken = state.GetCheckpoint().GetId()
		size += len(state.GetValues())
		if size > pageBytes {
			return response, nil
		}
	}
	if !more {
		response.NextPageToken = ""
	}
	return response, nil
}

func pageStart(token string) (uint64, error) {
	if token == "" {
		return math.MaxUint64, nil
	}
	if id := records.ParseHex(token); id != 0 {
		return id, nil
	}
	return 0, fault.New(fault.InvalidArgument, "%.40q is neither a checkpoint id nor a page token", token)
}

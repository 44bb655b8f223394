package view

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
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
	// omitted is unmerged with no values, and with none of the results that would take values to read.
	omitted
)

// Reader reads one thread for one call.
type Reader struct {
	threadID string
	thread   *records.Thread
	loader   *records.Loader
	graphs   Graphs
	// ArgOf is the id of a task whose argument State is to show.
	ArgOf string
}

// Graphs finds the versions that a thread names. See registry.Registry.
type Graphs interface {
	InThread(ctx context.Context, thread *records.Thread, name, version string) (*spec.Graph, error)
}

// NewReader opens a thread, which need not exist.
func NewReader(db *records.DB, graphs Graphs, namespace, threadID string) *Reader {
	return ReaderOf(db.Thread(records.AddressOf(namespace, threadID)), graphs, threadID)
}

// ReaderOf reads a table that has been opened.
func ReaderOf(thread *records.Thread, graphs Graphs, threadID string) *Reader {
	return &Reader{threadID: threadID, thread: thread, loader: thread.Loader(), graphs: graphs}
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
	if record, err := thread.Aliased(ctx, ref.GetNs(), ref.GetId()); record != nil || err != nil {
		return record, err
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
	return rereading(r, func() (*pb.State, error) { return r.stateAt(ctx, ref, subgraphs) })
}

func (r *Reader) stateAt(ctx context.Context, ref *pb.CheckpointRef, subgraphs bool) (*pb.State, error) {
	record, err := Find(ctx, r.thread, ref)
	if record == nil || records.IsBlank(record) {
		return &pb.State{Values: []byte("{}")}, err
	}
	at := moment{ns: ref.GetNs(), record: record, results: merged}
	at.pending, err = r.thread.Pending(ctx, records.StepID(record), noRun)
	if err != nil {
		return nil, err
	}
	if ref.GetId() != "" {
		at.results = unmerged
		at.successor, err = r.successor(ctx, at.ns, record)
		if err != nil {
			return nil, err
		}
	}
	state, err := r.state(ctx, at)
	if err != nil {
		return nil, err
	}
	if ref.GetNs() == "" && ref.GetId() == "" {
		state.Stamp = Stamp(record, at.pending.Tasks)
	}
	if !subgraphs {
		return state, nil
	}
	for _, task := range state.GetTasks() {
		if task.GetCheckpointNs() == "" {
			continue
		}
		task.State, err = r.stateAt(ctx, &pb.CheckpointRef{Ns: task.GetCheckpointNs()}, subgraphs)
		// A subgraph that has not started has no state.
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	return state, nil
}

// successor reads the checkpoint after another, with the results that were merged into it. It may give nil.
func (r *Reader) successor(ctx context.Context, ns string, record *recordpb.Checkpoint) (*recordpb.Checkpoint, error) {
	successor, err := r.thread.Successor(ctx, ns, record.GetId())
	if err != nil || successor.GetParent() != record.GetId() {
		return nil, err
	}
	return successor, r.loader.SpellWrites(ctx, successor)
}

// moment is a checkpoint with what is stored about the tasks that follow it.
type moment struct {
	ns     string
	record *recordpb.Checkpoint
	// successor may be nil. Its tasks' writes have been spelled out, unless results is omitted.
	successor *recordpb.Checkpoint
	pending   records.Pending
	results   resultsMode
	briefArgs bool
}

func (r *Reader) state(ctx context.Context, at moment) (*pb.State, error) {
	record := at.record
	g, err := r.graphOf(ctx, record)
	if err != nil {
		return nil, err
	}
	c := records.ScheduleOf(record)
	if at.results != omitted {
		c, err = r.loader.Checkpoint(ctx, record)
	} else if at.briefArgs {
		c, err = r.loader.Schedule(ctx, record)
	}
	if err != nil {
		return nil, err
	}
	state := identity(at.ns, record)
	state.Graph = g.Name
	state.Version = g.Version
	if g.Spec.GetInvoked() {
		state.Invoked = new(g.Spec.GetRevision())
	}
	tasks := newTaskViewer(g, at, c)
	var finished []*superstep.Result
	for _, planned := range superstep.Plan(g, c) {
		task, result := tasks.planned(planned)
		if result != nil {
			finished = append(finished, result)
		}
		if planned.Send != superstep.ByName && task.GetId() == r.ArgOf {
			task.Arg = c.Sends[planned.Send].Arg.Bytes()
		} else if planned.Send != superstep.ByName && at.briefArgs {
			task.Arg = abridge(c.Sends[planned.Send].Arg.Bytes(), briefDepth)
		}
		if !tasks.isDone(task.GetId()) || at.results != merged {
			state.Next = append(state.Next, planned.Node)
		}
		state.Tasks = append(state.Tasks, task)
		state.Interrupts = append(state.Interrupts, task.GetInterrupts()...)
	}
	values := c.Values
	if at.results == merged && len(finished) > 0 {
		values, err = r.preview(ctx, g, values, finished, at.pending.Preview)
		if err != nil {
			return nil, err
		}
	}
	if at.results != omitted {
		state.Values = Render(Select(g, nil, values), AsObject)
	}
	return state, nil
}

// identity is the part of a state that says which checkpoint it is.
func identity(ns string, record *recordpb.Checkpoint) *pb.State {
	state := &pb.State{
		Checkpoint: &pb.CheckpointRef{Ns: ns, Id: records.Hex(record.GetId())},
		Step:       record.GetStep(),
		Source:     record.GetSource(),
		CreatedAt:  timestamppb.New(records.TimeOf(record.GetId())),
		Alias:      records.Original(record).GetAlias(),
		Metadata:   records.Original(record).GetMetadata(),
		Decider:    records.Original(record).GetDecider(),
	}
	if parent := ShownParent(record); parent != 0 {
		state.Parent = &pb.CheckpointRef{Ns: cmp.Or(record.GetParentNs(), ns), Id: records.Hex(parent)}
	}
	if run, err := uuid.FromBytes(record.GetRunId()); err == nil {
		state.RunId = run.String()
	}
	state.Around = Around(ns, record)
	return state
}

// ShownParent is the id of the checkpoint that history shows before another, or 0.
func ShownParent(record *recordpb.Checkpoint) uint64 {
	if brief := record.GetBrief(); brief != nil {
		return brief.GetParent()
	}
	return record.GetParent()
}

// Around lists the checkpoints of the graphs that a nested one has run inside, outermost first.
func Around(ns string, record *recordpb.Checkpoint) []*pb.CheckpointRef {
	var around []*pb.CheckpointRef
	caller, hasCaller := records.CallerOf(records.InvocationOf(ns, record))
	for hasCaller {
		around = slices.Insert(around, 0, &pb.CheckpointRef{Ns: caller.NS, Id: records.Hex(caller.Checkpoint)})
		caller, hasCaller = records.CallerOf(caller.NS)
	}
	return around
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

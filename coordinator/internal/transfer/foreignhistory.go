package transfer

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxForeignText bounds the ids and names that come from a source.
const maxForeignText = 16 << 10

// foreignHistory turns a foreign thread's checkpoints into the records that runs would have left. It keeps the state
// only of those that are likely to have a successor.
type foreignHistory struct {
	staging *staging
	table   *records.Thread
	graphs  *foreignGraphs
	allowed *limits.Limits
	// steps and tasks go by the source's ids.
	steps map[string]*foreignStep
	tasks map[string]*foreignTask
	// newest holds the last step of each namespace.
	newest map[string]*foreignStep
	// askers holds, by question, the innermost task that has raised it, of those that the mesh will run itself.
	askers map[string]*foreignTask
	lastID uint64
	// lastEnded is the state in which the latest nested graph ended, which the graph around it often repeats.
	lastEnded *superstep.Checkpoint
}

// foreignStep is a checkpoint, with the superstep that follows it.
type foreignStep struct {
	ns     string
	graph  *spec.Graph
	record *recordpb.Checkpoint
	// state may be nil, and is then read again if it is needed.
	state *superstep.Checkpoint
	// caller is the task that the graph ran inside. It is nil at the top, and may be for a lasting graph.
	caller *foreignTask
	// planned lists its own tasks. unsaved holds, by id, the records that have not been written or merged.
	planned []*foreignTask
	unsaved map[string]*recordpb.Task
}

func newForeignHistory(staged *staging, allowed *limits.Limits) *foreignHistory {
	table := staged.store.DB.Staged(staged.address, staged.tableName())
	table.Now = time.Now()
	return &foreignHistory{
		staging:   staged,
		table:     table,
		graphs:    &foreignGraphs{registry: staged.store.Graphs, table: table, compiled: map[graphUse]*spec.Graph{}},
		allowed:   allowed,
		steps:     map[string]*foreignStep{},
		tasks:     map[string]*foreignTask{},
		newest:    map[string]*foreignStep{},
		askers:    map[string]*foreignTask{},
		lastEnded: superstep.Empty(),
	}
}

// checkTime refuses a time that an id or an index cannot hold.
func checkTime(what string, t *timestamppb.Timestamp) error {
	if !t.IsValid() || t.GetSeconds() <= 0 || t.AsTime().Year() > 2200 {
		return fault.New(fault.InvalidArgument, "%s needs a time between 1970 and 2200", what)
	}
	return nil
}

func (h *foreignHistory) add(ctx context.Context, sent *pb.ForeignCheckpoint) error {
	step, err := h.identify(sent)
	if err != nil {
		return err
	}
	if err := h.place(ctx, step, sent); err != nil {
		return err
	}
	parent, err := h.parentOf(ctx, step, sent.GetContents().GetParentId())
	if err != nil {
		return err
	}
	step.state, err = validate.Invoked(step.graph, sent.GetContents(), &quote.Reader{}, parent.state, h.allowed)
	if err != nil {
		return err
	}
	h.shareValues(step, parent)
	h.save(step, parent)
	if err := h.addTasks(step, sent); err != nil {
		return err
	}
	if step.ns != "" && len(step.planned) == 0 {
		h.lastEnded = step.state
		step.state = nil
	}
	return h.flushIfFull(ctx)
}

// identify starts a step's record.
func (h *foreignHistory) identify(sent *pb.ForeignCheckpoint) (*foreignStep, error) {
	alias := sent.GetContents().GetAlias()
	if alias == "" || h.steps[alias] != nil {
		return nil, fault.New(fault.InvalidArgument, "it needs an id of its own")
	}
	var check validate.Checker
	check.Add(validate.Metadata(&sent.Metadata))
	check.Add(checkTime("it", sent.GetCreatedAt()))
	check.Size("its namespace", len(sent.GetSuffix())+len(sent.GetLastingNs()), maxForeignText)
	if check.Err() != nil {
		return nil, check.Err()
	}
	made := cmp.Or(records.IDOfAlias(alias), uint64(sent.GetCreatedAt().AsTime().UnixNano()))
	h.lastID = max(made, h.lastID+1)
	record := &recordpb.Checkpoint{
		Id: h.lastID,
		// It is the same in each import of the thread, so its tasks keep their ids when it catches up.
		Salt:     xxhash.Sum64String(h.table.Namespace + "/" + h.table.Key + "/" + alias),
		Alias:    alias,
		Notes:    sent.GetContents().GetNotes(),
		Metadata: sent.GetMetadata(),
	}
	return &foreignStep{record: record, unsaved: map[string]*recordpb.Task{}}, nil
}

// place finds a step's graph and its namespace.
func (h *foreignHistory) place(ctx context.Context, step *foreignStep, sent *pb.ForeignCheckpoint) (err error) {
	step.caller = h.tasks[sent.GetCaller()]
	switch {
	case sent.GetCaller() != "" && step.caller == nil:
		return fault.New(fault.InvalidArgument, "it comes before the task that it ran inside")
	case step.caller == nil && sent.GetLastingNs() == "":
		step.graph, err = h.graphs.at(ctx, sent.GetGraph(), nil)
		return err
	case sent.Graph != nil:
		return h.placeInvoked(ctx, step, sent)
	case step.caller == nil || step.caller.step.graph.Nodes[step.caller.node].Subgraph == nil:
		return fault.New(fault.InvalidArgument, "it names no graph, and its task is no subgraph")
	}
	step.graph = step.caller.step.graph.Nodes[step.caller.node].Subgraph
	step.ns = step.caller.childNS()
	step.caller.recorded().ChildNs = step.ns
	return nil
}

func (h *foreignHistory) placeInvoked(ctx context.Context, step *foreignStep, sent *pb.ForeignCheckpoint) (err error) {
	suffix := sent.GetSuffix()
	if strings.Contains(suffix+sent.GetLastingNs(), ":") || suffix != "" && suffix[0] != '|' {
		return fault.New(fault.InvalidArgument, "its suffix or its lasting namespace is malformed")
	}
	step.ns = sent.GetLastingNs()
	around := h.newest[""]
	if step.caller != nil {
		around = step.caller.step
		invocation := step.caller.childNS() + suffix
		if step.ns == "" {
			step.ns = invocation
		} else {
			step.record.Invocation = invocation
		}
	}
	if len(records.Segments(records.InvocationOf(step.ns, step.record))) > spec.MaxDepth {
		return fault.New(fault.LimitExceeded, "graphs nest deeper than the limit of %d", spec.MaxDepth)
	}
	// A source that saves only when a run ends has a lasting graph's checkpoints before any of the thread's own.
	const firstGraph = 0
	if around == nil {
		around = &foreignStep{}
		around.graph, err = h.graphs.at(ctx, firstGraph, nil)
	}
	if err == nil {
		step.graph, err = h.graphs.at(ctx, sent.GetGraph(), around.graph)
	}
	return err
}

// parentOf gives the step before another, with its state. For a first step, that is one with no record.
func (h *foreignHistory) parentOf(ctx context.Context, step *foreignStep, alias string) (_ *foreignStep, err error) {
	if alias == "" {
		return &foreignStep{state: superstep.Empty()}, nil
	}
	parent := h.steps[alias]
	if parent == nil || parent.ns != step.ns {
		return nil, fault.New(fault.InvalidArgument, "its parent does not come before it in its namespace")
	}
	if parent.state == nil {
		parent.state, err = h.table.Loader().Checkpoint(ctx, parent.record)
	}
	return parent, err
}

// shareValues has a step's new values build on those of the graphs around it and inside it, as they do in a run.
func (h *foreignHistory) shareValues(step, parent *foreignStep) {
	stored := slices.Concat(records.Sources(parent.state), records.Sources(h.lastEnded))
	if step.caller != nil && step.caller.step.state != nil {
		stored = append(stored, records.Sources(step.caller.step.state)...)
	}
	step.state.BuildOn(stored)
}

func (h *foreignHistory) save(step, parent *foreignStep) {
	record := step.record
	record.Parent = parent.record.GetId()
	record.Graph = step.graph.Name
	record.Version = step.graph.Version
	record.Path = step.graph.Path
	record.Invoked = step.graph.Spec.GetInvoked()
	before := h.newest[step.ns]
	if before == parent {
		record.Merged = h.merge(parent, step.state)
	}
	h.table.SaveCheckpoint(step.ns, record, step.state)
	record.Merged = nil
	record.Metadata = nil
	parent.state = nil
	if before != nil {
		before.state = nil
	}
	h.steps[record.GetAlias()] = step
	h.newest[step.ns] = step
}

// end writes the tasks that have not been merged, and all else that is left.
func (h *foreignHistory) end(ctx context.Context) error {
	for _, step := range h.steps {
		for id, record := range step.unsaved {
			h.nameAskers(step, record)
			h.table.SaveTask(step.record.GetId(), step.record.GetId(), id, record, nil)
		}
		if err := h.flushIfFull(ctx); err != nil {
			return err
		}
	}
	return h.flush(ctx)
}

func (h *foreignHistory) flushIfFull(ctx context.Context) error {
	if h.table.Gathered() < rpc.BatchBytes {
		return nil
	}
	return h.flush(ctx)
}

func (h *foreignHistory) flush(ctx context.Context) error {
	return h.staging.commit(ctx, h.table.Take())
}

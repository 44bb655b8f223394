package draft

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// Way leads from a checkpoint to a graph that runs inside one of its tasks.
type Way struct {
	Task superstep.Task
	// Holders lists the tasks that the graph runs inside: that one, and then the calls or the invocation in between.
	Holders []Holder
	// caller is how the graph's namespace names the last of them that is a task.
	caller records.Caller
}

// Holder is a task on a way.
type Holder struct {
	ID string
	// Record may be nil.
	Record *recordpb.Task
}

// enter finds the way from one level to the next, and returns the graph there.
func (t *Thread) enter(outer, inner *Level) (*spec.Graph, error) {
	tasks, err := t.everyTask(outer)
	if err != nil {
		return nil, err
	}
	way := &outer.Way
	way.caller, _ = records.CallerOf(records.InvocationOf(inner.NS, inner.Record)) // climb has checked it
	id := way.caller.TaskID
	if inner.Record.GetInvoked() {
		invocation := records.InvocationID(way.caller)
		way.Holders = []Holder{{invocation, tasks[invocation]}}
	}
	for len(way.Holders) < spec.MaxDepth && tasks[id].GetCaller() != "" {
		way.Holders = slices.Insert(way.Holders, 0, Holder{id, tasks[id]})
		id = tasks[id].GetCaller()
	}
	way.Holders = slices.Insert(way.Holders, 0, Holder{id, tasks[id]})

	plan := superstep.Plan(outer.Graph, outer.State)
	isHolder := func(task superstep.Task) bool { return records.TaskID(outer.Record, task) == id }
	position := slices.IndexFunc(plan, isHolder)
	if position < 0 {
		return nil, fault.New(fault.InvalidArgument, "the thread does not say which task ran the graph in %.300q, as "+
			"when an earlier release stored it; it can be read, but not edited or replayed on its own", inner.NS)
	}
	way.Task = plan[position]
	subgraph := outer.Graph.Nodes[way.Task.Node].Subgraph
	if subgraph != nil && len(way.Holders) == 1 {
		return subgraph, nil
	}
	if inner.Record.GetInvoked() || spec.IsShape(inner.Record.GetVersion()) {
		return t.graphOf(inner.Record, outer.Graph)
	}
	return t.CalledGraph(Wish{}, inner.NS, inner.Record, nil)
}

// everyTask reads the records of the tasks that follow a level, whether or not they have been merged.
func (t *Thread) everyTask(level *Level) (map[string]*recordpb.Task, error) {
	tasks, err := t.Tasks(level.Record)
	if err != nil {
		return nil, err
	}
	successor, err := t.table.Successor(t.ctx, level.NS, level.Record.GetId())
	records.AddMerged(tasks, level.Record, successor)
	return tasks, err
}

// MergedAfter gives the state that the tasks after a level have led to, if a run has finished them all or an edit has
// stood in for them all. Otherwise it gives nil.
func (t *Thread) MergedAfter(level *Level) (*superstep.Checkpoint, error) {
	if level.Record == nil {
		return nil, nil
	}
	successor, err := t.table.Successor(t.ctx, level.NS, level.Record.GetId())
	if successor.GetParent() != level.Record.GetId() {
		return nil, err
	}
	successor = records.Original(successor)
	planned := len(superstep.Plan(level.Graph, level.State))
	isEdit := successor.GetSource() == superstep.SourceUpdate
	isStoodInFor := isEdit && planned > 0 && len(successor.GetMerged()) == planned
	if successor.GetSource() != superstep.SourceLoop && !isStoodInFor {
		return nil, nil
	}
	return t.Load(successor)
}

// Branch starts a new branch from the levels above the origin's target. It returns the checkpoint that is to follow
// the target there, to which the caller adds a state. startID is that of the run or the edit, and runID is nil for an
// edit.
func (t *Thread) Branch(origin *Origin, startID uint64, runID []byte) (Checkpoint, error) {
	// The namespace of the next level, and the one that it would have if it were not lasting.
	var ns, invocation string
	for depth, l := range origin.Levels {
		if err := t.Rewind(origin, l); err != nil {
			return Checkpoint{}, err
		}
		fork := l.Successor()
		fork.NS = ns
		fork.Record.ParentNs = l.NS
		fork.Record.RunId = runID
		if l.Record.GetInvocation() != "" {
			fork.Record.Invocation = invocation
		}
		if l == origin.Target() {
			return fork, nil
		}
		fork.State = superstep.Fork(l.State)
		l.State = fork.State
		l.Record = t.Save(fork)
		ns, invocation = t.retrace(l, ns, origin.Levels[depth+1], startID)
	}
	panic("an origin has no levels")
}

// Successor is a checkpoint that is to follow the level's in its namespace. The caller adds a state.
func (l *Level) Successor() Checkpoint {
	record := &recordpb.Checkpoint{
		Parent:     l.Record.GetId(),
		Notes:      l.Record.GetNotes(),
		Invocation: l.Record.GetInvocation(),
	}
	return Checkpoint{NS: l.NS, Graph: l.Graph, Record: record}
}

// Rewind makes the graphs that remember their invocations forget those that came after a level, from which a branch
// starts. The origin's own levels are left to Branch.
func (t *Thread) Rewind(origin *Origin, l *Level) error {
	var own []string
	for _, level := range origin.Levels {
		own = append(own, level.NS)
	}
	return t.table.RewindLasting(t.ctx, l.Record.GetId(), own, t.config.Random)
}

// retrace follows a level's way from its new checkpoint, which is in ns. It stores the holders that lead on, and gives
// the new namespace of the inner level, and that of its invocation.
func (t *Thread) retrace(l *Level, ns string, inner *Level, startID uint64) (innerNS, invocation string) {
	checkpoint := l.Record.GetId()
	old := l.Way.Holders
	isInvoked := inner.Record.GetInvoked()
	if isInvoked {
		old = old[:len(old)-1]
	}
	holders := []Holder{{records.TaskID(l.Record, l.Way.Task), &recordpb.Task{Retries: old[0].Record.GetRetries()}}}
	name := l.Way.Task.Node
	for _, call := range old[1:] {
		callerID := holders[len(holders)-1].ID
		record := &recordpb.Task{Caller: callerID, Name: call.Record.GetName(), Key: call.Record.GetKey()}
		holders = append(holders, Holder{records.CallID(checkpoint, callerID, name, record.GetKey()), record})
		name = record.GetName()
	}
	last := holders[len(holders)-1]
	invocation = records.ChildNS(ns, name, last.ID) + l.Way.caller.Suffix
	innerNS = invocation
	if inner.Record.GetInvocation() != "" {
		innerNS = inner.NS
	}
	if isInvoked {
		caller, _ := records.CallerOf(invocation)
		record := &recordpb.Task{Caller: last.ID, Name: inner.Graph.Spec.GetRevision(), Invocation: true}
		last = Holder{records.InvocationID(caller), record}
		holders = append(holders, last)
	}
	last.Record.ChildNs = innerNS
	// A subgraph's node needs no record, since its namespace follows from its id.
	if len(holders) > 1 {
		for _, holder := range holders {
			t.SaveTask(l.Record, startID, holder.ID, holder.Record, nil)
		}
	}
	return innerNS, invocation
}

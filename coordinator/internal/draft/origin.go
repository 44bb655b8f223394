package draft

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Origin is the checkpoint that a run or a state edit starts from, with those above it if it is in a nested graph.
type Origin struct {
	// Levels has the top-level checkpoint first.
	Levels []*Level
	// Live says that each level is the newest in its namespace.
	Live bool
	// LiveAbove says that the target is in a nested graph, and each other level is the newest in its namespace.
	LiveAbove bool
	// Past says that the target is the end of a nested graph whose task is over. The only other level is then the
	// thread's newest checkpoint, which has no way to it. See Wanted.MayBePast.
	Past bool
	// Migrations lists those that the thread needs first. If there are any, the origin has only its top level, and
	// must be located again with what they give.
	Migrations []*pb.Migration
}

// Level is one checkpoint of an origin.
type Level struct {
	NS    string
	Graph *spec.Graph
	// Record is nil on a thread that has no checkpoint.
	Record *recordpb.Checkpoint
	State  *superstep.Checkpoint
	// Way leads to the next level.
	Way Way
}

// Top is the level of the thread's own graph.
func (o *Origin) Top() *Level { return o.Levels[0] }

// Target is the checkpoint that was asked for.
func (o *Origin) Target() *Level { return o.Levels[len(o.Levels)-1] }

// Above is every level but the target.
func (o *Origin) Above() []*Level { return o.Levels[:len(o.Levels)-1] }

// HasReturned reports whether the target is in a nested graph, and a task that it ran inside has finished.
func (o *Origin) HasReturned() bool {
	hasFinished := func(h Holder) bool {
		return h.Record.GetStatus() == recordpb.TaskStatus_TASK_STATUS_DONE && !h.Record.GetInvocation()
	}
	return slices.ContainsFunc(o.Above(), func(l *Level) bool {
		return slices.ContainsFunc(l.Way.Holders, hasFinished)
	})
}

// NeedsBuild reports whether the graph is a factory. Then the origin has only its top level, with no state, and must
// be located again with the shape that the factory builds.
func (o *Origin) NeedsBuild() bool { return o.Top().Graph.Spec.GetFactory() }

// Wanted describes an origin.
type Wanted struct {
	// Graph may be empty, for the one that the thread last ran.
	Graph string
	// Checkpoint may be nil, for the newest.
	Checkpoint *pb.CheckpointRef
	// NewInput asks for the graph's current version, and not the checkpoint's.
	NewInput bool
	// Version is the one that the caller has asked for, or empty.
	Version string
	// Chosen is the graph that an earlier origin had, or what its factory has built, or nil.
	Chosen *spec.Graph
	// Migrated is what that origin's migrations have given, or nil.
	Migrated *Migrated
	// MayBePast says that no branch is wanted from the end of a nested graph whose task is over.
	MayBePast bool
}

// Locate finds an origin, and the version of the graph to run there. It changes nothing.
func (t *Thread) Locate(wanted Wanted) (*Origin, error) {
	origin, err := t.climb(wanted)
	if err != nil {
		return nil, err
	}
	top := origin.Top()
	top.Graph, err = t.graphFor(wanted, top.Record)
	if err != nil {
		return nil, err
	}
	if origin.NeedsBuild() {
		origin.Levels = origin.Levels[:1]
		return origin, nil
	}
	for depth, level := range origin.Levels {
		switch {
		case depth > 0 && origin.Past:
			level.Graph, err = t.pastGraph(level.Record, top.Graph)
		case depth > 0:
			level.Graph, err = t.enter(origin.Levels[depth-1], level)
		}
		if err != nil {
			return nil, err
		}
		level.State, err = t.Load(level.Record)
		if err == nil && depth == 0 {
			err = t.moveTop(origin, wanted)
		}
		if err != nil {
			return nil, err
		}
		if len(origin.Migrations) > 0 {
			origin.Levels = origin.Levels[:1]
			break
		}
	}
	return origin, nil
}

// climb finds the records of an origin's levels, from the target up.
func (t *Thread) climb(wanted Wanted) (*Origin, error) {
	origin := &Origin{Live: true}
	ns := wanted.Checkpoint.GetNs()
	id := wanted.Checkpoint.GetId()
	for {
		record, isNewest, err := t.find(ns, id)
		if err != nil {
			return nil, err
		}
		origin.Levels = slices.Insert(origin.Levels, 0, &Level{NS: ns, Record: record})
		origin.Live = origin.Live && isNewest
		if len(origin.Levels) > 1 {
			origin.LiveAbove = isNewest && (origin.LiveAbove || len(origin.Levels) == 2)
		}
		if ns == "" {
			return origin, nil
		}
		caller, hasCaller := records.CallerOf(records.InvocationOf(ns, record))
		if !hasCaller || len(origin.Levels) > spec.MaxDepth {
			return nil, fault.New(fault.NotFound, "the thread has no checkpoint of a graph in %.300q", ns)
		}
		if wanted.MayBePast && origin.Live && len(origin.Levels) == 1 {
			origin.Past, err = t.isPast(record, caller)
			if origin.Past || err != nil {
				origin.Levels = slices.Insert(origin.Levels, 0, &Level{Record: t.head})
				return origin, err
			}
		}
		ns = caller.NS
		id = records.Hex(caller.Checkpoint)
	}
}

// isPast reports whether a nested graph's newest checkpoint is its end, and the graph around it has gone on.
func (t *Thread) isPast(record *recordpb.Checkpoint, caller records.Caller) (bool, error) {
	g, err := t.graphOf(record, nil)
	if err != nil || len(superstep.Plan(g, records.ScheduleOf(record))) > 0 {
		return false, err
	}
	around, err := t.Newest(caller.NS)
	return records.StepID(around) != caller.Checkpoint, err
}

// pastGraph returns the graph for an edit of a nested one that has ended. A subgraph is that of the version which the
// thread is now on, if that still has it, since the version that saved the checkpoint may have no workers.
func (t *Thread) pastGraph(record *recordpb.Checkpoint, top *spec.Graph) (*spec.Graph, error) {
	isSubgraph := !record.GetInvoked() && record.GetGraph() == top.Name && len(record.GetPath()) > 0
	if current := top.At(record.GetPath()); isSubgraph && current != nil {
		return current, nil
	}
	return t.graphOf(record, top)
}

// graphOf returns the graph that saved a checkpoint. An invoked one goes to the workers of around, if that is
// not nil, since the thread may have moved to another version.
func (t *Thread) graphOf(record *recordpb.Checkpoint, around *spec.Graph) (*spec.Graph, error) {
	g, err := t.Version(record.GetGraph(), record.GetVersion())
	if err != nil {
		return nil, err
	}
	if record.GetInvoked() && around != nil && around.Name == g.Name {
		return t.CompileInvoked(around, g.Spec)
	}
	if inner := g.At(record.GetPath()); inner != nil {
		return inner, nil
	}
	return nil, fault.New(fault.CorruptRecord,
		"checkpoint %s belongs to a subgraph that its graph does not have", records.Hex(record.GetId()))
}

// find returns a namespace's checkpoint, or its newest if id is empty. That is nil only on a thread that has none.
func (t *Thread) find(ns, id string) (record *recordpb.Checkpoint, isNewest bool, err error) {
	newest, err := t.Newest(ns)
	if err != nil {
		return nil, false, err
	}
	unusedThread := newest == nil && ns == "" && id == ""
	if unusedThread || newest != nil && (id == "" || id == records.Hex(newest.GetId())) {
		return newest, true, nil
	}
	record, err = view.Find(t.ctx, t.table, &pb.CheckpointRef{Ns: ns, Id: id})
	if err != nil || ns != "" {
		return record, record.GetId() == newest.GetId(), err
	}
	record, err = t.afterMigrations(record)
	return record, record.GetId() == newest.GetId(), err
}

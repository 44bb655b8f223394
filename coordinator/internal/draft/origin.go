package draft

import (
	"strings"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Origin is the checkpoint that a run or a state edit starts from, with those above it if it is in a subgraph.
type Origin struct {
	// Levels has the top-level checkpoint first.
	Levels []*Level
	// Live says that each level is the newest in its namespace.
	Live bool
}

// Level is one checkpoint of an origin.
type Level struct {
	NS    string
	Graph *spec.Graph
	// Record is nil on a thread that has no checkpoint.
	Record *recordpb.Checkpoint
	State  *superstep.Checkpoint
	// Into is the task that the next level belongs to.
	Into superstep.Task
}

// Top is the level of the thread's own graph.
func (o *Origin) Top() *Level { return o.Levels[0] }

// Target is the checkpoint that was asked for.
func (o *Origin) Target() *Level { return o.Levels[len(o.Levels)-1] }

// Above is every level but the target.
func (o *Origin) Above() []*Level { return o.Levels[:len(o.Levels)-1] }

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
	// Shape is what the graph's factory has built, or nil.
	Shape *spec.Graph
}

// Locate finds an origin, and the version of the graph to run there. It changes nothing.
func (t *Thread) Locate(wanted Wanted) (*Origin, error) {
	segments := records.Segments(wanted.Checkpoint.GetNs())
	if len(segments) > spec.MaxDepth {
		return nil, fault.New(fault.LimitExceeded,
			"the checkpoint's namespace nests deeper than the limit of %d", spec.MaxDepth)
	}
	origin := &Origin{Live: true}
	for depth := range len(segments) + 1 {
		level := &Level{NS: strings.Join(segments[:depth], "|")}
		id := wanted.Checkpoint.GetId()
		if depth < len(segments) {
			_, _, checkpoint := records.ParseSegment(segments[depth])
			id = records.Hex(checkpoint)
		}
		record, isNewest, err := t.find(level.NS, id)
		if err != nil {
			return nil, err
		}
		level.Record = record
		origin.Live = origin.Live && isNewest

		if depth == 0 {
			level.Graph, err = t.graphFor(wanted, record)
		} else {
			level.Graph, err = origin.Target().enter(segments[depth-1])
		}
		if err != nil {
			return nil, err
		}
		origin.Levels = append(origin.Levels, level)
		if origin.NeedsBuild() {
			break
		}
		level.State, err = t.Load(record)
		if err != nil {
			return nil, err
		}
	}
	return origin, nil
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
	return record, false, err
}

// enter finds the subgraph task that a segment of a namespace names, and makes it the way to the next level.
func (l *Level) enter(segment string) (*spec.Graph, error) {
	node, id, _ := records.ParseSegment(segment)
	for _, task := range superstep.Plan(l.Graph, l.State) {
		inner := l.Graph.Nodes[task.Node].Subgraph
		if inner != nil && task.Node == node && records.TaskID(l.Record, task) == id {
			l.Into = task
			return inner, nil
		}
	}
	return nil, fault.New(fault.InvalidArgument, "%.300q is not a subgraph node's task; a graph that a task called "+
		"can be read, but not edited or replayed on its own", segment)
}

// Branch starts a new branch from the levels above the origin's target. It returns the checkpoint that is to follow
// the target there, to which the caller adds a state. runID is nil for a state edit.
func (t *Thread) Branch(origin *Origin, runID []byte) Checkpoint {
	ns := ""
	successor := func(l *Level) Checkpoint {
		record := &recordpb.Checkpoint{Parent: l.Record.GetId(), ParentNs: l.NS, RunId: runID}
		return Checkpoint{NS: ns, Graph: l.Graph, Record: record}
	}
	for _, l := range origin.Above() {
		fork := successor(l)
		fork.State = superstep.Fork(l.State)
		l.State = fork.State
		l.Record = t.Save(fork)
		ns = records.ChildNS(ns, l.Into.Node, records.TaskID(l.Record, l.Into))
	}
	return successor(origin.Target())
}

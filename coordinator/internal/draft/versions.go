package draft

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Version returns the very version of a graph that the thread names, which may be a shape that it holds.
func (t *Thread) Version(graph, version string) (*spec.Graph, error) {
	return t.config.Graphs.InThread(t.ctx, t.table, graph, version)
}

// Resolve returns the registered version that a thread on the given one runs on. An empty one gives the current.
func (t *Thread) Resolve(graph, version string) (*spec.Graph, error) {
	return t.config.Graphs.Resolve(t.ctx, t.table.Namespace, graph, version)
}

// Tool returns a tool's spec.
func (t *Thread) Tool(name string) (*pb.ToolSpec, error) {
	tools, err := t.config.Graphs.Tools(t.ctx, t.table.Namespace, name)
	if err != nil {
		return nil, err
	}
	return tools[0], nil
}

// CompileShape checks what a factory has built.
func (t *Thread) CompileShape(factory *spec.Graph, shape *pb.GraphSpec) (*spec.Graph, error) {
	if shape.GetName() != factory.Name {
		return nil, fault.New(fault.InvalidGraph, "it built a graph named %.300q", shape.GetName())
	}
	return t.config.Graphs.Shape(t.table.Namespace, shape, factory.Version)
}

// CompileInvoked checks a graph that a task of another has invoked.
func (t *Thread) CompileInvoked(around *spec.Graph, invoked *pb.GraphSpec) (*spec.Graph, error) {
	if invoked.GetName() != around.Name || !invoked.GetInvoked() {
		return nil, fault.New(fault.InvalidGraph, "an invoked graph must say so, and be named %q", around.Name)
	}
	return t.config.Graphs.Shape(t.table.Namespace, invoked, spec.Registered(around.Version))
}

// KeepShape stores a graph with the thread, if a factory has built it.
func (t *Thread) KeepShape(g *spec.Graph) {
	if spec.IsShape(g.Version) && g.Version != t.head.GetVersion() {
		t.table.SaveShape(g.Version, g.Spec)
	}
}

// graphFor picks the version for work that starts at a top-level checkpoint, which may be nil.
func (t *Thread) graphFor(wanted Wanted, record *recordpb.Checkpoint) (*spec.Graph, error) {
	if record != nil && !wanted.NewInput {
		if wanted.Graph != "" && wanted.Graph != record.GetGraph() {
			return nil, fault.New(fault.InvalidArgument,
				"the thread's checkpoint belongs to graph %q; only new input can run graph %.300q on it",
				record.GetGraph(), wanted.Graph)
		}
		return t.GraphToContinue("", record, wanted.Shape)
	}
	if wanted.Shape != nil {
		return wanted.Shape, nil
	}
	name := cmp.Or(wanted.Graph, record.GetGraph(), t.record.GetInfo().GetGraph())
	if name == "" {
		return nil, fault.New(fault.InvalidArgument, "the thread has not run yet, so a graph must be named")
	}
	return t.Resolve(name, "")
}

// GraphToContinue returns the graph that goes on from a checkpoint, or the factory that must build it. shape is what
// that factory has built, or nil.
func (t *Thread) GraphToContinue(ns string, record *recordpb.Checkpoint, shape *spec.Graph) (*spec.Graph, error) {
	g := shape
	if g == nil {
		resolved, err := t.Resolve(record.GetGraph(), record.GetVersion())
		if err != nil {
			return nil, err
		}
		g = resolved
	}
	if g.Spec.GetFactory() || g.Version == record.GetVersion() {
		return g, nil
	}
	return g, t.CheckMove(g, ns, record)
}

// CheckMove refuses to move a checkpoint, or a subgraph that is pending in it, to a version that lacks something it
// needs.
func (t *Thread) CheckMove(g *spec.Graph, ns string, record *recordpb.Checkpoint) error {
	c := records.ScheduleOf(record)
	for _, ref := range record.GetValues() {
		c.Values[ref.GetName()] = nil
	}
	nodes, joins, channels := superstep.Missing(g, c)
	for _, task := range superstep.Plan(g, c) {
		childNS := records.ChildNS(ns, task.Node, records.TaskID(record, task))
		child, err := t.Newest(childNS)
		if err != nil {
			return err
		}
		inner := g.Nodes[task.Node].Subgraph
		if child == nil || child.GetInvoked() && inner == nil {
			continue
		}
		if inner == nil {
			nodes = append(nodes, task.Node)
			continue
		}
		if err := t.CheckMove(inner, childNS, child); err != nil {
			return err
		}
	}

	missing := slices.Concat(listed("node", nodes), listed("join", joins), listed("channel", channels))
	if len(missing) == 0 {
		return nil
	}
	lacks := strings.Join(missing, " and ")
	if spec.IsShape(g.Version) {
		return fault.New(fault.VersionRetired, "the factory of graph %q no longer builds the shape that the thread "+
			"is on, and the one that it builds lacks %s; give the settings and the code that built the old one, or "+
			"send new input", g.Name, lacks)
	}
	return fault.New(fault.VersionRetired, "the thread is on retired version %s of graph %q, and the current version "+
		"%s lacks %s; make the old version current to finish the thread, or send new input",
		record.GetVersion(), g.Name, g.Version, lacks)
}

// listed words some names of one kind as one phrase, or gives none if there are no names.
func listed(kind string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{kind + " " + spec.List(slices.Compact(names))}
}

package draft

import (
	"cmp"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Version returns the very version of a graph that the thread names, which may be a shape that it holds.
func (t *Thread) Version(graph, version string) (*spec.Graph, error) {
	return t.config.Graphs.InThread(t.ctx, t.table, graph, version)
}

// Wish says what is known of the version of a graph that is wanted. With only Graph, that is the current one.
type Wish struct {
	Graph string
	// From is the version that the thread is on. It stays there while that has workers.
	From string
	// UnderWay says that the thread has a run on From.
	UnderWay bool
	// Build is that of the graph which calls this one. A version that the same program serves comes first.
	Build string
}

// Resolve returns a registered version.
func (t *Thread) Resolve(wish Wish) (*spec.Graph, error) {
	return t.config.Graphs.Resolve(t.ctx, t.table.Namespace, wish)
}

// BuildOf gives the build of the program that serves a graph, or "" if that is not known.
func (t *Thread) BuildOf(g *spec.Graph) (string, error) {
	registered, err := t.Version(g.Name, spec.Registered(g.Version))
	if err != nil {
		return "", err
	}
	return registered.Spec.GetBuild(), nil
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
	wish := Wish{Graph: cmp.Or(wanted.Graph, record.GetGraph(), t.record.GetInfo().GetGraph())}
	if record != nil && !wanted.NewInput {
		wish.From = record.GetVersion()
	}
	switch {
	case wish.From != "" && wish.Graph != record.GetGraph():
		return nil, fault.New(fault.InvalidArgument,
			"the thread's checkpoint belongs to graph %q; only new input can run graph %.300q on it",
			record.GetGraph(), wish.Graph)
	case wanted.Chosen != nil:
		return wanted.Chosen, nil
	case wish.Graph == "":
		return nil, fault.New(fault.InvalidArgument, "the thread has not run yet, so a graph must be named")
	case wanted.Version != "":
		return t.Version(wish.Graph, spec.Registered(wanted.Version))
	}
	return t.Resolve(wish)
}

// CheckFit gives the error with which the thread's next run would be refused by its version, as far as that can be
// told without a worker. It reads the state only if the run would move the thread. The thread must have a checkpoint.
func (t *Thread) CheckFit(newInput bool) error {
	wanted := Wanted{NewInput: newInput}
	g, err := t.graphFor(wanted, t.head)
	if err != nil || g.Version == t.head.GetVersion() {
		return err
	}
	wanted.Chosen = g
	_, err = t.Locate(wanted)
	return err
}

// CalledGraph returns the version of a called graph that goes on from a checkpoint, or the factory that must build it.
// shape is what that factory has built, or nil.
func (t *Thread) CalledGraph(
	wish Wish,
	ns string,
	record *recordpb.Checkpoint,
	shape *spec.Graph,
) (*spec.Graph, error) {
	g := shape
	if g == nil {
		wish.Graph = record.GetGraph()
		wish.From = record.GetVersion()
		resolved, err := t.Resolve(wish)
		if err != nil {
			return nil, err
		}
		g = resolved
	}
	if g.Spec.GetFactory() || g.Version == record.GetVersion() {
		return g, nil
	}
	return g, move{thread: t, to: g, continues: true}.checkNested(g, ns, record)
}

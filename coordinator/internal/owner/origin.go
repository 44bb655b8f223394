package owner

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// origin is the checkpoint that a run or an update starts from, with those above it if it is in
// a subgraph.
type origin struct {
	levels []*level
	// live says that each level is the newest in its namespace.
	live bool
}

type level struct {
	ns    string
	graph *spec.Graph
	// record is nil on a thread that has no checkpoint.
	record *recordpb.Checkpoint
	state  *superstep.Checkpoint
	// into is the task that the next level belongs to.
	into superstep.Task
}

func (o *origin) top() *level    { return o.levels[0] }
func (o *origin) target() *level { return o.levels[len(o.levels)-1] }

func (o *origin) needsBuild() bool { return o.top().graph.Spec.GetFactory() }

func (a *actor) version(graph, version string) (*spec.Graph, error) {
	return patiently(a, func() (*spec.Graph, error) { return a.o.Graphs.InThread(a.o.ctx, a.thread, graph, version) })
}

func (a *actor) resolve(graph, version string) (*spec.Graph, error) {
	return patiently(a, func() (*spec.Graph, error) { return a.o.Graphs.Resolve(a.o.ctx, a.address.Namespace, graph, version) })
}

// locate finds an origin and the version of the graph to run there. It changes nothing. For a factory
// it stops at the top level, whose graph is then the factory, unless it is given the shape to use.
func (a *actor) locate(graph string, ref *pb.CheckpointRef, newInput bool, shape *spec.Graph) (*origin, error) {
	from := &origin{live: true}
	segments := records.Segments(ref.GetNs())
	if len(segments) > spec.MaxDepth {
		return nil, fault.New(fault.LimitExceeded, "the checkpoint's namespace nests deeper than the limit of %d", spec.MaxDepth)
	}
	for depth := range len(segments) + 1 {
		l := &level{ns: strings.Join(segments[:depth], "|")}
		id := ref.GetId()
		if depth < len(segments) {
			_, _, checkpoint := records.ParseSegment(segments[depth])
			id = records.Hex(checkpoint)
		}
		newest, err := a.newest(l.ns)
		if l.record = newest; err == nil && (id != "" && id != records.Hex(newest.GetId()) || newest == nil && l.ns+id != "") {
			l.record, err = view.Find(a.o.ctx, a.thread, &pb.CheckpointRef{Ns: l.ns, Id: id})
			from.live = false
		}
		if err == nil && depth == 0 {
			l.graph, err = a.graphFor(graph, l.record, newInput, shape)
		} else if err == nil {
			l.graph, err = from.target().enter(segments[depth-1])
		}
		if err != nil {
			return nil, err
		}
		from.levels = append(from.levels, l)
		if from.needsBuild() {
			break
		}
		l.state, err = a.thread.Loader().Checkpoint(a.o.ctx, l.record)
		if err != nil {
			return nil, err
		}
	}
	return from, nil
}

func (a *actor) newest(ns string) (*recordpb.Checkpoint, error) {
	if ns == "" {
		return a.head, nil
	}
	return a.thread.Checkpoint(a.o.ctx, ns, 0)
}

// enter finds the subgraph task that a segment names.
func (l *level) enter(segment string) (*spec.Graph, error) {
	node, id, _ := records.ParseSegment(segment)
	for _, task := range superstep.Plan(l.graph, l.state) {
		if inner := l.graph.Nodes[task.Node].Subgraph; inner != nil && task.Node == node && records.TaskID(l.record, task) == id {
			l.into = task
			return inner, nil
		}
	}
	return nil, fault.New(fault.InvalidArgument, "%.300q is not a subgraph node's task; a graph that a task called can be read, but not edited or replayed on its own", segment)
}

// graphFor picks the version for work that starts at a top-level checkpoint, which may be nil.
func (a *actor) graphFor(name string, record *recordpb.Checkpoint, newInput bool, shape *spec.Graph) (*spec.Graph, error) {
	if record == nil || newInput {
		if shape != nil {
			return shape, nil
		}
		if name = cmp.Or(name, record.GetGraph(), a.info.GetInfo().GetGraph()); name == "" {
			return nil, fault.New(fault.InvalidArgument, "the thread has not run yet, so a graph must be named")
		}
		return a.resolve(name, "")
	}
	if name != "" && name != record.GetGraph() {
		return nil, fault.New(fault.InvalidArgument, "the thread's checkpoint belongs to graph %q; only new input can run graph %.300q on it", record.GetGraph(), name)
	}
	return a.graphToContinue("", record, shape)
}

// graphToContinue returns the graph that goes on from a checkpoint, or the factory that must build it.
func (a *actor) graphToContinue(ns string, record *recordpb.Checkpoint, shape *spec.Graph) (g *spec.Graph, err error) {
	g = shape
	if g == nil {
		g, err = a.resolve(record.GetGraph(), record.GetVersion())
	}
	if err != nil || g.Spec.GetFactory() || g.Version == record.GetVersion() {
		return g, err
	}
	return g, a.checkMove(g, ns, record)
}

// checkMove refuses to move a checkpoint, or a subgraph that is pending in it, to a version that
// lacks something it needs.
func (a *actor) checkMove(g *spec.Graph, ns string, record *recordpb.Checkpoint) error {
	c := records.ScheduleOf(record)
	for _, ref := range record.GetValues() {
		c.Values[ref.GetName()] = nil
	}
	nodes, joins, channels := superstep.Missing(g, c)
	for _, task := range superstep.Plan(g, c) {
		childNS := records.ChildNS(ns, task.Node, records.TaskID(record, task))
		child, err := a.newest(childNS)
		if inner := g.Nodes[task.Node].Subgraph; child != nil && inner != nil {
			err = a.checkMove(inner, childNS, child)
		} else if child != nil {
			nodes = append(nodes, task.Node)
		}
		if err != nil {
			return err
		}
	}
	var missing []string
	for i, names := range [][]string{nodes, joins, channels} {
		if len(names) > 0 {
			missing = append(missing, fmt.Sprintf("%s %s", []string{"node", "join", "channel"}[i], spec.List(slices.Compact(names))))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if spec.IsShape(g.Version) {
		return fault.New(fault.VersionRetired, "the factory of graph %q no longer builds the shape that the thread is on, and the one that it builds lacks %s; give the settings and the code that built the old one, or send new input",
			g.Name, strings.Join(missing, " and "))
	}
	return fault.New(fault.VersionRetired, "the thread is on retired version %s of graph %q, and the current version %s lacks %s; make the old version current to finish the thread, or send new input",
		record.GetVersion(), g.Name, g.Version, strings.Join(missing, " and "))
}

// save stores a checkpoint that follows parent, which may be nil. draft holds what only the
// caller knows.
func (a *actor) save(ns string, g *spec.Graph, parent, draft *recordpb.Checkpoint, c *superstep.Checkpoint) *recordpb.Checkpoint {
	if draft.GetId() == 0 {
		draft.Id, draft.Salt, draft.Parent = a.thread.NewID(), rand.Uint64(), parent.GetId()
	}
	draft.Graph, draft.Version, draft.Path = g.Name, g.Version, g.Path
	a.thread.SaveCheckpoint(ns, draft, c)
	if ns == "" {
		a.head = draft
		a.planPrune()
	}
	return draft
}

// branch starts a new branch from the levels above the origin's target. It returns the namespace
// for the target's successor, and a draft of it.
func (a *actor) branch(from *origin, runID []byte) (ns string, draft *recordpb.Checkpoint) {
	for _, l := range from.levels[:len(from.levels)-1] {
		l.state = superstep.Fork(l.state)
		l.record = a.save(ns, l.graph, l.record, &recordpb.Checkpoint{ParentNs: l.ns, RunId: runID}, l.state)
		ns = records.ChildNS(ns, l.into.Node, records.TaskID(l.record, l.into))
	}
	return ns, &recordpb.Checkpoint{ParentNs: from.target().ns, RunId: runID}
}

// fits refuses a checkpoint that passes a limit.
func (o *Owner) fits(g *spec.Graph, c *superstep.Checkpoint) error {
	if len(c.Sends) > o.MaxFanOut {
		return fault.New(fault.LimitExceeded, "a superstep of graph %q has %d Sends, over the limit of %d; send batches instead", g.Name, len(c.Sends), o.MaxFanOut)
	}
	state, sends := sizeOf(c)
	if sends > o.MaxBytes {
		return fault.TooLarge(fmt.Sprintf("the total of a superstep's Sends in graph %q", g.Name), sends, o.MaxBytes)
	}
	if state <= o.MaxBytes {
		return nil
	}
	largest := ""
	for name, v := range c.Values {
		if c.Values[largest] == nil || v.Len() > c.Values[largest].Len() {
			largest = name
		}
	}
	return fault.TooLarge(fmt.Sprintf("the state of graph %q, in which channel %q is the largest,", g.Name, largest), state, o.MaxBytes).InChannel(largest)
}

func sizeOf(c *superstep.Checkpoint) (state, sends int) {
	for _, v := range c.Values {
		state += v.Len()
	}
	for _, send := range c.Sends {
		sends += len(send.GetArg())
	}
	return state, sends
}

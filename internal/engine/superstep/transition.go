package superstep

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Transition is a new checkpoint. While Needs is not empty, Checkpoint is nil.
type Transition struct {
	Merged
	Checkpoint *Checkpoint
}

// Accept makes the checkpoint that holds new input, dropping the tasks that were pending in c.
// It also returns warnings about keys that the graph does not take.
func Accept(g *spec.Graph, c *Checkpoint, input []reduce.Write) (*Checkpoint, []string) {
	b := newBuilder(g, c, SourceInput)
	if pending := Plan(g, c); len(pending) > 0 && !g.IsEntrypoint() {
		b.consume(pending)
		b.next.Values = without(g, b.next.Values, pb.Lifetime_LIFETIME_STEP, nil)
	}
	b.accept(input)
	return b.next, b.warnings
}

// AcceptBeside is Accept that leaves the tasks of c pending.
func AcceptBeside(g *spec.Graph, c *Checkpoint, input []reduce.Write) (*Checkpoint, []string) {
	b := newBuilder(g, c, SourceInput)
	b.next.Next = slices.Clone(c.Next)
	b.next.Sends = slices.Clip(c.Sends)
	b.next.SendText = c.SendText
	b.accept(input)
	return b.next, b.warnings
}

func (b *builder) accept(input []reduce.Write) {
	g := b.g
	b.next.HasInput = true
	for _, w := range input {
		switch {
		case g.Channels[w.Channel] == nil:
			b.warn("the input key %q is no channel of the state, and was dropped", w.Channel)
		case !spec.Selects(g.Spec.GetInput(), w.Channel):
			b.warn("the input key %q is not in the graph's input schema, and was dropped", w.Channel)
		default:
			w.Value = w.Value.After(b.next.Values[w.Channel])
			b.next.Input = append(b.next.Input, w)
		}
	}
	if g.IsEntrypoint() {
		b.skipEntryNode()
	}
}

// skipEntryNode writes the input at once, to channels that take any value.
func (b *builder) skipEntryNode() {
	values := Values{}
	maps.Copy(values, b.next.Values)
	for _, w := range b.next.Input {
		values[w.Channel] = w.Value
	}
	b.next.Values = values
	b.next.HasInput = false
	b.next.Input = nil
	b.next.Next = b.g.Nodes[spec.Start].Spec.GetEdges()
}

// Step merges the results of the tasks that Plan gave for c.
func Step(g *spec.Graph, c *Checkpoint, tasks []Task, results []*Result, reduced Values) (Transition, error) {
	b := newBuilder(g, c, SourceLoop)
	b.consume(tasks)
	return b.finish(results, reduced, endsStep)
}

// Close ends the pending superstep early: results holds nil for each task that is dropped.
func Close(g *spec.Graph, c *Checkpoint, tasks []Task, results []*Result, reduced Values) (Transition, error) {
	b := newBuilder(g, c, SourceUpdate)
	b.consume(tasks)
	if len(tasks) == 0 {
		return b.finish(results, reduced, withinStep)
	}
	return b.finish(results, reduced, endsStep)
}

// Reclose is Close for a superstep whose tasks have all finished, and have been merged into c.
func Reclose(c *Checkpoint) *Checkpoint {
	closed := *c
	closed.Source = SourceUpdate
	return &closed
}

// Update acts as if the results' nodes had run after c, and no others.
func Update(g *spec.Graph, c *Checkpoint, results []*Result, reduced Values) (Transition, error) {
	return newBuilder(g, c, SourceUpdate).finish(results, reduced, endsStep)
}

// Amend applies a caller's command to c itself. The pending tasks keep their places.
func Amend(g *spec.Graph, c *Checkpoint, command *Result, reduced Values) (Transition, error) {
	b := newBuilder(g, c, c.Source)
	b.next.Step = c.Step
	b.next.HasInput = c.HasInput
	b.next.Input = c.Input
	b.next.Next = slices.Clone(c.Next)
	b.next.Sends = slices.Clip(c.Sends)
	b.next.SendText = c.SendText
	return b.finish([]*Result{command}, reduced, withinStep)
}

// Fork copies c to the start of a new branch.
func Fork(c *Checkpoint) *Checkpoint {
	fork := *c
	fork.Step = c.Step + 1
	fork.Source = SourceFork
	return &fork
}

// Updater returns the node that a state update acts as: the one named, or else the last to run.
func Updater(g *spec.Graph, c *Checkpoint, named string) (*spec.Node, error) {
	if named == "" {
		switch len(c.LastNodes) {
		case 0:
			named = spec.Start
		case 1:
			named = c.LastNodes[0]
		default:
			return nil, fault.New(fault.InvalidUpdate,
				"%s ran last, in parallel; say which node the update acts as", spec.List(c.LastNodes))
		}
	}
	if named != spec.Start && g.Runnable(named) == nil {
		return nil, fault.New(fault.InvalidUpdate,
			"graph %q has no node %q to update as; it has %s", g.Name, named, g.NodeNames()).InNode(named)
	}
	return g.Nodes[named], nil
}

// builder makes one checkpoint from another.
type builder struct {
	g        *spec.Graph
	next     *Checkpoint
	warnings []string
	// started says that some node has been started by name, which holds deferred nodes back.
	started bool
}

func newBuilder(g *spec.Graph, c *Checkpoint, source string) *builder {
	next := &Checkpoint{
		Step: c.Step + 1, Source: source, Values: c.Values, LastNodes: c.LastNodes,
		Joins: maps.Clone(c.Joins), Deferred: maps.Clone(c.Deferred),
	}
	if source == SourceUpdate {
		next.Step = max(next.Step, 0)
	}
	return &builder{g: g, next: next}
}

func (b *builder) warn(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}

// Named lists the nodes of those tasks in a plan that no Send has made.
func Named(tasks []Task) []string {
	var named []string
	for _, task := range tasks {
		if task.Send != ByName {
			break
		}
		named = append(named, task.Node)
	}
	return named
}

// consume clears what started the tasks.
func (b *builder) consume(tasks []Task) {
	named := Named(tasks)
	for _, node := range named {
		if b.next.Deferred[node] {
			delete(b.next.Deferred, node)
		}
		for _, join := range b.g.Nodes[node].Awaits {
			if due(b.g, join, b.next.Joins[join.Key]) {
				delete(b.next.Joins, join.Key)
			}
		}
	}
	if len(named) > 0 {
		b.next.LastNodes = named
	}
}

// timing says where results fall in a superstep.
type timing int

const (
	withinStep timing = iota
	// When results end a superstep, values expire and deferred nodes may start.
	endsStep
)

// finish applies results.
func (b *builder) finish(results []*Result, reduced Values, when timing) (Transition, error) {
	merged, err := Merge(b.g, b.next.Values, results, reduced)
	if err != nil || len(merged.Needs) > 0 {
		return Transition{Merged: merged}, err
	}
	b.next.Values = merged.Values
	for _, result := range results {
		if result != nil {
			b.route(result)
		}
	}
	slices.Sort(b.next.Next)
	b.next.Next = slices.Compact(b.next.Next)
	if when == endsStep {
		b.next.Values = without(b.g, b.next.Values, pb.Lifetime_LIFETIME_STEP, merged.Wrote)
		if !b.started {
			b.release()
		}
	}
	merged.Values = b.next.Values
	merged.Warnings = append(merged.Warnings, b.warnings...)
	return Transition{merged, b.next}, nil
}

func (b *builder) route(result *Result) {
	from := "a command"
	if node := b.g.Nodes[result.Node]; node != nil {
		from = result.Node
		for _, target := range node.Spec.GetEdges() {
			b.name(from, target)
		}
		for _, join := range node.Feeds {
			b.arrive(join, result.Node)
		}
	}
	for _, target := range result.Goto {
		b.name(from, target)
	}
	for _, send := range result.Sends {
		if b.g.Runnable(send.Node) == nil {
			b.warn("a Send from %q to unknown node %q was dropped", from, send.Node)
			continue
		}
		b.next.Sends = append(b.next.Sends, send)
	}
}

func (b *builder) name(from, target string) {
	switch node := b.g.Runnable(target); {
	case target == spec.End:
	case node == nil:
		b.warn("a route from %q to unknown node %q was dropped", from, target)
	case node.Spec.GetDefer():
		if b.next.Deferred == nil {
			b.next.Deferred = map[string]bool{}
		}
		b.next.Deferred[target] = false
	default:
		b.next.Next = append(b.next.Next, target)
		b.started = true
	}
}

func (b *builder) arrive(join *spec.Join, source string) {
	arrivals := b.next.Joins[join.Key]
	place, seen := slices.BinarySearch(arrivals.Seen, source)
	if seen {
		return
	}
	arrivals.Seen = slices.Insert(slices.Clone(arrivals.Seen), place, source)
	if b.next.Joins == nil {
		b.next.Joins = map[string]Arrivals{}
	}
	b.next.Joins[join.Key] = arrivals
	b.started = b.started || due(b.g, join, arrivals)
}

func (b *builder) release() {
	for name := range b.next.Deferred {
		b.next.Deferred[name] = true
	}
	for key, arrivals := range b.next.Joins {
		if join := b.g.Joins[key]; join != nil && len(arrivals.Seen) == len(join.Sources) {
			b.next.Joins[key] = Arrivals{Seen: arrivals.Seen, Released: true}
		}
	}
}

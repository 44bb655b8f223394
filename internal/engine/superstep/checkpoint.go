// Package superstep is the engine: pure functions from a checkpoint and its tasks' results to
// the next checkpoint and what follows from it. It uses no network, store, clock or randomness,
// and changes none of its arguments.
package superstep

import (
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The sources of a checkpoint.
const (
	SourceInput     = "input"
	SourceLoop      = "loop"
	SourceUpdate    = "update"
	SourceFork      = "fork"
	SourceMigration = "migration"
)

// Values maps channels to their values. An absent channel has no entry.
type Values map[string]*value.Value

// Checkpoint is a graph's state between two supersteps.
type Checkpoint struct {
	Step   int64
	Source string
	// Values holds the channels that have been written. Read adds initial values.
	Values Values

	// HasInput says that the entry node is due, to write Input.
	HasInput bool
	Input    []reduce.Write
	// Next lists, sorted, the nodes that were named and are not deferred.
	Next  []string
	Sends []Send
	// SendText is the stored value that holds the Sends' large arguments, or nil.
	SendText *value.Value
	// Joins holds, by key, the joins that have an arrival.
	Joins map[string]Arrivals
	// Deferred holds the deferred nodes that were named, and whether each has been released.
	Deferred map[string]bool
	// LastNodes are the nodes that were started by name in the latest superstep that had any.
	LastNodes []string
}

// BuildOn has each new value of a checkpoint that is yet to be saved follow whichever of some stored ones it differs
// from least.
func (c *Checkpoint) BuildOn(stored []*value.Value) {
	for name, v := range c.Values {
		c.Values[name] = v.Nearest(stored...)
	}
	for i, w := range c.Input {
		c.Input[i].Value = w.Value.Nearest(stored...)
	}
}

// Arrivals is the progress of a join.
type Arrivals struct {
	// Seen is sorted.
	Seen []string
	// Released matters only if the join leads to a deferred node.
	Released bool
}

// Empty is the state of a thread that has not run.
// Its first checkpoint, which holds the input, is step -1, as in LangGraph.
func Empty() *Checkpoint { return &Checkpoint{Step: -2} }

// ByName is the Send of a task that an edge, a route or a join started.
const ByName = -1

// Task is one node's part in a superstep.
type Task struct {
	Node string
	// Send is the task's position among the Sends, or ByName.
	Send int
	Arg  quote.Text
}

// Result is what a finished task asks for.
type Result struct {
	// Node is whose edges fire. It is empty when none should.
	Node   string
	Writes []reduce.Write
	Goto   []string
	Sends  []Send
}

// Plan lists the tasks of the superstep that follows c, in merge order.
func Plan(g *spec.Graph, c *Checkpoint) []Task {
	names := slices.Clone(c.Next)
	if c.HasInput {
		names = append(names, spec.Start)
	}
	for name, released := range c.Deferred {
		if released {
			names = append(names, name)
		}
	}
	for key, arrivals := range c.Joins {
		if join := g.Joins[key]; join != nil && due(g, join, arrivals) {
			names = append(names, join.Target)
		}
	}
	slices.Sort(names)
	tasks := make([]Task, 0, len(names)+len(c.Sends))
	for _, name := range slices.Compact(names) {
		if g.Nodes[name] != nil {
			tasks = append(tasks, Task{Node: name, Send: ByName})
		}
	}
	for i, send := range c.Sends {
		if g.Nodes[send.Node] != nil {
			tasks = append(tasks, Task{Node: send.Node, Send: i, Arg: send.Arg})
		}
	}
	return tasks
}

func due(g *spec.Graph, join *spec.Join, arrivals Arrivals) bool {
	return len(arrivals.Seen) == len(join.Sources) && (arrivals.Released || !g.Nodes[join.Target].Spec.GetDefer())
}

// Read returns a channel's value, or nil if it is absent.
func Read(channel *pb.ChannelSpec, values Values) *value.Value {
	if v := values[channel.GetName()]; v != nil {
		return v
	}
	if initial := channel.GetInitial(); len(initial) > 0 {
		return value.New(initial)
	}
	return nil
}

// Missing names what c needs and g lacks, for a move to another version of the graph.
func Missing(g *spec.Graph, c *Checkpoint) (nodes, joins, channels []string) {
	pending := slices.Concat(c.Next, slices.Collect(maps.Keys(c.Deferred)))
	for _, send := range c.Sends {
		pending = append(pending, send.Node)
	}
	slices.Sort(pending)
	nodes = slices.DeleteFunc(slices.Compact(pending), func(name string) bool { return g.Runnable(name) != nil })
	joins = slices.DeleteFunc(slices.Sorted(maps.Keys(c.Joins)), func(key string) bool { return g.Joins[key] != nil })
	channels = slices.Sorted(maps.Keys(c.Values))
	channels = slices.DeleteFunc(channels, func(name string) bool { return g.Channels[name] != nil })
	return nodes, joins, channels
}

// Forget returns c without the values of channels that last for one run.
func Forget(g *spec.Graph, c *Checkpoint) *Checkpoint {
	next := *c
	next.Values = without(g, c.Values, pb.Lifetime_LIFETIME_RUN, nil)
	return &next
}

// without drops the channels of a lifetime, except those in keep.
func without(g *spec.Graph, values Values, lifetime pb.Lifetime, keep []string) Values {
	for _, channel := range g.Spec.GetChannels() {
		name := channel.GetName()
		if channel.GetLifetime() == lifetime && values[name] != nil && !slices.Contains(keep, name) {
			values = maps.Clone(values)
			delete(values, name)
		}
	}
	return values
}

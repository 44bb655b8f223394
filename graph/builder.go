// Package graph builds agent graphs from plain Go functions over a plain Go struct.
//
// Each exported field of the state struct is a channel, named as encoding/json would name it.
// A `reducer` tag says how writes to it combine:
//
//	(none)     the write replaces the value; two writes in one superstep are an error
//	overwrite  the last write in merge order replaces the value
//	append     a slice, to which the write's items are added
//	sum, max   a number
//	merge      a map, in which the write's keys are set
//	messages   a []Message, merged by id
//
// Any other name refers to a function given to [Reducer]. A graph whose channels are only known
// at run time uses a map as its state, and declares them with [Builder.Channel].
package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The entry and the exit of every graph.
const (
	Start = spec.Start
	End   = spec.End
)

// Builder collects a graph over the state S. Its methods may be called in any order and never
// fail: [Builder.Compile] reports all problems together.
type Builder[S any] struct{ draft }

// draft is the part of a Builder that does not depend on the state's type.
type draft struct {
	spec       *pb.GraphSpec
	state      *stateType
	nodes      []*node
	edges      []edge
	routers    []*router
	reducers   map[string]*reducer
	called     []*Graph
	migrations []*Migration
	problems   []string
	// adjustChannel, if set, has the last word on each channel's spec.
	adjustChannel func(*pb.ChannelSpec)
}

type edge struct{ from, to string }

// New starts a graph. S is a struct, or a map with string keys.
func New[S any](name string) *Builder[S] {
	b := &Builder[S]{draft{spec: &pb.GraphSpec{Name: name}, reducers: map[string]*reducer{}}}
	b.state, b.problems = describeState(reflect.TypeFor[S]())
	b.nodes = []*node{{spec: &pb.NodeSpec{Name: Start, Hidden: true}}}
	return b
}

func (d *draft) problem(format string, args ...any) {
	d.problems = append(d.problems, fmt.Sprintf(format, args...))
}

func (d *draft) add(name string, options []Option) *node {
	n := newNode(name, options)
	d.nodes = append(d.nodes, n)
	return n
}

func (d *draft) nilNode(name string) { d.problem("node %q is nil", name) }

// Node adds a node. It gets its own copy of the state, and changes the real one only through
// the [Update] that it returns. If a [Send] starts it, its argument is decoded as the state.
func (b *Builder[S]) Node(name string, run func(ctx context.Context, s *S) (Update, error), options ...Option) {
	if run == nil {
		b.nilNode(name)
	}
	n := b.add(name, options)
	n.run = func(ctx context.Context, x *execution) (Update, any, error) {
		s := new(S)
		if err := x.readInput(s); err != nil {
			return nil, nil, err
		}
		update, err := run(ctx, s)
		return update, s, err
	}
}

// SendNode adds a node whose input is the argument of the [Send] that starts it. It names the
// channels that it writes through [Fields].
func SendNode[S, A any](
	b *Builder[S], name string, run func(ctx context.Context, arg A) (Update, error), options ...Option,
) {
	if run == nil {
		b.nilNode(name)
	}
	n := b.add(name, options)
	n.run = func(ctx context.Context, x *execution) (Update, any, error) {
		var arg A
		if err := x.readArg(&arg); err != nil {
			return nil, nil, err
		}
		update, err := run(ctx, arg)
		return update, nil, err
	}
}

// Subgraph adds a graph as a node. Channels cross in both directions by name, and each inner
// node is a task of its own.
func (b *Builder[S]) Subgraph(name string, inner *Graph, options ...Option) {
	n := b.add(name, options)
	if inner == nil {
		b.nilNode(name)
		return
	}
	n.subgraph = inner
	n.spec.Subgraph = inner.spec.Spec
}

// Edge starts to whenever from finishes. Further names continue the chain.
func (b *Builder[S]) Edge(from, to string, then ...string) {
	for _, next := range append([]string{to}, then...) {
		b.edges = append(b.edges, edge{from: from, to: next})
		from = next
	}
}

// Join starts to once every node in from has finished.
func (b *Builder[S]) Join(from []string, to string) {
	b.spec.Joins = append(b.spec.Joins, &pb.JoinSpec{Sources: slices.Clone(from), Target: to})
}

// Paths translates a router's results into nodes, and says where the router can lead.
type Paths map[string]string

// Among returns the Paths of a router that returns these nodes' own names, or Sends to them.
func Among(nodes ...string) Paths {
	paths := Paths{}
	for _, name := range nodes {
		paths[name] = name
	}
	return paths
}

// Route adds a conditional edge. After each task of from, choose sees the state with that task's
// own writes. Unless paths is nil, every name that it returns must be a key of paths.
func (b *Builder[S]) Route(from string, choose func(ctx context.Context, s *S) (Next, error), paths Paths) {
	if choose == nil {
		b.problem("a router of %q is nil", from)
	}
	b.routers = append(b.routers, &router{
		from:  from,
		paths: maps.Clone(paths),
		choose: func(ctx context.Context, x *execution) (Next, error) {
			s := new(S)
			if err := x.readState(s); err != nil {
				return nil, err
			}
			return choose(ctx, s)
		},
	})
}

// Failure tells an error handler what went wrong.
type Failure struct {
	Code    pb.ErrorCode
	Message string
	// Arg is the argument of the Send that started the task, if one did.
	Arg json.RawMessage
}

// OnError runs handle in place of a node that has failed for good. The node's edges and routers
// do not fire: use [Command] to say where the run goes on.
func (b *Builder[S]) OnError(
	node string, handle func(ctx context.Context, s *S, failure Failure) (Update, error), options ...Option,
) {
	if handle == nil {
		b.nilNode(handlerPrefix + node)
	}
	n := b.add(handlerPrefix+node, options)
	n.spec.Callable = true
	n.handles = node
	n.run = func(ctx context.Context, x *execution) (Update, any, error) {
		s := new(S)
		if err := x.readState(s); err != nil {
			return nil, nil, err
		}
		failure := x.task.GetFailure()
		update, err := handle(ctx, s, Failure{failure.GetCode(), failure.GetMessage(), x.task.GetArg()})
		return update, s, err
	}
}

const handlerPrefix = "__error_handler__"

// Tasks declares the tasks that the graph's nodes call.
func (b *Builder[S]) Tasks(tasks ...AnyTask) { b.declare(tasks) }

func (d *draft) declare(tasks []AnyTask) {
	for _, task := range tasks {
		if task == nil || task.definition() == nil {
			d.problem("a declared task is nil")
			continue
		}
		n := task.definition()
		if n.call == nil && !n.spec.GetHostedByName() {
			d.problem("task %q is nil", n.spec.GetName())
		}
		d.nodes = append(d.nodes, n)
	}
}

// Calls declares graphs that the nodes run with [CallGraph]. A worker that serves this graph
// serves them too.
func (b *Builder[S]) Calls(graphs ...*Graph) {
	if slices.Contains(graphs, nil) {
		b.problem("a called graph is nil")
	}
	b.called = append(b.called, graphs...)
}

// Channel declares a channel of a map state. reducer is what the tag would hold.
func (b *Builder[S]) Channel(name, reducer string, options ...ChannelOption) {
	if b.state.typ.Kind() != reflect.Map {
		b.problem("channel %q is declared, but the state is a struct; add a field instead", name)
		return
	}
	b.state.channels = append(b.state.channels, channel{
		name:    name,
		reducer: reducer,
		typ:     b.state.typ.Elem(),
		options: options,
	})
}

// Input limits the channels that a run's input may write. See [Keys].
func (b *Builder[S]) Input(channels ...string) {
	b.spec.Input = &pb.Selection{Channels: slices.Clone(channels)}
}

// Output limits the channels in a run's output. See [Keys].
func (b *Builder[S]) Output(channels ...string) {
	b.spec.Output = &pb.Selection{Channels: slices.Clone(channels)}
}

// Keys lists the JSON keys of a struct, so that it can serve as an input or output schema.
func Keys[T any]() []string {
	var keys []string
	for _, field := range jsonFields(pointee(reflect.TypeFor[T]())) {
		keys = append(keys, field.name)
	}
	return keys
}

// InterruptBefore pauses a run before any of these nodes. "*" means every node.
func (b *Builder[S]) InterruptBefore(nodes ...string) {
	b.spec.InterruptBefore = append(b.spec.InterruptBefore, nodes...)
}

// InterruptAfter pauses a run after any of these nodes. "*" means every node.
func (b *Builder[S]) InterruptAfter(nodes ...string) {
	b.spec.InterruptAfter = append(b.spec.InterruptAfter, nodes...)
}

// RecursionLimit sets the most supersteps that a run may take. The default is 10007.
func (b *Builder[S]) RecursionLimit(steps uint32) { b.spec.RecursionLimit = steps }

// Pool sets the pool of the graph's reducers, and of nodes that name none.
func (b *Builder[S]) Pool(name string) { b.spec.Pool = name }

// Revision labels the graph's version, for lists. A new label makes a new version.
func (b *Builder[S]) Revision(label string) { b.spec.Revision = label }

package graph

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/draw"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Graph is a compiled graph, ready for a worker to serve. It never changes.
type Graph struct {
	spec  *spec.Graph
	state *stateType
	nodes map[string]*node
	// reducers holds the author's own, by channel.
	reducers   map[string]*reducer
	called     []*Graph
	migrations []*Migration
}

// Compile checks the graph. Its error lists every problem.
func (b *Builder[S]) Compile() (*Graph, error) { return b.compile() }

// MustCompile is Compile for graphs that are fixed in source code. It panics on a problem.
func (b *Builder[S]) MustCompile() *Graph { return must(b.compile()) }

func must(g *Graph, err error) *Graph {
	if err != nil {
		panic(err)
	}
	return g
}

// compile works on a copy, so that the builder stays as it was.
func (d draft) compile() (*Graph, error) {
	d.problems = slices.Clone(d.problems)
	d.spec = proto.CloneOf(d.spec)
	state := *d.state
	g := &Graph{state: &state, nodes: map[string]*node{}, reducers: map[string]*reducer{}}
	d.compileChannels(g)
	for _, original := range d.nodes {
		n := *original
		n.spec = proto.CloneOf(n.spec)
		g.nodes[n.spec.GetName()] = &n
		d.spec.Nodes = append(d.spec.Nodes, n.spec)
		d.checkCache(&n)
	}
	d.link(g)
	g.migrations = slices.Clone(d.migrations)
	var err error
	d.spec.Build, err = build()
	if err != nil {
		return nil, err
	}
	g.spec, err = spec.Compile(d.spec, d.problems...)
	if err != nil {
		return nil, err
	}
	g.called = d.allCalled()
	return g, nil
}

func (d *draft) allCalled() []*Graph {
	var all []*Graph
	add := func(graphs ...*Graph) {
		for _, g := range graphs {
			if !slices.Contains(all, g) {
				all = append(all, g)
			}
		}
	}
	for _, g := range d.called {
		add(g)
		add(g.called...)
	}
	for _, n := range d.nodes {
		if n.subgraph != nil {
			add(n.subgraph.called...)
		}
	}
	return all
}

func (d *draft) checkCache(n *node) {
	if n.cache == nil {
		return
	}
	if n.subgraph != nil {
		d.problem("subgraph %q cannot be cached; cache the nodes inside", n.spec.GetName())
	}
	if n.cache.lifetime < 0 {
		d.problem("the cache of node %q has a negative lifetime", n.spec.GetName())
	}
	for _, name := range n.cache.channels {
		if d.state.channel(name) == nil {
			d.problem("the cache of node %q names %q, which is no channel of the state", n.spec.GetName(), name)
		}
	}
}

// link attaches edges, routers and error handlers to their nodes.
func (d *draft) link(g *Graph) {
	source := func(what, name string) *node {
		n := g.nodes[name]
		if n == nil || n.spec.GetCallable() {
			d.problem("%s unknown node %q", what, name)
			return &node{spec: &pb.NodeSpec{}}
		}
		return n
	}
	for _, e := range d.edges {
		n := source("an edge starts at", e.from)
		if !slices.Contains(n.spec.GetEdges(), e.to) {
			n.spec.Edges = append(n.spec.Edges, e.to)
		}
	}
	for _, r := range d.routers {
		n := source("a router starts at", r.from)
		n.routers = append(n.routers, r)
		n.spec.Routed = true
		n.spec.OpenEnded = n.spec.GetOpenEnded() || r.paths == nil
		for _, label := range slices.Sorted(maps.Keys(r.paths)) {
			destination := &pb.Destination{Node: r.paths[label]}
			if label != destination.GetNode() {
				destination.Label = label
			}
			n.spec.Destinations = append(n.spec.Destinations, destination)
		}
	}
	for _, n := range d.nodes {
		if n.handles == "" {
			continue
		}
		failing := source("an error handler is set on", n.handles).spec
		handler := g.nodes[n.spec.GetName()].spec
		failing.ErrorHandler = handler.GetName()
		if handler.GetPool() == "" {
			handler.Pool = failing.GetPool()
		}
	}
}

// Name returns the name that clients run the graph by.
func (g *Graph) Name() string { return g.spec.Name }

// Version returns the hash of the graph's shape and revision.
func (g *Graph) Version() string { return g.spec.Version }

// Program returns the graph's spec and its code, for whatever hosts it. The spec is a copy.
func (g *Graph) Program() program.Graph {
	return program.Graph{Spec: proto.CloneOf(g.spec.Spec), Run: g.execute}
}

// Called lists the graphs that a host must serve beside this one: those that it and its subgraphs
// declare with [Builder.Calls], and those that they declare in turn, each once.
func (g *Graph) Called() []*Graph { return slices.Clone(g.called) }

// Warnings lists what is allowed but probably a mistake, such as a node that nothing leads to.
// A worker logs them when it starts.
func (g *Graph) Warnings() []string { return slices.Clone(g.spec.Advice) }

// Mermaid draws the graph as a Mermaid flowchart.
func (g *Graph) Mermaid() string { return draw.Mermaid(g.spec.Spec) }

// String draws the graph as text.
func (g *Graph) String() string { return draw.Text(g.spec.Spec) }

package spec

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// MaxDepth is how deep subgraphs and calls may nest.
	MaxDepth = 32
	maxName  = 256
)

type checker struct {
	problems, warnings, advice []string
	// where is the prefix that says which subgraph is being checked.
	where string
}

func (c *checker) problem(format string, args ...any) {
	c.problems = append(c.problems, c.where+fmt.Sprintf(format, args...))
}

func (c *checker) name(owner, name string) {
	if name == "" {
		c.problem("%s has no name", owner)
	} else if len(name) > maxName {
		c.problem("%s has a name of %d bytes; the limit is %d", owner, len(name), maxName)
	}
}

func (c *checker) graph(s *pb.GraphSpec, g *Graph) *Graph {
	g.Spec = s
	g.Pool = cmp.Or(s.GetPool(), g.Pool)
	g.Channels = map[string]*pb.ChannelSpec{}
	g.Nodes = map[string]*Node{}
	g.Joins = map[string]*Join{}
	g.schemas = map[string]*jsonschema.Schema{}
	g.valueSchemas = map[string]*jsonschema.Schema{}
	c.migrations(s.GetMigrations())
	for _, channel := range s.GetChannels() {
		c.channel(g, channel)
	}
	c.selection(g, "input", s.GetInput())
	c.selection(g, "output", s.GetOutput())
	for _, node := range s.GetNodes() {
		c.node(g, node)
	}
	for _, node := range s.GetNodes() {
		c.links(g, node)
	}
	for _, join := range s.GetJoins() {
		c.join(g, join)
	}
	for _, name := range slices.Concat(s.GetInterruptBefore(), s.GetInterruptAfter()) {
		if name != Everywhere && g.Runnable(name) == nil {
			c.problem("a breakpoint names unknown node %q", name)
		}
	}
	if start := g.Nodes[Start]; start == nil || !start.leadsOn() {
		c.problem("it has no entry; add an edge or a router from %s", Start)
	} else {
		c.reachability(g)
		c.deadEnds(g)
	}
	return g
}

func (c *checker) channel(g *Graph, channel *pb.ChannelSpec) {
	name := channel.GetName()
	c.name("a channel", name)
	if g.Channels[name] != nil {
		c.problem("channel %q is defined twice", name)
	}
	g.Channels[name] = channel
	if _, known := pb.Reducer_name[int32(channel.GetReducer())]; !known {
		c.problem("channel %q has unknown reducer %d", name, channel.GetReducer())
	}
	if _, known := pb.Lifetime_name[int32(channel.GetLifetime())]; !known {
		c.problem("channel %q has unknown lifetime %d", name, channel.GetLifetime())
	}
	if initial := channel.GetInitial(); len(initial) > 0 {
		if clean, _ := jsontext.Clean(initial); !bytes.Equal(clean, initial) {
			c.problem("the initial value of channel %q is not compact JSON", name)
		}
	}
	g.schemas[name] = c.schema(name, channel.GetSchema())
	g.valueSchemas[name] = c.schema(name, channel.GetValueSchema())
	if g.valueSchemas[name] == nil && channel.GetReducer() != pb.Reducer_REDUCER_WORKER {
		g.valueSchemas[name] = g.schemas[name]
	}
}

// schema gives nil for a channel that has none.
func (c *checker) schema(channel string, text []byte) *jsonschema.Schema {
	if len(text) == 0 {
		return nil
	}
	compiled, err := CompileSchema(text)
	if err != nil {
		c.problem("the schema of channel %q is not valid: %v", channel, err)
	}
	return compiled
}

func (c *checker) migrations(all []*pb.Migration) {
	seen := map[string]bool{}
	for _, m := range all {
		c.name("a migration", m.GetName())
		if seen[m.GetName()] {
			c.problem("migration %q is defined twice", m.GetName())
		}
		seen[m.GetName()] = true
		for _, old := range slices.Sorted(maps.Keys(m.GetRenamedNodes())) {
			if renamed := m.GetRenamedNodes()[old]; renamed == "" || old == Start || renamed == Start {
				c.problem("migration %q cannot rename node %q to %q", m.GetName(), old, renamed)
			}
		}
	}
}

func (c *checker) selection(g *Graph, what string, selection *pb.Selection) {
	for _, name := range selection.GetChannels() {
		if g.Channels[name] == nil {
			c.problem("the %s names %q, which is no channel of the state", what, name)
		}
	}
	if selection.GetBare() && len(selection.GetChannels()) != 1 {
		c.problem("a bare %s needs exactly one channel", what)
	}
}

func (c *checker) node(g *Graph, s *pb.NodeSpec) {
	name := s.GetName()
	c.name("a node", name)
	switch {
	case g.Nodes[name] != nil:
		c.problem("node %q is defined twice", name)
	case name == End || name == Everywhere:
		c.problem("%q is reserved, and cannot name a node", name)
	case name == Start && (s.GetCallable() || s.GetDefer()):
		c.problem("%s cannot be callable or deferred", Start)
	case strings.ContainsAny(name, "|:"):
		c.problem("node %q has a | or a : in its name; they separate the parts of a subgraph's path", name)
	}
	node := &Node{Spec: s, Pool: cmp.Or(s.GetPool(), g.Pool)}
	g.Nodes[name] = node
	c.name(fmt.Sprintf("the pool of node %q", name), node.Pool)
	c.policies(s)
	c.toolStep(g, s)
	switch {
	case s.GetSubgraph() == nil:
	case name == Start || s.GetCallable():
		c.problem("node %q cannot be a subgraph", name)
	case len(g.Path) >= MaxDepth:
		c.problem("subgraphs nest deeper than the limit of %d", MaxDepth)
	default:
		if s.GetTimeouts() != nil {
			c.problem("subgraph %q cannot have a timeout; set it on the nodes inside", name)
		}
		outer := c.where
		c.where += fmt.Sprintf("in subgraph %q, ", name)
		inner := &Graph{
			Name:      g.Name,
			Version:   g.Version,
			LangGraph: g.LangGraph,
			Path:      append(slices.Clip(g.Path), name),
			Pool:      node.Pool,
		}
		node.Subgraph = c.graph(s.GetSubgraph(), inner)
		c.where = outer
	}
}

func (c *checker) toolStep(g *Graph, s *pb.NodeSpec) {
	step := s.GetTool()
	if step == nil {
		return
	}
	if s.GetName() == Start || s.GetCallable() || s.GetSubgraph() != nil {
		c.problem("node %q cannot be a tool", s.GetName())
	}
	if err := CheckToolName(step.GetTool()); err != nil {
		c.problem("node %q: %v", s.GetName(), err)
	}
	for _, channel := range []string{step.GetArguments(), step.GetResult()} {
		if channel != "" && g.Channels[channel] == nil {
			c.problem("node %q names %q, which is no channel of the state", s.GetName(), channel)
		}
	}
}

func (c *checker) policies(s *pb.NodeSpec) {
	if s.GetTimeouts().GetRun().AsDuration() < 0 || s.GetTimeouts().GetIdle().AsDuration() < 0 {
		c.problem("node %q has a negative timeout", s.GetName())
	}
	for _, policy := range s.GetRetry() {
		if policy.GetInitialInterval().AsDuration() < 0 || policy.GetMaxInterval().AsDuration() < 0 {
			c.problem("a retry policy of node %q has a negative interval", s.GetName())
		}
		if factor := policy.GetBackoffFactor(); math.IsNaN(factor) || math.IsInf(factor, 0) {
			c.problem("a retry policy of node %q has a backoff factor that is not a finite number", s.GetName())
		}
	}
}

func (c *checker) links(g *Graph, s *pb.NodeSpec) {
	for _, target := range s.GetEdges() {
		if target != End && g.Runnable(target) == nil {
			c.problem("an edge from %q leads to unknown node %q", s.GetName(), target)
		}
	}
	for _, destination := range s.GetDestinations() {
		if target := destination.GetNode(); target != End && g.Runnable(target) == nil {
			c.problem("a path from %q leads to unknown node %q", s.GetName(), target)
		}
	}
	if name := s.GetErrorHandler(); name != "" && (g.Nodes[name] == nil || !g.Nodes[name].Spec.GetCallable()) {
		c.problem("the error handler %q of node %q is not a callable node", name, s.GetName())
	}
}

func (c *checker) join(g *Graph, s *pb.JoinSpec) {
	sources := slices.Compact(slices.Sorted(slices.Values(s.GetSources())))
	join := &Join{Key: JoinKey(s), Sources: sources, Target: s.GetTarget()}
	target := g.Runnable(join.Target)
	if target == nil && join.Target != End {
		c.problem("a join leads to unknown node %q", join.Target)
	}
	if len(sources) == 0 {
		c.problem("the join to %q has no sources", join.Target)
	}
	fresh := target != nil && g.Joins[join.Key] == nil
	for _, name := range sources {
		if source := g.Nodes[name]; source == nil || source.Spec.GetCallable() {
			c.problem("the join to %q waits for unknown node %q", join.Target, name)
		} else if fresh {
			source.Feeds = append(source.Feeds, join)
		}
	}
	if fresh {
		g.Joins[join.Key] = join
		target.Awaits = append(target.Awaits, join)
	}
}

// leadsOn reports whether the node has an edge, a route or a router, or is the source of a join.
func (n *Node) leadsOn() bool {
	return n.Spec.GetRouted() || len(n.Spec.GetEdges())+len(n.Spec.GetRoutes())+len(n.Feeds) > 0
}

func (c *checker) deadEnds(g *Graph) {
	for _, s := range g.Spec.GetNodes() {
		node := g.Runnable(s.GetName())
		if node != nil && !node.leadsOn() && !s.GetOpenEnded() && len(s.GetDestinations()) == 0 {
			c.advice = append(c.advice, fmt.Sprintf(
				"%snode %q leads nowhere, so its branch ends there; if that is meant, add an edge to %s",
				c.where, s.GetName(), End))
		}
	}
}

// reachability warns of nodes that no other leads to, unless a router may lead anywhere.
func (c *checker) reachability(g *Graph) {
	reached := map[string]bool{}
	for name, node := range g.Nodes {
		if node.Spec.GetOpenEnded() {
			return
		}
		for _, target := range node.Spec.GetEdges() {
			reached[target] = reached[target] || target != name
		}
		for _, destination := range node.Spec.GetDestinations() {
			target := destination.GetNode()
			reached[target] = reached[target] || target != name
		}
	}
	for _, s := range g.Spec.GetNodes() {
		if node := g.Runnable(s.GetName()); node != nil && !reached[s.GetName()] && len(node.Awaits) == 0 {
			c.warnings = append(c.warnings, fmt.Sprintf(
				"%snothing leads to node %q; if a command does, declare it as a destination", c.where, s.GetName()))
		}
	}
}

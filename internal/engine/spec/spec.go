// Package spec checks a GraphSpec and indexes it.
package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Names with a fixed meaning.
const (
	Start       = "__start__"
	End         = "__end__"
	Everywhere  = "*"
	DefaultPool = "default"
)

// DefaultRecursionLimit is LangGraph's.
const DefaultRecursionLimit = 10007

// Graph is a valid spec, or a subgraph of one. It never changes.
type Graph struct {
	Spec *pb.GraphSpec
	// Name and Version are those of the top-level graph.
	Name, Version string
	// LangGraph says that the top-level graph is a LangGraph program. Where the two differ, it then behaves as
	// LangGraph does, and not as a Go graph.
	LangGraph bool
	// Path lists the subgraph nodes that lead here.
	Path     []string
	Pool     string
	Channels map[string]*pb.ChannelSpec
	Nodes    map[string]*Node
	Joins    map[string]*Join
	// Warnings include those of subgraphs.
	Warnings []string
	// Advice is for the graph's author: the Warnings, and what is too common to repeat on each run.
	Advice []string

	// schemas are for channels' writes, and valueSchemas for their values.
	schemas, valueSchemas map[string]*jsonschema.Schema
}

// Node is a NodeSpec with what the graph says about it.
type Node struct {
	Spec     *pb.NodeSpec
	Pool     string
	Subgraph *Graph
	// Feeds are the joins that have this node as a source, and Awaits those that lead to it.
	Feeds, Awaits []*Join
}

// Join is a JoinSpec with a key that is the same in every version that has the join.
type Join struct {
	Key     string
	Sources []string
	Target  string
}

// Compile checks a spec, which the caller must not change afterwards. Its error lists every problem.
func Compile(s *pb.GraphSpec, earlierProblems ...string) (*Graph, error) {
	return compile(s, "", earlierProblems)
}

// CompileShape is Compile for what a factory has built. factoryVersion is that of the factory's own spec.
func CompileShape(s *pb.GraphSpec, factoryVersion string) (*Graph, error) {
	if s.GetFactory() {
		return nil, fault.New(fault.InvalidGraph,
			"graph %q: a factory must build a graph, not another factory", s.GetName())
	}
	return compile(s, factoryVersion+shapeMark, nil)
}

// shapeMark joins a factory's version and the hash of one of its shapes.
const shapeMark = "."

// Registered gives the version that workers host: for a shape, that of its factory.
func Registered(version string) string {
	registered, _, _ := strings.Cut(version, shapeMark)
	return registered
}

// SameShape reports whether two versions are of the same shape, whichever version of their factory built them.
func SameShape(a, b string) bool {
	return strings.TrimPrefix(a, Registered(a)) == strings.TrimPrefix(b, Registered(b))
}

// IsShape reports whether a version is that of something that a factory has built.
func IsShape(version string) bool { return strings.Contains(version, shapeMark) }

// Version is the version that Compile would give a graph.
func Version(s *pb.GraphSpec) (string, error) { return versionOf(s, "") }

// ShapeVersion is the version that CompileShape would give a graph.
func ShapeVersion(s *pb.GraphSpec, factoryVersion string) (string, error) {
	return versionOf(s, factoryVersion+shapeMark)
}

func versionOf(s *pb.GraphSpec, prefix string) (string, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(s)
	if err != nil {
		return "", fault.New(fault.InvalidGraph, "graph %q: %v", s.GetName(), err)
	}
	hash := sha256.Sum256(encoded)
	return prefix + hex.EncodeToString(hash[:6]), nil
}

func compile(s *pb.GraphSpec, versionPrefix string, earlierProblems []string) (*Graph, error) {
	version, err := versionOf(s, versionPrefix)
	if err != nil {
		return nil, err
	}
	c := &checker{problems: slices.Clip(earlierProblems)}
	c.name("the graph", s.GetName())
	g := c.graph(s, &Graph{Name: s.GetName(), Version: version, Pool: DefaultPool, LangGraph: s.GetTaggedValues()})
	switch len(c.problems) {
	case 0:
		g.Warnings = c.warnings
		g.Advice = slices.Concat(c.warnings, c.advice)
		return g, nil
	case 1:
		return nil, fault.New(fault.InvalidGraph, "graph %q: %s", s.GetName(), c.problems[0])
	}
	return nil, fault.New(fault.InvalidGraph,
		"graph %q has %d problems:\n  - %s", s.GetName(), len(c.problems), strings.Join(c.problems, "\n  - "))
}

// IsEntrypoint reports whether the graph is a LangGraph `@entrypoint`, whose input takes no superstep of its own.
func (g *Graph) IsEntrypoint() bool {
	input := g.Spec.GetInput()
	return g.LangGraph && input.GetBare() && input.GetChannels()[0] == entrypointInput
}

const entrypointInput = "__input__"

// JoinKey is the key of a join in Graph.Joins.
func JoinKey(s *pb.JoinSpec) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(s.GetSources()))), "|") + ":" + s.GetTarget()
}

// RenamedJoin is the key that a join has once its nodes are renamed.
func RenamedJoin(key string, rename func(node string) string) string {
	sources, target, _ := strings.Cut(key, ":")
	join := &pb.JoinSpec{Target: rename(target)}
	for source := range strings.SplitSeq(sources, "|") {
		join.Sources = append(join.Sources, rename(source))
	}
	return JoinKey(join)
}

// NeedsOwnWorkers reports whether only workers of this very version can run some of the graph. That is not so of a
// graph file, whose nodes are hosted by name.
func (g *Graph) NeedsOwnWorkers() bool {
	hasOwnReducer := func(c *pb.ChannelSpec) bool { return c.GetReducer() == pb.Reducer_REDUCER_WORKER }
	if g.Spec.GetFactory() || slices.ContainsFunc(g.Spec.GetChannels(), hasOwnReducer) {
		return true
	}
	for name, node := range g.Nodes {
		isFunction := name != Start && node.Subgraph == nil && node.Spec.GetTool() == nil
		hasOwnCode := isFunction && !node.Spec.GetHostedByName()
		if hasOwnCode || node.Spec.GetRouted() || node.Subgraph != nil && node.Subgraph.NeedsOwnWorkers() {
			return true
		}
	}
	return false
}

// HoldsMessages reports whether a channel has the reducer for messages.
func (g *Graph) HoldsMessages(channel string) bool {
	return g.Channels[channel].GetReducer() == pb.Reducer_REDUCER_MESSAGES
}

// At returns the subgraph at the end of path, or nil.
func (g *Graph) At(path []string) *Graph {
	for _, name := range path {
		node := g.Nodes[name]
		if node == nil || node.Subgraph == nil {
			return nil
		}
		g = node.Subgraph
	}
	return g
}

// Pools lists the pools that run the graph's code. A node that is hosted by name is another program's code, so its
// pool counts only if the node has routers, which run there.
func (g *Graph) Pools() []string {
	pools := []string{g.Pool}
	for _, node := range g.Nodes {
		if !node.Spec.GetHostedByName() || node.Spec.GetRouted() {
			pools = append(pools, node.Pool)
		}
		if node.Subgraph != nil {
			pools = append(pools, node.Subgraph.Pools()...)
		}
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

// Runnable returns the node if an edge, a route or a Send may start it.
func (g *Graph) Runnable(name string) *Node {
	if node := g.Nodes[name]; node != nil && name != Start && !node.Spec.GetCallable() {
		return node
	}
	return nil
}

// NodeNames lists the runnable nodes for an error message.
func (g *Graph) NodeNames() string {
	var names []string
	for _, node := range g.Spec.GetNodes() {
		if g.Runnable(node.GetName()) != nil {
			names = append(names, node.GetName())
		}
	}
	return List(names)
}

// List quotes the first few names for an error message.
func List(names []string) string {
	const most = 20
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, "and "+strconv.Itoa(len(names)-most)+" more")
	}
	return cmp.Or(strings.Join(quoted, ", "), "none")
}

// Selects reports whether a selection includes the channel. A nil one includes all.
func Selects(selection *pb.Selection, channel string) bool {
	return selection == nil || slices.Contains(selection.GetChannels(), channel)
}

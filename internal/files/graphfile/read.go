package graphfile

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/engine/route"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	mostProblems = 20
	maxName      = 256
)

type path = yamlfile.Path

// reader builds a spec. It checks each name where it stands, so that a mistake has its line.
type reader struct {
	document
	file     *yamlfile.File
	spec     *pb.GraphSpec
	nodes    map[string]*pb.NodeSpec
	problems []error
}

// Read parses and checks a graph. Its error lists the mistakes, each with its place.
func Read(name string, source io.Reader) (*spec.Graph, error) {
	file, err := yamlfile.Parse(name, source)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file}
	if err := file.Decode(&r.document); err != nil {
		return nil, err
	}
	r.spec = &pb.GraphSpec{Name: r.Name, Revision: r.Revision, Pool: r.Pool}
	r.checkName(path{"name"}, "the graph", r.Name)
	r.checkName(path{"pool"}, "the pool", cmp.Or(r.Pool, spec.DefaultPool))
	if r.RecursionLimit != nil {
		r.spec.RecursionLimit = *r.RecursionLimit
		if *r.RecursionLimit == 0 {
			r.problem(path{"recursion_limit"}, "recursion_limit must be at least 1")
		}
	}
	r.readChannels()
	r.readNodes()
	r.readEdges()
	r.readRoutes()
	r.readMigrations()
	r.spec.InterruptBefore = r.breakpoints("interrupt_before", r.InterruptBefore)
	r.spec.InterruptAfter = r.breakpoints("interrupt_after", r.InterruptAfter)
	if len(r.problems) > 0 {
		return nil, errors.Join(r.problems...)
	}
	g, err := spec.Compile(r.spec)
	if err != nil {
		return nil, file.Errorf(path{"edges"}, "%v", err)
	}
	return g, nil
}

func (r *reader) problem(at path, format string, args ...any) {
	if len(r.problems) < mostProblems {
		r.problems = append(r.problems, r.file.Errorf(at, format, args...))
	}
}

func (r *reader) checkName(at path, owner, name string) {
	if name == "" || len(name) > maxName {
		r.problem(at, "%s needs a name of 1 to %d bytes", owner, maxName)
	}
}

// keys lists a top-level object's keys in the file's order.
func (r *reader) keys(object string) (keys []string) {
	if found := gjson.GetBytes(r.file.JSON, object); found.IsObject() {
		found.ForEach(func(key, _ gjson.Result) bool {
			keys = append(keys, key.Str)
			return true
		})
	}
	return keys
}

func (r *reader) readChannels() {
	for _, name := range r.keys("channels") {
		c := cmp.Or(r.Channels[name], &channel{})
		at := path{"channels", name}
		r.checkName(at, "a channel", name)
		kind, known := reducers[c.Reducer]
		if !known && c.Reducer != "" {
			names := slices.Sorted(maps.Keys(reducers))
			r.problem(at.To("reducer"), "unknown reducer %q; the reducers are %q", c.Reducer, names)
		}
		if len(c.Schema) > 0 {
			if _, err := spec.CompileSchema(c.Schema); err != nil {
				r.problem(at.To("schema"), "the schema is not valid: %v", err)
			}
		}
		s := &pb.ChannelSpec{Name: name, Reducer: kind, Initial: c.Initial, Schema: c.Schema, Hidden: c.Hidden}
		empty := emptyValues[kind]
		if len(s.GetInitial()) == 0 {
			s.Initial = []byte(empty)
		} else if empty != "" && !sameKind(empty, string(s.GetInitial())) {
			r.problem(at.To("initial"), "the reducer %s needs an initial value like %s", c.Reducer, empty)
		}
		r.spec.Channels = append(r.spec.Channels, s)
	}
	r.spec.Input = r.selection("input", r.Input)
	r.spec.Output = r.selection("output", r.Output)
}

var emptyValues = map[pb.Reducer]string{
	pb.Reducer_REDUCER_APPEND:   "[]",
	pb.Reducer_REDUCER_MESSAGES: "[]",
	pb.Reducer_REDUCER_MERGE:    "{}",
	pb.Reducer_REDUCER_SUM:      "0",
}

func sameKind(a, b string) bool {
	return a[0] == b[0] || gjson.Parse(a).Type == gjson.Number && gjson.Parse(b).Type == gjson.Number
}

func (r *reader) selection(key string, names []string) *pb.Selection {
	if names == nil {
		return nil
	}
	for i, name := range names {
		r.channel(path{key, i}, name)
	}
	return &pb.Selection{Channels: names}
}

func (r *reader) channel(at path, name string) {
	if _, known := r.Channels[name]; !known && len(r.problems) < mostProblems {
		r.problem(at, "unknown channel %q; the channels are %s", name, spec.List(r.keys("channels")))
	}
}

// node returns a named node of the flow, or else a stand-in. also is a further name that is allowed.
func (r *reader) node(at path, name, also string) *pb.NodeSpec {
	found := r.nodes[name]
	switch {
	case name == also || len(r.problems) == mostProblems:
	case found == nil || name == spec.Start:
		expected := slices.DeleteFunc(append(r.keys("nodes"), also), func(s string) bool { return s == "" })
		r.problem(at, "unknown node %q; expected one of %s", name, spec.List(expected))
	case found.GetCallable():
		r.problem(at, "node %q handles errors, so it cannot be part of the flow", name)
	}
	return cmp.Or(found, &pb.NodeSpec{})
}

func (r *reader) readNodes() {
	start := &pb.NodeSpec{Name: spec.Start, Hidden: true}
	r.spec.Nodes = []*pb.NodeSpec{start}
	r.nodes = map[string]*pb.NodeSpec{spec.Start: start}
	names := r.keys("nodes")
	for _, name := range names {
		r.Nodes[name] = cmp.Or(r.Nodes[name], &node{})
		r.nodes[name] = r.readNode(name, r.Nodes[name])
		r.spec.Nodes = append(r.spec.Nodes, r.nodes[name])
	}
	for _, name := range names {
		if handler := r.Nodes[name].OnError; r.Nodes[handler] != nil && handler != name && r.Nodes[handler].Tool == "" {
			r.nodes[handler].Callable = true
		} else if handler != "" {
			r.problem(path{"nodes", name, "on_error"}, "%q must be another node, and not a tool", handler)
		}
	}
	for _, name := range names {
		for i, target := range r.Nodes[name].Destinations {
			r.node(path{"nodes", name, "destinations", i}, target, spec.End)
			r.nodes[name].Destinations = append(r.nodes[name].Destinations, &pb.Destination{Node: target})
		}
	}
}

func (r *reader) readNode(name string, n *node) *pb.NodeSpec {
	at := path{"nodes", name}
	r.checkName(at, "a node", name)
	r.checkName(at.To("pool"), "the pool", cmp.Or(n.Pool, spec.DefaultPool))
	if slices.Contains([]string{spec.Start, spec.End, spec.Everywhere}, name) || strings.ContainsAny(name, "|:") {
		r.problem(at, "%q cannot name a node: it is reserved, or has a | or a : in it", name)
	}
	s := &pb.NodeSpec{Name: name, Pool: n.Pool, HostedByName: n.Tool == "", Defer: n.Defer, ErrorHandler: n.OnError}
	if n.Timeout != 0 || n.IdleTimeout != 0 {
		s.Timeouts = &pb.Timeouts{Run: duration(n.Timeout), Idle: duration(n.IdleTimeout)}
	}
	if n.Retry != nil {
		s.Retry = []*pb.RetryPolicy{r.readRetry(at.To("retry"), n.Retry)}
	}
	if n.Tool == "" {
		if n.Arguments+n.Result != "" {
			r.problem(at, "node %q has arguments or a result, but no tool", name)
		}
		return s
	}
	s.Tool = &pb.ToolStep{Tool: n.Tool, Arguments: n.Arguments, Result: n.Result}
	if err := spec.CheckToolName(n.Tool); err != nil {
		r.problem(at.To("tool"), "%v", err)
	}
	if n.Pool != "" {
		r.problem(at.To("pool"), "a tool runs on the pool that its worker gives it")
	}
	if n.Arguments != "" {
		r.channel(at.To("arguments"), n.Arguments)
	}
	if n.Result != "" {
		r.channel(at.To("result"), n.Result)
	}
	return s
}

func (r *reader) readRetry(at path, written *retry) *pb.RetryPolicy {
	policy := &pb.RetryPolicy{
		MaxAttempts:     given(written.MaxAttempts, 3),
		BackoffFactor:   given(written.BackoffFactor, 2),
		Jitter:          given(written.Jitter, true),
		InitialInterval: duration(given(written.InitialInterval, yamlfile.Duration(500*time.Millisecond))),
		MaxInterval:     duration(given(written.MaxInterval, yamlfile.Duration(128*time.Second))),
	}
	if policy.GetMaxAttempts() < 1 {
		r.problem(at.To("max_attempts"), "max_attempts includes the first, so it must be at least 1")
	}
	if policy.GetBackoffFactor() < 1 {
		r.problem(at.To("backoff_factor"), "backoff_factor must be at least 1")
	}
	if policy.GetMaxInterval().AsDuration() == 0 {
		r.problem(at.To("max_interval"), "max_interval must be above 0; for no wait, set initial_interval to 0s")
	}
	return policy
}

// given returns what the file says, or else a default.
func given[T any](written *T, fallback T) T {
	if written == nil {
		return fallback
	}
	return *written
}

func duration(d yamlfile.Duration) *durationpb.Duration { return durationpb.New(time.Duration(d)) }

func (r *reader) readEdges() {
	type edge struct{ from, to string }
	seen := map[edge]bool{}
	for i, chain := range r.Edges {
		if len(chain) < 2 {
			r.problem(path{"edges", i}, "an edge is a list of two or more nodes")
			continue
		}
		from := r.node(path{"edges", i, 0}, chain[0], spec.Start)
		for j, name := range chain[1:] {
			if e := (edge{from: chain[j], to: name}); !seen[e] {
				from.Edges = append(from.Edges, name)
				seen[e] = true
			}
			exit := ""
			if j == len(chain)-2 {
				exit = spec.End
			}
			from = r.node(path{"edges", i, j + 1}, name, exit)
		}
	}
	for i, j := range r.Joins {
		if len(j.From) == 0 {
			r.problem(path{"joins", i}, "a join needs the nodes that it waits for, in `from`")
		}
		for k, name := range j.From {
			r.node(path{"joins", i, "from", k}, name, spec.Start)
		}
		r.node(path{"joins", i, "to"}, j.To, spec.End)
		r.spec.Joins = append(r.spec.Joins, &pb.JoinSpec{Sources: j.From, Target: j.To})
	}
}

func (r *reader) readRoutes() {
	for i, written := range r.Routes {
		if len(r.problems) == mostProblems {
			return // an expression that does not compile is not cached
		}
		at := path{"routes", i}
		from := r.node(at.To("from"), written.From, spec.Start)
		if err := route.Check(written.Expression, r.spec.GetChannels()); err != nil {
			r.problem(at.To("expression"), "%v", err)
		}
		for j, to := range written.Paths {
			r.node(at.To("paths", cmp.Or(to.GetLabel(), strconv.Itoa(j))), to.GetNode(), spec.End)
		}
		from.Routes = append(from.Routes, &pb.Route{Expression: written.Expression, Paths: written.Paths})
		from.Destinations = append(from.Destinations, written.Paths...)
		from.OpenEnded = from.GetOpenEnded() || len(written.Paths) == 0
	}
}

func (r *reader) readMigrations() {
	seen := map[string]bool{}
	for i, m := range r.Migrations {
		at := path{"migrations", i}
		r.checkName(at, "a migration", m.Name)
		if seen[m.Name] {
			r.problem(at.To("name"), "migration %q is defined twice", m.Name)
		}
		seen[m.Name] = true
		if m.OnlyRenames && len(m.RenamedNodes) == 0 {
			r.problem(at.To("only_renames"), "migration %q has no renamed_nodes, so it would do nothing", m.Name)
		}
		r.spec.Migrations = append(r.spec.Migrations, &pb.Migration{
			Name: m.Name, RenamedNodes: m.RenamedNodes, OnlyRenames: m.OnlyRenames, HostedByName: !m.OnlyRenames,
		})
	}
}

func (r *reader) breakpoints(key string, names []string) []string {
	for i, name := range names {
		r.node(path{key, i}, name, spec.Everywhere)
	}
	return names
}

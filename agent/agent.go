// Package agent builds the usual graph: a model that calls tools in a loop, with middleware
// around both and a person approving the risky calls.
//
//	support := agent.MustNew(agent.Config{Name: "support", Model: model, Tools: []*tool.Tool{lookUp, refund},
//		Approval: agent.Approval{"refund": {}}})
//
// The result is an ordinary graph: serve it, stream it, or make it a subgraph.
package agent

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// Config describes an agent. Name and Model are required.
type Config struct {
	// Name is the graph's.
	Name  string
	Model Model
	// System is the system prompt. It goes with each request, and is never stored.
	System string
	// Tools run on the agent's own workers.
	Tools []*tool.Tool
	// RemoteTools names tools that other workers host. In a name, * matches any text. Their
	// schemas are read from the mesh before each model call.
	RemoteTools []string
	// ReturnDirect names tools whose result ends the run, unless it is an error or the same reply
	// called other tools too.
	ReturnDirect []string
	// Approval says which calls wait for a person.
	Approval Approval
	// Response asks for a structured answer.
	Response Response
	// Middleware is listed from the outside in.
	Middleware []Middleware
	// Channels adds keys to the state, for tools to read and write.
	Channels []Channel
	// Tasks declares the tasks that tools and hooks call.
	Tasks []graph.AnyTask
	// Output limits a run's output. The default is every key that is not private.
	Output []string

	// Pool, Revision and RecursionLimit are as on a graph.Builder.
	Pool, Revision string
	RecursionLimit uint32
	// Migrations are as on a graph.Builder.
	Migrations []*graph.Migration
	// ModelOptions and ToolOptions are the policies of the nodes `model` and `tools`, such as
	// graph.Retry, graph.Timeout and graph.Pool.
	ModelOptions, ToolOptions []graph.Option
}

// agent is a checked Config.
type agent struct {
	Config
	toolbox
	output *structured
	// phases holds the hooks of each kind, in running order.
	phases [phaseCount][]*hookNode
}

// New builds an agent's graph. Its input and output are a [State].
func New(config Config) (*graph.Graph, error) {
	a := &agent{Config: config}
	a.Middleware = slices.Clone(a.Middleware)
	a.ReturnDirect = slices.Clone(a.ReturnDirect)
	var problems []error
	problems = append(problems, a.gatherMiddleware())
	problems = append(problems, a.gatherTools())
	problems = append(problems, a.checkApproval())
	problems = append(problems, a.compileResponse())
	if a.Model == nil {
		problems = append(problems, errors.New("it has no Model"))
	}
	b := graph.New[values](a.Name)
	problems = append(problems, a.declareChannels(b))
	if err := errors.Join(problems...); err != nil {
		return nil, fmt.Errorf("agent %q: %w", a.Name, err)
	}
	b.Tasks(a.Tasks...)
	b.Pool(a.Pool)
	b.Revision(a.Revision)
	b.RecursionLimit(a.RecursionLimit)
	b.Migrations(a.Migrations...)
	b.MadeWith(slices.Sorted(maps.Keys(a.local)), a.remote)
	for _, m := range a.Middleware {
		b.Calls(m.Calls...)
	}
	a.wire(b)
	return b.Compile()
}

// MustNew is New for agents that are fixed in source code. It panics on a problem.
func MustNew(config Config) *graph.Graph {
	g, err := New(config)
	if err != nil {
		panic(err)
	}
	return g
}

func (a *agent) declareChannels(b *graph.Builder[values]) error {
	channels := []Channel{Messages.Channel()}
	if a.output != nil {
		channels = append(channels, StructuredResponse.Channel())
	}
	for _, m := range a.Middleware {
		channels = append(channels, m.Channels...)
	}
	declared := map[string]Channel{}
	var public []string
	for _, c := range append(channels, a.Channels...) {
		if first, again := declared[c.Name]; again {
			if first.Reducer != c.Reducer || first.Private != c.Private {
				return fmt.Errorf("the key %q is declared twice, in different ways", c.Name)
			}
			continue
		}
		declared[c.Name] = c
		if c.Private {
			b.Channel(c.Name, c.Reducer, c.holding, graph.NullDeletes(), graph.Hidden())
		} else {
			b.Channel(c.Name, c.Reducer, c.holding, graph.NullDeletes())
			public = append(public, c.Name)
		}
	}
	if slices.ContainsFunc(a.phases[:], func(hooks []*hookNode) bool { return len(hooks) > 0 }) {
		b.Channel(jumpKey.Name, jumpKey.Reducer, graph.Hidden(), graph.OneStep())
	}
	input := slices.DeleteFunc(slices.Clone(public), func(name string) bool { return name == StructuredResponse.Name })
	b.Input(input...)
	if len(a.Output) > 0 {
		public = a.Output
	}
	b.Output(public...)
	return nil
}

// firstOf returns the node of a phase's first hook, or else the given one.
func (a *agent) firstOf(p phase, otherwise string) string {
	if len(a.phases[p]) == 0 {
		return otherwise
	}
	return a.phases[p][0].name
}

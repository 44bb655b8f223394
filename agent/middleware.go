package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Middleware changes what an agent does. Only Name is required. Of [A, B], the before hooks run
// as A, B, the after hooks as B, A, and the wrappers as A(B(call)).
type Middleware struct {
	// Name is unique in an agent. Each hook is a node named like "Name.before_model".
	Name string
	// Tools come before the agent's own.
	Tools []*tool.Tool
	// NamesTools lists the tools that its settings name. One that the agent lacks is an error.
	NamesTools []string
	Channels   []Channel
	// Calls lists graphs that it runs with graph.CallGraph, to be served with the agent.
	Calls []*graph.Graph

	// BeforeAgent and AfterAgent run once in a run, and the others around each model call.
	BeforeAgent, BeforeModel, AfterModel, AfterAgent Hook
	// CanJumpTo declares the jumps that its hooks make. Any other fails the run.
	CanJumpTo []Jump

	// WrapModel and WrapTool cost no superstep. They may change the call, and pass it on any
	// number of times, one at a time. They must return graph.ErrPaused if they get it.
	WrapModel func(ctx context.Context, call ModelCall, next ModelHandler) (Reply, error)
	WrapTool  func(ctx context.Context, call graph.ToolCall, next ToolHandler) (tool.Result, error)

	// Err lets a function that makes middleware report a bad setting. [New] returns it.
	Err error
}

// Hook is a node of the agent's graph. It may interrupt, and its update may hold a [JumpTo].
type Hook func(ctx context.Context, messages []graph.Message) (graph.Update, error)

// ModelCall is a request with the model that is to answer it. Clone a slice before changing it.
type ModelCall struct {
	Request
	Model Model
}

// ModelHandler makes a model call.
type ModelHandler func(ctx context.Context, call ModelCall) (Reply, error)

// ToolHandler runs a tool call.
type ToolHandler func(ctx context.Context, call graph.ToolCall) (tool.Result, error)

// Jump is where a hook sends the run, past the remaining hooks of its phase.
type Jump string

const (
	// ToModel goes to the first BeforeModel hook.
	ToModel Jump = "model"
	// ToTools runs the open calls of the model's last message, after any approval that they need.
	ToTools Jump = "tools"
	// ToEnd goes to the first AfterAgent hook.
	ToEnd Jump = "end"
)

var jumpKey = Key[Jump]{Name: "jump_to", Reducer: "overwrite"}

// JumpTo is the part of a hook's update that makes it jump.
func JumpTo(target Jump) graph.Change { return jumpKey.Set(target) }

type phase int

const (
	beforeAgent phase = iota
	beforeModel
	afterModel
	afterAgent
	phaseCount
)

var phaseNames = [phaseCount]string{"before_agent", "before_model", "after_model", "after_agent"}

type hookNode struct {
	name  string
	run   Hook
	jumps []Jump
}

func (a *agent) gatherMiddleware() error {
	var problems []error
	names := map[string]bool{}
	for i, m := range a.Middleware {
		switch {
		case m.Err != nil:
			problems = append(problems, fmt.Errorf("middleware %q: %w", m.Name, m.Err))
		case m.Name == "":
			problems = append(problems, fmt.Errorf("middleware %d has no Name", i+1))
		case names[m.Name]:
			problems = append(problems, fmt.Errorf("two middleware are named %q", m.Name))
		}
		names[m.Name] = true
		for _, jump := range m.CanJumpTo {
			if !slices.Contains([]Jump{ToModel, ToTools, ToEnd}, jump) {
				const format = "middleware %q can jump to %q; the targets are model, tools and end"
				problems = append(problems, fmt.Errorf(format, m.Name, jump))
			}
		}
		for p, hook := range [phaseCount]Hook{m.BeforeAgent, m.BeforeModel, m.AfterModel, m.AfterAgent} {
			if hook != nil {
				node := &hookNode{name: m.Name + "." + phaseNames[p], run: hook, jumps: slices.Clone(m.CanJumpTo)}
				a.phases[p] = append(a.phases[p], node)
			}
		}
	}
	slices.Reverse(a.phases[afterModel])
	slices.Reverse(a.phases[afterAgent])
	return errors.Join(problems...)
}

func (a *agent) runHook(ctx context.Context, h *hookNode, state values) (graph.Update, error) {
	ctx, s := withTaskState(ctx, state)
	// The last step's jump is still in the state, where this step's router would see it.
	if jump, _ := jumpKey.from(state); jump != "" {
		s.write(JumpTo(""))
	}
	messages, err := state.messages()
	if err != nil {
		return nil, err
	}
	if h.name == a.entry() {
		// A run that cannot have its tools fails before any hook has had an effect.
		if _, err := a.offered(ctx); err != nil {
			return nil, err
		}
		messages = tidy(s, messages, conversation.KeepLastOpen)
	}
	update, err := h.run(ctx, messages)
	return s.written(update...), err
}

// wrapModel puts the middleware's wrappers around a handler, the first outermost.
func (a *agent) wrapModel(handler ModelHandler) ModelHandler {
	for _, m := range slices.Backward(a.Middleware) {
		wrapper := m.WrapModel
		if wrapper == nil {
			continue
		}
		next := handler
		handler = func(ctx context.Context, call ModelCall) (Reply, error) { return wrapper(ctx, call, next) }
	}
	return handler
}

// wrapTool is wrapModel for the calls of tools.
func (a *agent) wrapTool(handler ToolHandler) ToolHandler {
	for _, m := range slices.Backward(a.Middleware) {
		wrapper := m.WrapTool
		if wrapper == nil {
			continue
		}
		next := handler
		handler = func(ctx context.Context, call graph.ToolCall) (tool.Result, error) {
			return wrapper(ctx, call, next)
		}
	}
	return handler
}

package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

const (
	modelNode    = "model"
	toolsNode    = "tools"
	approvalNode = "HumanInTheLoopMiddleware.after_model"
	// directNode sees the results of all calls of a reply, which the router of one call cannot.
	directNode = "return_direct"
)

func (a *agent) entry() string { return a.firstOf(beforeAgent, a.round()) }
func (a *agent) round() string { return a.firstOf(beforeModel, modelNode) }
func (a *agent) exit() string  { return a.firstOf(afterAgent, graph.End) }

// toolTargets lists where toTools leads.
func (a *agent) toolTargets() []string {
	targets := []string{a.round()}
	if a.hasTools() {
		targets = append(targets, toolsNode)
	}
	if len(a.Approval) > 0 {
		targets = append(targets, approvalNode)
	}
	return targets
}

func route(b *graph.Builder[values], from string, choose func(values, []graph.Message) graph.Next, targets ...string) {
	b.Route(from, func(_ context.Context, state *values) (graph.Next, error) {
		messages, err := routable(*state)
		return choose(*state, messages), err
	}, graph.Among(targets...))
}

// routable reads the latest reply, and refuses open calls that decisions and results could not tell
// apart. Only a hook or a client can write such calls.
func routable(state values) ([]graph.Message, error) {
	messages, err := state.latestReply()
	taken := map[string]bool{}
	for _, call := range conversation.Pending(messages) {
		if taken[call.ID] {
			return nil, graph.Permanent(fmt.Errorf("the call of %q has the id %q, as another in its message does; "+
				"give each call an id of its own", call.Name, call.ID))
		}
		taken[call.ID] = true
	}
	return messages, err
}

func (a *agent) wire(b *graph.Builder[values]) {
	b.Edge(graph.Start, a.entry())
	b.Node(modelNode, a.runModel, a.ModelOptions...)
	if len(a.phases[afterModel]) > 0 {
		b.Edge(modelNode, a.phases[afterModel][0].name)
	} else {
		route(b, modelNode, a.afterReply, append(a.toolTargets(), a.exit())...)
	}
	for p, hooks := range a.phases {
		for i, h := range hooks {
			next := a.afterPhase(phase(p))
			if i+1 < len(hooks) {
				next = hooks[i+1].name
			}
			a.wireHook(b, phase(p), h, next)
		}
	}
	if len(a.Approval) > 0 {
		b.Node(approvalNode, a.runApproval)
		targets := append(a.toolTargets(), a.exit())
		targets = slices.DeleteFunc(targets, func(name string) bool { return name == approvalNode })
		route(b, approvalNode, func(state values, messages []graph.Message) graph.Next {
			return a.sendCalls(state, conversation.Pending(messages))
		}, targets...)
	}
	if a.hasTools() {
		a.wireTools(b)
	}
}

// afterPhase returns the node that follows a phase's last hook. It is "" after the model, whose reply decides.
func (a *agent) afterPhase(p phase) string {
	switch p {
	case beforeAgent:
		return a.round()
	case beforeModel:
		return modelNode
	case afterAgent:
		return graph.End
	}
	return ""
}

func (a *agent) wireHook(b *graph.Builder[values], p phase, h *hookNode, next string) {
	b.Node(h.name, func(ctx context.Context, state *values) (graph.Update, error) { return a.runHook(ctx, h, *state) })
	end := a.exit()
	if p == afterAgent {
		end = graph.End
	}
	targets := []string{next}
	if next == "" {
		targets = append(a.toolTargets(), end)
	}
	for _, jump := range h.jumps {
		switch jump {
		case ToModel:
			targets = append(targets, a.round())
		case ToTools:
			targets = append(targets, a.toolTargets()...)
			targets = append(targets, a.exit())
		case ToEnd:
			targets = append(targets, end)
		}
	}
	b.Route(h.name, func(_ context.Context, state *values) (graph.Next, error) {
		jump, err := jumpKey.from(*state)
		switch {
		case err != nil:
			return nil, err
		case jump != "" && !slices.Contains(h.jumps, jump):
			err := fmt.Errorf("%s jumped to %q, which its middleware does not declare in CanJumpTo", h.name, jump)
			return nil, graph.Permanent(err)
		case jump == ToModel:
			return graph.To(a.round()), nil
		case jump == ToEnd:
			return graph.To(end), nil
		case jump == "" && next != "":
			return graph.To(next), nil
		}
		messages, err := routable(*state)
		if jump == ToTools {
			return a.toTools(*state, conversation.Pending(messages)), err
		}
		return a.afterReply(*state, messages), err
	}, graph.Among(targets...))
}

func (a *agent) wireTools(b *graph.Builder[values]) {
	graph.SendNode(b, toolsNode, a.runTool, append([]graph.Option{graph.KeepWrites()}, a.ToolOptions...)...)
	if a.output == nil && len(a.ReturnDirect) == 0 {
		b.Edge(toolsNode, a.round())
		return
	}
	targets := []string{a.round(), a.exit()}
	if len(a.ReturnDirect) > 0 {
		b.Node(directNode, func(context.Context, *values) (graph.Update, error) { return nil, nil })
		route(b, directNode, a.afterDirect, targets...)
		targets = append(targets, directNode)
	}
	// Every call of a reply takes the same way, since none of this depends on its own result.
	route(b, toolsNode, func(state values, messages []graph.Message) graph.Next {
		last := conversation.Last(messages, RoleAssistant)
		if last >= 0 && !hasResponse(state) && a.allDirect(messages[last].ToolCalls) {
			return graph.To(directNode)
		}
		return a.sendCalls(state, nil)
	}, targets...)
}

func (a *agent) allDirect(calls []graph.ToolCall) bool {
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(call graph.ToolCall) bool {
		return !slices.Contains(a.ReturnDirect, call.Name)
	})
}

func (a *agent) afterDirect(_ values, messages []graph.Message) graph.Next {
	results := messages[conversation.Last(messages, RoleAssistant)+1:]
	if slices.ContainsFunc(results, func(m graph.Message) bool { return m.Status == StatusError }) {
		return graph.To(a.round())
	}
	return graph.To(a.exit())
}

func (a *agent) afterReply(state values, messages []graph.Message) graph.Next {
	last := conversation.Last(messages, RoleAssistant)
	if last < 0 || len(messages[last].ToolCalls) == 0 && len(messages[last].InvalidToolCalls()) == 0 {
		return graph.To(a.exit())
	}
	return a.toTools(state, conversation.Pending(messages))
}

// toTools is the only way to the tools, so no hook comes between an approval and its calls.
func (a *agent) toTools(state values, calls []graph.ToolCall) graph.Next {
	for _, call := range calls {
		if _, ruled := a.Approval[call.Name]; ruled {
			return graph.To(approvalNode)
		}
	}
	return a.sendCalls(state, calls)
}

func (a *agent) sendCalls(state values, calls []graph.ToolCall) (next graph.Next) {
	switch {
	case len(calls) > 0 && a.hasTools():
		for _, call := range calls {
			next = append(next, graph.Send(toolsNode, call))
		}
		return next
	case hasResponse(state):
		return graph.To(a.exit())
	}
	return graph.To(a.round())
}

package middleware

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Selection configures [ToolSelector].
type Selection struct {
	// Model chooses. The default is the agent's own.
	Model agent.Model
	// MaxTools limits the chosen tools, unless it is 0.
	MaxTools int
	// AlwaysInclude names tools that are offered beside the chosen ones.
	AlwaysInclude []string
}

// ToolSelector has a model pick, from the user's last message, the tools to offer in each call.
// If it gives no usable choice, all are offered.
func ToolSelector(config Selection) agent.Middleware {
	m := agent.Middleware{
		Name: "LLMToolSelectorMiddleware",
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			offered, err := config.choose(ctx, call)
			if err != nil {
				return agent.Reply{}, fmt.Errorf("selecting tools: %w", err)
			}
			call.Tools = offered
			return next(ctx, call)
		},
	}
	if config.MaxTools < 0 {
		m.Err = errors.New("its MaxTools is negative")
	}
	return m
}

func (s Selection) choose(ctx context.Context, call agent.ModelCall) ([]tool.Spec, error) {
	var all, names []string
	var prompt strings.Builder
	prompt.WriteString("Choose the tools that could help with the user's request, the most useful first. " +
		"The tools are:\n")
	for _, t := range call.Tools {
		all = append(all, t.Name)
		if !slices.Contains(s.AlwaysInclude, t.Name) {
			names = append(names, t.Name)
			fmt.Fprintf(&prompt, "- %s: %s\n", t.Name, t.Description)
		}
	}
	for _, name := range s.AlwaysInclude {
		if !slices.Contains(all, name) {
			err := fmt.Errorf("AlwaysInclude names %q, which is no tool; the tools are %s", name, spec.List(all))
			return nil, graph.Permanent(err)
		}
	}
	last := conversation.Last(call.Messages, agent.RoleUser)
	if len(names) == 0 || last < 0 {
		return call.Tools, nil
	}
	enum, _ := json.Marshal(names) // strings always encode
	const schema = `{"type":"object","required":["tools"],` +
		`"properties":{"tools":{"type":"array","items":{"type":"string","enum":%s}}}}`
	form := tool.Spec{
		Name:        "select_tools",
		Description: "Give your choice of tools.",
		Schema:      fmt.Appendf(nil, schema, enum),
	}
	reply, err := agent.Generate(ctx, cmp.Or(s.Model, call.Model), agent.Request{
		System:     prompt.String(),
		Messages:   call.Messages[last : last+1],
		Tools:      []tool.Spec{form},
		ToolChoice: agent.ToolChoice{Name: form.Name},
	})
	if _, stopped := errors.AsType[*agent.StoppedError](err); stopped || errors.Is(err, agent.ErrNoToolCall) {
		return call.Tools, nil
	}
	if err != nil || len(reply.ToolCalls) == 0 {
		return call.Tools, err
	}
	var choice struct{ Tools []string }
	if err := json.Unmarshal(reply.ToolCalls[0].Args, &choice); err != nil || choice.Tools == nil {
		return call.Tools, nil
	}
	var chosen []string
	for _, name := range choice.Tools {
		hasRoom := s.MaxTools == 0 || len(chosen) < s.MaxTools
		if hasRoom && slices.Contains(names, name) && !slices.Contains(chosen, name) {
			chosen = append(chosen, name)
		}
	}
	chosen = append(chosen, s.AlwaysInclude...)
	notChosen := func(t tool.Spec) bool { return !slices.Contains(chosen, t.Name) }
	return slices.DeleteFunc(slices.Clone(call.Tools), notChosen), nil
}

package deep

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

const taskTool = "task"

func (t *team) middleware() agent.Middleware {
	var description strings.Builder
	description.WriteString("Hand a piece of work to a subagent, and get its report. " +
		"It shares your files but sees nothing of this conversation, " +
		"so describe the work in full and say what to report. " +
		"Several calls in one reply run at once. The subagents are:")
	m := agent.Middleware{Name: "SubAgentMiddleware"}
	for _, s := range t.subagents {
		fmt.Fprintf(&description, "\n- %s: %s", s.Name, s.Description)
		m.Calls = append(m.Calls, s.Graph)
	}
	m.Tools = []*tool.Tool{tool.New(taskTool, description.String(), t.delegateOnce)}
	m.WrapModel = func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
		if t.asks && graph.Info(ctx).Temporary {
			return agent.Reply{}, graph.Permanent(agent.ErrNoThread)
		}
		return next(ctx, call)
	}
	m.WrapTool = func(ctx context.Context, call graph.ToolCall, next agent.ToolHandler) (tool.Result, error) {
		return next(context.WithValue(ctx, failuresKey{}, map[assignment]error{}), call)
	}
	return m
}

type assignment struct {
	Description string `json:"description" jsonschema:"The work, with everything that it needs to know."`
	Type        string `json:"subagent_type" jsonschema:"The subagent's name."`
}

type failuresKey struct{}

// delegateOnce gives a wrapper that tries again the same failure. A second child would start from
// nothing, and repeat what the first had done.
func (t *team) delegateOnce(ctx context.Context, in assignment) (tool.Result, error) {
	failures, _ := ctx.Value(failuresKey{}).(map[assignment]error)
	if err := failures[in]; err != nil {
		return tool.Result{}, err
	}
	result, err := t.delegate(ctx, in)
	if failures != nil {
		failures[in] = err
	}
	return result, err
}

func (t *team) delegate(ctx context.Context, in assignment) (tool.Result, error) {
	s := t.find(in.Type)
	if s == nil {
		var names []string
		for _, s := range t.subagents {
			names = append(names, s.Name)
		}
		return tool.Mistake("Error: there is no subagent %s, try one of [%s].", in.Type, strings.Join(names, ", ")), nil
	}
	if strings.TrimSpace(in.Description) == "" {
		return tool.Mistake("Error: the description is empty. Describe the work in full."), nil
	}
	files, err := Files.Get(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	before := fingerprint(files)
	takes := t.inputs[s.Name]
	input := map[string]any{agent.Messages.Name: []graph.Message{agent.User(in.Description)}}
	if takes[fingerprintsKey.Name] {
		input[fingerprintsKey.Name] = before
	}
	var shared []string
	for _, c := range append([]agent.Channel{Files.Channel()}, t.shared...) {
		if takes[c.Name] {
			shared = append(shared, c.Name)
		}
	}
	// The key lets a task that runs again join its child, even if the files were edited meanwhile.
	keyed := graph.WithKey(ctx, taskTool)
	child := graph.CallGraph[map[string]json.RawMessage](keyed, s.Graph.Name(), input, shared...)
	output, err := child.Get(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	if !takes[Files.Name] {
		before = nil
	}
	r, err := reportIn(output, before)
	if err != nil {
		return tool.Result{}, graph.Permanent(fmt.Errorf("the output of subagent %q: %w", s.Name, err))
	}
	if len(r.Files) > 0 {
		err = agent.Write(ctx, Files.Set(r.Files))
	}
	for _, c := range t.shared {
		if err == nil && output[c.Name] != nil {
			err = mergeBack(ctx, c, output[c.Name], takes[c.Name])
		}
	}
	return tool.Text(r.Text), err
}

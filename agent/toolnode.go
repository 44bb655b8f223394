package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// toolTask is one task of the tools node, in which wrappers may run the call several times.
type toolTask struct {
	*agent
	state *taskState
	// starts counts the recorded starts of unsafe tools that the task has gone past.
	starts int
}

type callKey struct{}

// CallOf returns the call that a local tool is running for.
func CallOf(ctx context.Context) graph.ToolCall {
	call, _ := ctx.Value(callKey{}).(graph.ToolCall)
	return call
}

func (a *agent) runTool(ctx context.Context, call graph.ToolCall) (graph.Update, error) {
	state, err := graph.ReadState[values](ctx)
	if err != nil {
		return nil, err
	}
	t := &toolTask{agent: a}
	ctx, t.state = withTaskState(ctx, *state)
	run := a.wrapTool(t.run)
	result, err := run(ctx, call)
	if err != nil {
		return nil, fmt.Errorf("tool %q: %w", call.Name, err)
	}
	return append(graph.Update{Append(Answer(call, result))}, t.state.written()...), nil
}

// run turns an unknown outcome into a result, so that no wrapper or policy takes it for a failure to retry.
func (t *toolTask) run(ctx context.Context, call graph.ToolCall) (result tool.Result, err error) {
	if local := t.local[call.Name]; local == nil {
		result, err = t.runRemote(ctx, call)
	} else {
		result, err = t.runLimited(ctx, local, call)
	}
	if errors.Is(err, tool.ErrOutcomeUnknown) {
		return tool.Mistake("Error: the outcome of %s is unknown. It was started but gave no result, "+
			"so it may have had effects. Check before you call it again.", call.Name), nil
	}
	return result, err
}

func (t *toolTask) runRemote(ctx context.Context, call graph.ToolCall) (tool.Result, error) {
	if !t.mayHave(call.Name) || !slices.Contains(t.remote, call.Name) {
		specs, err := t.offered(ctx)
		if err != nil {
			return tool.Result{}, err
		}
		if !slices.Contains(namesOf(specs), call.Name) {
			return unknownTool(call.Name, specs), nil
		}
	}
	return tool.Call(ctx, call.Name, call.Args).Get(ctx)
}

func (t *toolTask) runLimited(ctx context.Context, local *tool.Tool, call graph.ToolCall) (tool.Result, error) {
	end, err := graph.BeginTool(ctx, call.Name, call.Args)
	if err != nil {
		return tool.Result{}, err
	}
	defer end()
	if local.UnsafeToRepeat {
		return t.runOnce(ctx, local, call)
	}
	return t.runLocal(ctx, local, call)
}

func (t *toolTask) runLocal(
	ctx context.Context, local *tool.Tool, call graph.ToolCall,
) (result tool.Result, err error) {
	ctx, end := traceTool(ctx, call)
	defer func() { end(result, err) }()
	ctx = context.WithValue(ctx, callKey{}, call)
	ctx, own := withTaskState(ctx, t.state.values)
	result, err = local.Call(ctx, call.Args)
	if err != nil {
		return result, err
	}
	t.state.write(own.written()...)
	return result, nil
}

// runOnce records each start, and each end that allows another: a pause, or an error of the
// tool's own. A start with no such end, left by an earlier execution, has an unknown outcome.
func (t *toolTask) runOnce(ctx context.Context, local *tool.Tool, call graph.ToolCall) (tool.Result, error) {
	const (
		mayRepeat    = true
		mayNotRepeat = false
	)
	mine := rand.Text()
	for {
		t.starts++
		ended := fmt.Sprint("tool ended ", t.starts)
		starter, err := graph.Record(ctx, fmt.Sprint("tool started ", t.starts), mine)
		if err != nil {
			return tool.Result{}, err
		}
		if starter != mine {
			// If the earlier execution recorded its end, that record stands.
			repeatable, err := graph.Record(ctx, ended, mayNotRepeat)
			if err != nil {
				return tool.Result{}, err
			}
			if !repeatable {
				return tool.Result{}, tool.ErrOutcomeUnknown
			}
			continue
		}
		result, err := t.runLocal(ctx, local, call)
		if err != nil && ctx.Err() == nil && !errors.Is(err, tool.ErrOutcomeUnknown) {
			if _, err := graph.Record(ctx, ended, mayRepeat); err != nil {
				return tool.Result{}, err
			}
		}
		return result, err
	}
}

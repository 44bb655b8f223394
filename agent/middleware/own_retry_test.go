package middleware_test

// This file imports only what a user can, to show that ToolRetry has no power that users lack.

import (
	"context"
	"errors"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// ownToolRetry is a user's ToolRetry, which makes three attempts with no wait worth the name.
func ownToolRetry(policy middleware.Retry, tools ...string) agent.Middleware {
	const attempts = 3
	wrap := func(ctx context.Context, call graph.ToolCall, next agent.ToolHandler) (tool.Result, error) {
		ctx = graph.WithToolAttempts(ctx, call.Name)
		meshRetried := func() bool { return false }
		if policy.On == nil {
			forMesh := graph.RetryPolicy{MaxAttempts: attempts, InitialInterval: time.Millisecond}
			ctx, meshRetried = graph.WithToolRetry(ctx, call.Name, forMesh)
		}
		for attempt := 1; ; attempt++ {
			result, err := next(ctx, call)
			if err == nil || errors.Is(err, graph.ErrPaused) || policy.On != nil && !policy.On(err) {
				return result, err
			}
			if !meshRetried() && attempt < attempts {
				continue
			}
			if policy.Then == middleware.Fail {
				return result, err
			}
			if meshRetried() {
				return tool.Mistake("Error: %v", err), nil
			}
			return tool.Mistake("Error: tool %s failed after %d attempt(s): %v", call.Name, attempt, err), nil
		}
	}
	return agent.Middleware{Name: "own retry", NamesTools: tools, WrapTool: wrap}
}

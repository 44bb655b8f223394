package middleware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// Retry says when to make a failed call again. An error marked with graph.Permanent is not retried,
// and a provider's own Retry-After is the least wait.
type Retry struct {
	// MaxAttempts includes the first. The default is 3.
	MaxAttempts int
	// InitialInterval is the first wait. The default is 1 s.
	InitialInterval time.Duration
	// BackoffFactor multiplies the wait after each attempt. The default is 2.
	BackoffFactor float64
	// MaxInterval caps the wait. The default is 60 s.
	MaxInterval time.Duration
	// NoJitter leaves out the random change of up to a quarter.
	NoJitter bool
	// On picks the errors that it covers. The default is all. Others are passed on.
	On func(error) bool
	// Then is Continue, the default, or Fail.
	Then Reaction
}

func (r Retry) check() error {
	if r.MaxAttempts < 0 || r.InitialInterval < 0 || r.MaxInterval < 0 || r.BackoffFactor != 0 && !(r.BackoffFactor >= 1) {
		return errors.New("its attempts and intervals must not be negative, nor its factor below 1")
	}
	return r.Then.among(Continue, Fail)
}

func (r Retry) withDefaults() Retry {
	r.MaxAttempts, r.BackoffFactor = cmp.Or(r.MaxAttempts, 3), cmp.Or(r.BackoffFactor, 2)
	r.InitialInterval, r.MaxInterval = cmp.Or(r.InitialInterval, time.Second), cmp.Or(r.MaxInterval, time.Minute)
	return r
}

func (r Retry) forMesh() graph.RetryPolicy {
	r = r.withDefaults()
	return graph.RetryPolicy{
		MaxAttempts:     uint32(min(r.MaxAttempts, math.MaxInt32)),
		InitialInterval: r.InitialInterval,
		BackoffFactor:   r.BackoffFactor,
		MaxInterval:     r.MaxInterval,
		NoJitter:        r.NoJitter,
	}
}

func (r Retry) wait(attempt int, err error) time.Duration {
	r = r.withDefaults()
	wait := float64(r.InitialInterval) * math.Pow(r.BackoffFactor, float64(attempt-1))
	if wait = min(wait, float64(r.MaxInterval)); !r.NoJitter {
		wait *= 0.75 + rand.Float64()/2
	}
	if limited, ok := errors.AsType[*agent.RateLimitError](err); ok {
		return max(time.Duration(wait), limited.RetryAfter)
	}
	return time.Duration(wait)
}

// isFailure tells an error that another try might mend from a pause or the end of the task.
func isFailure(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !errors.Is(err, graph.ErrPaused) && !errors.Is(err, tool.ErrOutcomeUnknown)
}

func retry[T any](ctx context.Context, r Retry, call func() (T, error), giveUp func(failure string) T) (T, error) {
	for attempt := 1; ; attempt++ {
		out, err := call()
		// An overlong request stays so, and middleware further out may be able to shorten it.
		if !isFailure(ctx, err) || errors.Is(err, agent.ErrContextOverflow) || r.On != nil && !r.On(err) {
			return out, err
		}
		if attempt >= r.withDefaults().MaxAttempts || graph.IsPermanent(err) {
			if r.Then == Fail {
				return out, err
			}
			return giveUp(fmt.Sprintf("failed after %d attempt(s): %v", attempt, err)), nil
		}
		select {
		case <-time.After(r.wait(attempt, err)):
		case <-ctx.Done():
			return out, context.Cause(ctx)
		}
	}
}

// ModelRetry retries failed model calls. Continue ends the run with a message that gives the error.
func ModelRetry(policy Retry) agent.Middleware {
	return agent.Middleware{Name: "ModelRetryMiddleware", Err: policy.check(), WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
		return retry(ctx, policy, func() (agent.Reply, error) { return next(ctx, call) },
			func(failure string) agent.Reply { return agent.Reply{Text: "Model call " + failure} })
	}}
}

// ToolRetry retries failed calls of the named tools, or of all. Continue gives the model the
// error. A call whose outcome is unknown is never retried.
//
// The attempts share one idempotency key. The exception is a hosted tool under a policy with On:
// the agent must then see each failure, so each attempt is a new call, with a new key.
func ToolRetry(policy Retry, tools ...string) agent.Middleware {
	m, forMesh := agent.Middleware{Name: "ToolRetryMiddleware", Err: policy.check(), NamesTools: tools}, policy.forMesh()
	m.WrapTool = func(ctx context.Context, call graph.ToolCall, next agent.ToolHandler) (tool.Result, error) {
		if len(tools) > 0 && !slices.Contains(tools, call.Name) {
			return next(ctx, call)
		}
		meshRetried := func() bool { return false }
		if policy.On == nil {
			ctx, meshRetried = graph.WithToolRetry(ctx, call.Name, forMesh)
		}
		var spent error
		result, err := retry(ctx, policy, func() (tool.Result, error) {
			result, err := next(ctx, call)
			if _, remote := errors.AsType[*graph.CallError](err); remote && meshRetried() && isFailure(ctx, err) {
				spent, err = err, nil // the mesh has made every attempt
			}
			return result, err
		}, func(failure string) tool.Result { return tool.Mistake("Error: tool %s %s", call.Name, failure) })
		switch {
		case spent == nil:
			return result, err
		case policy.Then == Fail:
			return result, spent
		}
		return tool.Mistake("Error: %v", spent), nil
	}
	return m
}

// ModelFallback tries other models in order when a call fails, and returns the last error.
func ModelFallback(models ...agent.Model) agent.Middleware {
	m := agent.Middleware{Name: "ModelFallbackMiddleware", WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
		reply, err := next(ctx, call)
		for _, call.Model = range models {
			if !isFailure(ctx, err) {
				break
			}
			reply, err = next(ctx, call)
		}
		return reply, err
	}}
	if len(models) == 0 || slices.Contains(models, nil) {
		m.Err = errors.New("it needs one or more models, none of them nil")
	}
	return m
}

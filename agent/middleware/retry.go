package middleware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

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
	goodFactor := r.BackoffFactor == 0 || r.BackoffFactor >= 1 // false for NaN too
	if r.MaxAttempts < 0 || r.InitialInterval < 0 || r.MaxInterval < 0 || !goodFactor {
		return errors.New("its attempts and intervals must not be negative, nor its factor below 1")
	}
	return r.Then.among(Continue, Fail)
}

func (r Retry) withDefaults() Retry {
	r.MaxAttempts = cmp.Or(r.MaxAttempts, 3)
	r.BackoffFactor = cmp.Or(r.BackoffFactor, 2)
	r.InitialInterval = cmp.Or(r.InitialInterval, time.Second)
	r.MaxInterval = cmp.Or(r.MaxInterval, time.Minute)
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

// waits grow as a policy says, but none is shorter than the provider has asked for. The library's own
// RetryAfter would replace the wait, and start the growth again.
type waits struct {
	backoff.ExponentialBackOff
	// failure is the error of the latest attempt.
	failure error
}

func (r Retry) waits() *waits {
	r = r.withDefaults()
	w := &waits{ExponentialBackOff: backoff.ExponentialBackOff{
		InitialInterval: min(r.InitialInterval, r.MaxInterval),
		MaxInterval:     r.MaxInterval,
		Multiplier:      r.BackoffFactor,
	}}
	if !r.NoJitter {
		w.RandomizationFactor = 0.25
	}
	return w
}

func (w *waits) NextBackOff() time.Duration {
	wait := w.ExponentialBackOff.NextBackOff()
	if limited, ok := errors.AsType[*agent.RateLimitError](w.failure); ok {
		return max(wait, limited.RetryAfter)
	}
	return wait
}

// isFailure tells an error that another try might mend from a pause or the end of the task.
func isFailure(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !errors.Is(err, graph.ErrPaused) && !errors.Is(err, tool.ErrOutcomeUnknown)
}

// covers reports whether the policy has a say about an error.
func (r Retry) covers(ctx context.Context, err error) bool {
	// An overlong request stays so, and middleware further out may be able to shorten it.
	if !isFailure(ctx, err) || errors.Is(err, agent.ErrContextOverflow) {
		return false
	}
	return r.On == nil || r.On(err)
}

// errTryAgain stands in for a call's own error, which the library would inspect and wrap.
var errTryAgain = errors.New("try again")

// retry makes a call under a policy. giveUp makes the result of one that has failed for good, under Continue.
func retry[T any](ctx context.Context, r Retry, call func() (T, error), giveUp func(failure string) T) (T, error) {
	waits := r.waits()
	attempts := 0
	var final error
	attempt := func() (T, error) {
		attempts++
		out, err := call()
		switch {
		case !r.covers(ctx, err):
			final = err
		case attempts < r.withDefaults().MaxAttempts && !graph.IsPermanent(err):
			waits.failure = err
			return out, errTryAgain
		case r.Then == Fail:
			final = err
		default:
			out = giveUp(fmt.Sprintf("failed after %d attempt(s): %v", attempts, err))
		}
		return out, nil
	}
	const unlimited = 0
	out, cancelled := backoff.Retry(ctx, attempt, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(unlimited))
	if cancelled != nil {
		return out, context.Cause(ctx)
	}
	return out, final
}

// ModelRetry retries failed model calls. Once the attempts are spent, Continue ends the run with a message that gives
// the error. An error that no retry can mend, such as a refused key or a reply that stopped early, is passed on.
func ModelRetry(policy Retry) agent.Middleware {
	picks := policy.On
	policy.On = func(err error) bool {
		_, stopped := errors.AsType[*agent.StoppedError](err)
		return !stopped && !graph.IsPermanent(err) && (picks == nil || picks(err))
	}
	return agent.Middleware{
		Name: "ModelRetryMiddleware",
		Err:  policy.check(),
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			return retry(ctx, policy, func() (agent.Reply, error) { return next(ctx, call) },
				func(failure string) agent.Reply { return agent.Reply{Text: "Model call " + failure} })
		},
	}
}

// ToolRetry retries failed calls of the named tools, or of all. Continue gives the model the
// error. A call whose outcome is unknown is never retried.
//
// The attempts share one idempotency key. The mesh makes those at a hosted tool, unless the policy
// has On, for which the agent must see each failure.
func ToolRetry(policy Retry, tools ...string) agent.Middleware {
	m := agent.Middleware{Name: "ToolRetryMiddleware", Err: policy.check(), NamesTools: tools}
	forMesh := policy.forMesh()
	m.WrapTool = func(ctx context.Context, call graph.ToolCall, next agent.ToolHandler) (tool.Result, error) {
		if len(tools) > 0 && !slices.Contains(tools, call.Name) {
			return next(ctx, call)
		}
		ctx = graph.WithToolAttempts(ctx, call.Name)
		meshRetried := func() bool { return false }
		if policy.On == nil {
			ctx, meshRetried = graph.WithToolRetry(ctx, call.Name, forMesh)
		}
		// afterMesh is the failure of a call of which the mesh has made every attempt.
		var afterMesh error
		attempt := func() (tool.Result, error) {
			result, err := next(ctx, call)
			_, remote := errors.AsType[*graph.CallError](err)
			if remote && meshRetried() && isFailure(ctx, err) {
				afterMesh = err
				return result, nil
			}
			return result, err
		}
		giveUp := func(failure string) tool.Result { return tool.Mistake("Error: tool %s %s", call.Name, failure) }
		result, err := retry(ctx, policy, attempt, giveUp)
		switch {
		case afterMesh == nil:
			return result, err
		case policy.Then == Fail:
			return result, afterMesh
		}
		return tool.Mistake("Error: %v", afterMesh), nil
	}
	return m
}

// ModelFallback tries other models in order when a call fails, and returns the last error.
func ModelFallback(models ...agent.Model) agent.Middleware {
	m := agent.Middleware{
		Name: "ModelFallbackMiddleware",
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			reply, err := next(ctx, call)
			for _, model := range models {
				if !isFailure(ctx, err) {
					break
				}
				call.Model = model
				reply, err = next(ctx, call)
			}
			return reply, err
		},
	}
	if len(models) == 0 || slices.Contains(models, nil) {
		m.Err = errors.New("it needs one or more models, none of them nil")
	}
	return m
}

package graph

import (
	"context"
	"errors"
	"sync/atomic"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type toolRetry struct {
	policy RetryPolicy
	used   atomic.Bool
}

type toolRetryKey struct{ tool string }

// WithToolRetry has the mesh retry the calls of one hosted tool that are started with the returned
// context. All the attempts of a call have one task id, so they share an idempotency key. Of several
// policies for one tool, the one that was added last applies.
//
// used reports whether such a call has been started. If so, its [*CallError] is the failure of its
// last attempt. A tool that runs in the caller's own process is not affected.
//
// The caller never sees the earlier failures, so a call under a policy with On fails at once. To choose among
// failures, retry the call yourself under [WithToolAttempts].
func WithToolRetry(ctx context.Context, tool string, policy RetryPolicy) (_ context.Context, used func() bool) {
	retry := &toolRetry{policy: policy}
	return context.WithValue(ctx, toolRetryKey{tool}, retry), retry.used.Load
}

// useToolRetry returns the policies for a call of a tool that is about to start, and notes their use.
func useToolRetry(ctx context.Context, tool string) ([]*pb.RetryPolicy, error) {
	retry, found := ctx.Value(toolRetryKey{tool}).(*toolRetry)
	if !found {
		return nil, nil
	}
	if retry.policy.On != nil {
		return nil, errors.New("it cannot have On, since the mesh retries without asking the caller")
	}
	policy := retry.policy.toWire()
	factorGrows := policy.GetBackoffFactor() >= 1 // false for NaN too
	if retry.policy.InitialInterval < 0 || retry.policy.MaxInterval < 0 || !factorGrows {
		return nil, errors.New("its intervals must not be negative, nor its factor below 1")
	}
	retry.used.Store(true)
	return []*pb.RetryPolicy{policy}, nil
}

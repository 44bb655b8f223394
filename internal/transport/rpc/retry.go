package rpc

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Retry calls try, at least once, until it succeeds, returns a backoff.Permanent error, or ctx ends.
// It returns the last error as try gave it, so that a fault keeps its code and its message.
// Unlike backoff.Retry it has no time limit of its own, since the mesh may be away for any length of time.
func Retry(ctx context.Context, waits backoff.BackOff, try func() error) error {
	operation := func() (struct{}, error) { return struct{}{}, try() }
	_, err := backoff.Retry(ctx, operation, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(noTimeLimit))
	if stopped := backoff.AsRetryError(err); stopped != nil {
		return stopped.LastErr
	}
	return err
}

const noTimeLimit = 0

// ReconnectWaits returns the waits of one loop that looks for a coordinator or a queue. They are
// short, since tasks stand still meanwhile.
func ReconnectWaits() backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond,
		Multiplier:      2,
		MaxInterval:     250 * time.Millisecond,
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

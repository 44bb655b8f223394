package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// retryIn has no jitter, which would be randomness that the seed does not decide.
const retryIn = 50 * time.Millisecond

// retry calls try until it succeeds, it returns a backoff.Permanent error, or ctx ends.
func retry(ctx context.Context, try func() error) error {
	const unlimited = 0
	operation := func() (struct{}, error) { return struct{}{}, try() }
	waits := backoff.NewConstantBackOff(retryIn)
	_, err := backoff.Retry(ctx, operation, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(unlimited))
	if err == nil {
		return nil
	}
	last := backoff.AsRetryError(err).LastErr
	if errors.Is(err, backoff.ErrPermanent) {
		return last
	}
	return fmt.Errorf("stuck: %w", last)
}

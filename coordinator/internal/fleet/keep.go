package fleet

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	checkQueuesEvery = 3 * time.Second
	retryQueuesIn    = 250 * time.Millisecond
)

// Queues is the part of NATS that keeps queues. See tickets.Publisher.
type Queues interface {
	Ensure(ctx context.Context, names []queues.Queue) (lost bool, err error)
	Reconnected() <-chan struct{}
}

// KeepQueues keeps the queues of connected workers in being, until ctx ends. Whenever tickets may have had nowhere to
// go, it calls republish.
func (f *Fleet) KeepQueues(ctx context.Context, nats Queues, log *slog.Logger, republish func()) {
	for {
		missed := true
		select {
		case <-ctx.Done():
			return
		case <-f.newlyServed:
		case <-nats.Reconnected():
		case <-time.After(checkQueuesEvery):
			missed = false
		}
		failed := false
		err := rpc.Retry(ctx, backoff.NewConstantBackOff(retryQueuesIn), func() error {
			once, cancel := context.WithTimeout(ctx, checkQueuesEvery)
			defer cancel()
			lost, err := nats.Ensure(once, f.Served())
			if err != nil && !failed && ctx.Err() == nil {
				log.Warn("waiting for NATS JetStream", "error", err)
			}
			failed = failed || err != nil
			missed = missed || lost || failed
			return err
		})
		if err == nil && missed {
			republish()
		}
	}
}

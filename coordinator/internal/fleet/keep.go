package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	checkQueuesEvery = 3 * time.Second
	retryQueuesIn    = 250 * time.Millisecond
	// republishRest lets one round of tickets serve all the namespaces that ask for it together.
	republishRest = 50 * time.Millisecond
	// remindEvery is how often a failure that lasts is logged.
	remindEvery = time.Minute
)

// Queues is the part of NATS that keeps queues. See tickets.Publisher.
type Queues interface {
	Ensure(ctx context.Context, names []queues.Queue) (lost bool, err error)
	Reconnected() <-chan struct{}
}

// KeepQueues keeps the queues of connected workers in being, until ctx ends. Whenever tickets may have had nowhere to
// go, it calls republish.
func (f *Fleet) KeepQueues(ctx context.Context, nats Queues, log *slog.Logger, republish func()) {
	var running sync.WaitGroup
	defer running.Wait()
	republishDue := make(chan struct{}, 1)
	running.Go(func() {
		for await(ctx, republishDue) {
			republish()
			rpc.Sleep(ctx, republishRest)
		}
	})
	keepers := map[string]*keeper{}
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
		served := map[string][]queues.Queue{}
		for _, q := range f.Served() {
			served[q.Namespace] = append(served[q.Namespace], q)
		}
		for namespace, k := range keepers {
			if served[namespace] == nil {
				k.stop()
				delete(keepers, namespace)
			}
		}
		for namespace, wanted := range served {
			if keepers[namespace] == nil {
				own, stop := context.WithCancel(ctx)
				k := &keeper{
					fleet: f, nats: nats, log: log.With("namespace", namespace),
					due: make(chan struct{}, 1), republishDue: republishDue, stop: stop,
				}
				keepers[namespace] = k
				running.Go(func() { k.run(own) })
			}
			keepers[namespace].ask(wanted, missed)
		}
	}
}

// keeper keeps one namespace's queues, so that no other namespace waits for them.
type keeper struct {
	fleet             *Fleet
	nats              Queues
	log               *slog.Logger
	due, republishDue chan struct{}
	stop              context.CancelFunc

	wanted atomic.Pointer[[]queues.Queue]
	// missed says that tickets may have had nowhere to go, even if no queue turns out to be missing.
	missed atomic.Bool
	// loggedAt is zero unless the last try failed.
	loggedAt time.Time
}

func (k *keeper) ask(wanted []queues.Queue, missed bool) {
	k.wanted.Store(&wanted)
	if missed {
		k.missed.Store(true)
	}
	signal(k.due)
}

func (k *keeper) run(ctx context.Context) {
	for await(ctx, k.due) {
		err := k.ensure(ctx)
		if err != nil {
			rpc.Sleep(ctx, retryQueuesIn)
			signal(k.due)
		}
	}
}

func (k *keeper) ensure(ctx context.Context) error {
	missed := k.missed.Swap(false)
	wanted := *k.wanted.Load()
	lost, err := k.nats.Ensure(ctx, wanted)
	if ctx.Err() != nil {
		return err
	}
	failed := wanted
	var missing *queues.MissingError
	onlySomeFailed := errors.As(err, &missing)
	if onlySomeFailed {
		failed = missing.Queues
	}
	recovered := k.fleet.noteQueues(wanted, failed, err)
	if lost || recovered || missed && (err == nil || onlySomeFailed) {
		signal(k.republishDue)
	}
	k.report(err)
	return err
}

func (k *keeper) report(err error) {
	switch {
	case err == nil && !k.loggedAt.IsZero():
		k.log.Info("NATS JetStream has all the queues now")
		k.loggedAt = time.Time{}
	case err != nil && time.Since(k.loggedAt) >= remindEvery:
		k.log.Warn("waiting for NATS JetStream to make queues", "error", err)
		k.loggedAt = time.Now()
	}
}

// signal never blocks. The channel must have room for one.
func signal(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}

// await waits for a signal, and reports false if ctx has ended.
func await(ctx context.Context, due <-chan struct{}) bool {
	select {
	case <-due:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

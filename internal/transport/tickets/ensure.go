package tickets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
)

const (
	// answerWithin bounds each request to JetStream.
	answerWithin = 3 * time.Second
	// mostQueues is a stream's limit on consumers, once it has outgrown the default of NATS. That default is 1,000,
	// and holds for a stream that says "unlimited" too.
	mostQueues = 1 << 20
)

// Ensure creates whichever of the queues are missing. All must be of one namespace. It reports whether tickets may
// have been lost, because a queue was missing or the stream has a new leader. If only some of the queues are at
// fault, the error is a [queues.MissingError]. Calls for different namespaces do not wait for each other.
func (p *Publisher) Ensure(ctx context.Context, wanted []queues.Queue) (lost bool, err error) {
	if len(wanted) == 0 {
		return false, nil
	}
	if !p.Connected() {
		return false, nats.ErrDisconnected
	}
	s := p.streamOf(wanted[0].Namespace)
	s.mu.Lock()
	defer s.mu.Unlock()
	earlierLeader := s.leader
	opened, err := s.open(ctx)
	if err != nil {
		return false, err
	}
	lost = s.leader != earlierLeader
	existing, err := listQueues(ctx, opened)
	if err != nil {
		return lost, fmt.Errorf("listing the consumers of stream %s: %w", s.name, err)
	}
	created, err := p.createMissing(ctx, opened.CachedInfo().Config, wanted, existing)
	return lost || created, err
}

func listQueues(ctx context.Context, opened jetstream.Stream) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	names := map[string]bool{}
	lister := opened.ConsumerNames(ctx)
	for name := range lister.Name() {
		names[name] = true
	}
	return names, lister.Err()
}

// createMissing goes on past a queue that NATS refuses, unless the rest would fare no better.
func (p *Publisher) createMissing(
	ctx context.Context, config jetstream.StreamConfig, wanted []queues.Queue, existing map[string]bool,
) (created bool, err error) {
	var missing queues.MissingError
	hopeless := false
	for _, q := range wanted {
		if existing[q.Consumer()] {
			continue
		}
		if hopeless {
			missing.Queues = append(missing.Queues, q)
			continue
		}
		err := p.createQueue(ctx, config, q)
		if err == nil {
			created = true
			continue
		}
		missing.Queues = append(missing.Queues, q)
		if missing.Cause == nil {
			missing.Cause = err
		}
		hopeless = !isRefusal(err) || errors.Is(err, jetstream.ErrMaximumConsumersLimit)
	}
	if missing.Cause != nil {
		return created, &missing
	}
	return created, nil
}

// isRefusal tells an answer of JetStream from the lack of one.
func isRefusal(err error) bool {
	var refusal *jetstream.APIError
	return errors.As(err, &refusal)
}

// createQueue lifts the default limit on consumers if that is in the way, whichever release made the stream. A limit
// that an operator has set on the stream or the account stays.
func (p *Publisher) createQueue(ctx context.Context, config jetstream.StreamConfig, q queues.Queue) error {
	err := p.createConsumer(ctx, config, q)
	if !errors.Is(err, jetstream.ErrMaximumConsumersLimit) || config.MaxConsumers > 0 {
		return err
	}
	config.MaxConsumers = mostQueues
	update, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	_, err = p.js.UpdateStream(update, config)
	if err != nil {
		return fmt.Errorf("raising the limit on the consumers of stream %s: %w", config.Name, err)
	}
	return p.createConsumer(ctx, config, q)
}

// createConsumer leaves the consumer's storage to follow its stream's. In memory beside a stream in files, it could
// lose its quorum in a restart that the stream survives, and nothing would make it anew.
func (p *Publisher) createConsumer(ctx context.Context, config jetstream.StreamConfig, q queues.Queue) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	_, err := p.js.CreateOrUpdateConsumer(ctx, config.Name, jetstream.ConsumerConfig{
		Durable: q.Consumer(), FilterSubject: q.Subject(), MemoryStorage: config.Storage == jetstream.MemoryStorage,
		// A ticket is acked when its claim is answered, so no task's length depends on AckWait.
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: 5 * time.Second,
		MaxAckPending: unlimited, MaxWaiting: 1 << 16, InactiveThreshold: 10 * time.Minute,
	})
	return err
}

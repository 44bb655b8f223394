package tickets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// electionWithin is longer than a stream that can elect a leader takes to.
	electionWithin = 20 * time.Second
	// unlimited lifts a limit of NATS.
	unlimited = -1
	// noRest makes an outbox write each batch as soon as it can.
	noRest = 0
)

// Publisher is a coordinator's side of the queues.
type Publisher struct {
	server    Server
	conn      *nats.Conn
	js        jetstream.JetStream
	out       *outbox[outgoing]
	reconnect chan struct{}
	// leaders holds, by namespace, the server that led its stream at the last Ensure.
	leaders map[string]string
	// leaderless holds since when a stream has had none.
	leaderless map[string]time.Time
}

// NewPublisher connects in the background.
func NewPublisher(server Server, log *slog.Logger) (*Publisher, error) {
	p := &Publisher{
		server:     server,
		reconnect:  make(chan struct{}, 1),
		leaders:    map[string]string{},
		leaderless: map[string]time.Time{},
	}
	signal := func(*nats.Conn) {
		select {
		case p.reconnect <- struct{}{}:
		default:
		}
	}
	var err error
	p.conn, err = server.connect("stepmesh coordinator", log,
		nats.ConnectHandler(signal), nats.ReconnectHandler(signal))
	if err != nil {
		return nil, err
	}
	p.js, err = jetstream.New(p.conn)
	if err != nil {
		p.conn.Close()
		return nil, err
	}
	p.out = newOutbox(noRest, p.write)
	return p, nil
}

type outgoing struct {
	subject string
	ticket  *pb.Ticket
}

// Publish sends a ticket without waiting to hear that it arrived.
func (p *Publisher) Publish(subject string, ticket *pb.Ticket) { p.out.Put(outgoing{subject, ticket}) }

func (p *Publisher) write(next outgoing) {
	if body, err := next.ticket.MarshalVT(); err == nil {
		_ = p.conn.Publish(next.subject, body) // it is published again if nobody claims it
	}
}

// Reconnected yields when a connection has been made, after which queues may be gone.
func (p *Publisher) Reconnected() <-chan struct{} { return p.reconnect }

// Connected reports whether NATS can be reached now.
func (p *Publisher) Connected() bool { return p.conn.IsConnected() }

// Ensure creates whichever of the queues are missing. It reports whether tickets may have been
// lost, because one was missing or its stream has a new leader. One goroutine calls it.
func (p *Publisher) Ensure(ctx context.Context, wanted []queues.Queue) (lost bool, err error) {
	if !p.Connected() {
		return false, nats.ErrDisconnected
	}
	existing := map[string]map[string]bool{}
	for _, q := range wanted {
		if existing[q.Namespace] == nil {
			leader := p.leaders[q.Namespace]
			existing[q.Namespace], err = p.consumers(ctx, q.Namespace)
			if err != nil {
				return lost, err
			}
			lost = lost || leader != p.leaders[q.Namespace]
		}
		if existing[q.Namespace][q.Consumer()] {
			continue
		}
		_, err := p.js.CreateOrUpdateConsumer(ctx, queues.StreamName(q.Namespace), jetstream.ConsumerConfig{
			Durable: q.Consumer(), FilterSubject: q.Subject(), MemoryStorage: true,
			// A ticket is acked when its claim is answered, so no task's length depends on AckWait.
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: 5 * time.Second,
			MaxAckPending: unlimited, MaxWaiting: 1 << 16, InactiveThreshold: 10 * time.Minute,
		})
		if err != nil {
			return lost, err
		}
		lost = true
	}
	return lost, nil
}

// consumers lists a namespace's queues, creating its stream if need be.
func (p *Publisher) consumers(ctx context.Context, namespace string) (map[string]bool, error) {
	if since, known := p.leaderless[namespace]; known && time.Since(since) > electionWithin {
		// A stream in memory whose replicas have restarted has no log to elect a leader from.
		p.leaderless[namespace] = time.Now()
		err := p.js.DeleteStream(ctx, queues.StreamName(namespace))
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, err
		}
	}
	stream, err := p.js.Stream(ctx, queues.StreamName(namespace))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = p.createStream(ctx, namespace)
	}
	if err == nil {
		if cluster := stream.CachedInfo().Cluster; cluster != nil && cluster.Name != "" {
			p.leaders[namespace] = cluster.Leader
			if cluster.Leader == "" {
				err = errors.New("the stream has no leader")
			}
		}
	}
	if err != nil {
		if p.leaderless[namespace].IsZero() && p.conn.ConnectedClusterName() != "" {
			p.leaderless[namespace] = time.Now()
		}
		return nil, err
	}
	delete(p.leaderless, namespace)
	names := map[string]bool{}
	lister := stream.ConsumerNames(ctx)
	for name := range lister.Name() {
		names[name] = true
	}
	return names, lister.Err()
}

// createStream gives the stream as many replicas as NATS can place, up to three.
func (p *Publisher) createStream(ctx context.Context, namespace string) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{
		Name: queues.StreamName(namespace), Subjects: []string{queues.SubjectPrefix(namespace) + "*"},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage, NoAck: true,
		// Old tickets are repeats of newer ones, or are out of date.
		MaxAge: 2 * time.Minute, MaxMsgs: 1 << 20, Discard: jetstream.DiscardNew,
	}
	if p.conn.ConnectedClusterName() != "" {
		// Behind one address, a cluster does not say how many servers it has.
		config.Replicas = 3
	}
	for {
		stream, err := p.js.CreateStream(ctx, config)
		fewerMayDo := config.Replicas > 1 && ctx.Err() == nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse)
		if err == nil || !fewerMayDo {
			return stream, err
		}
		config.Replicas--
	}
}

// Inspect checks that JetStream answers.
func (p *Publisher) Inspect(ctx context.Context) *pb.Check {
	check := &pb.Check{Name: "nats", Level: pb.CheckLevel_CHECK_LEVEL_FAILED}
	if !p.Connected() {
		check.Detail = fmt.Sprintf("cannot reach %s (%v); start NATS, or correct --nats",
			p.server.PublicURL(), p.conn.LastError())
	} else if _, err := p.js.AccountInfo(ctx); err != nil {
		check.Detail = fmt.Sprintf("JetStream does not answer (%v); start nats-server with --jetstream", err)
	} else {
		check.Level = pb.CheckLevel_CHECK_LEVEL_OK
		check.Detail = fmt.Sprintf("NATS %s with JetStream at %s",
			p.conn.ConnectedServerVersion(), p.server.PublicURL())
	}
	return check
}

// Close ends the connection.
func (p *Publisher) Close() {
	p.conn.Close()
	p.out.flush()
}

package tickets

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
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
	log       *slog.Logger
	// electionWithin is longer than a stream that can elect a leader takes to.
	electionWithin time.Duration
	trial          storageTrial

	mu sync.Mutex
	// streams is by namespace.
	streams map[string]*stream
}

// NewPublisher connects in the background.
func NewPublisher(server Server, log *slog.Logger) (*Publisher, error) {
	p := &Publisher{
		server:         server,
		reconnect:      make(chan struct{}, 1),
		log:            log,
		electionWithin: 20 * time.Second,
		streams:        map[string]*stream{},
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

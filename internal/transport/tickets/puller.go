package tickets

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// pullFor bounds one pull, which is also how long one that NATS has forgotten goes unnoticed.
	pullFor = 2 * time.Second
	// Nothing waits for an ack, so they go together instead of each waking NATS.
	ackEvery = 10 * time.Millisecond
)

// Delivery answers NATS for one ticket. If the answer is lost, the ticket comes again.
type Delivery interface {
	// Ack does not block.
	Ack()
	// Return hands the ticket back for another worker.
	Return()
}

type delivery struct {
	acks    *outbox[jetstream.Msg]
	message jetstream.Msg
}

func (d delivery) Ack()    { d.acks.Put(d.message) }
func (d delivery) Return() { _ = d.message.Nak() }

// Taker is a worker's slots for one queue.
type Taker interface {
	// Room waits for a free slot, and returns how many there are, or 0 once ctx has ended.
	Room(ctx context.Context) int
	// Take must ack or return the delivery, now or later, and must not block.
	Take(ticket *pb.Ticket, delivery Delivery)
}

// Puller is a worker's side of the queues.
type Puller struct {
	conn *nats.Conn
	js   jetstream.JetStream
	acks *outbox[jetstream.Msg]
}

// NewPuller connects in the background.
func NewPuller(server Server, log *slog.Logger) (*Puller, error) {
	conn, err := server.connect("stepmesh worker", log)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Puller{conn, js, newOutbox(ackEvery, func(message jetstream.Msg) { _ = message.Ack() })}, nil
}

// Pull hands a queue's tickets to taker until ctx ends. It calls found whenever it finds the queue.
func (p *Puller) Pull(ctx context.Context, queue *pb.Queue, taker Taker, found func()) {
	// No error is permanent, since coordinators create a queue again if NATS has lost it.
	_ = rpc.Retry(ctx, rpc.ReconnectWaits(), func() error {
		lookup, cancel := context.WithTimeout(ctx, pullFor)
		consumer, err := p.js.Consumer(lookup, queue.GetStream(), queue.GetConsumer())
		cancel()
		if err != nil {
			return err
		}
		found()
		for {
			if err := p.fetch(ctx, consumer, taker); err != nil {
				return err
			}
		}
	})
}

func (p *Puller) fetch(ctx context.Context, consumer jetstream.Consumer, taker Taker) error {
	room := taker.Room(ctx)
	if room == 0 {
		return ctx.Err()
	}
	pull, cancel := context.WithTimeout(ctx, pullFor)
	defer cancel()
	batch, err := consumer.Fetch(room, jetstream.FetchContext(pull))
	if err != nil {
		return err
	}
	for message := range batch.Messages() {
		ticket := &pb.Ticket{}
		if err := proto.Unmarshal(message.Data(), ticket); err != nil {
			_ = message.Term() // nobody can use it
			continue
		}
		taker.Take(ticket, delivery{p.acks, message})
	}
	return batch.Error()
}

// Connected reports whether NATS can be reached now.
func (p *Puller) Connected() bool { return p.conn.IsConnected() }

// Close sends what is pending, and ends the connection.
func (p *Puller) Close() {
	p.acks.flush()
	p.conn.Close()
}

package tickets

import (
	"context"
	"log/slog"
	"sync"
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
	// lookupsAtOnce is how many queues of one stream a puller looks for at a time.
	lookupsAtOnce = 4
	// PostponeFor is how long a postponed ticket is offered to nobody.
	PostponeFor = 200 * time.Millisecond
)

// Delivery answers NATS for one ticket. If the answer is lost, the ticket comes again.
type Delivery interface {
	// Ack does not block.
	Ack()
	// Return hands the ticket back for another worker.
	Return()
	// Postpone is Return for a ticket that this worker would refuse again, though it has room for others.
	Postpone()
}

type delivery struct {
	acks    *outbox[jetstream.Msg]
	message jetstream.Msg
}

func (d delivery) Ack()      { d.acks.Put(d.message) }
func (d delivery) Postpone() { _ = d.message.NakWithDelay(PostponeFor) }
func (d delivery) Return()   { _ = d.message.Nak() }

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
	// lookups holds, by stream, a channel with an item for each lookup under way.
	lookups sync.Map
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
	acks := newOutbox(ackEvery, func(message jetstream.Msg) { _ = message.Ack() })
	return &Puller{conn: conn, js: js, acks: acks}, nil
}

// Pull hands a queue's tickets to taker until ctx ends. It calls found whenever it finds the queue.
func (p *Puller) Pull(ctx context.Context, queue *pb.Queue, taker Taker, found func()) {
	// No error is permanent, since coordinators create a queue again if NATS has lost it.
	_ = rpc.Retry(ctx, rpc.ReconnectWaits(), func() error {
		consumer, err := p.find(ctx, queue)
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

// find takes turns with the other lookups in its stream. Thousands of them, each repeated until its queue exists, would
// leave NATS little time to make the queues.
func (p *Puller) find(ctx context.Context, queue *pb.Queue) (jetstream.Consumer, error) {
	stored, _ := p.lookups.LoadOrStore(queue.GetStream(), make(chan struct{}, lookupsAtOnce))
	turns := stored.(chan struct{})
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, pullFor)
	defer cancel()
	return p.js.Consumer(ctx, queue.GetStream(), queue.GetConsumer())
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

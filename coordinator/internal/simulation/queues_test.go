package simulation

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	ackWait   = 5 * time.Second
	queueRoom = 1024
)

// jetStream stands in for JetStream. As there, a ticket for a queue that does not exist is lost.
type jetStream struct {
	mu         sync.Mutex
	byConsumer map[string]chan *pb.Ticket
	bySubject  map[string]chan *pb.Ticket
	// rebuilt is closed when queues have been made or lost.
	rebuilt chan struct{}
}

func (q *jetStream) announce() {
	if q.rebuilt != nil {
		close(q.rebuilt)
		q.rebuilt = nil
	}
}

func (q *jetStream) ensure(names []queues.Queue) (created bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byConsumer == nil {
		q.byConsumer = map[string]chan *pb.Ticket{}
		q.bySubject = map[string]chan *pb.Ticket{}
	}
	for _, name := range names {
		if consumer := name.Consumer(); q.byConsumer[consumer] == nil {
			queue := make(chan *pb.Ticket, queueRoom)
			q.byConsumer[consumer] = queue
			q.bySubject[name.Subject()] = queue
			created = true
			q.announce()
		}
	}
	return created
}

func (q *jetStream) wipe() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.byConsumer = nil
	q.bySubject = nil
	q.announce()
}

// find returns a nil queue if there is none.
func (q *jetStream) find(consumer string) (queue chan *pb.Ticket, rebuilt <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.rebuilt == nil {
		q.rebuilt = make(chan struct{})
	}
	return q.byConsumer[consumer], q.rebuilt
}

func (q *jetStream) put(subject string, ticket *pb.Ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	offer(q.bySubject[subject], ticket)
}

func offer(queue chan *pb.Ticket, ticket *pb.Ticket) {
	select {
	case queue <- ticket:
	default:
	}
}

// publisher is a coordinator's side of the queues.
type publisher struct {
	w *world
	c *coordinator
}

func (p publisher) Publish(subject string, ticket *pb.Ticket) {
	if !p.c.alive() {
		return
	}
	w := p.w
	sent := proto.CloneOf(ticket)
	deliver := func() { w.queues.put(subject, sent) }
	wait := p.c.frozen.left() + w.hop()
	switch w.roll(&w.noise.tickets, delayed) {
	case lost:
		return
	case repeated:
		w.after(wait, deliver)
		w.after(wait+w.upTo(2*grace), deliver)
	case delayed:
		wait += w.upTo(2 * grace)
	}
	w.after(wait, deliver)
}

func (p publisher) Ensure(_ context.Context, names []queues.Queue) (bool, error) {
	if !p.c.alive() {
		return false, nil
	}
	created := p.w.queues.ensure(names)
	return created, nil
}

func (publisher) Reconnected() <-chan struct{} { return nil }

// puller is a worker's side of the queues.
type puller struct{ w *world }

func (p puller) Pull(ctx context.Context, name *pb.Queue, taker tickets.Taker, found func()) {
	for taker.Room(ctx) > 0 {
		queue, rebuilt := p.w.queues.find(name.GetConsumer())
		if queue != nil {
			found()
		}
		select {
		case <-ctx.Done():
		case <-rebuilt:
		case ticket := <-queue:
			redelivery := time.AfterFunc(ackWait, func() { offer(queue, ticket) })
			taker.Take(proto.CloneOf(ticket), delivery{redelivery})
		}
	}
}

func (puller) Connected() bool { return true }
func (puller) Close()          {}

type delivery struct{ redelivery *time.Timer }

func (d delivery) Ack()      { d.redelivery.Stop() }
func (d delivery) Postpone() { d.redelivery.Reset(tickets.PostponeFor) }
func (d delivery) Return()   { d.redelivery.Reset(usualHop) }

package permits

import (
	"context"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// DeskStream is the arbiter's end of a desk's stream.
type DeskStream interface {
	Send(*pb.TradeResponse) error
	Recv() (*pb.TradeRequest, error)
}

// Trade serves a desk until its stream breaks, or the term ends.
func (a *Arbiter) Trade(stream DeskStream) error {
	a.asked.Store(true)
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	t := a.term.Load()
	owner := first.GetOwner()
	if t == nil || !a.isAlive(owner) {
		return errNotArbiter
	}
	desk := t.addDesk(a.DB.Now(), owner)
	defer func() { t.removeDesk(a.DB.Now(), owner, desk) }()

	broken := make(chan error, 1)
	// It ends with the stream, which ends when this call returns.
	go func() { broken <- a.hear(t, stream, first, desk) }()
	for {
		select {
		case <-t.ctx.Done():
			return errNotArbiter
		case err := <-broken:
			return err
		case <-desk.Ready():
		}
		for part := range slices.Chunk(desk.Take(), messagePermits) {
			if err := stream.Send(&pb.TradeResponse{Granted: part}); err != nil {
				return err
			}
		}
	}
}

// hear applies a desk's requests, from the first on.
func (a *Arbiter) hear(t *term, stream DeskStream, request *pb.TradeRequest, desk *mailbox.Box[*pb.Permit]) error {
	for {
		err := t.apply(a.DB.Now(), request, desk)
		if err != nil {
			return err
		}
		t.nudge()
		request, err = stream.Recv()
		if err != nil {
			return err
		}
	}
}

func (t *term) apply(now time.Time, request *pb.TradeRequest, desk *mailbox.Box[*pb.Permit]) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	owner := request.GetOwner()
	if t.desks[owner] != desk {
		return errNotArbiter // the owner has a later stream, or has lost its lease
	}
	for _, change := range request.GetChanges() {
		t.ledger.apply(now, owner, change)
	}
	if request.GetListedAll() {
		t.ledger.endUnlisted(now, owner)
	}
	return nil
}

func (t *term) addDesk(now time.Time, owner string) *mailbox.Box[*pb.Permit] {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ledger.expectList(now, owner)
	t.desks[owner] = mailbox.New[*pb.Permit]()
	return t.desks[owner]
}

func (t *term) removeDesk(now time.Time, owner string, desk *mailbox.Box[*pb.Permit]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.desks[owner] == desk {
		t.dropDesk(now, owner)
	}
}

// dropDesk needs the lock.
func (t *term) dropDesk(now time.Time, owner string) {
	t.ledger.expectList(now, owner)
	delete(t.desks, owner)
}

// TradeHere is a stream to this coordinator's own arbiter, which lasts until ctx ends.
func (a *Arbiter) TradeHere(ctx context.Context) Trade {
	ctx, end := context.WithCancelCause(ctx)
	requests := make(chan *pb.TradeRequest)
	responses := make(chan *pb.TradeResponse)
	go func() { end(a.Trade(pipe[*pb.TradeResponse, *pb.TradeRequest]{ctx, responses, requests})) }()
	return pipe[*pb.TradeRequest, *pb.TradeResponse]{ctx, requests, responses}
}

// pipe is one end of a stream within the process.
type pipe[Out, In any] struct {
	ctx context.Context
	out chan<- Out
	in  <-chan In
}

func (p pipe[Out, In]) Send(message Out) error {
	select {
	case p.out <- message:
		return nil
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
}

func (p pipe[Out, In]) Recv() (message In, _ error) {
	select {
	case message = <-p.in:
		return message, nil
	case <-p.ctx.Done():
		return message, context.Cause(p.ctx)
	}
}

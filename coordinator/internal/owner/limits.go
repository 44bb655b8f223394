package owner

import (
	"context"

	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// beatsToAdopt is how many beats of the lease it may take until a thread that has lost its owner has another.
const beatsToAdopt = 10

func (o *Owner) setUpPermits() {
	options := o.options
	// After that, the next owner has given up the task's worker too.
	abandonedFor := options.Limits.Grace + beatsToAdopt*o.lease.Interval()
	o.Arbiter = &permits.Arbiter{
		DB: options.DB, Catalog: options.Catalog, Lease: o.lease, Fleet: o.Fleet, AbandonedFor: abandonedFor,
	}
	o.services.Permits = &permits.Desk{
		Catalog:      options.Catalog,
		Lease:        o.lease,
		Dial:         o.dialArbiter,
		Deliver:      o.threads.deliver,
		AbandonedFor: abandonedFor,
	}
	o.services.Permits.Open()
}

func (o *Owner) dialArbiter(ctx context.Context, arbiter *pb.Peer) (permits.Trade, error) {
	if arbiter.GetId() == o.lease.ID {
		return o.Arbiter.TradeHere(ctx), nil
	}
	return o.options.DialArbiter(ctx, arbiter)
}

// ListLimits gives a *thread.Moved unless this coordinator is the arbiter.
func (o *Owner) ListLimits(ctx context.Context, namespace string) ([]*pb.LimitStatus, error) {
	if arbiter := permits.ArbiterOf(o.lease); arbiter != nil && arbiter.GetId() != o.lease.ID {
		return nil, &thread.Moved{Peer: arbiter}
	}
	if err := o.options.Catalog.Read(ctx); err != nil {
		return nil, err
	}
	return o.Arbiter.Status(ctx, namespace)
}

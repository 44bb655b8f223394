package worker

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// intake starts the tasks of one queue. It implements tickets.Taker.
type intake struct {
	w      *Worker
	shared *slots
	// own is nil unless the queue has a limit of its own.
	own *slots
}

func (i *intake) Room(ctx context.Context) int {
	if i.own == nil {
		return i.shared.room(ctx)
	}
	return min(i.own.room(ctx), i.shared.room(ctx))
}

func (i *intake) Take(ticket *pb.Ticket, delivery tickets.Delivery) {
	// Queues share the slots, so together they may deliver more than fits.
	slot := i.shared.take(ticket.GetAlone())
	if slot != nil && i.own != nil {
		slot.own = i.own.take(withOthers)
		if slot.own == nil {
			slot.free()
			slot = nil
		}
	}
	if slot == nil {
		delivery.Return()
		return
	}
	i.w.take(ticket, delivery, slot)
}

package worker

import (
	"context"
	"time"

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
	i.w.Attention.await(ctx)
	if i.w.AwaitMemory != nil {
		i.w.AwaitMemory(ctx)
	}
	if i.own == nil {
		return i.shared.room(ctx)
	}
	return min(i.own.room(ctx), i.shared.room(ctx))
}

func (i *intake) Take(ticket *pb.Ticket, delivery tickets.Delivery) {
	if i.w.Attention.blockedUntil() != nil {
		delivery.Postpone()
		return
	}
	slot := i.takeSlot(ticket)
	isSuspect := ticket.GetSuspicion() > 0 || ticket.GetAlone()
	switch {
	case slot == nil && isSuspect:
		delivery.Postpone()
	case slot == nil:
		delivery.Return()
	default:
		i.takeOnceAwake(ticket, delivery, slot)
	}
}

// takeSlot gives nil if there is no room. Queues share the slots, so together they may deliver more than fits.
func (i *intake) takeSlot(ticket *pb.Ticket) *slot {
	slot := i.shared.take(ticket)
	if slot == nil || i.own == nil {
		return slot
	}
	slot.own = i.own.take(nil)
	if slot.own == nil {
		slot.free()
		return nil
	}
	return slot
}

// takeOnceAwake claims a task only when the worker's program could start it. If that is slow to answer, the ticket is
// offered to other workers meanwhile. The claim still follows the answer, or a worker that is always slow would starve.
func (i *intake) takeOnceAwake(ticket *pb.Ticket, delivery tickets.Delivery, slot *slot) {
	answered := i.w.Attention.ask()
	if answered == nil {
		i.w.take(ticket, delivery, slot)
		return
	}
	i.w.probing.Go(func() {
		handBack := time.AfterFunc(blockedAfter, delivery.Return)
		select {
		case <-answered:
			handBack.Stop()
			i.w.take(ticket, delivery, slot)
		case <-i.w.taking.Done():
			slot.free()
		}
	})
}

// ownHeartbeat also tells the coordinator why the worker takes no tasks, so that it can explain their wait.
func (w *Worker) ownHeartbeat() *pb.WorkerMessage {
	beat := &pb.Heartbeat{}
	switch {
	case w.slots.isReserved():
		beat.Holdup = pb.Holdup_HOLDUP_RESERVED
	case w.Attention.blockedUntil() != nil:
		beat.Holdup = pb.Holdup_HOLDUP_BLOCKED
	}
	return heartbeat(beat)
}

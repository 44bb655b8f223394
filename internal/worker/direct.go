package worker

import (
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (w *Worker) setIntake(queue *pb.Queue, intake *intake) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intakes[queue.GetConsumer()] = intake
}

// takeForCaller claims a task that one of the worker's own waits for, even if the worker pulls no more tickets.
func (w *Worker) takeForCaller(caller *task, direct *pb.DirectTicket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	intake := w.intakes[direct.GetConsumer()]
	ticket := direct.GetTicket()
	if intake == nil || ticket.GetTask() == nil || w.tasks[caller.handle] != caller {
		return
	}
	ticket.Task.ThreadKey = caller.ref.GetThreadKey()
	w.held.Go(func() {
		for intake.Room(caller.ctx) > 0 {
			slot := intake.takeSlot(ticket)
			if slot != nil {
				w.take(ticket, noDelivery{}, slot)
				return
			}
			// There is room, but not for one more suspect.
			rpc.Sleep(caller.ctx, blockedAfter)
		}
	})
}

// noDelivery is the tickets.Delivery of a ticket that has not come through NATS.
type noDelivery struct{}

func (noDelivery) Ack()      {}
func (noDelivery) Return()   {}
func (noDelivery) Postpone() {}

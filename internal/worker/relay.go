package worker

import (
	"context"

	"github.com/stepmesh/stepmesh/graph/program"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Relay is a gateway's view of a Worker that stands in for a worker in another process. Its
// methods must not block.
type Relay interface {
	Welcomed(*pb.Welcome)
	// Pass gets each EmitAck, and each task's last Release.
	Pass(*pb.CoordinatorMessage)
}

// Claim is the Host of every task that a Worker hands to its Handle.
type Claim interface {
	program.Host
	Handle() uint64
	Ref() *pb.TaskRef
	// Forward is Emit for an event that may have its sequence number already.
	Forward(context.Context, *pb.Emit) error
}

func (t *task) Handle() uint64   { return t.handle }
func (t *task) Ref() *pb.TaskRef { return t.ref }

func (t *task) pass(message *pb.CoordinatorMessage) {
	if t.w.Relay != nil {
		t.w.Relay.Pass(message)
	}
}

// Adopt takes up a task that was claimed elsewhere and is still running, and sends the result
// that await gives. Call it before Run. It returns nil if the handle or the task is taken.
func (w *Worker) Adopt(handle uint64, ref *pb.TaskRef, await func() *pb.TaskResult) Claim {
	// It starts as given up, so that retake counts it, whatever the limit.
	slot := &slot{all: w.slots, idlers: 1}
	t := w.newTask(ref, slot)
	t.handle = handle
	t.granted = true
	if handle == 0 {
		return nil
	}
	added := w.addTask(t)
	if !added {
		return nil
	}
	slot.retake()
	w.links.Go(func() { t.reattach(anyCoordinator) })
	w.working.Go(func() { t.finish(await) })
	return t
}

// Abandoned is closed once the worker has let go of its tasks.
func (w *Worker) Abandoned() <-chan struct{} { return w.linked.Done() }

// Linked reports whether the worker can reach a coordinator now.
func (w *Worker) Linked() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.sessions) > 0
}

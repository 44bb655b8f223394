package coordinator

import (
	"cmp"
	"context"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxLooks is how often ExplainThread looks at a busy thread that waits for nothing. Such a thread
// is between two supersteps, or its run has just ended.
const maxLooks = 3

// ExplainThread gathers the facts, and package waits words them.
func (a *api) ExplainThread(ctx context.Context, request *pb.ExplainThreadRequest) (*pb.ExplainThreadResponse, error) {
	for looks := 1; ; looks++ {
		answer, err := a.explain(ctx, request)
		busy := answer.GetThread().GetStatus() == pb.ThreadStatus_THREAD_STATUS_BUSY
		if err != nil || len(answer.GetWaits()) > 0 || !busy || looks == maxLooks {
			return answer, err
		}
	}
}

func (a *api) explain(ctx context.Context, request *pb.ExplainThreadRequest) (*pb.ExplainThreadResponse, error) {
	namespace := namespaceOf(request)
	id := request.GetThreadId()
	trouble := a.c.storeTrouble()
	// A store that is only full can still be read.
	if trouble != nil && !fault.Is(trouble, fault.StoreFull) {
		return waits.Response(&pb.Thread{Id: id}, waits.StoreWithAdvice(trouble)), nil
	}
	thread, err := a.reader(request).Thread(ctx)
	switch {
	case fault.Is(err, fault.Unavailable):
		return waits.Response(&pb.Thread{Id: id}, waits.StoreWithAdvice(err)), nil
	case err != nil:
		return nil, err
	case thread.GetStatus() != pb.ThreadStatus_THREAD_STATUS_BUSY:
		found, err := a.explainIdle(ctx, namespace, thread)
		return waits.Response(thread, found...), err
	case trouble != nil:
		// The thread's goroutine may be stuck in a commit, so it is not asked.
		return waits.Response(thread, waits.StoreWithAdvice(trouble)), nil
	}
	here := func(o *owner.Owner) (*pb.ExplainThreadResponse, error) {
		found, err := o.Explain(ctx, namespace, id)
		if !a.c.tickets.Load().Connected() {
			waits.BlameNATS(found)
		}
		return waits.Response(thread, found...), err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.ExplainThread, here)
}

// explainIdle is for a thread with no active run.
func (a *api) explainIdle(ctx context.Context, namespace string, thread *pb.Thread) ([]*pb.Wait, error) {
	read, err := a.GetState(ctx, &pb.GetStateRequest{Namespace: namespace, ThreadId: thread.GetId()})
	if err != nil {
		return nil, err
	}
	state := read.GetState()
	var found []*pb.Wait
	misfit, err := a.misfitOf(ctx, namespace, thread)
	if err != nil {
		return nil, err
	}
	if misfit != nil {
		found = append(found, waits.Stranded(misfit))
	}
	if thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_FAILED {
		// The run may have been pruned, or the thread imported; the thread has failed all the same.
		request := &pb.GetRunRequest{Namespace: namespace, ThreadId: thread.GetId(), RunId: thread.GetRunId()}
		last, _ := a.GetRun(ctx, request)
		found = append(found, waits.Failure(cmp.Or(last.GetRun().GetError(), fault.OfTasks(state.GetTasks()))))
	}
	found = append(found, waits.Questions(state.GetInterrupts())...)
	if len(found) == 0 && len(state.GetNext()) > 0 {
		found = append(found, waits.Stopped(state.GetNext()))
	}
	if awaited := thread.GetAwaitedEvents(); len(awaited) > 0 {
		found = append(found, waits.Event(awaited[0]))
	}
	if until := thread.GetDelayedUntil(); until != nil {
		found = append(found, waits.Delay(until))
	}
	return found, nil
}

// storeTrouble returns why the store cannot be written to now. It is nil if it can, and also while
// the coordinator has no lease.
func (c *Coordinator) storeTrouble() error {
	o := c.owner.Load()
	if o == nil {
		return nil
	}
	return o.Trouble()
}

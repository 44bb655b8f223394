package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ExplainThread looks again at a busy thread that waits for nothing: it is between two supersteps,
// or its run has just ended.
func (a *api) ExplainThread(ctx context.Context, request *pb.ExplainThreadRequest) (*pb.ExplainThreadResponse, error) {
	for looks := 1; ; looks++ {
		answer, err := a.explain(ctx, request)
		if err != nil || len(answer.GetWaits()) > 0 || answer.GetThread().GetStatus() != pb.ThreadStatus_THREAD_STATUS_BUSY || looks == 3 {
			return answer, err
		}
	}
}

func (a *api) explain(ctx context.Context, request *pb.ExplainThreadRequest) (*pb.ExplainThreadResponse, error) {
	namespace, id := namespaceOf(request), request.GetThreadId()
	var trouble error
	if o := a.c.owner.Load(); o != nil {
		trouble = o.Trouble()
	}
	// A store that is only full can still be read.
	if trouble != nil && !fault.Is(trouble, fault.StoreFull) {
		return blameStore(&pb.Thread{Id: id}, trouble), nil
	}
	found, err := a.GetThread(ctx, &pb.GetThreadRequest{Namespace: namespace, ThreadId: id})
	thread := found.GetThread()
	switch {
	case fault.Is(err, fault.Unavailable):
		return blameStore(&pb.Thread{Id: id}, err), nil
	case err != nil:
		return nil, err
	case thread.GetStatus() != pb.ThreadStatus_THREAD_STATUS_BUSY:
		waits, err := a.explainRest(ctx, namespace, thread)
		return &pb.ExplainThreadResponse{Thread: thread, Waits: waits}, err
	case trouble != nil:
		// The thread's actor may be stuck in a commit.
		return blameStore(thread, trouble), nil
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.ExplainThread, func(o *owner.Owner) (*pb.ExplainThreadResponse, error) {
		waits, err := o.Explain(ctx, namespace, id)
		a.blameNATS(waits)
		return &pb.ExplainThreadResponse{Thread: thread, Waits: waits}, err
	})
}

func blameStore(thread *pb.Thread, trouble error) *pb.ExplainThreadResponse {
	wait := owner.StoreWait(trouble)
	wait.Advice = "Check checkpointsvc and Redis; `stepmesh doctor` says more. Runs go on by themselves once the store takes writes."
	return &pb.ExplainThreadResponse{Thread: thread, Waits: []*pb.Wait{wait}}
}

// blameNATS corrects what looks like a lack of slots while no ticket can reach a worker.
func (a *api) blameNATS(waits []*pb.Wait) {
	for _, wait := range waits {
		if wait.GetKind() == pb.WaitKind_WAIT_KIND_BACKLOG && !a.c.tickets.Load().Connected() {
			wait.Detail = fmt.Sprintf("no task can reach the workers of pool %q, since the coordinator is not connected to NATS", wait.GetPool())
			wait.Advice = "Check NATS; `stepmesh doctor` says more. Runs go on by themselves once it is back."
		}
	}
}

// explainRest is for a thread with no active run.
func (a *api) explainRest(ctx context.Context, namespace string, thread *pb.Thread) (waits []*pb.Wait, err error) {
	const most = 10
	read, err := a.GetState(ctx, &pb.GetStateRequest{Namespace: namespace, ThreadId: thread.GetId()})
	if err != nil {
		return nil, err
	}
	state := read.GetState()
	if thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_FAILED {
		// The run may have been pruned; the thread has failed all the same.
		run, _ := a.GetRun(ctx, &pb.GetRunRequest{Namespace: namespace, ThreadId: thread.GetId(), RunId: thread.GetRunId()})
		waits = append(waits, &pb.Wait{
			Kind: pb.WaitKind_WAIT_KIND_FAILURE, Detail: "its last run failed: " + run.GetRun().GetError().GetMessage(),
			Advice: "Mend the cause, then resume the thread. Tasks that had finished do not run again.",
		})
	}
	for _, question := range state.GetInterrupts()[:min(len(state.GetInterrupts()), most)] {
		waits = append(waits, &pb.Wait{
			Kind: pb.WaitKind_WAIT_KIND_PERSON, Detail: fmt.Sprintf("%q asks %.300s (interrupt %s)", question.GetNode(), question.GetValue(), question.GetId()),
			Advice: "Resume the thread with an answer.",
		})
	}
	if len(waits) == 0 && len(state.GetNext()) > 0 {
		waits = append(waits, &pb.Wait{
			Kind: pb.WaitKind_WAIT_KIND_PERSON, Advice: "Resume the thread.",
			Detail: "a breakpoint, a cancellation or an edit has left it before " + spec.List(slices.Compact(state.GetNext())),
		})
	}
	return waits, nil
}

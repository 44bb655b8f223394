package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/internal/owner"
	"github.com/stepmesh/stepmesh/internal/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) ExplainThread(ctx context.Context, request *pb.ExplainThreadRequest) (*pb.ExplainThreadResponse, error) {
	namespace, id := namespaceOf(request), request.GetThreadId()
	// While the store is in trouble, neither it nor the thread's actor may answer.
	if o := a.c.owner.Load(); o != nil && o.Trouble() != nil {
		wait := owner.StoreWait(o.Trouble())
		wait.Advice = "Check checkpointsvc and Redis; `stepmesh doctor` says more. Runs go on by themselves once the store takes writes."
		return &pb.ExplainThreadResponse{Thread: &pb.Thread{Id: id}, Waits: []*pb.Wait{wait}}, nil
	}
	found, err := a.GetThread(ctx, &pb.GetThreadRequest{Namespace: namespace, ThreadId: id})
	if err != nil {
		return nil, err
	}
	thread := found.GetThread()
	if thread.GetStatus() != pb.ThreadStatus_THREAD_STATUS_BUSY {
		waits, err := a.explainRest(ctx, namespace, thread)
		return &pb.ExplainThreadResponse{Thread: thread, Waits: waits}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.ExplainThread, func(o *owner.Owner) (*pb.ExplainThreadResponse, error) {
		waits, err := o.Explain(ctx, namespace, id)
		return &pb.ExplainThreadResponse{Thread: thread, Waits: waits}, err
	})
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

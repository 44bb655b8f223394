package gateway

import (
	"context"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/worker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// task is one that the worker has been given, and has not answered.
type task struct {
	s      *stream
	claim  worker.Claim
	result chan *pb.TaskResult

	// hold counts bytes against the gateway's memory while the task has its slot.
	hold  *budget.Hold
	bytes int

	mu sync.Mutex
	// calls counts those that are open, and resume takes the slot back after the last.
	calls  int
	resume func()
}

var givenBack = &pb.TaskResult{Kind: &pb.TaskResult_SuspendedUntil{SuspendedUntil: &timestamppb.Timestamp{}}}

// run is the stand-in's program.Handler. It keeps the slot until the worker answers, even if the
// task is released sooner.
func (s *stream) run(ctx context.Context, granted *program.Task) *pb.TaskResult {
	// A stream to another coordinator can bring a task before the first has been welcomed.
	select {
	case <-s.accepted:
	case <-s.core.Abandoned():
	}
	t := &task{s: s, claim: granted.Host.(worker.Claim), result: make(chan *pb.TaskResult, 1)}
	granted.Ref = t.claim.Ref()
	values := superstep.ValuesOf(granted.Values)
	t.bytes = taskCopies * len(granted.GetArg())
	for _, v := range values {
		t.bytes += taskCopies * v.Len()
	}
	t.hold = s.memory.tasks.Open(s.offer.GetNamespace())
	defer t.hold.Close()
	t.hold.Add(t.bytes)
	s.mu.Lock()
	if s.tasks == nil || ctx.Err() != nil {
		s.mu.Unlock()
		return givenBack
	}
	s.tasks[t.claim.Handle()] = t
	forget := s.mirror.fit(granted.Task, values)
	s.out.Put(&pb.FromGateway{Handle: t.claim.Handle(), Kind: &pb.FromGateway_Task{Task: granted.Task}})
	if len(forget) > 0 {
		s.out.Put(&pb.FromGateway{Kind: &pb.FromGateway_Forget{Forget: &pb.Forget{ThreadKeys: forget}}})
	}
	s.mu.Unlock()
	return t.await()
}

func (s *stream) adopt(handle uint64, ref *pb.TaskRef) {
	t := &task{s: s, result: make(chan *pb.TaskResult, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.claim = s.core.Adopt(handle, ref, t.await)
	if t.claim != nil {
		s.tasks[handle] = t
	} else if s.tasks[handle] == nil {
		stale := &pb.Release{Reason: pb.ReleaseReason_RELEASE_REASON_STALE}
		s.out.Put(&pb.FromGateway{Handle: handle, Kind: &pb.FromGateway_Release{Release: stale}})
	}
}

func (t *task) await() *pb.TaskResult {
	select {
	case result := <-t.result:
		t.s.mu.Lock()
		defer t.s.mu.Unlock()
		delete(t.s.tasks, t.claim.Handle())
		return result
	case <-t.s.core.Abandoned():
		return givenBack // nobody hears of it, so the worker may still reattach
	}
}

// finish keeps the first result.
func (t *task) finish(result *pb.TaskResult) {
	select {
	case t.result <- result:
	default:
	}
}

// Pass implements worker.Relay.
func (s *stream) Pass(message *pb.CoordinatorMessage) {
	passed := &pb.FromGateway{Handle: message.GetHandle(), Kind: &pb.FromGateway_Release{Release: message.GetRelease()}}
	if ack := message.GetEmitAck(); ack != nil {
		passed.Kind = &pb.FromGateway_EmitAck{EmitAck: ack}
	}
	// The lock keeps a Release from overtaking its Task.
	s.mu.Lock()
	defer s.mu.Unlock()
	if message.GetWrapUp() != nil {
		passed.Kind = &pb.FromGateway_WrapUp{WrapUp: message.GetWrapUp()}
		if s.tasks[message.GetHandle()] == nil {
			return // its Task has not been sent, so the task runs to its end
		}
	}
	s.out.Put(passed)
}

func (t *task) receive(message *pb.ToGateway) {
	switch kind := message.GetKind().(type) {
	case *pb.ToGateway_Result:
		until := kind.Result.GetSuspendedUntil()
		if until != nil && until.GetSeconds() == 0 && t.s.askedToDrain.Load() {
			t.s.core.StopTaking() // or the worker would get the task that it has given back again
		}
		t.finish(kind.Result)
	case *pb.ToGateway_Progress:
		t.claim.Progress()
	case *pb.ToGateway_Request:
		t.ask(kind.Request)
	case *pb.ToGateway_Emit:
		// A worker that runs ahead of its acknowledgements is held up here.
		t.s.stalled.Store(true)
		err := t.claim.Forward(t.s.ctx, kind.Emit)
		t.s.stalled.Store(false)
		if fault.Is(err, fault.LimitExceeded) {
			t.finish(&pb.TaskResult{Kind: &pb.TaskResult_Failure{Failure: &pb.Failure{Error: fault.Of(err)}}})
		}
	}
}

func (t *task) ask(request *pb.Request) {
	id := request.GetId()
	isCall := request.GetCall() != nil || request.GetToolUse().GetStep() == pb.ToolUse_STEP_ASK
	if isCall {
		t.callOpened()
	}
	t.claim.Ask(request, func(reply *pb.Reply) {
		reply.Id = id
		if isCall {
			t.callClosed()
		}
		t.s.unread.Add(int64(reply.SizeVT()))
		t.s.out.Put(&pb.FromGateway{Handle: t.claim.Handle(), Kind: &pb.FromGateway_Reply{Reply: reply}})
	})
}

// callOpened gives up the task's slot and its share of the memory, since the task that it calls may need both.
func (t *task) callOpened() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls++
	if t.calls == 1 {
		t.resume = t.claim.Idle()
		t.hold.Release()
	}
}

func (t *task) callClosed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls--
	if t.calls == 0 {
		t.resume()
		t.hold.Add(t.bytes)
	}
}

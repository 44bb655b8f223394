package worker

import (
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/program"
	"github.com/stepmesh/stepmesh/internal/rpc"
	"github.com/stepmesh/stepmesh/internal/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// task is a claim, from the ticket to the release. It implements program.Host.
type task struct {
	w      *Worker
	handle uint64
	ref    *pb.TaskRef
	slot   *slot
	// answer gets the grant, or nil if the claim failed.
	answer   chan *pb.Task
	released chan struct{}
	cancel   context.CancelCauseFunc

	mu sync.Mutex
	// session is where the claim or the latest Attach went. It is nil between tries.
	session           *session
	granted, attached bool
	// unsettled holds what must be sent again after an Attach, in order.
	unsettled []*pb.WorkerMessage
	requests
}

var errReleased = errors.New("the task was cancelled, timed out or given to another worker")

func (w *Worker) newTask(ref *pb.TaskRef, slot *slot) (context.Context, *task) {
	ctx, cancel := context.WithCancelCause(w.running)
	return ctx, &task{w: w, ref: ref, slot: slot, answer: make(chan *pb.Task, 1), released: make(chan struct{}), cancel: cancel}
}

func (w *Worker) work(ticket *pb.Ticket, receipt tickets.Receipt, slot *slot) {
	ctx, t := w.newTask(ticket.GetTask(), slot)
	defer t.cancel(nil)
	if !w.admit(t) {
		_ = receipt.Ack() // failing that, the ticket comes again
		slot.free()
		return
	}
	defer w.dismiss(t)

	cached := w.cache.Get(t.ref.GetThreadKey())
	grant := t.claim(ticket.GetOwner(), cached)
	_ = receipt.Ack() // failing that, the ticket comes again and its claim is refused
	if grant == nil {
		slot.free()
		return
	}
	slot.awaitSolitude(ctx)
	t.conclude(func() *pb.TaskResult { return t.run(ctx, grant, cached) })
}

// conclude sends the result of run, and waits for the task's release.
func (t *task) conclude(run func() *pb.TaskResult) {
	// The result is sent even if the author's code ends its goroutine.
	result := failure(fault.New(fault.NodeFailed, "it ended its goroutine without returning"))
	defer func() {
		t.slot.free()
		t.send(&pb.WorkerMessage{Kind: &pb.WorkerMessage_Result{Result: result}})
		select {
		case <-t.released:
		case <-t.w.linked.Done():
		}
	}()
	result = run()
	if err := t.w.sendable("its result", result); err != nil {
		result = failure(err)
	}
}

// execution tells one start of a task from all others.
type execution struct {
	thread, task string
	lease        uint64
}

func (t *task) execution() execution {
	return execution{t.ref.GetThreadKey(), t.ref.GetTaskId(), t.ref.GetLease()}
}

// admit gives a task its handle if it has none, unless the worker has it already: a new owner that has not heard
// from this worker yet may offer it again.
func (w *Worker) admit(t *task) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.handle == 0 {
		w.lastHandle++
		t.handle = w.lastHandle
	}
	if w.executions[t.execution()] || w.tasks[t.handle] != nil {
		return false
	}
	w.tasks[t.handle], w.executions[t.execution()] = t, true
	return true
}

func (w *Worker) dismiss(t *task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.tasks, t.handle)
	delete(w.executions, t.execution())
}

func (t *task) claim(owner string, cached cachedValues) *pb.Task {
	s := t.w.owner(owner)
	if s == nil {
		return nil
	}
	t.mu.Lock()
	t.session = s
	t.mu.Unlock()
	if !s.out.Put(&pb.WorkerMessage{Handle: t.handle, Kind: &pb.WorkerMessage_Claim{Claim: &pb.Claim{Task: t.ref, CachedVersions: cached.versions(), ReportsWaiting: t.w.Relay == nil}}}) {
		return nil
	}
	return <-t.answer
}

func (t *task) run(ctx context.Context, grant *pb.Task, cached cachedValues) *pb.TaskResult {
	values, err := t.w.resolve(t.ref.GetThreadKey(), grant, cached)
	if err != nil {
		return failure(fault.New(fault.Internal, "%v", err))
	}
	result := failure(fault.New(fault.Cancelled, "it was cancelled before it began"))
	if ctx.Err() == nil {
		result = t.w.handle(ctx, &program.Task{Task: grant, ID: t.ref.GetTaskId(), Worker: t.w.ID, Values: values, Host: t})
	}
	switch failed := result.GetFailure().GetError(); {
	case failed != nil && errors.Is(context.Cause(ctx), errDrained):
		return &pb.TaskResult{Kind: &pb.TaskResult_SuspendedUntil{SuspendedUntil: &timestamppb.Timestamp{}}}
	case failed.GetTrace() != "" && t.w.Relay == nil:
		t.w.Log.Error("a node panicked", "thread", grant.GetThreadId(), "run", grant.GetRunId(), "task", t.ref.GetTaskId(), "node", grant.GetNode(), "trace", failed.GetTrace())
	}
	return result
}

// sendable checks a message that holds an author's data, which must not break the stream.
func (w *Worker) sendable(what string, message proto.Message) *fault.Error {
	if size, limit := proto.Size(message), int(w.maxBytes.Load()); size > limit {
		return fault.TooLarge(what, size, limit)
	}
	if !validText(message) {
		return fault.New(fault.InvalidArgument, "%s has a name or a key that is not UTF-8", what)
	}
	return nil
}

func failure(err *fault.Error) *pb.TaskResult {
	return &pb.TaskResult{Kind: &pb.TaskResult_Failure{Failure: &pb.Failure{Error: err.Detail}}}
}

// send delivers a message now if the task is attached, and again after each Attach until it is settled.
func (t *task) send(message *pb.WorkerMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sendLocked(message)
}

func (t *task) sendLocked(message *pb.WorkerMessage) {
	message.Handle = t.handle
	t.unsettled = append(t.unsettled, message)
	if t.attached && t.w.linked.Err() == nil {
		t.session.out.Put(message)
	}
}

func (t *task) settle(done func(*pb.WorkerMessage) bool) {
	t.unsettled = slices.DeleteFunc(t.unsettled, done)
}

func (t *task) receive(s *session, message *pb.CoordinatorMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s != t.session {
		return
	}
	switch kind := message.GetKind().(type) {
	case *pb.CoordinatorMessage_Task:
		if !t.granted {
			t.granted, t.attached = true, true
			t.answer <- kind.Task
		}
	case *pb.CoordinatorMessage_Attached:
		t.attached = true
		t.settle(t.answered)
		t.reportWaiting()
		for _, again := range t.unsettled {
			s.out.Put(again)
		}
	case *pb.CoordinatorMessage_EmitAck:
		t.acknowledge(kind.EmitAck.GetSequence())
		t.pass(message)
	case *pb.CoordinatorMessage_Reply:
		t.reply(kind.Reply)
	case *pb.CoordinatorMessage_Release:
		wasAttached := t.attached
		t.session, t.attached = nil, false
		switch {
		case !t.granted:
			t.answer <- nil
		case kind.Release.GetReason() == pb.ReleaseReason_RELEASE_REASON_MOVED:
			t.w.links.Go(func() { t.reattach(kind.Release.GetOwner(), !wasAttached) })
		default:
			t.cancel(errReleased)
			t.pass(message)
			close(t.released)
		}
	}
}

// reattach sends one Attach. If that does not work, a Release brings the task back here.
func (t *task) reattach(preferred string, pause bool) {
	for ; !pause || rpc.Sleep(t.w.linked, retryAttach); pause = true {
		s := t.w.anyone(preferred)
		t.mu.Lock()
		sent := s != nil && s.out.Put(&pb.WorkerMessage{Handle: t.handle, Kind: &pb.WorkerMessage_Attach{Attach: &pb.Attach{Task: t.ref}}})
		if sent {
			t.session = s
		}
		t.mu.Unlock()
		if sent {
			return
		}
	}
}

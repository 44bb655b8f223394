package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// task is a claim, from the ticket to the release. It has a goroutine only while its code runs.
// It implements program.Host.
type task struct {
	w      *Worker
	handle uint64
	ref    *pb.TaskRef
	slot   *slot
	ctx    context.Context
	cancel context.CancelCauseFunc
	// delivery and cached are for the claim's answer.
	delivery tickets.Delivery
	cached   cachedValues
	// waitsTurn says that the task must run alone.
	waitsTurn bool

	mu sync.Mutex
	// session is where the claim or the latest Attach went. It is nil between tries.
	session           *session
	granted, attached bool
	// The task is removed once its code has finished and it has been released.
	finished, released bool
	// toResend holds what must be sent again after an Attach, in order.
	toResend []*pb.WorkerMessage
	requests
}

var (
	errReleased = errors.New("the task was cancelled, timed out or given to another worker")
	vanished    = failure(fault.New(fault.NodeFailed, "it ended its goroutine without returning"))
	neverBegan  = failure(fault.New(fault.Cancelled, "it was cancelled before it began"))
)

func (w *Worker) newTask(ref *pb.TaskRef, slot *slot) *task {
	t := &task{w: w, ref: ref, slot: slot}
	// The worker cancels its tasks itself, which is cheaper than their having a parent.
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t
}

func (w *Worker) take(ticket *pb.Ticket, delivery tickets.Delivery, slot *slot) {
	t := w.newTask(ticket.GetTask(), slot)
	t.delivery = delivery
	t.waitsTurn = ticket.GetAlone()
	t.cached = w.cache.Get(t.ref.GetThreadKey())
	added := w.addTask(t)
	if !added {
		delivery.Ack()
		slot.free()
		return
	}
	w.mu.Lock()
	s := w.connect(ticket.GetOwner())
	w.mu.Unlock()
	if s != nil {
		t.claim(s)
	} else {
		go func() { t.claim(w.ownerSession(ticket.GetOwner())) }()
	}
}

// claim accepts nil for an owner that cannot be reached.
func (t *task) claim(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s == nil {
		t.refused()
		return
	}
	claim := &pb.Claim{
		Task: t.ref, CachedVersions: t.cached.versions(), ReportsWaiting: t.w.Relay == nil, WaitsTurn: t.waitsTurn,
	}
	sent := s.out.Put(&pb.WorkerMessage{Handle: t.handle, Kind: &pb.WorkerMessage_Claim{Claim: claim}})
	if !sent {
		t.refused()
		return
	}
	t.session = s
}

func (t *task) refused() {
	t.delivery.Ack()
	t.slot.free()
	t.w.removeTask(t)
}

func (t *task) begin(grant *pb.Task) {
	t.granted = true
	t.attached = true
	t.w.working.Go(func() {
		if t.waitsTurn {
			t.awaitTurn()
		}
		t.finish(func() *pb.TaskResult { return t.run(grant) })
	})
	t.delivery.Ack()
}

// awaitTurn waits until the other tasks have finished, and the owner knows that this one begins. A crash before then
// is not its doing, and one at any time after is held against it.
func (t *task) awaitTurn() {
	t.slot.awaitTurn(t.ctx)
	known := make(chan struct{})
	// An owner of an earlier release replies with an error, and holds the task to have begun already.
	t.Ask(&pb.Request{Kind: &pb.Request_Begin{Begin: true}}, func(*pb.Reply) { close(known) })
	select {
	case <-known:
	case <-t.ctx.Done():
	}
}

// finish calls run, and sends its result.
func (t *task) finish(run func() *pb.TaskResult) {
	// A result is sent even if the author's code ends its goroutine.
	result := vanished
	defer func() {
		t.slot.free()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.sendLocked(&pb.WorkerMessage{Kind: &pb.WorkerMessage_Result{Result: result}})
		t.finished = true
		if t.released {
			t.w.removeTask(t)
		} else if t.w.linked.Err() != nil {
			t.release()
		}
	}()
	result = run()
	if err := t.w.sendable("its result", result); err != nil {
		result = failure(err)
	}
}

// release ends a granted claim. The caller holds the lock.
func (t *task) release() {
	if t.released {
		return
	}
	t.released = true
	t.cancel(errReleased)
	t.wakeEmitters()
	if t.finished {
		t.w.removeTask(t)
	}
}

// abandon releases a task that waits for a Release which will not come.
func (t *task) abandon() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finished {
		t.release()
	}
}

// execution tells one start of a task from all others.
type execution struct {
	thread, task string
	id           uint64
}

func (t *task) execution() execution {
	return execution{t.ref.GetThreadKey(), t.ref.GetTaskId(), t.ref.GetLease()}
}

// addTask gives a task its handle if it has none, unless the worker has it already: a new owner that has not heard
// from this worker yet may offer it again.
func (w *Worker) addTask(t *task) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.handle == 0 {
		w.lastHandle++
		t.handle = w.lastHandle
	}
	if w.executions[t.execution()] || w.tasks[t.handle] != nil {
		return false
	}
	w.tasks[t.handle] = t
	w.executions[t.execution()] = true
	w.held.Add(1)
	if w.running.Err() != nil {
		t.cancel(context.Cause(w.running))
	}
	return true
}

func (w *Worker) removeTask(t *task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.tasks, t.handle)
	delete(w.executions, t.execution())
	w.held.Done()
}

func (w *Worker) eachTask(visit func(*task)) {
	w.mu.Lock()
	tasks := slices.Collect(maps.Values(w.tasks))
	w.mu.Unlock()
	for _, t := range tasks {
		visit(t)
	}
}

func (t *task) run(grant *pb.Task) *pb.TaskResult {
	values, err := t.w.resolve(t.ref.GetThreadKey(), grant, t.cached)
	if err != nil {
		return failure(fault.New(fault.Internal, "%v", err))
	}
	result := neverBegan
	if t.ctx.Err() == nil {
		result = t.w.handle(t.ctx, &program.Task{
			Task:   grant,
			ID:     t.ref.GetTaskId(),
			Worker: t.w.ID,
			Values: values,
			Host:   t,
		})
	}
	switch failed := result.GetFailure().GetError(); {
	case failed != nil && errors.Is(context.Cause(t.ctx), errDrained):
		return &pb.TaskResult{Kind: &pb.TaskResult_SuspendedUntil{SuspendedUntil: &timestamppb.Timestamp{}}}
	case failed.GetTrace() != "" && t.w.Relay == nil:
		t.w.Log.Error("a node panicked", "thread", grant.GetThreadId(), "run", grant.GetRunId(),
			"task", t.ref.GetTaskId(), "node", grant.GetNode(), "trace", failed.GetTrace())
	}
	shorten(result, values)
	return result
}

type sizedMessage interface {
	proto.Message
	rpc.Generated
}

// sendable checks a message that holds an author's data, which must not break the stream.
func (w *Worker) sendable(what string, message sizedMessage) *fault.Error {
	size := message.SizeVT()
	limit := int(w.maxBytes.Load())
	if size > limit {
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

// sendLocked delivers a message now if the task is attached, and again after each Attach until it is answered.
func (t *task) sendLocked(message *pb.WorkerMessage) {
	message.Handle = t.handle
	t.toResend = append(t.toResend, message)
	if t.attached && t.w.linked.Err() == nil {
		t.session.out.Put(message)
	}
}

func (t *task) stopResending(done func(*pb.WorkerMessage) bool) {
	t.toResend = slices.DeleteFunc(t.toResend, done)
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
			t.begin(kind.Task)
		}
	case *pb.CoordinatorMessage_Attached:
		t.attached = true
		t.stopResending(t.answered)
		t.reportWaiting()
		for _, again := range t.toResend {
			s.out.Put(again)
		}
	case *pb.CoordinatorMessage_EmitAck:
		t.acknowledge(kind.EmitAck.GetSequence())
		t.pass(message)
	case *pb.CoordinatorMessage_WrapUp:
		t.pass(message)
	case *pb.CoordinatorMessage_Reply:
		t.reply(kind.Reply)
	case *pb.CoordinatorMessage_Release:
		hasMoved := kind.Release.GetReason() == pb.ReleaseReason_RELEASE_REASON_MOVED
		wasAttached := t.attached
		t.session = nil
		t.attached = false
		switch {
		case !t.granted:
			t.refused()
		case hasMoved && wasAttached:
			t.w.links.Go(func() { t.reattach(kind.Release.GetOwner()) })
		case hasMoved:
			t.w.links.Go(func() { t.reattachLater(kind.Release.GetOwner()) })
		default:
			t.cancel(errReleased) // first, so that a gateway sends no Task after the Release
			t.pass(message)
			t.release()
		}
	}
}

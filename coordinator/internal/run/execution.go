package run

import (
	"cmp"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// workerWork is work that a worker does.
type workerWork interface {
	work
	// grant answers a worker's claim.
	grant(r *Run, claim dispatch.Claimed)
	// allowed lists the kinds of result that the worker may send.
	allowed() attempt.Results
	// takeResult takes an update or a value of such a kind, after its execution has been ended.
	takeResult(r *Run, result *pb.TaskResult)
}

// handleTask takes a notice of one of the run's tasks.
func (r *Run) handleTask(notice dispatch.TaskNotice) {
	if _, woke := notice.(dispatch.Woke); woke {
		r.schedule(r.active[notice.TaskID()])
		return
	}
	w := r.active[notice.TaskID()].(workerWork)
	t := w.base()
	switch n := notice.(type) {
	case dispatch.Claimed:
		t.worker = n.Worker
		t.startedAt = r.env.Now
		t.record.Woken = false
		attempt.Begin(r.env, t.record)
		w.grant(r, n)
		r.wrapUpIfFailed(t)
	case dispatch.Attached:
		if t.worker == "" {
			t.startedAt = r.env.Now
		}
		t.worker = n.Worker
		t.mayRepeat = true
		attempt.Begin(r.env, t.record)
		t.calls.forgetRequests()
		r.wrapUpIfFailed(t)
	case dispatch.Emitted:
		r.takeEvent(w, n.Emit)
	case dispatch.Asked:
		r.takeRequest(w, n.Request)
	case dispatch.Finished:
		r.takeResult(w, n.Result)
	case dispatch.TimedOut:
		r.timeOut(w, n.Cause)
	case dispatch.Silent:
		r.loseWorker(w)
	}
}

// orderFor asks for the work's next execution. Work that no worker does has an order only to sleep, with no queue.
func (r *Run) orderFor(w work) dispatch.Order {
	t := w.base()
	var queue queues.Queue
	if _, onWorker := w.(workerWork); onWorker {
		queue = w.queue(r.env.Namespace)
	}
	order := t.step.Order(t.id, w.runner(), queue, t.record)
	order.Above = t.above
	order.Timeouts = w.timeouts()
	order.Calling = len(t.calls.open) > 0
	return order
}

// enqueue has work wait for a worker: for one that may have it already, if the run has just been taken over.
func (r *Run) enqueue(w workerWork) {
	t := w.base()
	switch {
	case r.takeover.mayBeRunning(t.id):
		r.dispatcher.Await(r.orderFor(w))
	case t.record.GetInDoubt():
		r.failInDoubt(w, "it was started and brought no result")
	case t.lacksArg:
		r.awaitCaller(t)
	default:
		r.dispatcher.Enqueue(r.orderFor(w))
	}
}

// describe is what a worker is told of any task.
func (r *Run) describe(t anyTask, kind pb.TaskKind) *pb.Task {
	b := t.base()
	described := b.step.Task(kind, t.runner(), b.record)
	described.Arg = b.arg.Bytes()
	described.SpareAnswer = len(r.record.GetSpareAnswer()) > 0
	described.NewStep = !b.step.restored
	described.StreamModes = r.modesToSend(b.step)
	described.IdempotencyKey = records.IdempotencyKey(r.draft.Record().GetInheritance(), b.id, b.record.GetKey())
	for _, limit := range r.toolLimits(b) {
		described.LimitedTools = append(described.LimitedTools, limit.GetTool())
	}
	r.addRun(described)
	return described
}

// takeRequest answers a request from inside a task. A call is answered when it ends.
func (r *Run) takeRequest(w workerWork, request *pb.Request) {
	reply := &pb.Reply{}
	var err error
	switch kind := request.GetKind().(type) {
	case *pb.Request_Call:
		err = r.call(w, request.GetId(), kind.Call)
		if err == nil {
			return
		}
	case *pb.Request_TakeAnswer:
		var spare []byte
		spare, err = r.takeSpareAnswer(w, kind.TakeAnswer)
		reply.Kind = &pb.Reply_Value{Value: spare}
	case *pb.Request_OpenStages:
		var stages *pb.Stages
		stages, err = r.openStages(w.base(), kind.OpenStages.GetStages())
		reply.Kind = &pb.Reply_Stages{Stages: stages}
	case *pb.Request_ToolUse:
		r.useTool(w.base(), request)
		return
	case *pb.Request_ReportUsage:
		r.takeUsage(w, kind.ReportUsage)
	case *pb.Request_PutJournal:
		err = r.draft.PutJournal(kind.PutJournal)
	case *pb.Request_ListJournal:
		reply = r.draft.ListJournal(kind.ListJournal, r.env.MaxBytes)
	case *pb.Request_GetCheckpoint:
		reply, err = r.getInvoked(w.base(), kind.GetCheckpoint)
	case *pb.Request_PutCheckpoint:
		reply, err = r.putInvoked(w.base(), kind.PutCheckpoint)
	case *pb.Request_PutTask:
		err = r.putInvokedTask(w.base(), kind.PutTask)
	case *pb.Request_ListTasks:
		reply, err = r.listInvokedTasks(w.base(), kind.ListTasks)
	default:
		err = attempt.ErrUnknownRequest
	}
	if err != nil {
		reply = machine.ErrorReply(err)
	}
	w.takeReply(r, request.GetId(), reply)
}

// takeResult takes what a worker has sent as a task's result.
func (r *Run) takeResult(w workerWork, result *pb.TaskResult) {
	t := w.base()
	if t.record.GetInDoubt() && result.GetSuspendedUntil() != nil {
		r.failInDoubt(w, "its worker gave it back unfinished")
		return
	}
	size, err := t.step.Check(result, w.allowed(), t.step.resultBytes, r.env.MaxBytes)
	if err != nil {
		// A task that is in doubt stays so. Its result was refused, but it has had its effects all the same.
		r.failAttempt(w, attempt.Failure{Err: w.blame(attempt.Refused(err)), Policy: attempt.NoPolicy})
		return
	}
	r.drain(result.GetDrain())
	t.step.resultBytes += size
	r.hold(t.step, size)
	if !leavesDoubt(result.GetFailure()) {
		t.record.InDoubt = false
	}

	switch kind := result.GetKind().(type) {
	case *pb.TaskResult_Failure:
		r.forgetEvent(w, kind.Failure.GetRefusedEvent())
		r.failAttempt(w, attempt.Failure{Err: w.blame(kind.Failure.GetError()), Policy: attempt.PolicyOf(kind.Failure)})
	case *pb.TaskResult_SuspendedUntil:
		r.endExecution(w, ending{events: eventsAreSuperseded, suspended: true})
		r.suspendTask(w, kind.SuspendedUntil.AsTime())
	case *pb.TaskResult_Interrupted:
		r.endExecution(w, ending{events: eventsStand})
		interrupts := kind.Interrupted.GetInterrupts()
		if len(interrupts) == 0 && result.GetDrain() != "" {
			r.record.Info.Drained = r.request().GetDrain() // a graph that the task has invoked has drained
		} else if len(interrupts) == 0 && !t.calls.paused {
			r.atBreakpoint = true // a called graph's own frame says whether it was a breakpoint or a drain
		}
		w.pause(r, withStillOpen(t.record, interrupts))
	default:
		r.endExecution(w, ending{events: eventsStand})
		w.takeResult(r, result)
	}
}

// leavesDoubt reports whether a worker's failure says that the task may have had its effects.
func leavesDoubt(failure *pb.Failure) bool {
	code := failure.GetError().GetCode()
	return code == fault.OutcomeUnknown || code == fault.LimitExceeded
}

// ending is how an execution ended.
type ending struct {
	// events says what becomes of all that the execution has emitted.
	events pb.EventKind
	// failure is nil unless the execution has failed.
	failure *pb.Error
	// cut says why an execution that has not failed brought no result. suspended says that it ended in a sleep.
	cut       *pb.Error
	suspended bool
}

// Readers are told of events that do not stand by one more, of this kind.
const (
	eventsStand         = pb.EventKind_EVENT_KIND_UNSPECIFIED
	eventsAreSuperseded = pb.EventKind_EVENT_KIND_SUPERSEDED
	eventsArePartial    = pb.EventKind_EVENT_KIND_PARTIAL
)

// endExecution withdraws a task's order, and fences off its worker if it may have one.
func (r *Run) endExecution(t anyTask, how ending) {
	b := t.base()
	started := r.dispatcher.Remove(b.id, how.failure)
	if !started {
		return
	}
	r.endPreview()
	if b.worker != "" {
		b.step.Note(b.record, attempt.Ended{
			Worker: b.worker, From: b.startedAt, To: r.env.Now, Err: cmp.Or(how.failure, how.cut),
			Suspended: how.suspended,
		})
	}
	if how.events != eventsStand && b.record.GetEmitted() > 0 {
		r.events.skipMaybeSeen()
		r.cutRunnables(t)
		r.log(taskEvent(t, how.events, pb.StreamMode_STREAM_MODE_UNSPECIFIED))
	}
	r.events.maybeSeen = 0
	b.record.Executions++
	b.record.Emitted = 0
	b.record.Runnables = nil
	b.lastWorker = b.worker
	b.worker = ""
	b.mayRepeat = false
	b.calls.forgetRequests()
}

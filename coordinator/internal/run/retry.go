package run

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// failAttempt follows an attempt that has failed, in any way. It schedules a retry if the task's policy has one left.
func (r *Run) failAttempt(t anyTask, failure attempt.Failure) {
	record := t.base().record
	if failure.Err.GetCode() == fault.DeadlinePassed {
		r.forgetLapses(t.base())
	}
	policy := attempt.RetryPolicy(record, t.retryPolicies(), failure)
	if policy == nil {
		r.endExecution(t, ending{events: eventsArePartial, failure: failure.Err})
		t.failForGood(r, failure.Err)
		return
	}
	r.endExecution(t, ending{events: eventsAreSuperseded, failure: failure.Err})
	r.emitEnd(t, failure.Err, nil)
	attempt.ScheduleRetry(r.env, record, policy, failure.Err)
	r.env.Observer.Retried(t.queue(r.env.Namespace).Pool)
	r.touch(t)
	r.schedule(t.firstWork())
}

// failWithoutRetry fails an attempt for a cause that no retry policy covers.
func (r *Run) failWithoutRetry(t anyTask, cause error) {
	r.failAttempt(t, attempt.Failure{Err: t.blame(fault.Of(cause)), Policy: attempt.NoPolicy})
}

// failForGood gives the task to its node's error handler, if that has not had it yet.
func (t *nodeTask) failForGood(r *Run, err *pb.Error) {
	if t.record.GetHandled() {
		t.record.HandledError = t.record.GetError()
	}
	t.record.Error = err
	if t.node.Spec.GetErrorHandler() == "" || t.record.GetHandled() || !attempt.Recoverable(err) {
		r.endTask(t, taskFailed)
		return
	}
	r.abortCalls(&t.task)
	t.record.Handled = true
	t.record.Failures = 0
	t.record.LostWorkers = 0
	r.touch(t)
	r.schedule(t.firstWork())
}

// failForGood leaves the error to the caller.
func (t *callTask) failForGood(r *Run, err *pb.Error) {
	t.record.Error = err
	r.endTask(t, taskFailed)
}

// failInDoubt ends a task that is unsafe to repeat, and may have had its effects.
func (r *Run) failInDoubt(t anyTask, cause string) {
	r.failWithoutRetry(t, fault.New(fault.OutcomeUnknown,
		"%s, so its outcome is unknown; it is unsafe to repeat, and was not run again", cause))
}

func (r *Run) timeOut(w workerWork, cause string) {
	if w.base().record.GetInDoubt() {
		r.failInDoubt(w, cause)
		return
	}
	timeout := fault.New(fault.Timeout, "%s", cause)
	r.failAttempt(w, attempt.Failure{Err: w.blame(timeout.Detail), Policy: attempt.FirstPolicy})
}

var errWorkerLost = fault.New(fault.WorkerLost, "its worker died or went silent").Detail

// loseWorker follows a grace in which no worker attached. The task goes to another, which costs it no attempt.
func (r *Run) loseWorker(w workerWork) {
	t := w.base()
	if t.worker == "" && t.record.GetEmitted() == 0 && !t.record.GetInDoubt() {
		// Nothing says that the last owner's ticket was ever claimed, so no worker is blamed.
		r.enqueue(w)
		return
	}
	was := r.dispatcher.LoseWorker(t.id)
	if t.record.GetInDoubt() {
		r.failInDoubt(w, "its worker was lost")
		return
	}
	tooMany := attempt.LoseWorker(t.record, was)
	if tooMany != nil {
		r.failWithoutRetry(w, fault.From(tooMany))
		return
	}
	r.endExecution(w, ending{events: eventsAreSuperseded, cut: errWorkerLost})
	r.touch(w)
	r.enqueue(w)
}

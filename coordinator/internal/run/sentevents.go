package run

import (
	"maps"
	"math"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A wait for an event is a sleep that can end early. Its call looks in the thread's inbox. If the event is not there,
// the thread lists the wait, and the task sleeps until the timeout. An event that comes for a listed wait wakes the
// task, which runs again from the top and finds it.

// never is the WakeAt of a wait that has no timeout.
const never = math.MaxInt64

// lookForEvent ends a wait if its event has come or its time is up, and otherwise lists it.
func (r *Run) lookForEvent(caller work, t *callTask) error {
	wait := t.call.GetEvent()
	if t.record.GetStatus() != taskUnfinished && t.record.GetStatus() != taskAsleep {
		return nil
	}
	if err := validate.EventWait(wait); err != nil {
		return err
	}
	if t.record.GetStatus() == taskUnfinished {
		t.record.Caller = caller.base().id
		t.record.Name = "event " + wait.GetName()
		t.record.WakeAt = never
		if wait.GetTimeout() != nil {
			t.record.WakeAt = records.Later(r.env.Now, wait.GetTimeout().AsDuration())
		}
	}
	event, err := r.draft.TakeEvent(wait, t.record.GetWakeAt())
	if err != nil {
		return err
	}
	switch {
	case event != nil:
		t.record.Status = taskDone
		t.record.Value = orNull(event.GetData())
		r.record.TookEvents = true
		r.changed = true
		r.draft.DropWaits(t.id)
	case t.record.GetWakeAt() <= r.env.Now.UnixNano():
		t.record.Status = taskFailed
		t.record.Error = fault.New(fault.DeadlinePassed, "the event %q did not come within %s",
			wait.GetName(), wait.GetTimeout().AsDuration()).Detail
		r.draft.DropWaits(t.id)
	default:
		if err := r.draft.AddWait(awaitedBy(caller, t)); err != nil {
			return err
		}
		t.record.Status = taskAsleep
	}
	r.touch(t)
	t.step.remember(t.id, t.record)
	return nil
}

// forgetEvent has a task's wait, given by its key, begin again. It does nothing unless that wait has taken an event.
func (r *Run) forgetEvent(caller work, key string) {
	if key == "" {
		return
	}
	t := caller.base()
	id := records.CallID(records.StepID(t.step.Checkpoint), t.id, caller.runner(), key)
	if call := t.step.stored[id]; call.GetStatus() == taskDone && len(call.GetAttempts()) == 0 {
		r.forgetCall(t, id)
	}
}

// forgetCall is for a call that no worker has run.
func (r *Run) forgetCall(caller *task, id string) {
	caller.step.remember(id, &recordpb.Task{})
	r.saveRecord(caller.step, id, caller.step.stored[id])
}

func awaitedBy(caller work, t *callTask) *pb.AwaitedEvent {
	wait := t.call.GetEvent()
	awaited := &pb.AwaitedEvent{Name: wait.GetName(), Key: wait.GetKey(), Node: caller.runner(), TaskIds: t.inside()}
	if t.record.GetWakeAt() != never {
		awaited.Deadline = records.Timestamp(t.record.GetWakeAt())
	}
	return awaited
}

// wakeFor has each task around a wait run again, or not go to sleep if it is still running. They are taken from the
// outside in, since a call that is asleep is found through its caller.
func (r *Run) wakeFor(wait *pb.AwaitedEvent) {
	var step *pendingStep
	for _, id := range slices.Backward(wait.GetTaskIds()[1:]) {
		if w := r.active[id]; w != nil {
			step = w.base().step
			r.wake(w)
		} else if step != nil && step.stored[id].GetStatus() == taskAsleep {
			step.stored[id].WakeAt = 0
			r.saveRecord(step, id, step.stored[id])
		}
	}
}

func (r *Run) wake(w work) {
	t := w.base()
	// The delay before a retry is kept.
	if !r.dispatcher.Sleeps(t.id) || t.record.GetLastFailure() != "" {
		t.record.Woken = true
		r.touch(w)
		return
	}
	t.record.WakeAt = 0
	r.touch(w)
	r.dispatcher.Remove(t.id, nil)
	r.schedule(w)
}

// waitsByTask gives, for each task that a listed wait is inside, the oldest such wait.
func (r *Run) waitsByTask() map[string]*pb.AwaitedEvent {
	byTask := map[string]*pb.AwaitedEvent{}
	for _, wait := range slices.Backward(r.draft.Waits()) {
		for _, id := range wait.GetTaskIds() {
			byTask[id] = wait
		}
	}
	return byTask
}

// nameEvents tells the sleeps that are waits for events from the others.
func (r *Run) nameEvents(tasks []waits.Task) {
	if len(r.draft.Waits()) == 0 {
		return
	}
	byTask := r.waitsByTask()
	for i, t := range tasks {
		if t.Kind == pb.WaitKind_WAIT_KIND_TIMER && byTask[t.ID] != nil {
			tasks[i].Kind = pb.WaitKind_WAIT_KIND_EVENT
			tasks[i].Event = byTask[t.ID]
		}
	}
}

// pauseWaitsBesideStops pauses the tasks that wait for events in a superstep which cannot be merged anyway, so that a
// question or a failure there is not hidden for as long as they wait. The waits stay listed while the thread is paused.
func (r *Run) pauseWaitsBesideStops() {
	if len(r.draft.Waits()) == 0 {
		return
	}
	stopped := map[string]bool{}
	for _, f := range r.frames {
		if !f.step.stopped {
			continue
		}
		for _, t := range f.tasks {
			stopped[t.id] = true
		}
	}
	if len(stopped) == 0 {
		return
	}
	isStopped := func(id string) bool { return stopped[id] }
	byTask := r.waitsByTask()
	for _, id := range slices.Sorted(maps.Keys(byTask)) {
		if r.dispatcher.Sleeps(id) && slices.ContainsFunc(r.active[id].base().inside(), isStopped) {
			r.dispatcher.Remove(id, nil)
			r.noteQuestions(r.active[id], nil)
			r.endTask(r.active[id], taskPaused)
		}
	}
}

// closeInbox follows the end of a run. Only a paused thread goes on waiting.
func (r *Run) closeInbox() {
	if r.record.GetTookEvents() {
		r.draft.ForgetTakenEvents()
	}
	if r.draft.Record().GetInfo().GetStatus() != pb.ThreadStatus_THREAD_STATUS_PAUSED {
		r.draft.DropAllWaits()
	}
}

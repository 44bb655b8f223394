package run

import (
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// calls is a task's part as a caller.
type calls struct {
	// open holds the ids of those that have not ended.
	open map[string]bool
	// requests holds, by call, the ids of the worker's requests that wait for it.
	requests map[string][]uint64
	// made counts them all.
	made int
	// any says that it has asked for one, even if that had a stored result.
	any bool
	// asked counts the requests of the current execution, which the next would have to repeat.
	asked int
	// paused says that the task has been told that one of them has paused.
	paused bool
}

func (c *calls) await(callID string, requestID uint64) {
	if c.requests == nil {
		c.requests = map[string][]uint64{}
	}
	c.requests[callID] = append(c.requests[callID], requestID)
}

// forgetRequests is for when the worker is gone, or will make its requests again. The calls go on.
func (c *calls) forgetRequests() {
	c.requests = nil
	c.asked = 0
}

// call makes a call for a task. The caller gets its reply at once if the call has a stored result, and otherwise when
// the call ends. A repeat joins the call that is under way.
func (r *Run) call(caller work, requestID uint64, call *pb.Call) error {
	from := caller.base()
	id := records.CallID(records.StepID(from.step.Checkpoint), from.id, caller.runner(), call.GetKey())
	from.calls.asked++
	from.calls.any = true
	if call.GetSleep() == nil && call.GetEvent() == nil {
		var check validate.Checker
		check.Required("a call's argument", &call.Arg)
		if check.Err() != nil {
			return check.Err()
		}
	}
	if from.calls.open[id] {
		from.calls.await(id, requestID)
		r.giveArg(r.active[id], call.GetArg())
		return nil
	}
	t, err := newCallTask(from, id, call)
	if err != nil {
		return err
	}
	if from.step.stored[id] == nil {
		from.calls.made++
		if from.calls.made > r.env.MaxFanOut {
			return fault.New(fault.LimitExceeded, "a task has made more calls than the limit of %d", r.env.MaxFanOut)
		}
	}

	generation := attempt.InnerGeneration(from.record)
	if call.GetEvent() != nil {
		err = r.lookForEvent(caller, t)
	} else if t.needsNoWorker() {
		r.answerCallHere(t)
	}
	if err != nil {
		return err
	}
	if r.sleepsInPlace(from, t) {
		r.startSleepInPlace(from, requestID, t)
		return nil
	}
	if t.needsNoWorker() || r.hasEnded(&t.task, generation) {
		t.replyTo(r, caller, requestID)
		return nil
	}
	if call.GetTool() != "" {
		tool, err := r.draft.Tool(call.GetTool())
		if err != nil {
			return err
		}
		call.Pool = tool.GetPool()
		t.unsafeToRepeat = tool.GetUnsafeToRepeat()
	}
	call.Arg = nil // see restoreCalls
	definition := &recordpb.Call{Parent: from.id, Call: call, UnsafeToRepeat: t.unsafeToRepeat}
	r.draft.SaveCall(from.step.Checkpoint, r.startID(), id, definition, t.arg)
	r.touch(t)
	r.hold(from.step, t.arg.Len())
	r.openCall(from, id)
	from.calls.await(id, requestID)
	r.startTask(t, generation)
	return nil
}

// answerCallHere ends a sleep or a recorded value, unless its record has ended already.
func (r *Run) answerCallHere(t *callTask) {
	if t.record.GetStatus() != taskUnfinished {
		return
	}
	t.record.Status = taskDone
	t.record.Value = t.arg.Bytes()
	if sleep := t.call.GetSleep(); sleep != nil {
		t.record.Value = []byte("null")
		t.record.WakeAt = records.Later(r.env.Now, sleep.AsDuration())
	}
	r.touch(t)
	t.step.remember(t.id, t.record)
}

func (r *Run) openCall(caller *task, callID string) {
	if caller.calls.open == nil {
		caller.calls.open = map[string]bool{}
	}
	caller.calls.open[callID] = true
	r.dispatcher.SetCalling(caller.id, len(caller.calls.open) > 0)
}

func (r *Run) closeCall(caller *task, callID string) {
	delete(caller.calls.open, callID)
	r.dispatcher.SetCalling(caller.id, len(caller.calls.open) > 0)
}

func (r *Run) abortCalls(caller *task) {
	if len(caller.calls.open) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(caller.calls.open)) {
		r.abortTask(id)
		r.closeCall(caller, id)
	}
}

// restoreCalls takes up the calls that were running under the last owner, callers first. Their arguments are not
// stored, since a caller makes its open calls again when it attaches or is run anew. A call that a worker has needs
// none.
func (r *Run) restoreCalls(f *frame, definitions map[string]*recordpb.Call) {
	byCaller := map[string][]string{}
	for _, id := range slices.Sorted(maps.Keys(definitions)) {
		if record := f.step.stored[id]; record != nil && record.GetStatus() == taskUnfinished {
			callerID := definitions[id].GetParent()
			byCaller[callerID] = append(byCaller[callerID], id)
		}
	}
	var callers []*task
	for _, t := range f.tasks {
		callers = append(callers, &t.task)
	}
	for ; len(callers) > 0; callers = callers[1:] {
		caller := callers[0]
		for _, id := range byCaller[caller.id] {
			if r.active[caller.id] == nil || caller.calls.open[id] {
				continue
			}
			t, err := newCallTask(caller, id, definitions[id].GetCall())
			if err != nil {
				continue // it is refused when it is made again
			}
			t.unsafeToRepeat = definitions[id].GetUnsafeToRepeat()
			t.lacksArg = t.arg == nil
			r.openCall(caller, id)
			r.startTask(t, t.record.GetGeneration())
			callers = append(callers, &t.task)
		}
	}
}

// awaitCaller leaves a call with no order until giveArg.
func (r *Run) awaitCaller(t *task) {
	r.dispatcher.Remove(t.id, nil)
	t.awaitsCaller = true
}

// giveArg takes the argument of an open call that has been made again.
func (r *Run) giveArg(w work, arg []byte) {
	t := w.base()
	if !t.lacksArg {
		return
	}
	t.arg = quote.Whole(arg)
	t.lacksArg = false
	r.hold(t.step, len(arg))
	if t.awaitsCaller {
		t.awaitsCaller = false
		w.start(r)
	}
}

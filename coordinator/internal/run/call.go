package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxCallNames bounds a call's target and pool together.
const maxCallNames = 512

// callTask is a task that another has called. It belongs to its caller's superstep.
type callTask struct {
	task
	call *pb.Call
	// node is nil unless the call is of one of the graph's own functions.
	node           *spec.Node
	unsafeToRepeat bool
}

func newCallTask(caller *task, id string, call *pb.Call) (*callTask, error) {
	name := cmp.Or(call.GetNode(), call.GetName(), call.GetGraph(), call.GetTool())
	t := &callTask{task: newTask(caller.step, id, name), call: call}
	t.above = caller.inside()
	if name != "" {
		t.record.Caller = caller.id
		t.record.Name = name
		t.record.Key = call.GetKey()
	}
	t.arg = quote.Whole(call.GetArg())
	if call.GetNode() != "" {
		g := caller.step.Graph
		t.node = g.Nodes[name]
		if t.node == nil || !t.node.Spec.GetCallable() {
			return nil, fault.New(fault.InvalidArgument,
				"graph %q does not declare a task %.300q; add it with Tasks", g.Spec.GetName(), name)
		}
	}
	lacksTarget := name == "" && !t.needsNoWorker()
	if lacksTarget || len(name)+len(call.GetPool()) > maxCallNames {
		return nil, fault.New(fault.InvalidArgument, "a call needs a target, with a name and a pool of up to 256 bytes")
	}
	if len(t.above) >= spec.MaxDepth {
		return nil, fault.New(fault.LimitExceeded,
			"calls and subgraphs nest deeper than the limit of %d", spec.MaxDepth)
	}
	return t, nil
}

// needsNoWorker is true of a sleep, a wait for an event, and a value that is only to be recorded.
func (t *callTask) needsNoWorker() bool {
	return t.call.GetSleep() != nil || t.call.GetEvent() != nil || t.call.GetRecord()
}

func (t *callTask) firstWork() work {
	switch {
	case t.call.GetGraph() != "":
		return &calledGraph{callTask: t}
	case t.call.GetTool() != "":
		return toolCode{t}
	}
	return callCode{t}
}

func (t *callTask) runner() string { return t.name }

func (t *callTask) queue(namespace string) queues.Queue {
	switch {
	case t.node != nil:
		return queueOfNode(&t.step.Place, namespace, t.node)
	case t.call.GetGraph() != "":
		return t.step.Queue(namespace, t.step.Graph.Pool)
	}
	pool := cmp.Or(t.call.GetPool(), spec.DefaultPool)
	return queues.Queue{Namespace: namespace, Pool: pool, Name: t.name, Tool: t.call.GetTool() != ""}
}

func (t *callTask) retryPolicies() []*pb.RetryPolicy {
	if t.node != nil {
		return t.node.Spec.GetRetry()
	}
	return t.call.GetRetry()
}

func (t *callTask) timeouts() *pb.Timeouts {
	if t.node != nil {
		return t.node.Spec.GetTimeouts()
	}
	return t.call.GetTimeouts()
}

func (t *callTask) blame(cause *pb.Error) *pb.Error {
	subject := fmt.Sprintf("task %q of graph %q", t.name, t.step.Graph.Spec.GetName())
	if t.call.GetTool() != "" {
		subject = fmt.Sprintf("tool %q", t.name)
	}
	return attempt.Blame(subject, t.name, t.record, cause)
}

func (t *callTask) hidden() bool {
	return t.name == spec.Start || t.node != nil && t.node.Spec.GetHidden()
}

func (t *callTask) output() []byte { return orNull(t.record.GetValue()) }

func (t *callTask) recordToSave() *recordpb.Task { return t.record }

// pause leaves the questions to be announced by the caller.
func (t *callTask) pause(r *Run, interrupts []*pb.Interrupt) {
	r.noteQuestions(t, interrupts)
	r.endTask(t, taskPaused)
}

// sleep tells the caller to sleep too, so that neither holds a worker. The call goes on when it is made again.
func (t *callTask) sleep(r *Run, w work) {
	if attempt.WakeAt(t.record).After(r.env.Now) {
		r.endTask(t, taskAsleep)
	} else {
		r.schedule(w)
	}
}

// reportEnd answers each request that waits for the call.
func (t *callTask) reportEnd(r *Run) {
	caller := r.active[t.above[0]]
	from := caller.base()
	t.step.remember(t.id, t.record)
	r.hold(t.step, -t.arg.Len())
	r.closeCall(from, t.id)
	requests := from.calls.requests[t.id]
	delete(from.calls.requests, t.id)
	for _, requestID := range requests {
		t.replyTo(r, caller, requestID)
	}
	if t.record.GetStatus() == taskPaused {
		r.endSleepsInPlace(from)
	}
}

func (t *callTask) replyTo(r *Run, caller work, requestID uint64) {
	if t.record.GetStatus() == taskPaused {
		caller.base().calls.paused = true
	}
	caller.takeReply(r, requestID, t.reply(r.env.Now))
}

// reply is what the caller gets from a call that has ended.
func (t *callTask) reply(now time.Time) *pb.Reply {
	status := t.record.GetStatus()
	wakeAt := attempt.WakeAt(t.record)
	switch {
	case status == taskFailed:
		return machine.ErrorReply(fault.From(t.record.GetError()))
	case status == taskPaused:
		interrupted := &pb.Interrupted{Interrupts: slices.Clone(t.record.GetInterrupts())}
		return &pb.Reply{Kind: &pb.Reply_Interrupted{Interrupted: interrupted}}
	case status == taskAsleep || t.call.GetSleep() != nil && wakeAt.After(now):
		return &pb.Reply{Kind: &pb.Reply_SuspendedUntil{SuspendedUntil: timestamppb.New(wakeAt)}}
	}
	return &pb.Reply{Kind: &pb.Reply_Value{Value: t.record.GetValue()}}
}

// stop records the call as failed in a generation that nothing has. A new owner then does not take it for one that is
// still running, and it starts afresh if it is made again.
func (t *callTask) stop(r *Run) {
	t.record.Status = taskFailed
	t.record.Error = fault.New(fault.Cancelled, "the call was cancelled").Detail
	t.record.Generation++
	r.touch(t)
	t.step.remember(t.id, t.record)
}

// returnValue ends the call as done.
func (t *callTask) returnValue(r *Run, text []byte, from source) {
	t.record.Value = text
	r.emitUpdate(t, from)
	r.endTask(t, taskDone)
}

// callCode is the work of running a called function.
type callCode struct{ *callTask }

func (w callCode) start(r *Run) { r.enqueue(w) }

func (w callCode) grant(r *Run, claim dispatch.Claimed) {
	r.dispatcher.Grant(w.id, r.describe(w, pb.TaskKind_TASK_KIND_CALL))
	r.emitStart(w, claim.ReadyAt)
}

func (w callCode) allowed() attempt.Results { return attempt.Value | attempt.Interrupt }

func (w callCode) takeResult(r *Run, result *pb.TaskResult) {
	w.returnValue(r, result.GetValue(), sourceOf(result))
}

// toolCode is the work of running a called tool.
type toolCode struct{ *callTask }

func (w toolCode) start(r *Run) { r.enqueue(w) }

func (w toolCode) grant(r *Run, claim dispatch.Claimed) {
	described := r.describe(w, pb.TaskKind_TASK_KIND_TOOL)
	if w.unsafeToRepeat {
		w.record.InDoubt = true
		r.touch(w)
		r.dispatcher.GrantAfterCommit(w.id, described)
	} else {
		r.dispatcher.Grant(w.id, described)
	}
	r.emitStart(w, claim.ReadyAt)
}

func (w toolCode) allowed() attempt.Results { return attempt.ToolResult | attempt.Interrupt }

// takeResult emits no update, since the tool's caller shows the result.
func (w toolCode) takeResult(r *Run, result *pb.TaskResult) {
	w.record.Value = result.GetValue()
	r.endTask(w, taskDone)
}

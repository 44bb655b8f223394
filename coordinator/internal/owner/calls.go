package owner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// calling is a task's part in calls.
type calling struct {
	// caller and call are set on a task that another has called.
	caller         *task
	call           *pb.Call
	unsafeToRepeat bool
	// children are the task's calls that have not settled.
	children map[string]*task
	called   int
	// working says that the task is known not to be blocked on its calls.
	working bool
	// streamed holds the ids of the messages that its calls have streamed.
	streamed map[string]bool
}

func (t *task) depth() (depth int) {
	for ; t != nil; t = cmp.Or(t.caller, t.frame.parent) {
		depth++
	}
	return depth
}

// startCall replies at once if the child has a stored result, and otherwise when it settles.
func (t *task) startCall(requestID uint64, call *pb.Call) error {
	f, r := t.frame, t.frame.run
	// An error handler has its node's task id, but calls of its own.
	id := records.DerivedID(t.checkpoint, t.id+"/"+t.runnerName(), call.GetKey())
	if t.children[id] == nil {
		var c cleaner
		if c.required("a call's argument", &call.Arg); c.err != nil && call.GetSleep() == nil {
			return c.err
		}
		child, err := t.newChild(id, call)
		if err != nil {
			return err
		}
		if f.stored[id] == nil {
			if t.called++; t.called > r.a.o.MaxFanOut {
				return fault.New(fault.LimitExceeded, "a task has made more calls than the limit of %d", r.a.o.MaxFanOut)
			}
		}
		if child.answerAtOnce() || child.over(t.innerScope()) {
			t.reply(requestID, child.replyToCaller())
			return nil
		}
		if call.GetTool() != "" {
			if err := child.placeTool(); err != nil {
				return err
			}
		}
		r.a.thread.SaveCall(t.checkpoint, r.record.GetStartId(), id, &recordpb.Call{Parent: t.id, Call: call, UnsafeToRepeat: child.unsafeToRepeat})
		child.touch()
		f.hold(f.heldBytes + int64(len(child.arg)))
		defer child.start(t.innerScope())
		t.adopt(child)
	}
	if t.awaiting == nil {
		t.awaiting = map[string][]uint64{}
	}
	t.awaiting[id] = append(t.awaiting[id], requestID)
	return nil
}

func (t *task) newChild(id string, call *pb.Call) (*task, error) {
	g := t.frame.graph
	child := t.frame.newTask(id, cmp.Or(call.GetNode(), call.GetName(), call.GetGraph(), call.GetTool()))
	child.kind, child.caller, child.call, child.arg = pb.TaskKind_TASK_KIND_CALL, t, call, call.GetArg()
	if call.GetNode() != "" {
		if child.node = g.Nodes[child.name]; child.node == nil || !child.node.Spec.GetCallable() {
			return nil, fault.New(fault.InvalidArgument, "graph %q does not declare a task %.300q; add it with Tasks", g.Spec.GetName(), child.name)
		}
	}
	if child.name == "" && call.GetSleep() == nil && !call.GetRecord() || len(child.name)+len(call.GetPool()) > 512 {
		return nil, fault.New(fault.InvalidArgument, "a call needs a target, with a name and a pool of up to 256 bytes")
	}
	if child.depth() > spec.MaxDepth {
		return nil, fault.New(fault.LimitExceeded, "calls and subgraphs nest deeper than the limit of %d", spec.MaxDepth)
	}
	return child, nil
}

// answerAtOnce settles a sleep or a record, which need no worker.
func (t *task) answerAtOnce() bool {
	sleep, record := t.call.GetSleep(), t.record
	if sleep == nil && !t.call.GetRecord() {
		return false
	}
	if record.GetStatus() == recordpb.TaskStatus_TASK_STATUS_UNSPECIFIED {
		if record.Status, record.Value = recordpb.TaskStatus_TASK_STATUS_DONE, t.arg; sleep != nil {
			record.Value, record.WakeAt = []byte("null"), records.Later(time.Now(), sleep.AsDuration())
		}
		t.touch()
		t.frame.remember(t)
	}
	return true
}

func (f *frame) remember(t *task) {
	if f.stored == nil {
		f.stored = map[string]*recordpb.Task{}
	}
	f.stored[t.id] = t.record
}

func (t *task) replyToCaller() *pb.Reply {
	switch record := t.record; {
	case record.GetStatus() == recordpb.TaskStatus_TASK_STATUS_FAILED:
		return errorReply(fault.From(record.GetError()))
	case record.GetStatus() == recordpb.TaskStatus_TASK_STATUS_PAUSED:
		return &pb.Reply{Kind: &pb.Reply_Interrupted{Interrupted: &pb.Interrupted{Interrupts: slices.Clone(record.GetInterrupts())}}}
	case record.GetStatus() == recordpb.TaskStatus_TASK_STATUS_ASLEEP || t.call.GetSleep() != nil && record.GetWakeAt() > time.Now().UnixNano():
		return &pb.Reply{Kind: &pb.Reply_SuspendedUntil{SuspendedUntil: timestamppb.New(time.Unix(0, record.GetWakeAt()))}}
	default:
		return &pb.Reply{Kind: &pb.Reply_Value{Value: record.GetValue()}}
	}
}

// adopt and disown go through the run's books, since a task that waits for calls takes no room.
func (t *task) adopt(child *task) {
	t.frame.run.account(t, -1)
	if t.children == nil {
		t.children = map[string]*task{}
	}
	t.children[child.id] = child
	t.frame.run.account(t, 1)
}

func (t *task) disown(child *task) {
	t.frame.run.account(t, -1)
	delete(t.children, child.id)
	t.frame.run.account(t, 1)
}

func (t *task) setWorking(working bool) {
	t.frame.run.account(t, -1)
	t.working = working
	t.frame.run.account(t, 1)
}

func (t *task) progress(progress *pb.Progress) {
	if t.progressAt = time.Now(); progress.Waiting != nil {
		t.setWorking(!progress.GetWaiting())
	}
}

func (t *task) returnToCaller() {
	caller := t.caller
	t.frame.remember(t)
	caller.disown(t)
	caller.progressAt = time.Now()
	requests := caller.awaiting[t.id]
	delete(caller.awaiting, t.id)
	for _, requestID := range requests {
		caller.reply(requestID, t.replyToCaller())
	}
}

func (t *task) abortCalls() {
	for _, child := range t.children {
		child.abort()
		t.disown(child)
	}
}

// restoreCalls takes up the calls that were running under the last owner, callers first.
func (f *frame) restoreCalls(calls map[string]*recordpb.Call) {
	byCaller := map[string][]string{}
	for _, id := range slices.Sorted(maps.Keys(calls)) {
		if record := f.stored[id]; record != nil && record.GetStatus() == recordpb.TaskStatus_TASK_STATUS_UNSPECIFIED {
			byCaller[calls[id].GetParent()] = append(byCaller[calls[id].GetParent()], id)
		}
	}
	for callers := slices.Clone(f.tasks); len(callers) > 0; callers = callers[1:] {
		caller := callers[0]
		for _, id := range byCaller[caller.id] {
			// One that is not valid any more is refused when it is called again.
			if child, err := caller.newChild(id, calls[id].GetCall()); err == nil && caller.phase != settled && caller.children[id] == nil {
				child.unsafeToRepeat = calls[id].GetUnsafeToRepeat()
				caller.adopt(child)
				child.start(child.record.GetGeneration())
				callers = append(callers, child)
			}
		}
	}
}

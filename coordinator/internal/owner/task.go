package owner

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// phase is where a task is in this owner's memory.
type phase int

const (
	// settled tasks have ended, or have not started.
	settled phase = iota
	// sleeping tasks wait for a timer.
	sleeping
	// delegated tasks wait for a frame.
	delegated
	// ready tasks wait for room in the run's window.
	ready
	// ticketed tasks wait for a claim.
	ticketed
	// adrift tasks may be running on a worker that has the grace period to attach.
	adrift
	claimed
)

// task is a node's task, a call, or a helper that reduces, routes or builds.
type task struct {
	id    string
	frame *frame
	// checkpoint is the id of the one that the task follows.
	checkpoint uint64
	name       string
	kind       pb.TaskKind
	// node is nil for reductions, and for calls of anything but a node.
	node *spec.Node
	arg  []byte
	// send is the task's position among the superstep's Sends, if one of them made it.
	send *uint32
	// writes are the input of a reduction or of routers.
	writes  []reduce.Write
	helping bool
	// shape is what a build has come back with.
	shape *spec.Graph

	record  *recordpb.Task
	unsaved bool
	result  *superstep.Result

	phase phase
	// timer ends the current phase, and watchdog is for timeouts.
	timer, watchdog *timer
	// child is the frame of a delegated task.
	child *frame
	// stageOutput is the output of the task's subgraph, while the stage of its node is open.
	stageOutput []byte
	ticket
	execution
	calling
}

func (f *frame) newTask(id, name string) *task {
	return &task{
		id: id, frame: f, checkpoint: f.record.GetId(), name: name, kind: pb.TaskKind_TASK_KIND_NODE,
		record: cmp.Or(f.stored[id], &recordpb.Task{}),
	}
}

// over reports whether the task's record settles it for a scope.
func (t *task) over(scope uint64) bool {
	switch t.record.GetStatus() {
	case recordpb.TaskStatus_TASK_STATUS_DONE:
		return true
	case recordpb.TaskStatus_TASK_STATUS_PAUSED:
		return t.record.GetPausedIn() == t.frame.run.record.GetStartId()
	case recordpb.TaskStatus_TASK_STATUS_FAILED:
		return t.record.GetGeneration() == scope
	case recordpb.TaskStatus_TASK_STATUS_ASLEEP:
		return t.record.GetGeneration() == scope && t.record.GetWakeAt() > time.Now().UnixNano()
	}
	return false
}

// start takes a task up. Under a new scope it keeps only its questions and answers, and an error
// handler that has not finished.
func (t *task) start(scope uint64) {
	if old := t.record; old.GetGeneration() != scope {
		t.record = &recordpb.Task{Generation: scope, Executions: old.GetExecutions(), Interrupts: old.GetInterrupts(), Answers: old.GetAnswers(), ChildNs: old.GetChildNs(), InDoubt: old.GetInDoubt()}
		if old.GetHandled() && old.GetStatus() != recordpb.TaskStatus_TASK_STATUS_FAILED {
			t.record.Handled, t.record.Error = true, old.GetError()
		}
		if old.GetEmitted() > 0 {
			t.record.Executions++ // one was cut short
		}
		if old.GetGeneration() != 0 {
			t.touch()
		}
	}
	t.record.Status = recordpb.TaskStatus_TASK_STATUS_UNSPECIFIED
	t.launch()
}

// launch starts the task's next execution, when its time has come.
func (t *task) launch() {
	switch wakeAt := time.Unix(0, t.record.GetWakeAt()); {
	case wakeAt.After(time.Now()):
		t.enter(sleeping)
		t.timer = t.timers().at(wakeAt, t.launch)
	case t.helping || t.record.GetHandled() || t.kind == pb.TaskKind_TASK_KIND_ROUTE:
		t.enqueue()
	case t.isToolStep():
		t.startToolStep()
	case t.call.GetGraph() != "" || t.node != nil && t.node.Subgraph != nil:
		t.delegate()
	case t.name == spec.Start && t.caller == nil:
		t.wrote(&superstep.Result{Writes: t.frame.state.Input})
	default:
		t.enqueue()
	}
}

func (t *task) timers() *timers { return &t.frame.run.a.timers }

// enter changes the task's phase, and keeps the run's books.
func (t *task) enter(next phase) {
	r := t.frame.run
	t.timers().cancel(t.timer)
	if next != claimed {
		t.timers().cancel(t.watchdog)
	}
	r.account(t, -1)
	t.phase = next
	r.account(t, 1)
	if next == settled {
		delete(r.tasks, t.id)
	} else {
		r.tasks[t.id] = t
	}
}

func mix(scope uint64, count uint32) uint64 {
	var both [12]byte
	binary.BigEndian.PutUint64(both[:], scope)
	binary.BigEndian.PutUint32(both[8:], count)
	return xxhash.Sum64(both[:])
}

// lease names the current execution. A new owner works out the same one from the record.
func (t *task) lease() uint64 { return mix(t.record.GetGeneration(), t.record.GetExecutions()) }

// innerScope is the scope of the task's frame and calls.
func (t *task) innerScope() uint64 { return mix(^t.record.GetGeneration(), t.record.GetFailures()) }

// touch notes that the task's record must be stored, unless its superstep is merged first.
func (t *task) touch() {
	if r := t.frame.run; !t.unsaved && !t.helping {
		t.unsaved, r.unsaved = true, append(r.unsaved, t)
	}
}

func (t *task) save() {
	f := t.frame
	if t.unsaved = false; t.checkpoint != f.record.GetId() {
		return
	}
	if t.result != nil && t.record.GetUpdate() == nil {
		t.record.Update = &pb.Update{Writes: wireWrites(t.result.Writes), Goto: t.result.Goto, Sends: t.result.Sends}
	}
	f.hasRecords = true
	f.run.a.thread.SaveTask(t.checkpoint, f.run.record.GetStartId(), t.id, t.record)
}

func wireWrites(writes []reduce.Write) []*pb.Write {
	wire := make([]*pb.Write, len(writes))
	for i, w := range writes {
		wire[i] = &pb.Write{Channel: w.Channel, Value: w.Value.Bytes()}
	}
	return wire
}

// policies returns how the task is retried and timed.
func (t *task) policies() ([]*pb.RetryPolicy, *pb.Timeouts) {
	if t.call != nil && t.node == nil {
		return t.call.GetRetry(), t.call.GetTimeouts()
	}
	if node := t.runner(); node != nil {
		return node.Spec.GetRetry(), node.Spec.GetTimeouts()
	}
	return nil, nil
}

// runner is the node whose code the task runs now, if any.
func (t *task) runner() *spec.Node {
	if t.record.GetHandled() && t.node != nil {
		return cmp.Or(t.frame.graph.Nodes[t.node.Spec.GetErrorHandler()], t.node)
	}
	return t.node
}

func (t *task) runnerName() string {
	if node := t.runner(); node != nil {
		return node.Spec.GetName()
	}
	return t.name
}

// settle ends the task, whose record holds what came of it.
func (t *task) settle(status recordpb.TaskStatus) {
	t.record.Status = status
	if status != recordpb.TaskStatus_TASK_STATUS_PAUSED {
		t.record.Interrupts = nil
	}
	t.touch()
	t.abortCalls()
	t.enter(settled)
	t.emitEnd()
	if t.caller != nil {
		t.returnToCaller()
		return
	}
	if t.helping {
		t.frame.helperErr = cmp.Or(t.frame.helperErr, t.record.GetError())
	}
	t.frame.open--
	t.frame.stir()
}

// abort stops a task whose result nobody wants, and all that it started.
func (t *task) abort() {
	if t.phase == settled {
		return
	}
	t.endExecution(pb.ReleaseReason_RELEASE_REASON_CANCELLED, pb.EventKind_EVENT_KIND_PARTIAL)
	t.abortCalls()
	t.enter(settled)
	if t.caller != nil {
		// Otherwise a new owner would take it for a call that is still running.
		t.record.Status, t.record.Error = recordpb.TaskStatus_TASK_STATUS_FAILED, fault.New(fault.Cancelled, "the call was cancelled").Detail
		t.record.Generation++
		t.touch()
		t.frame.remember(t)
	}
	if t.child != nil {
		t.child.close()
		for _, inner := range slices.Concat(t.child.tasks, t.child.helpers) {
			inner.abort()
		}
	}
	t.endStages(stageEnd{err: errTaskCancelled})
}

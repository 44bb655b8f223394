package run

import (
	"cmp"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	taskUnfinished = recordpb.TaskStatus_TASK_STATUS_UNSPECIFIED
	taskDone       = recordpb.TaskStatus_TASK_STATUS_DONE
	taskPaused     = recordpb.TaskStatus_TASK_STATUS_PAUSED
	taskFailed     = recordpb.TaskStatus_TASK_STATUS_FAILED
	taskAsleep     = recordpb.TaskStatus_TASK_STATUS_ASLEEP
)

// task is what a node's task and a call both have.
type task struct {
	id, name string
	step     *pendingStep
	// above lists the ids of the tasks that this one runs inside, nearest first.
	above []string
	// arg is the argument of the Send or the call that made the task.
	arg quote.Text
	// lacksArg is set for a call that was taken over, until its caller makes it again. awaitsCaller says that it cannot
	// go on until then.
	lacksArg, awaitsCaller bool

	record  *recordpb.Task
	unsaved bool

	// worker has the current execution, and lastWorker had the one that ended last.
	worker, lastWorker string
	// startedAt is when the current execution, or the task's graph, began or was taken over.
	startedAt time.Time
	// mayRepeat says that the worker has attached, and so may send a request for the second time.
	mayRepeat bool
	calls     calls
	// lastMessage is the id of the message that the task's latest token was part of.
	lastMessage string
	// streamed holds the ids of the messages that the tasks inside this one have streamed.
	streamed map[string]bool
	// stageOutput is the output of the task's subgraph, while the stage of its node is open.
	stageOutput []byte
}

// anyTask is a *nodeTask or a *callTask.
type anyTask interface {
	base() *task
	// firstWork is what each attempt of the task starts with.
	firstWork() work
	// runner is the name of the code that the task runs: its own, or its error handler's.
	runner() string
	// queue says which workers run that code.
	queue(namespace string) queues.Queue
	retryPolicies() []*pb.RetryPolicy
	timeouts() *pb.Timeouts
	// blame words an error for the run's caller.
	blame(cause *pb.Error) *pb.Error
	// hidden says that no event shows the task.
	hidden() bool
	// output is what the task made, as events show it.
	output() []byte
	// stagePlaces lists where the task keeps its stages, outermost first. The last is that of its graph.
	stagePlaces() []stagePlace
	// recordToSave is the task's record, complete.
	recordToSave() *recordpb.Task

	// failForGood follows an attempt that has failed and is not retried.
	failForGood(r *Run, err *pb.Error)
	// pause and sleep follow an attempt that has asked a question, or has set the record's WakeAt.
	pause(r *Run, interrupts []*pb.Interrupt)
	sleep(r *Run, w work)
	// reportEnd tells whatever waits for the task that it has ended.
	reportEnd(r *Run)
}

// work is a task together with what it is doing now. Each kind of work is a type that embeds its task:
//
//	nodeCode, routers, callCode, toolCode   a worker does them
//	subgraph, calledGraph                   a frame does them
//	entryNode, toolStep, sleepInPlace       the run does them itself
type work interface {
	anyTask
	start(r *Run)
	// takeReply gets the answer to one of the task's calls.
	takeReply(r *Run, requestID uint64, reply *pb.Reply)
	// stop undoes what the work has started, when nobody wants its result.
	stop(r *Run)
}

func newTask(step *pendingStep, id, name string) task {
	record := step.stored[id]
	if record == nil {
		record = &recordpb.Task{}
	}
	return task{id: id, name: name, step: step, record: record}
}

func (t *task) base() *task { return t }

// takeReply passes the reply to the task's worker.
func (t *task) takeReply(r *Run, requestID uint64, reply *pb.Reply) {
	r.dispatcher.Reply(t.id, requestID, reply)
}

// inside is the `above` of the tasks that run inside this one.
func (t *task) inside() []string { return append([]string{t.id}, t.above...) }

// hasEnded reports whether a task's record says that it is over for a generation.
func (r *Run) hasEnded(t *task, generation uint64) bool {
	switch t.record.GetStatus() {
	case taskDone:
		return true
	case taskPaused:
		return t.record.GetPausedIn() == r.startID()
	case taskFailed:
		return t.record.GetGeneration() == generation
	case taskAsleep:
		return t.record.GetGeneration() == generation && attempt.WakeAt(t.record).After(r.env.Now)
	}
	return false
}

// startTask takes up a task that has not ended.
func (r *Run) startTask(t anyTask, generation uint64) {
	b := t.base()
	if old := b.record; old.GetGeneration() != generation {
		b.record = renewed(old, generation, b.step.Graph.LangGraph)
		if old.GetGeneration() != 0 {
			r.touch(t)
		}
	}
	b.record.Status = taskUnfinished
	r.schedule(t.firstWork())
}

// renewed is a task's record for a new generation. It keeps only its identity, its history, and an error handler that
// has not finished. With keepsHandler, one that has failed runs again too, in place of its node. A field that must
// outlast a pause or a retry of a task above has to be copied here.
func renewed(old *recordpb.Task, generation uint64, keepsHandler bool) *recordpb.Task {
	record := &recordpb.Task{
		Generation: generation,
		Executions: old.GetExecutions(),
		Interrupts: old.GetInterrupts(),
		Answers:    old.GetAnswers(),
		ChildNs:    old.GetChildNs(),
		InDoubt:    old.GetInDoubt(),
		Attempts:   old.GetAttempts(),
		Questions:  old.GetQuestions(),
		Retries:    old.GetRetries(),
		Caller:     old.GetCaller(),
		Name:       old.GetName(),
		Key:        old.GetKey(),
		Usage:      old.GetUsage(),

		FormerNs:           old.GetFormerNs(),
		FormerCheckpointId: old.GetFormerCheckpointId(),
	}
	if old.GetHandled() && (old.GetStatus() != taskFailed || keepsHandler) {
		record.Handled = true
		record.Error = cmp.Or(old.GetHandledError(), old.GetError())
	}
	if old.GetEmitted() > 0 {
		record.Executions++ // one was cut short
	}
	return record
}

// schedule makes w its task's work. It starts now, or when the time in the task's record has come.
func (r *Run) schedule(w work) {
	t := w.base()
	r.active[t.id] = w
	if wakeAt := attempt.WakeAt(t.record); wakeAt.After(r.env.Now) {
		r.dispatcher.Sleep(r.orderFor(w), wakeAt, t.record.GetLastFailure())
		return
	}
	w.start(r)
}

func (r *Run) noteQuestions(t anyTask, interrupts []*pb.Interrupt) {
	b := t.base()
	r.setDeadlines(b, interrupts)
	for _, interrupt := range interrupts {
		if interrupt.GetTaskId() == "" {
			interrupt.TaskId = b.id
			interrupt.Node = t.runner()
		}
	}
	attempt.Ask(b.record, interrupts)
	b.record.PausedIn = r.startID()
}

// suspendTask has a task's work start again at a time.
func (r *Run) suspendTask(w work, until time.Time) {
	record := w.base().record
	if record.GetWoken() {
		until = r.env.Now
		record.Woken = false
	}
	attempt.Suspend(r.env, record, until)
	r.touch(w)
	w.sleep(r, w)
}

// endTask ends a task, whose record holds what came of it.
func (r *Run) endTask(t anyTask, status recordpb.TaskStatus) {
	b := t.base()
	b.record.Status = status
	if status != taskPaused {
		b.record.Interrupts = nil
	}
	if status == taskDone || status == taskFailed {
		r.draft.DropWaits(b.id)
	}
	r.touch(t)
	r.abortCalls(b)
	delete(r.active, b.id)
	if status == taskFailed {
		r.emitEnd(t, b.record.GetError(), nil)
	} else {
		r.emitEnd(t, nil, b.record.GetInterrupts())
	}
	t.reportEnd(r)
}

// abortTask stops a task whose result nobody wants, and all that it started. It does nothing if the task has ended.
func (r *Run) abortTask(id string) {
	w := r.active[id]
	if w == nil {
		return
	}
	r.endExecution(w, ending{events: eventsArePartial, cut: errTaskCancelled})
	r.noteNested(w, errTaskCancelled)
	if len(w.base().record.GetAttempts()) > 0 {
		r.touch(w)
	}
	r.abortCalls(w.base())
	delete(r.active, id)
	w.stop(r)
	r.endStages(w, stageEnd{err: errTaskCancelled})
}

// touch notes that a task's record must be stored, unless its superstep is merged first.
func (r *Run) touch(t anyTask) {
	if b := t.base(); !b.unsaved {
		b.unsaved = true
		r.unsaved = append(r.unsaved, t)
	}
}

func (r *Run) saveTask(t anyTask) {
	b := t.base()
	b.unsaved = false
	if b.step.merged {
		return
	}
	r.saveRecord(b.step, b.id, t.recordToSave())
}

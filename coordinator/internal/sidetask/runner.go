// Package sidetask runs the tasks that are no part of a superstep: authors' reducers, factories' builds,
// migrations, and the routers of a state edit. They store nothing and stream nothing, so a new owner starts them again.
//
// Each is started with a function for what comes of it. That is called later, while a notice is being handled.
package sidetask

import (
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Runner holds the side tasks of one machine.
type Runner struct {
	env        *machine.Env
	draft      *draft.Thread
	dispatcher *dispatch.Dispatcher
	tasks      map[string]*task
}

// NewRunner returns a runner that gives its orders to dispatcher. Pass it the notices of the tasks that it has.
func NewRunner(env *machine.Env, thread *draft.Thread, dispatcher *dispatch.Dispatcher) *Runner {
	return &Runner{env: env, draft: thread, dispatcher: dispatcher}
}

// task is what all side tasks have.
type task struct {
	id string
	// name is that of the channel, the factory, the migration or the node.
	name  string
	place *attempt.Place
	queue queues.Queue
	// Only routers have retry policies and timeouts, which are their node's.
	retry    []*pb.RetryPolicy
	timeouts *pb.Timeouts
	// record counts its attempts. It is never stored.
	record *recordpb.Task
	work   work
}

// work is what differs between a reduction, a build, a migration and routers.
type work interface {
	// describe is what the worker is told.
	describe(t *task, cached []uint64) *pb.Task
	// allowed is the kind of result that the worker must send.
	allowed() attempt.Results
	// take keeps a result of that kind, or says why it cannot.
	take(t *task, result *pb.TaskResult) error
	// blame words an error for the caller.
	blame(t *task, cause *pb.Error) *pb.Error
	// finish passes on what take has kept, or else the error.
	finish(err error)
}

// Pending lists side tasks that were started together, for Cancel.
type Pending []string

// Has reports whether a task is one of the runner's.
func (r *Runner) Has(taskID string) bool { return r.tasks[taskID] != nil }

// Cancel stops some tasks. Their functions are never called.
func (r *Runner) Cancel(pending Pending) {
	for _, id := range pending {
		r.dispatcher.Remove(id, nil)
		delete(r.tasks, id)
	}
}

// CancelAll stops every task.
func (r *Runner) CancelAll() { r.Cancel(slices.Sorted(maps.Keys(r.tasks))) }

// Outside is the place of a side task that belongs to no superstep.
func (r *Runner) Outside(g *spec.Graph, state *superstep.Checkpoint) *attempt.Place {
	return &attempt.Place{Graph: g, State: state, Checkpoint: &recordpb.Checkpoint{Salt: r.env.Random()}}
}

// idAt is the id of a side task at a place. key tells it from the others there.
func idAt(place *attempt.Place, key string) string {
	return records.DerivedID(place.Checkpoint.GetId(), records.Hex(place.Checkpoint.GetSalt()), key)
}

func (r *Runner) start(t *task) {
	// The generation is random, so that no worker of an earlier owner can attach to the task.
	t.record = &recordpb.Task{Generation: r.env.Random()}
	if r.tasks == nil {
		r.tasks = map[string]*task{}
	}
	r.tasks[t.id] = t
	r.schedule(t)
}

func (r *Runner) schedule(t *task) {
	order := t.place.Order(t.id, t.name, t.queue, t.record)
	order.Timeouts = t.timeouts
	if wakeAt := attempt.WakeAt(t.record); wakeAt.After(r.env.Now) {
		r.dispatcher.Sleep(order, wakeAt, t.record.GetLastFailure())
	} else {
		r.dispatcher.Enqueue(order)
	}
}

// Handle takes a notice of one of the runner's tasks. addRun fills in, for a worker, which run or edit a task is for.
func (r *Runner) Handle(notice dispatch.TaskNotice, addRun func(*pb.Task)) {
	t := r.tasks[notice.TaskID()]
	switch n := notice.(type) {
	case dispatch.Claimed:
		attempt.Begin(r.env, t.record)
		described := t.work.describe(t, n.Cached)
		addRun(described)
		r.dispatcher.Grant(t.id, described)
	case dispatch.Asked:
		r.dispatcher.Reply(t.id, n.Request.GetId(), r.replyTo(n.Request))
	case dispatch.Finished:
		r.takeResult(t, n.Result)
	case dispatch.TimedOut:
		r.fail(t, fault.New(fault.Timeout, "%s", n.Cause).Detail, attempt.FirstPolicy)
	case dispatch.Silent:
		r.loseWorker(t)
	case dispatch.Woke:
		r.schedule(t)
	}
}

func (r *Runner) replyTo(request *pb.Request) *pb.Reply {
	switch kind := request.GetKind().(type) {
	case *pb.Request_ListJournal:
		return r.draft.ListJournal(kind.ListJournal, r.env.MaxBytes)
	case *pb.Request_OpenStages:
		return &pb.Reply{Kind: &pb.Reply_Stages{Stages: &pb.Stages{}}}
	case *pb.Request_TakeAnswer:
		return &pb.Reply{Kind: &pb.Reply_Value{}}
	case *pb.Request_Call, *pb.Request_PutJournal, *pb.Request_PutTask, *pb.Request_ListTasks:
		return machine.ErrorReply(
			fault.New(fault.InvalidArgument, "a reducer, or a router during a state update, cannot make calls"))
	}
	return machine.ErrorReply(attempt.ErrUnknownRequest)
}

func (r *Runner) takeResult(t *task, result *pb.TaskResult) {
	const noOtherResults = 0
	if _, err := t.place.Check(result, t.work.allowed(), noOtherResults, r.env.MaxBytes); err != nil {
		r.refuse(t, err)
		return
	}
	switch kind := result.GetKind().(type) {
	case *pb.TaskResult_Failure:
		r.fail(t, kind.Failure.GetError(), attempt.PolicyOf(kind.Failure))
	case *pb.TaskResult_SuspendedUntil:
		r.endExecution(t, nil)
		attempt.Suspend(r.env, t.record, kind.SuspendedUntil.AsTime())
		r.schedule(t)
	default:
		if err := t.work.take(t, result); err != nil {
			r.refuse(t, err)
			return
		}
		r.endExecution(t, nil)
		r.finish(t, nil)
	}
}

func (r *Runner) loseWorker(t *task) {
	was := r.dispatcher.LoseWorker(t.id)
	cause := attempt.LoseWorker(t.record, was)
	if cause != nil {
		r.fail(t, cause, attempt.NoPolicy)
		return
	}
	r.endExecution(t, nil)
	r.schedule(t)
}

func (r *Runner) refuse(t *task, why error) {
	r.fail(t, attempt.Refused(why), attempt.NoPolicy)
}

func (r *Runner) fail(t *task, cause *pb.Error, policy int) {
	failure := attempt.Failure{Err: t.work.blame(t, cause), Policy: policy}
	r.endExecution(t, failure.Err)
	retry := attempt.RetryPolicy(t.record, t.retry, failure)
	if retry == nil {
		r.finish(t, fault.From(failure.Err))
		return
	}
	attempt.ScheduleRetry(r.env, t.record, retry, failure.Err)
	r.env.Observer.Retried(t.queue.Pool)
	r.schedule(t)
}

func (r *Runner) endExecution(t *task, failure *pb.Error) {
	r.dispatcher.Remove(t.id, failure)
	t.record.Executions++
}

func (r *Runner) finish(t *task, err error) {
	delete(r.tasks, t.id)
	t.work.finish(err)
}

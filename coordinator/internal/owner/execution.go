package owner

import (
	"cmp"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/process/tracing"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// A task that has lost aloneAfter workers runs alone, and at giveUpAfter it fails.
	aloneAfter  = 2
	giveUpAfter = 5
	// smallestCached is the size from which workers are told a value's version.
	smallestCached = 256
)

// execution is one start of a task on a worker.
type execution struct {
	// claim is nil unless the worker is attached. worker stays set while it is adrift.
	claim  *claim
	worker string
	// lastWorker ran the execution that ended last.
	lastWorker string
	// These are for timeouts, which do not run while the task is adrift: its result may be ready.
	startedAt, progressAt, driftedAt time.Time
	// awaiting holds, by child, the ids of the requests that wait for it.
	awaiting map[string][]uint64
	// routed holds the targets that the task had before its routers ran.
	routed *pb.Update
	span   trace.Span
}

// find returns the task whose current execution ref names, or nil.
func (a *actor) find(ref *pb.TaskRef) *task {
	if a.run != nil {
		if t := a.run.tasks[ref.GetTaskId()]; t != nil && t.lease() == ref.GetLease() {
			return t
		}
	}
	return nil
}

// grant answers a claim at once, since all that the task rests on was committed in its ticket's turn.
// Only a task that is unsafe to repeat waits, until it is stored that it may have begun.
func (a *actor) grant(c *claim, request *pb.Claim) {
	t := a.find(request.GetTask())
	if t == nil || t.phase != ticketed || t.publishedAt.IsZero() || !a.o.Ready() {
		c.release(pb.ReleaseReason_RELEASE_REASON_STALE, "")
		return
	}
	t.lane.adapt(time.Since(t.ticketedAt))
	t.setWorking(request.GetReportsWaiting())
	t.giveTo(c)
	granted := &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Task{Task: t.describeTo(request.GetCachedVersions())}}
	if t.unsafeToRepeat {
		t.record.InDoubt = true
		t.touch()
		a.after(func(err error) {
			if err != nil {
				c.redirect(err)
			} else {
				c.send(granted)
			}
		})
	} else {
		c.send(granted)
	}
	if t.kind != pb.TaskKind_TASK_KIND_ROUTE {
		t.emitStart()
	}
}

// attach gives a task back to the worker that has been running it, unless it has gone to another.
func (a *actor) attach(c *claim, ref *pb.TaskRef) {
	t := a.find(ref)
	if t == nil || t.phase == delegated || t.worker != "" && t.worker != c.session.worker {
		// The commit first: a result that is only in memory must not be forgotten by its worker.
		a.after(func(err error) { c.releaseUnless(err, pb.ReleaseReason_RELEASE_REASON_STALE) })
		return
	}
	if t.claim != nil {
		// This Attach may be the late one, so the other stream is told in case it is the live one.
		t.claim.release(pb.ReleaseReason_RELEASE_REASON_MOVED, a.o.lease.ID)
	}
	if t.phase < ready {
		t.pickLane()
	}
	t.awaiting = nil
	t.setWorking(false)
	t.giveTo(c)
	a.afterCommit(func() {
		c.send(&pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Attached{Attached: &pb.Attached{}}})
	})
}

func (t *task) giveTo(c *claim) {
	now := time.Now()
	if t.worker == "" {
		t.startedAt, t.record.FirstAttemptAt = now, cmp.Or(t.record.GetFirstAttemptAt(), now.UnixNano())
		t.record.LastFailure = ""
		defer t.observeStart()
	} else if t.phase == adrift {
		t.startedAt = t.startedAt.Add(now.Sub(t.driftedAt) + t.frame.run.a.o.Grace/beatsPerGrace)
	}
	t.claim, c.task, t.worker, t.progressAt = c, t, c.session.worker, now
	t.enter(claimed)
	t.watch()
}

// watch fails the attempt if it has passed a timeout, and otherwise looks again when it might have.
func (t *task) watch() {
	_, timeouts := t.policies()
	if t.timers().cancel(t.watchdog); timeouts == nil || t.claim == nil {
		return
	}
	if len(t.children) > 0 || t.claim.asking.Load() > 0 {
		t.progressAt = time.Now()
	}
	var next int64
	for _, bound := range []struct {
		name  string
		since time.Time
		limit time.Duration
	}{{"timeout", t.startedAt, timeouts.GetRun().AsDuration()}, {"idle timeout", t.progressAt, timeouts.GetIdle().AsDuration()}} {
		if bound.limit <= 0 {
			continue
		}
		if time.Since(bound.since) >= bound.limit && t.record.GetInDoubt() {
			t.failInDoubt(fmt.Sprintf("it passed its %s of %s", bound.name, bound.limit))
			return
		} else if time.Since(bound.since) >= bound.limit {
			t.failed(t.describe(fault.New(fault.Timeout, "it passed its %s of %s", bound.name, bound.limit).Detail), 0, pb.ReleaseReason_RELEASE_REASON_CANCELLED)
			return
		}
		next = earliest(next, records.Later(bound.since, bound.limit))
	}
	if next != 0 {
		t.watchdog = t.timers().at(time.Unix(0, next), t.watch)
	}
}

// drift starts the grace period.
func (t *task) drift() {
	t.claim, t.driftedAt = nil, time.Now()
	t.enter(adrift)
	t.timer = t.timers().in(t.frame.run.a.o.Grace, t.graceOver)
}

func (t *task) graceOver() {
	a := t.frame.run.a
	// While this coordinator was cut off or stopped, no worker could have attached to it.
	if left := a.o.Grace - a.o.lease.ValidFor(); left > 0 {
		t.timer = t.timers().in(left, t.graceOver)
		return
	}
	if t.worker == "" && t.record.GetEmitted() == 0 && !t.record.GetInDoubt() {
		// Nothing says that the last owner's ticket was ever claimed, so no worker is blamed.
		t.enqueue()
		return
	}
	a.o.Log.Warn("a task lost its worker", "thread", a.threadID(), "run", t.frame.run.id(), "task", t.id, "node", t.name, "worker", t.worker)
	t.lane.queue.metrics.LostTasks.Inc()
	markFailed(t.span, &pb.Error{Code: fault.WorkerLost})
	if t.record.GetInDoubt() {
		t.failInDoubt("its worker was lost")
		return
	}
	if t.record.LostWorkers++; t.record.GetLostWorkers() >= giveUpAfter {
		t.failed(t.describe(fault.New(fault.WorkerLost, "%d workers died or went silent while running it, the last ones with no other task; it may be crashing them", giveUpAfter).Detail), -1, 0)
		return
	}
	t.endExecution(0, pb.EventKind_EVENT_KIND_SUPERSEDED)
	t.touch()
	t.enqueue()
}

// endExecution fences off the task's worker, if it has one. mark, unless 0, is the event that
// says what becomes of all that it emitted.
func (t *task) endExecution(reason pb.ReleaseReason, mark pb.EventKind) {
	if t.phase < adrift {
		return
	}
	if c := t.claim; c != nil {
		c.task = nil
		t.frame.run.a.after(func(err error) { c.releaseUnless(err, reason) })
	}
	if mark != 0 && t.record.GetEmitted() > 0 {
		t.cutRunnables()
		t.frame.run.log(t.event(mark, 0))
	}
	t.observeEnd()
	t.lastWorker, t.record.Emitted = t.worker, 0
	t.record.Executions++
	t.claim, t.worker, t.awaiting = nil, "", nil
	t.record.Runnables = nil
}

// describeTo builds the grant for a worker that holds the given versions of values.
func (t *task) describeTo(cached []uint64) *pb.Task {
	f, r := t.frame, t.frame.run
	request := r.record.GetRequest()
	grant := &pb.Task{
		Kind: t.kind, Graph: f.graph.Name, Version: f.graph.Version, Path: f.graph.Path, Node: t.runnerName(),
		ThreadId: r.a.threadID(), RunId: r.id(), CheckpointId: records.Hex(t.checkpoint), CheckpointNs: f.ns,
		Attempt: t.record.GetFailures() + 1, Execution: t.record.GetExecutions() + 1, FirstAttemptAt: timestamppb.New(time.Unix(0, t.record.GetFirstAttemptAt())),
		Arg: t.arg, Step: f.state.Step + 1, Stop: f.stop, RecursionLimit: f.limit,
		Answers: t.record.GetAnswers(), SpareAnswer: len(r.record.GetSpareAnswer()) > 0,
		Config: request.GetConfig(), Context: request.GetContext(), StreamSubgraphs: request.GetStreamSubgraphs(),
		HostedByName: t.lane.queue.Name != "", Temporary: r.record.GetInfo().GetTemporary(), User: request.GetUser(),
	}
	if f.graph.Name == r.record.GetInfo().GetGraph() {
		grant.BuiltFrom = r.record.GetBuiltFrom()
	}
	if t.span != nil {
		grant.Traceparent = tracing.Traceparent(t.span)
	}
	if t.lane.queue.Tool {
		grant.Kind = pb.TaskKind_TASK_KIND_TOOL
	}
	if r.edit != nil {
		grant.ThreadId = r.edit.request.GetThreadId()
	}
	if t.record.GetHandled() {
		grant.Failure = t.record.GetError()
	}
	grant.StreamModes, grant.Turns = t.recordedModes(), t.turns()
	if t.lane.queue.Quick {
		grant.Writes = wireWrites(t.writes)
	}
	for _, channel := range f.graph.Spec.GetChannels() {
		v := superstep.Read(channel, f.state.Values)
		if v == nil || t.kind == pb.TaskKind_TASK_KIND_CALL || t.kind == pb.TaskKind_TASK_KIND_REDUCE && channel.GetName() != t.name {
			continue
		}
		sent, known := &pb.ChannelValue{Channel: channel.GetName()}, false
		if v.Len() >= smallestCached {
			sent.Version = v.Place().Version
			sent.BaseVersion, sent.Deltas, known = v.Since(cached)
		}
		if !known {
			sent.Value = v.Bytes()
		}
		grant.State = append(grant.State, sent)
	}
	return grant
}

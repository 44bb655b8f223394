package run

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// quietTemporaryLife keeps a temporary thread with no events for a caller that must ask again.
const quietTemporaryLife = time.Minute

// runEnd is how a run ended.
type runEnd struct {
	status pb.RunStatus
	err    *pb.Error
	output []records.Named
	// values is the state that the output comes from. It is nil unless the run has succeeded or paused.
	values superstep.Values
}

// finish ends the run as its top frame did.
func (r *Run) finish(result outcome) {
	if result.err != nil {
		r.endRun(runEnd{status: pb.RunStatus_RUN_STATUS_FAILED, err: result.err})
		return
	}
	g := r.top.step.Graph
	selection := g.Spec.GetOutput()
	end := runEnd{status: pb.RunStatus_RUN_STATUS_SUCCEEDED, output: view.Select(g, selection, result.values)}
	end.values = result.values
	r.record.Output = r.draft.Refer(end.output, result.values)
	r.record.BareOutput = selection.GetBare()
	if result.paused {
		end.status = pb.RunStatus_RUN_STATUS_PAUSED
		r.record.Info.Interrupts = result.interrupts
	}
	r.endRunStage(result)
	r.endRun(end)
}

func (r *Run) fail(err error) {
	r.endRun(runEnd{status: pb.RunStatus_RUN_STATUS_FAILED, err: fault.Of(err)})
}

func (r *Run) cancel(how machine.Cancel) {
	if how.Rollback {
		err := r.rollBack()
		if err != nil {
			r.fail(err)
			return
		}
	}
	r.endRun(cancelled(how))
}

// CancelQueued ends a run that has not had its turn. The thread is left as it is.
func CancelQueued(
	now time.Time, env *machine.Env, thread *draft.Thread, record *recordpb.Run, how machine.Cancel,
) machine.Effects {
	r := newRun(now, env, thread, record)
	r.closeRecord(cancelled(how))
	r.expireIfTemporary()
	return r.Effects(now)
}

func cancelled(how machine.Cancel) runEnd {
	if how.Rollback {
		rolledBack := fault.New(fault.Cancelled, "the run was rolled back")
		return runEnd{status: pb.RunStatus_RUN_STATUS_ROLLED_BACK, err: rolledBack.Detail}
	}
	stopped := fault.New(fault.Cancelled, "the run was cancelled")
	return runEnd{status: pb.RunStatus_RUN_STATUS_CANCELLED, err: stopped.Detail}
}

// rollBack deletes what the run has stored. Its events go too, since the state that they refer to is gone.
func (r *Run) rollBack() error {
	r.abortTasks()
	r.Flush()
	if r.startID() != 0 {
		if err := r.draft.RollBack(r.record); err != nil {
			return err
		}
	}
	if r.record.GetTookEvents() {
		if err := r.draft.PutEventsBack(); err != nil {
			return err
		}
	}
	if r.events.last > 0 {
		r.draft.DropEvents(r.ID())
	}
	return nil
}

// endRun stores the run's final status and frees its thread, in the same commit.
func (r *Run) endRun(end runEnd) {
	if r.request().GetWebhook() != "" {
		_ = r.tryUnshelve() // the webhook then gets those values that are at hand
	}
	r.abortTasks()
	r.closeRecord(end)
	r.freeThread()
}

func (r *Run) abortTasks() {
	for _, id := range slices.Sorted(maps.Keys(r.active)) {
		r.abortTask(id)
	}
	r.forgetTasks()
}

// forgetTasks lets go of all that the run has in memory about its frames and tasks.
func (r *Run) forgetTasks() {
	r.sideTasks.CancelAll()
	r.dispatcher.Reset()
	clear(r.active)
	clear(r.frames)
	r.due = nil
	r.heldBytes = 0
}

// tookEffect reports whether a run that has ended has left anything in its thread.
func (r *Run) tookEffect() bool {
	return r.startID() != 0 && r.record.GetInfo().GetStatus() != pb.RunStatus_RUN_STATUS_ROLLED_BACK
}

func (r *Run) closeRecord(end runEnd) {
	info := r.record.GetInfo()
	info.Status = end.status
	info.Error = end.err
	info.Waiting = nil
	info.EndedAt = timestamppb.New(r.env.Now)
	if end.err != nil {
		info.Drained = ""
		r.endRunStage(outcome{err: end.err})
	}
	webhook := r.request().GetWebhook()
	r.record.Request = nil
	r.record.SpareAnswer = nil
	r.record.FirstCommand = nil
	r.record.BuiltFrom = nil
	r.record.LastEvent = r.events.last
	r.changed = true
	if head := r.draft.Head(); r.tookEffect() && head != nil {
		info.CheckpointId = records.Hex(head.GetId())
		for _, checkpoint := range r.record.GetMergedAfter() {
			r.draft.DropTasks(checkpoint)
		}
	}
	r.record.MergedAfter = nil
	r.Flush()
	if r.events.last > 0 && end.status != pb.RunStatus_RUN_STATUS_ROLLED_BACK {
		gathered := r.events.saved.Gathered(r.lastValues())
		r.draft.ExpireEvents(r.record, records.Later(r.env.Now, r.env.ReplayWindow), gathered)
	}

	if spec.IsShape(info.GetVersion()) {
		r.noteFactory(info.GetGraph()) // an earlier owner may have asked for the build
	}
	public := Public(r.record, r.draft.ID())
	if webhook != "" {
		r.deliver(webhook, public, end.values)
	}
	r.end = &machine.End{Run: public, Event: view.End(r.record, public), Factories: r.factories}
	r.end.Event.State = end.output
}

// lastValues lists the stored values of the checkpoint that the run has got to.
func (r *Run) lastValues() []*value.Value {
	if r.top == nil || r.top.step == nil {
		return nil
	}
	return records.Sources(r.top.step.State)
}

func (r *Run) freeThread() {
	thread := r.draft.Touch()
	thread.ActiveRun = ""
	thread.Info.Usage = addUsage(thread.GetInfo().GetUsage(), r.record.GetInfo().GetUsage()...)
	thread.Info.Status = r.threadStatus()
	if r.tookEffect() {
		isIdle := thread.GetInfo().GetStatus() == pb.ThreadStatus_THREAD_STATUS_IDLE
		thread.Info.Cancelled = isIdle && r.record.GetInfo().GetStatus() == pb.RunStatus_RUN_STATUS_CANCELLED
		thread.Info.Deadline = nil
		// A run that was cancelled must not go on by itself.
		if r.record.GetInfo().GetStatus() == pb.RunStatus_RUN_STATUS_PAUSED && !thread.GetTemporary() {
			thread.Info.Deadline = records.Timestamp(r.firstDeadline())
		}
	}
	r.closeInbox()
	r.expireIfTemporary()
}

func (r *Run) expireIfTemporary() {
	if !r.draft.Record().GetTemporary() {
		return
	}
	life := r.env.ReplayWindow
	if r.events.last == 0 {
		life = min(life, quietTemporaryLife)
	}
	r.draft.Touch().Info.Retention = &pb.Retention{Ttl: durationpb.New(life)}
}

// threadStatus is that of the thread after a run that has ended.
func (r *Run) threadStatus() pb.ThreadStatus {
	status := r.record.GetInfo().GetStatus()
	before := cmp.Or(r.record.GetPriorStatus(), pb.ThreadStatus_THREAD_STATUS_IDLE)
	failed := status == pb.RunStatus_RUN_STATUS_FAILED
	switch {
	case !r.tookEffect() && failed && len(r.factories) > 0 && before == pb.ThreadStatus_THREAD_STATUS_IDLE:
		// A factory's failure is too late to be a refusal, so the thread shows it, unless it has a question open.
		return pb.ThreadStatus_THREAD_STATUS_FAILED
	case !r.tookEffect():
		return before
	case failed:
		return pb.ThreadStatus_THREAD_STATUS_FAILED
	case status == pb.RunStatus_RUN_STATUS_PAUSED, status == pb.RunStatus_RUN_STATUS_CANCELLED && r.hasQuestions():
		return pb.ThreadStatus_THREAD_STATUS_PAUSED
	}
	return pb.ThreadStatus_THREAD_STATUS_IDLE
}

func (r *Run) hasQuestions() bool {
	asks := func(t *nodeTask) bool { return len(t.record.GetInterrupts()) > 0 }
	return r.top != nil && slices.ContainsFunc(r.top.tasks, asks)
}

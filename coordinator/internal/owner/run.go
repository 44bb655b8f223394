package owner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxWarnings = 50
	// quietTemporaryLife keeps a temporary thread with no events for a caller that must ask again.
	quietTemporaryLife = time.Minute
)

// run is a run in memory: a tree of frames, whose tasks may have frames and calls of their own.
type run struct {
	a       *actor
	record  *recordpb.Run
	changed bool
	// rawID is nil for a state update.
	rawID []byte
	// edit is set if this is no run but a state update, which needs the same means to reach workers.
	edit *edit

	// top is the frame of the run's own graph.
	top *frame
	// tasks holds those that have not settled, by id.
	tasks map[string]*task
	// stirred frames may be able to advance, and unsaved tasks have records to store.
	stirred []*frame
	unsaved []*task
	// restoring is set while the run is rebuilt from the store after a change of owner.
	restoring bool
	heldBytes int64
	span      trace.Span
	// settingsHash is for the thread's record, once the run has taken effect.
	settingsHash []byte
	// factories names those that have built a graph for the run.
	factories []string
	// rebuilding is set while a run that is under way waits for a shape to move to.
	rebuilding bool

	given given

	dispatcher
	eventLog
}

func (a *actor) newRun(record *recordpb.Run) *run {
	r := &run{a: a, record: record, tasks: map[string]*task{}}
	r.given = given{record.GetRequest().GetInput(), record.GetRequest().GetCommand()}
	r.modes = view.ModesOf(record.GetRequest().GetStreamModes()...).Recorded()
	if id, err := uuid.Parse(r.id()); err == nil {
		r.rawID = id[:]
	}
	return r
}

func (r *run) id() string { return r.record.GetInfo().GetId() }

func (r *run) warn(warnings ...string) {
	info := r.record.GetInfo()
	for _, warning := range warnings {
		if warning = fault.Text(warning[:min(len(warning), 1000)]); len(info.GetWarnings()) < maxWarnings && !slices.Contains(info.GetWarnings(), warning) {
			info.Warnings, r.changed = append(info.Warnings, warning), true
		}
	}
}

// hold counts state against the owner's limit.
func (r *run) hold(bytes int64) {
	r.heldBytes += bytes
	r.a.o.heldBytes.Add(bytes)
}

// restore rebuilds the frames of a run that has begun.
func (r *run) restore() error {
	a, info := r.a, r.record.GetInfo()
	g, err := a.version(info.GetGraph(), info.GetVersion())
	if err != nil {
		return err
	}
	c, err := a.thread.Loader().Checkpoint(a.o.ctx, a.head)
	if err != nil {
		return err
	}
	r.restoring, r.handedOver = true, map[string]bool{}
	defer func() { r.restoring, r.handedOver = false, nil }()
	for _, id := range a.info.GetHandover().GetClaimed() {
		r.handedOver[id] = true
	}
	return r.topFrame(g).resume(a.head, c)
}

// flush gathers the records that have changed. A result whose superstep was merged in this same
// turn needs none.
func (r *run) flush() {
	if r.edit != nil {
		return
	}
	for _, t := range r.unsaved {
		t.save()
	}
	r.unsaved = r.unsaved[:0]
	r.flushEvents()
	if r.changed {
		r.a.thread.Put(records.Runs+r.id(), r.record)
		r.changed = false
	}
}

// outcome is how a frame ended.
type outcome struct {
	// err is set on failure. Otherwise the frame paused or finished.
	err        *pb.Error
	paused     bool
	interrupts []*pb.Interrupt
	// values is the state, with the writes of finished tasks if the frame paused.
	values superstep.Values
	// command is set if a task sent one to the parent graph.
	command *pb.Update
}

// finish ends the run as its top frame did.
func (r *run) finish(top *frame, result outcome) {
	if result.err != nil {
		r.end(pb.RunStatus_RUN_STATUS_FAILED, result.err, nil)
		return
	}
	selection := top.graph.Spec.GetOutput()
	output := view.Select(top.graph, selection, result.values)
	r.record.Output, r.record.BareOutput = r.a.refer(output, result.values), selection.GetBare()
	status := pb.RunStatus_RUN_STATUS_SUCCEEDED
	if result.paused {
		status, r.record.Info.Interrupts = pb.RunStatus_RUN_STATUS_PAUSED, result.interrupts
	}
	r.endStage(result)
	r.end(status, nil, output)
}

func (r *run) fail(err error) {
	if r.edit != nil {
		r.edit.finish(nil, err)
		return
	}
	r.end(pb.RunStatus_RUN_STATUS_FAILED, fault.Of(err), nil)
}

func (r *run) cancel(rollback bool) {
	if !rollback {
		r.end(pb.RunStatus_RUN_STATUS_CANCELLED, fault.New(fault.Cancelled, "the run was cancelled").Detail, nil)
		return
	}
	a := r.a
	r.stopTasks()
	r.flush()
	if stamp := r.record.GetStartId(); stamp != 0 {
		err := a.thread.RollBack(a.o.ctx, stamp, r.record.GetBaseCheckpoint())
		if err == nil {
			a.head, err = a.thread.Checkpoint(a.o.ctx, "", 0)
		}
		if err == nil {
			err = a.rehashSettings()
		}
		if err != nil {
			r.fail(err)
			return
		}
		info := a.touch("")
		info.Graph, info.Version = cmp.Or(a.head.GetGraph(), info.GetGraph()), a.head.GetVersion()
	}
	r.dropEvents()
	r.end(pb.RunStatus_RUN_STATUS_ROLLED_BACK, fault.New(fault.Cancelled, "the run was rolled back").Detail, nil)
}

func (r *run) stopTasks() {
	for _, id := range slices.Sorted(maps.Keys(r.tasks)) {
		if t := r.tasks[id]; t != nil {
			t.abort()
		}
	}
	r.stirred = nil
}

var threadStatusAfter = map[pb.RunStatus]pb.ThreadStatus{
	pb.RunStatus_RUN_STATUS_SUCCEEDED: pb.ThreadStatus_THREAD_STATUS_IDLE,
	pb.RunStatus_RUN_STATUS_CANCELLED: pb.ThreadStatus_THREAD_STATUS_IDLE,
	pb.RunStatus_RUN_STATUS_PAUSED:    pb.ThreadStatus_THREAD_STATUS_PAUSED,
	pb.RunStatus_RUN_STATUS_FAILED:    pb.ThreadStatus_THREAD_STATUS_FAILED,
}

// end stores the run's final status and frees its thread, in the same commit.
func (r *run) end(status pb.RunStatus, err *pb.Error, output []records.Named) {
	a, info := r.a, r.record.GetInfo()
	r.stopTasks()
	info.Status, info.Error, info.Waiting, info.EndedAt = status, err, nil, timestamppb.Now()
	if err != nil {
		r.endStage(outcome{err: err})
	}
	r.record.Request, r.record.SpareAnswer, r.record.LastEvent, r.changed = nil, nil, r.lastEvent, true
	r.record.BuiltFrom = nil
	tookEffect := r.record.GetStartId() != 0 && status != pb.RunStatus_RUN_STATUS_ROLLED_BACK
	if tookEffect && a.head != nil {
		info.CheckpointId = records.Hex(a.head.GetId())
		// Records of earlier supersteps have been kept in case of a rollback.
		a.thread.Delete(records.Below(records.Tasks, a.head.GetId()))
	}
	r.flush()
	r.closeEvents(output)
	r.observeEnd()
	r.tellWorkers()
	r.forget(nil)
	if a.run != r {
		return
	}
	thread := a.touch("")
	a.run, a.info.ActiveRun, thread.Status = nil, "", cmp.Or(r.record.GetPriorStatus(), pb.ThreadStatus_THREAD_STATUS_IDLE)
	if tookEffect {
		thread.Status = threadStatusAfter[status]
	}
	// A factory's failure is too late to be a refusal, so the thread shows it, unless it has a question open.
	if status == pb.RunStatus_RUN_STATUS_FAILED && len(r.factories) > 0 && thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_IDLE {
		thread.Status = pb.ThreadStatus_THREAD_STATUS_FAILED
	}
	if status == pb.RunStatus_RUN_STATUS_CANCELLED && r.top != nil && slices.ContainsFunc(r.top.tasks, func(t *task) bool { return len(t.record.GetInterrupts()) > 0 }) {
		thread.Status = pb.ThreadStatus_THREAD_STATUS_PAUSED
	}
	if a.info.GetTemporary() {
		life := a.o.ReplayWindow
		if r.lastEvent == 0 {
			life = min(life, quietTemporaryLife)
		}
		thread.Retention = &pb.Retention{Ttl: durationpb.New(life)}
	}
	if err != nil && err.GetCode() != fault.Cancelled {
		a.afterCommit(func() {
			a.o.Log.Info("a run failed", "thread", thread.GetId(), "run", r.id(), "code", err.GetCode().String(), "node", err.GetNode())
		})
	}
}

// forget lets go of what the run holds outside the store. Workers look for its next owner.
func (r *run) forget(reason error) {
	for _, t := range r.tasks {
		if t.claim != nil {
			t.claim.release(pb.ReleaseReason_RELEASE_REASON_MOVED, "")
		}
		t.enter(settled)
	}
	for _, l := range r.lanes {
		r.a.o.leaveQueue(l.queue)
	}
	r.lanes = nil
	r.a.timers.cancel(r.patrolTimer)
	r.hold(-r.heldBytes)
	if r.edit != nil && reason != nil {
		r.edit.reply(nil, reason)
	}
}

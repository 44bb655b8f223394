// Package run is the state machine of a run. Messages and the time go in through [Run.Step], and [Run.Effects] says
// what must be stored before what may be sent. It starts no goroutine, reads no clock and sends nothing.
//
// superstep.go is the place to start reading. A run is a tree: a frame walks one graph, a superstep at a time; the
// superstep has a task for each node; and a task may have calls, or the frame of a subgraph. The run holds all of them
// in flat tables, and they name each other by id.
package run

import (
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Run is a run in memory. It is a [machine.Machine].
type Run struct {
	env        *machine.Env
	draft      *draft.Thread
	dispatcher *dispatch.Dispatcher
	sideTasks  *sidetask.Runner

	record *recordpb.Run
	// changed says that the record differs from the one in the draft.
	changed bool
	// rawID is the run's id as checkpoints store it.
	rawID       []byte
	events      eventLog
	preview     preview
	tokenBudget tokenBudget
	// given is what the run was started with, for its stage.
	given given

	// top is the frame of the run's own graph. It is nil until the run has taken effect.
	top *frame
	// frames holds the open ones, by namespace. due lists those whose tasks have all ended.
	frames map[string]*frame
	due    []*frame
	// active holds, by id, each task that has not ended, with the work that it is doing.
	active map[string]work
	// unsaved lists the tasks whose records have changed.
	unsaved   []anyTask
	heldBytes int64

	// takeover is nil except while the run is rebuilt from the store.
	takeover *takeover
	// factories names those that have been asked to build a graph for the run.
	factories []string
	// shapes holds the versions of the invoked graphs that the run has stored.
	shapes map[string]bool
	// atBreakpoint says that some graph has paused at one, which counts for more than a drain.
	atBreakpoint bool
	// progressed says that a superstep has been merged since the last review.
	progressed bool

	// endedStages and end wait for the next Effects.
	endedStages []machine.EndedStage
	end         *machine.End
}

func newRun(now time.Time, env *machine.Env, thread *draft.Thread, record *recordpb.Run) *Run {
	request := record.GetRequest()
	r := &Run{
		env:        env,
		draft:      thread,
		dispatcher: dispatch.New(env),
		record:     record,
		events:     eventLog{modes: view.ModesOf(request.GetStreamModes()...).Recorded()},
		given:      given{input: request.GetInput(), command: request.GetCommand()},
		frames:     map[string]*frame{},
		active:     map[string]work{},
		shapes:     map[string]bool{},
	}
	r.dispatcher.Cover = r.cover
	r.sideTasks = sidetask.NewRunner(env, thread, r.dispatcher)
	if id, err := uuid.Parse(r.ID()); err == nil {
		r.rawID = id[:]
	}
	r.setTime(now)
	return r
}

// Step applies one message.
func (r *Run) Step(now time.Time, message machine.Message) machine.AtOnce {
	r.setTime(now)
	switch m := message.(type) {
	case machine.Cancel:
		r.cancel(m)
	case machine.Drain:
		r.unshelve()
		r.drain(m.Reason)
	case machine.Park:
		r.reportWaits()
	case machine.EventCame:
		r.wakeFor(m.Wait)
	case machine.Tick:
		if deadline := r.deadline(); !deadline.IsZero() && !deadline.After(m.Through) {
			r.failAtDeadline()
			return machine.AtOnce{}
		}
		return r.dispatcher.Step(message, r.handle)
	case machine.Claim, machine.Attach:
		r.unshelve()
		return r.dispatcher.Step(message, r.handle)
	default:
		return r.dispatcher.Step(message, r.handle)
	}
	return machine.AtOnce{}
}

// handle takes what the dispatcher has made of a message.
func (r *Run) handle(notice dispatch.Notice) {
	switch n := notice.(type) {
	case dispatch.Review:
		r.review()
	case dispatch.TaskNotice:
		if r.sideTasks.Has(n.TaskID()) {
			r.sideTasks.Handle(n, r.addRun)
		} else {
			r.handleTask(n)
		}
	}
}

// Effects ends each superstep whose tasks have all ended, starts the next, and hands over what has come of that.
func (r *Run) Effects(now time.Time) machine.Effects {
	r.setTime(now)
	if r.tokenBudget.overdrawn && !r.Ended() {
		r.failOverBudget()
	}
	r.pauseWaitsBesideStops()
	for len(r.due) > 0 {
		f := r.due[0]
		r.due = r.due[1:]
		r.endSuperstep(f)
		r.pauseWaitsBesideStops()
	}
	if !r.canPreview() {
		r.Flush()
	}

	effects := r.dispatcher.Effects(r.request().GetMaxConcurrency())
	effects.WakeAt = machine.Earliest(effects.WakeAt, r.preview.storeAt)
	effects.WakeAt = machine.Earliest(effects.WakeAt, r.deadline())
	effects.Writes = r.draft.TakeWrites()
	effects.HeldBytes = r.heldBytes
	effects.AfterCommit.Events = r.events.handOver()
	effects.AfterCommit.Stages = r.endedStages
	effects.AfterCommit.End = r.end
	r.endedStages = nil
	return effects
}

// Flush writes the run's changes to the draft, where others can read them. A result whose superstep has been merged
// since needs no record.
func (r *Run) Flush() {
	r.endPreview()
	r.dispatcher.AcknowledgeEvents()
	for _, t := range r.unsaved {
		r.saveTask(t)
	}
	clear(r.unsaved)
	r.unsaved = r.unsaved[:0]
	r.events.save(r.draft, r.record)
	if r.changed {
		r.draft.SaveRun(r.record)
		r.changed = false
	}
}

// Abandon gives up the run to its next owner.
func (r *Run) Abandon() []machine.Handle { return r.dispatcher.Abandon() }

// Ended reports whether the run has its final status.
func (r *Run) Ended() bool { return r.end != nil }

// ID is the run's id.
func (r *Run) ID() string { return r.record.GetInfo().GetId() }

// Record is the run's record as it is now. Do not change it.
func (r *Run) Record() *recordpb.Run { return r.record }

// Started lists the tasks that workers may be running.
func (r *Run) Started() []string { return r.dispatcher.Started() }

// SleepsUntil is when the run next has anything to do, if all its tasks sleep. Otherwise it is zero.
func (r *Run) SleepsUntil() time.Time {
	if !r.dispatcher.AllSleep() {
		return time.Time{}
	}
	return r.NextDeadline()
}

// NextDeadline is when the first of the run's sleeps and timeouts ends, or zero.
func (r *Run) NextDeadline() time.Time {
	return machine.Earliest(r.dispatcher.NextDeadline(), r.deadline())
}

// Public is a run as callers see it. The record does not name its thread, so that a thread can be copied as it is.
func Public(record *recordpb.Run, threadID string) *pb.Run {
	info := proto.CloneOf(record.GetInfo())
	info.ThreadId = threadID
	return info
}

func (r *Run) setTime(now time.Time) {
	r.env.Now = now
	r.draft.SetTime(now)
}

// request is nil once the run has ended.
func (r *Run) request() *pb.RunRequest { return r.record.GetRequest() }

// startID is 0 until the run has taken effect.
func (r *Run) startID() uint64 { return r.record.GetStartId() }

const (
	maxWarnings    = 50
	maxWarningText = 1000
)

func (r *Run) warn(warnings ...string) {
	info := r.record.GetInfo()
	for _, warning := range warnings {
		text := fault.Text(warning[:min(len(warning), maxWarningText)])
		if len(info.GetWarnings()) < maxWarnings && !slices.Contains(info.GetWarnings(), text) {
			info.Warnings = append(info.Warnings, text)
			r.changed = true
		}
	}
}

// addRun fills in what a worker is told of the run that a task is for.
func (r *Run) addRun(task *pb.Task) {
	request := r.request()
	task.ThreadId = r.draft.ID()
	task.RunId = r.ID()
	task.Temporary = r.record.GetInfo().GetTemporary()
	task.Config = request.GetConfig()
	task.Context = request.GetContext()
	task.User = request.GetUser()
	task.StreamSubgraphs = request.GetStreamSubgraphs()
	if task.GetBuiltFrom() == nil && task.GetGraph() == r.record.GetInfo().GetGraph() {
		task.BuiltFrom = r.record.GetBuiltFrom()
	}
}

func (r *Run) noteFactory(name string) {
	if !slices.Contains(r.factories, name) {
		r.factories = append(r.factories, name)
	}
}

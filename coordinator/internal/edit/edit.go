// Package edit is the state machine of a state edit, which saves a checkpoint as if a node had made some writes.
//
// Most edits are done at once. One that needs a worker, for a factory, a router or a reducer, waits for it in memory.
// Nothing of an edit is stored until all of it is.
package edit

import (
	"cmp"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Edit is a state edit that is under way. It is a [machine.Machine].
type Edit struct {
	env        *machine.Env
	draft      *draft.Thread
	dispatcher *dispatch.Dispatcher
	sideTasks  *sidetask.Runner
	request    *pb.UpdateStateRequest

	from *draft.Origin
	// settings are those that the edit's workers get, and kept those that hold for the run after it.
	settings *pb.BuildSettings
	kept     *recordpb.Settings
	// builtFrom is what the factory built the graph from, if that is not settings.
	builtFrom *pb.BuildSettings
	// done lists the tasks that the edit stands in for, as its checkpoint's history shows them.
	done []records.Finished

	ended bool
	saved *pb.CheckpointRef
	err   error
}

// Start begins an edit, on a thread that has no run. The request must have been through validate.Edit.
func Start(now time.Time, env *machine.Env, thread *draft.Thread, request *pb.UpdateStateRequest) *Edit {
	e := &Edit{env: env, draft: thread, dispatcher: dispatch.New(env), request: request}
	e.sideTasks = sidetask.NewRunner(env, thread, e.dispatcher)
	e.setTime(now)
	if err := e.begin(); err != nil {
		e.fail(err)
	}
	return e
}

// Step applies one message.
func (e *Edit) Step(now time.Time, message machine.Message) machine.AtOnce {
	e.setTime(now)
	if _, cancelled := message.(machine.Cancel); cancelled {
		e.fail(fault.New(fault.Cancelled, "the update was cancelled"))
		return machine.AtOnce{}
	}
	return e.dispatcher.Step(message, e.handle)
}

func (e *Edit) handle(notice dispatch.Notice) {
	switch n := notice.(type) {
	case dispatch.TaskNotice:
		e.sideTasks.Handle(n, e.addSettings)
	case dispatch.Review:
		// An edit has no run that could be seen waiting, or be cancelled, so it gives up by itself.
		pools := waits.UnservedPools(e.dispatcher.Waits(noConcurrencyLimit))
		if n.Rarest && len(pools) > 0 {
			e.fail(fault.New(fault.Unavailable,
				"the update needs a router or a reducer, and pool %q has no worker for it", pools[0]))
		}
	}
}

const noConcurrencyLimit = 0

// Effects hands over what has come of the messages so far.
func (e *Edit) Effects(now time.Time) machine.Effects {
	e.setTime(now)
	e.dispatcher.AcknowledgeEvents()
	effects := e.dispatcher.Effects(noConcurrencyLimit)
	effects.Writes = e.draft.TakeWrites()
	return effects
}

// Abandon gives up the edit.
func (e *Edit) Abandon() []machine.Handle { return e.dispatcher.Abandon() }

// Ended reports whether the edit has its Outcome.
func (e *Edit) Ended() bool { return e.ended }

// Outcome is the checkpoint that the edit saved, or why it saved none.
func (e *Edit) Outcome() (*pb.CheckpointRef, error) { return e.saved, e.err }

func (e *Edit) setTime(now time.Time) {
	e.env.Now = now
	e.draft.SetTime(now)
}

func (e *Edit) fail(err error) {
	e.err = err
	e.end()
}

func (e *Edit) end() {
	e.sideTasks.CancelAll()
	e.dispatcher.Reset()
	e.ended = true
}

// addSettings fills in what a worker is told of the edit.
func (e *Edit) addSettings(task *pb.Task) {
	task.ThreadId = e.request.GetThreadId()
	task.Config = e.settings.GetConfig()
	task.Context = e.settings.GetContext()
	task.User = e.settings.GetUser()
	task.BuiltFrom = cmp.Or(task.GetBuiltFrom(), e.builtFrom)
}

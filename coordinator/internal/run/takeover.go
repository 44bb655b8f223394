package run

import (
	"cmp"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// takeover is what is known of a run's tasks while it is rebuilt from the store.
type takeover struct {
	// handedOver says that the last owner let go in good order, and started then lists the tasks that workers had.
	handedOver bool
	started    map[string]bool
}

// mayBeRunning reports whether a worker may have got a task from the last owner. It is false outside a takeover.
func (t *takeover) mayBeRunning(taskID string) bool {
	return t != nil && (!t.handedOver || t.started[taskID])
}

// TakeOver picks up a thread's active run from the store. The run fails with trouble, unless that is nil.
func TakeOver(now time.Time, env *machine.Env, thread *draft.Thread, trouble error) *Run {
	id := thread.Record().GetActiveRun()
	record, unreadable := thread.Run(id)
	if record.GetInfo() == nil {
		record = &recordpb.Run{Info: &pb.Run{Id: id}, PriorStatus: pb.ThreadStatus_THREAD_STATUS_FAILED}
		unreadable = cmp.Or[error](unreadable, fault.New(fault.CorruptRecord, "the record of the run is missing"))
	}
	r := newRun(now, env, thread, record)
	eventsErr := r.events.restore(thread, id)
	err := cmp.Or(unreadable, eventsErr, trouble)
	if err == nil && r.startID() == 0 {
		err = r.begin()
	} else if err == nil {
		err = r.restore(thread.Record().GetHandover())
	}
	if err != nil {
		r.fail(err)
	}
	return r
}

// restore rebuilds the frames and tasks of a run that has taken effect. handover is nil after a crash.
func (r *Run) restore(handover *recordpb.Handover) error {
	info := r.record.GetInfo()
	g, err := r.draft.Version(info.GetGraph(), info.GetVersion())
	if err != nil {
		return err
	}
	state, err := r.draft.Load(r.draft.Head())
	if err != nil {
		return err
	}
	err = r.restoreFrame(r.newTopFrame(g, r.draft.Head(), state), handover)
	if handover == nil {
		r.allowForLostPreview()
	}
	return err
}

// restoreFrame is continueFrame for a frame that this run has had before. It and the frames inside it repeat no event.
func (r *Run) restoreFrame(f *frame, handover *recordpb.Handover) error {
	r.takeover = &takeover{handedOver: handover != nil, started: map[string]bool{}}
	for _, id := range handover.GetClaimed() {
		r.takeover.started[id] = true
	}
	err := r.continueFrame(f)
	r.takeover = nil
	return err
}

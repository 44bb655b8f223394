package thread

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/observe"
	"github.com/stepmesh/stepmesh/coordinator/internal/run"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// NewRun is a request for a run, which has been through validate.Run.
type NewRun struct {
	ThreadID, RunID string
	Request         *pb.RunRequest
	// Hash tells a repeat of the request from another request with the same idempotency key.
	Hash uint64
	// Hold is the caller's, and may be nil.
	Hold *budget.Hold
}

// Start begins a run, queues it or delays it. A repeat of a request does nothing.
func (s *State) Start(n NewRun) error {
	request := n.Request
	if thread := s.draft.Record(); thread != nil {
		if err := validate.Filter(request.GetThreadFilter(), n.ThreadID, thread); err != nil {
			return err
		}
		known, err := s.findRun(n.RunID)
		if known != nil && known.GetRequestHash() != n.Hash {
			return fault.New(fault.AlreadyExists,
				"the idempotency key was used for a different request, which is run %s", n.RunID)
		}
		if known != nil || err != nil {
			return err
		}
	}
	if request.GetJoinOnly() {
		return fault.New(fault.NotFound,
			"run %s is not stored: it never began, or it has been deleted since; it was not started again", n.RunID)
	}
	if request.GetRequireThread() && s.draft.Record() == nil {
		return fault.NoThread(n.ThreadID)
	}
	if err := s.writable(); err != nil {
		return err
	}
	if err := s.checkUnchanged(request.GetIfUnchanged(), request.GetCommand().GetAnswers()); err != nil {
		return err
	}
	if err := s.MakeRoom(n.Hold, len(request.GetInput())); err != nil {
		return err
	}
	metadata, err := s.metadataAfter(request)
	if err != nil {
		return err
	}

	return s.place(n, s.newRecord(n), metadata)
}

// place starts, queues or delays a new run, as its request and the thread's other runs have it.
func (s *State) place(n NewRun, record *recordpb.Run, metadata []byte) error {
	strategy := n.Request.GetIfBusy()
	if s.isBusy() {
		if err := s.checkWhileBusy(record); err != nil {
			return err
		}
	} else if s.hasDelayedRuns() && strategy == pb.BusyStrategy_BUSY_STRATEGY_REJECT {
		return fault.New(
			fault.ThreadBusy,
			"thread %.300q has a run with a delay; wait for it, or cancel it",
			n.ThreadID,
		)
	}
	rollsBack := strategy == pb.BusyStrategy_BUSY_STRATEGY_ROLLBACK
	replaces := s.hasRuns() && (rollsBack || strategy == pb.BusyStrategy_BUSY_STRATEGY_INTERRUPT)
	if replaces {
		s.cancelAll(machine.Cancel{Rollback: rollsBack})
	}
	var err error
	switch {
	case n.Request.GetDelay().AsDuration() > 0:
		err = s.delay(n, record, metadata)
	case s.isBusy():
		err = s.enqueue(n, record, metadata)
	case n.Request.GetKeepPause() && s.isPaused():
		err = s.hold(n, record, metadata)
	default:
		err = s.startNow(n, record, metadata)
	}
	s.undone = replaces && err != nil // the runs that were cancelled for this one must go on
	return err
}

// metadataAfter is the thread's metadata with a run's changes.
func (s *State) metadataAfter(request *pb.RunRequest) ([]byte, error) {
	before := request.GetNewThread().GetMetadata()
	if thread := s.draft.Record(); thread != nil {
		before = thread.GetInfo().GetMetadata()
	}
	return validate.MergeMetadata(before, request.GetThreadMetadata())
}

// newRecord keeps only the part of a request that the run itself goes by.
func (s *State) newRecord(n NewRun) *recordpb.Run {
	kept := proto.CloneOf(n.Request)
	kept.ThreadId = ""
	kept.IdempotencyKey = ""
	kept.Metadata = nil
	kept.Note = nil
	kept.ThreadMetadata = nil
	kept.ThreadFilter = nil
	kept.NewThread = nil
	kept.Decider = nil
	info := &pb.Run{
		Id:        n.RunID,
		Number:    s.draft.Record().GetRuns() + 1,
		Graph:     n.Request.GetGraph(),
		Status:    pb.RunStatus_RUN_STATUS_QUEUED,
		Metadata:  n.Request.GetMetadata(),
		Note:      n.Request.GetNote(),
		CreatedAt: timestamppb.New(s.now()),
		Temporary: n.Request.GetThreadId() == "",
		HasInput:  len(n.Request.GetInput()) > 0,
		KeepPause: n.Request.GetKeepPause(),
	}
	if decider := n.Request.GetDecider(); decider != nil && !info.GetHasInput() {
		info.Decider = proto.CloneOf(decider)
		info.Decider.Time = info.GetCreatedAt()
	}
	return &recordpb.Run{Info: info, Request: kept, RequestHash: n.Hash, Order: s.draft.NewID()}
}

// admit makes the changes that a new run brings to its thread's record.
func (s *State) admit(n NewRun, record *recordpb.Run, metadata []byte) {
	if s.draft.Record() == nil {
		s.draft.Create(n.ThreadID)
		s.draft.Record().Info.Retention = n.Request.GetNewThread().GetRetention()
	}
	thread := s.draft.Touch()
	thread.Info.Metadata = metadata
	thread.Runs = max(thread.GetRuns(), record.GetInfo().GetNumber())
	thread.Temporary = record.GetInfo().GetTemporary()
}

// startNow starts a run on a thread that has none. If the run is refused, the thread is left as it was.
func (s *State) startNow(n NewRun, record *recordpb.Run, metadata []byte) error {
	return s.draft.Try(func() error {
		s.admit(n, record, metadata)
		observer := s.observerOf(record)
		started, err := run.Start(s.now(), s.newEnv(observer), s.draft, record)
		if err != nil {
			return err
		}
		s.draft.ListRun(record)
		s.setRun(started, observer)
		return nil
	})
}

// takeOver picks up the active run from the store.
func (s *State) takeOver() {
	crashed := s.draft.Record().GetHandover() == nil
	observer := observe.New(s.services.Log, s.address.Namespace, s.draft.ID())
	taken := run.TakeOver(s.now(), s.newEnv(observer), s.draft, cmp.Or(s.damage, s.crash))
	observer.Follow(taken.Record().GetInfo(), s.services.Tracer)
	if crashed && !taken.Ended() {
		s.services.Log.Info("took over a run", "thread", s.draft.ID(), "run", taken.ID())
	}
	s.setRun(taken, observer)
}

func (s *State) observerOf(record *recordpb.Run) *observe.Observer {
	observer := observe.New(s.services.Log, s.address.Namespace, s.draft.ID())
	observer.Follow(record.GetInfo(), s.services.Tracer)
	return observer
}

// setRun makes a run the thread's machine, unless it has ended already.
func (s *State) setRun(r *run.Run, observer *observe.Observer) {
	s.run = &activeRun{Run: r, runInfo: runInfo{id: r.ID(), observer: observer}}
	s.outbox.runsChanged = true
	if r.Ended() {
		s.collect()
	}
}

// writable says why the thread takes no further run or edit, if it does not.
func (s *State) writable() error {
	if s.draft.Record().GetTemporary() {
		return fault.New(fault.InvalidResume,
			"a temporary thread cannot be resumed or changed; start the run with a thread id")
	}
	return s.damage
}

// findRun returns a run's record, or nil.
func (s *State) findRun(id string) (*recordpb.Run, error) {
	if s.run != nil && s.run.id == id {
		return s.run.Record(), nil
	}
	return s.draft.Run(id)
}

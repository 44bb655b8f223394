package thread

import (
	"cmp"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/readers"
	"github.com/stepmesh/stepmesh/coordinator/internal/run"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Cancel stops a run, and returns it as it then is.
func (s *State) Cancel(request *pb.CancelRunRequest) (*pb.Run, error) {
	threadID := request.GetThreadId()
	runID := request.GetRunId()
	if err := validate.Filter(request.GetFilter(), threadID, s.draft.Record()); err != nil {
		return nil, err
	}
	how := machine.Cancel{Rollback: request.GetRollback()}
	isActive := s.run != nil && s.run.id == runID
	switch position := s.positionOf(runID); {
	case isActive && request.GetOnlyIfQueued():
	case isActive && request.GetDrain() != "":
		s.step(machine.Drain{Reason: request.GetDrain()})
	case isActive:
		s.step(how)
	case position >= 0:
		s.cancelQueued(position, how)
	case s.hasDelayedRuns():
		if err := s.cancelDelayed(runID, how); err != nil {
			return nil, err
		}
	}
	record, err := s.findRun(runID)
	if record.GetInfo() == nil {
		return nil, cmp.Or(err, fault.NoRun(threadID, runID))
	}
	if request.GetOnlyIfQueued() && record.GetInfo().GetStartedAt() != nil {
		return nil, fault.New(fault.Stale, "run %s has started, so it was not withdrawn", runID)
	}
	if how.Rollback && record.GetInfo().GetStatus() != pb.RunStatus_RUN_STATUS_ROLLED_BACK {
		return nil, fault.New(fault.InvalidArgument,
			"run %s has ended, so it cannot be rolled back; fork the thread from an earlier checkpoint instead", runID)
	}
	return run.Public(record, threadID), nil
}

func (s *State) cancelQueued(position int, how machine.Cancel) {
	record := s.dequeue(position)
	if record != nil {
		s.cancelBeforeItsTurn(record, how)
	}
}

func (s *State) cancelBeforeItsTurn(record *recordpb.Run, how machine.Cancel) {
	from := &runInfo{id: record.GetInfo().GetId(), observer: s.observerOf(record)}
	effects := run.CancelQueued(s.now(), s.newEnv(from.observer), s.draft, record, how)
	s.gather(effects, from)
}

func (s *State) cancelAll(how machine.Cancel) {
	s.cancelAllDelayed(how)
	for len(s.queued) > 0 {
		s.cancelQueued(0, how)
	}
	if s.run != nil {
		s.step(how)
	}
}

// DeleteRun forgets a run that has ended, and its events.
func (s *State) DeleteRun(request *pb.DeleteRunRequest) error {
	runID := request.GetRunId()
	if err := validate.Filter(request.GetFilter(), request.GetThreadId(), s.draft.Record()); err != nil {
		return err
	}
	record, err := s.findRun(runID)
	if record.GetInfo() == nil {
		return cmp.Or(err, fault.NoRun(request.GetThreadId(), runID))
	}
	if record.GetInfo().GetEndedAt() == nil {
		return fault.New(fault.ThreadBusy, "run %s has not ended; cancel it first", runID)
	}
	if err := s.draft.DeleteRun(record); err != nil {
		return err
	}
	s.draft.Create(request.GetThreadId()) // its record may be damaged
	info := s.draft.Touch().GetInfo()
	if info.GetRunId() == runID {
		info.RunId = ""
	}
	return nil
}

// Position is where a run stood when a reader subscribed.
type Position struct {
	Run *pb.Run
	// Through is the id of the last event that the reader must get from the store.
	Through uint64
	// Preview holds the events after those, which earlier readers have had and the store has not.
	Preview []view.Event
	// Ended is the run's record if it has ended, in which case the reader gets nothing from the thread.
	Ended *recordpb.Run
}

// Subscribe says where a run stands, and has reader get its later events. reader may be nil.
func (s *State) Subscribe(threadID, runID string, reader *readers.Reader) (Position, error) {
	record, err := s.findRun(runID)
	if record.GetInfo() == nil {
		return Position{}, cmp.Or(err, fault.NoRun(threadID, runID))
	}
	at := Position{Run: run.Public(record, threadID)}
	switch {
	case record.GetInfo().GetEndedAt() != nil:
		at.Ended = record
		if at.Run.GetStatus() != pb.RunStatus_RUN_STATUS_ROLLED_BACK {
			at.Through = record.GetLastEvent()
		}
		return at, nil
	case s.run != nil && s.run.id == runID:
		at.Through, at.Preview = s.run.Sent()
	case s.positionOf(runID) < 0 && record.GetInfo().GetNotBefore() == nil:
		lost := fault.New(fault.CorruptRecord, "run %s has not ended, but is neither active nor queued", runID)
		return Position{}, cmp.Or[error](s.damage, lost)
	}
	if reader != nil {
		s.readers.Add(runID, reader)
	}
	return at, nil
}

// Explain says what the tasks of the thread's active run are waiting for at this moment.
func (s *State) Explain() ([]*pb.Wait, error) {
	if s.run == nil {
		return nil, s.damage
	}
	return s.run.Explain(s.now()), nil
}

package thread

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/run"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// queuedRun is a run that waits for its thread. Its request stays in the store until then.
type queuedRun struct {
	key, id string
	// keepPause says that the run is held while the thread is paused.
	keepPause bool
}

func (s *State) readQueue() error {
	entries, err := s.table.Scan(s.services.Ctx, records.Prefix(records.RunQueue))
	for _, entry := range entries {
		link, _ := records.Decode[pb.Run](entry) // a damaged one finds no run, and is skipped
		queued := queuedRun{key: string(entry.GetKey()), id: link.GetId(), keepPause: link.GetKeepPause()}
		s.queued = append(s.queued, queued)
	}
	return err
}

func (s *State) isBusy() bool { return s.run != nil || s.nextQueued() >= 0 }

// hasRuns reports whether any run has not ended, even one that is held or delayed.
func (s *State) hasRuns() bool { return s.run != nil || len(s.queued) > 0 || s.hasDelayedRuns() }

func (s *State) isPaused() bool {
	return s.draft.Record().GetInfo().GetStatus() == pb.ThreadStatus_THREAD_STATUS_PAUSED
}

// nextQueued gives the place of the queued run whose turn is next, or -1. One that keeps a pause lets the others go
// first, since they have their numbers already.
func (s *State) nextQueued() int {
	next := slices.IndexFunc(s.queued, func(q queuedRun) bool { return !q.keepPause })
	if next < 0 && len(s.queued) > 0 && !s.isPaused() {
		return 0
	}
	return next
}

// number makes a run the thread's newest, so that runs are numbered and listed in the order of their turns.
func (s *State) number(record *recordpb.Run) {
	thread := s.draft.Touch()
	thread.Runs++
	record.Info.Number = thread.GetRuns()
	s.draft.ListRunLast(record)
}

// hold queues a run on a thread that is paused.
func (s *State) hold(n NewRun, record *recordpb.Run, metadata []byte) error {
	if err := run.Check(s.draft, record); err != nil {
		return err
	}
	return s.enqueue(n, record, metadata)
}

// countHeld brings the thread's record up to date, once every queued run that can start has.
func (s *State) countHeld() {
	var held uint32
	if s.isPaused() {
		held = uint32(len(s.queued))
	}
	if held != s.draft.Record().GetInfo().GetHeldRuns() {
		s.draft.Touch().Info.HeldRuns = held
	}
}

func (s *State) errBusy() error {
	return fault.New(fault.ThreadBusy, "thread %.300q is busy with run %s; wait for it, or cancel it",
		s.draft.ID(), s.draft.Record().GetInfo().GetRunId())
}

// checkWhileBusy refuses a new run whose strategy says so, or that is sure to fail.
func (s *State) checkWhileBusy(record *recordpb.Run) error {
	request := record.GetRequest()
	hasInput := len(request.GetInput()) > 0
	strategy := request.GetIfBusy()
	// A bare answer or a bare "go on" was meant for what the caller saw, which has passed.
	saysWhatItIsFor := hasInput || resume.IsByID(request.GetCommand())
	switch {
	case strategy == pb.BusyStrategy_BUSY_STRATEGY_REJECT,
		strategy == pb.BusyStrategy_BUSY_STRATEGY_UNSPECIFIED && !saysWhatItIsFor:
		return s.errBusy()
	case resume.IsBare(request.GetCommand()):
		return fault.New(fault.ThreadBusy, "thread %.300q is busy with run %s, so an answer without an id could go to "+
			"a question that you have not seen; wait for the run, or answer by the interrupt's id",
			s.draft.ID(), s.draft.Record().GetInfo().GetRunId())
	case strategy == pb.BusyStrategy_BUSY_STRATEGY_ROLLBACK && !hasInput:
		// A rollback changes what the run would continue from, so that can be judged only afterwards.
		return nil
	}
	if s.run != nil {
		s.run.Flush()
	}
	return run.Check(s.draft, record)
}

func (s *State) enqueue(n NewRun, record *recordpb.Run, metadata []byte) error {
	if len(s.queued) >= s.services.Limits.MaxQueuedRuns {
		return fault.New(fault.Overloaded,
			"thread %.300q has %d queued runs, which is the limit; wait for some, or cancel them",
			s.draft.ID(), len(s.queued))
	}
	if n.Request.GetKeepPause() {
		record.Info.Number = 0
	}
	s.addToQueue(record.GetOrder(), &pb.Run{Id: n.RunID, KeepPause: n.Request.GetKeepPause()})
	s.table.Insert(records.RunKey(n.RunID), record)
	s.draft.ListRun(record)
	s.admit(n, record, metadata)
	return nil
}

// addToQueue takes a link, which has only what the queue needs of a run.
func (s *State) addToQueue(order uint64, link *pb.Run) {
	queued := queuedRun{key: records.RunQueueKey(order), id: link.GetId(), keepPause: link.GetKeepPause()}
	s.queued = append(s.queued, queued)
	s.table.Insert(queued.key, link)
}

// positionOf gives a run's place in the queue, or -1.
func (s *State) positionOf(runID string) int {
	return slices.IndexFunc(s.queued, func(q queuedRun) bool { return q.id == runID })
}

// dequeue takes a run off the queue. It gives nil if the run's record cannot be read.
func (s *State) dequeue(position int) *recordpb.Run {
	queued := s.queued[position]
	s.queued = slices.Delete(s.queued, position, position+1)
	s.table.Delete(records.Key(queued.key))
	record, err := s.draft.Run(queued.id)
	if record.GetInfo() == nil {
		s.services.Log.Error("dropping a queued run that cannot be read",
			"thread", s.draft.ID(), "run", queued.id, "error", err)
		s.readers.CutOff(queued.id)
		return nil
	}
	return record
}

// startQueued gives a thread that has no machine to the first queued run that does not fail at once.
func (s *State) startQueued() {
	for s.machine() == nil && s.nextQueued() >= 0 {
		record := s.dequeue(s.nextQueued())
		if record == nil {
			continue
		}
		s.draft.Create("") // only a damaged thread has a queue and no record
		if record.GetInfo().GetKeepPause() {
			s.number(record)
		}
		observer := s.observerOf(record)
		// After a crash the run fails, since it may be what caused it.
		started := run.StartQueued(s.now(), s.newEnv(observer), s.draft, record, s.crash)
		s.setRun(started, observer)
	}
}

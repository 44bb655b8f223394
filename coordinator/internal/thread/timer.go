package thread

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/run"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A thread starts a run by itself when a delay ends, or a question's deadline passes. Any cycle does what is due. The
// sweeper loads a thread whose timer has come, and one that is in memory has its alarm.

func (s *State) now() time.Time { return s.services.DB.Now() }

// timerAt is zero if the thread has no timer, or cannot act on it now.
func (s *State) timerAt() time.Time {
	at := records.TimerAt(s.draft.Record())
	if at == 0 || s.edit != nil || s.replaced {
		return time.Time{}
	}
	return time.Unix(0, at)
}

// nextCycleAt is the real time at which the thread needs a cycle though nothing has arrived, or zero.
func (s *State) nextCycleAt() time.Time {
	at := machine.Earliest(s.wakeAt, s.timerAt())
	if at.IsZero() {
		return at
	}
	return at.Add(-s.services.DB.Skipped())
}

// StoredTimer is for the sweeper, whose request has caused a cycle. It returns the time for which the thread had a
// timer before that, in Unix nanoseconds, or 0.
func (s *State) StoredTimer() (int64, error) { return records.TimerAt(s.draft.Saved()), nil }

func (s *State) fireTimer() {
	at := s.timerAt()
	if at.IsZero() || at.After(s.now()) {
		return
	}
	s.draft.SetTime(s.now())
	if err := cmp.Or(s.endDelays(), s.lapseQuestions()); err != nil {
		s.services.Log.Error("a thread's timer has found a damaged record", "thread", s.draft.ID(), "error", err)
	}
}

// lapseQuestions queues a continuation with no command, in which the questions lapse.
func (s *State) lapseQuestions() error {
	info := s.draft.Record().GetInfo()
	if s.isBusy() || info.GetDeadline() == nil || info.GetDeadline().AsTime().After(s.now()) {
		return nil
	}
	// A state edit may have dropped the question.
	first, err := run.OpenDeadline(s.draft)
	if first == 0 || first > s.now().UnixNano() {
		s.draft.Touch().Info.Deadline = records.Timestamp(first)
		return err
	}
	s.draft.Touch().Info.Deadline = nil
	paused, _ := s.draft.Run(info.GetRunId()) // it may have been deleted
	request := &pb.RunRequest{
		ThreadId:        s.draft.ID(),
		Metadata:        paused.GetInfo().GetMetadata(),
		Note:            paused.GetInfo().GetNote(),
		StreamModes:     view.Standard,
		StreamSubgraphs: true,
	}
	n := NewRun{ThreadID: s.draft.ID(), RunID: uuid.NewString(), Request: request}
	return s.enqueue(n, s.newRecord(n), info.GetMetadata())
}

func (s *State) hasDelayedRuns() bool { return s.draft.Record().GetInfo().GetDelayedUntil() != nil }

// delay stores a run that joins the queue later. If the run is refused, the thread is left as it was.
func (s *State) delay(n NewRun, record *recordpb.Run, metadata []byte) error {
	delayed, err := s.draft.DelayedRuns()
	if err != nil {
		return err
	}
	if len(delayed) >= s.services.Limits.MaxQueuedRuns {
		return fault.New(fault.Overloaded,
			"thread %.300q has %d delayed runs, which is the limit; wait for some, or cancel them",
			s.draft.ID(), len(delayed))
	}
	if s.run != nil {
		s.run.Flush()
	}
	return s.draft.Try(func() error {
		record.Info.Number = 0
		s.admit(n, record, metadata)
		if err := run.Check(s.draft, record); err != nil {
			return err
		}
		info := s.draft.Touch().GetInfo()
		// A search by graph must find a thread that has had no other run.
		info.Graph = cmp.Or(info.GetGraph(), record.GetInfo().GetGraph())
		record.Info.NotBefore = timestamppb.New(s.now().Add(n.Request.GetDelay().AsDuration()))
		s.draft.SaveRun(record)
		s.draft.ListRun(record)
		s.draft.Delay(record)
		return nil
	})
}

// endDelays queues the runs whose time has come.
func (s *State) endDelays() error {
	if !s.hasDelayedRuns() {
		return nil
	}
	now := s.now().UnixNano()
	delayed, err := s.draft.DelayedRuns()
	for _, link := range delayed {
		if records.Nanos(link.GetNotBefore()) <= now {
			err = cmp.Or(err, s.queueDelayed(link.GetId()))
		}
	}
	return cmp.Or(err, s.draft.EndDelaysThrough(now))
}

func (s *State) queueDelayed(runID string) error {
	record, err := s.draft.Run(runID)
	if record.GetInfo() == nil {
		return err
	}
	s.number(record)
	s.draft.SaveRun(record)
	s.addToQueue(record.GetOrder(), records.RunLink(runID))
	return nil
}

// cancelDelayed cancels a run, if it is one whose delay has not ended.
func (s *State) cancelDelayed(runID string, how machine.Cancel) error {
	record, err := s.draft.Run(runID)
	if err != nil {
		return err
	}
	isDelayed, err := s.draft.IsDelayed(record)
	if !isDelayed {
		return err
	}
	err = s.draft.EndDelay(record)
	s.cancelBeforeItsTurn(record, how)
	return err
}

func (s *State) cancelAllDelayed(how machine.Cancel) {
	delayed, _ := s.draft.DelayedRuns() // a damaged one cannot start either
	for _, link := range delayed {
		_ = s.cancelDelayed(link.GetId(), how)
	}
}

// Rest is what a thread in memory has ahead of it.
type Rest struct {
	// Working says that one of its tasks has a worker, or waits for one.
	Working bool
	// Until is when it next has anything to do otherwise, or zero.
	Until time.Time
}

var restingKinds = []pb.WaitKind{
	pb.WaitKind_WAIT_KIND_TIMER, pb.WaitKind_WAIT_KIND_RETRY, pb.WaitKind_WAIT_KIND_EVENT, pb.WaitKind_WAIT_KIND_LIMIT,
}

// Rest is for a test's clock, which must not skip ahead of work that is under way.
func (s *State) Rest() (Rest, error) {
	rest := Rest{Until: s.timerAt(), Working: s.edit != nil || s.run == nil && s.isBusy()}
	if s.run == nil {
		return rest, nil
	}
	isWork := func(wait *pb.Wait) bool { return !slices.Contains(restingKinds, wait.GetKind()) }
	waits := s.run.Explain(s.now())
	rest.Working = len(waits) == 0 || slices.ContainsFunc(waits, isWork)
	rest.Until = machine.Earliest(rest.Until, s.run.NextDeadline())
	return rest, nil
}

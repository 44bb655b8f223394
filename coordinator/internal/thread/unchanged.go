package thread

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// checkUnchanged refuses a request that was made for a state which the thread has left. seen is the request's
// `if_unchanged`, and may be empty.
func (s *State) checkUnchanged(seen string, answers []*pb.Answer) error {
	if seen == "" {
		return nil
	}
	err := s.compare(seen, answers)
	lapsed := s.draft.Record().GetLapsed()
	isLate := func(answer *pb.Answer) bool { return slices.Contains(lapsed, answer.GetInterruptId()) }
	if fault.Is(err, fault.Stale) && slices.ContainsFunc(answers, isLate) {
		return fault.New(fault.DeadlinePassed, "the question has passed its deadline, so the answer was not used")
	}
	return err
}

func (s *State) compare(seen string, answers []*pb.Answer) error {
	head := s.draft.Head()
	if s.isBusy() {
		return s.errStale("it is busy with run " + s.draft.Record().GetInfo().GetRunId())
	}
	if head == nil {
		return s.errStale("it has no checkpoint")
	}
	tasks, err := s.draft.Tasks(head)
	if err != nil {
		return err
	}
	newest := records.Hex(head.GetId())
	if seen != newest && seen != view.Stamp(head, tasks) {
		return s.errStale("it has been run or edited, and its newest checkpoint is " + newest)
	}
	isOpen := map[string]bool{}
	for _, task := range tasks {
		for _, asked := range task.GetInterrupts() {
			isOpen[asked.GetId()] = true
		}
	}
	for _, answer := range answers {
		if !isOpen[answer.GetInterruptId()] {
			return s.errStale("it no longer asks a question that you have answered")
		}
	}
	return nil
}

func (s *State) errStale(how string) error {
	return fault.New(fault.Stale,
		"the thread has changed since you saw it, so nothing was done: %s; look at its state again", how)
}

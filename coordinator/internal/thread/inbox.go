package thread

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// TakeSentEvent puts an event into the thread's inbox, and wakes the task that has waited longest for it. The event
// must have been validated, and have an id. The receipt is nil if the thread has no use for the event.
func (s *State) TakeSentEvent(request *pb.SendEventRequest) (*pb.EventReceipt, error) {
	event := request.GetEvent()
	if err := validate.Filter(request.GetFilter(), request.GetThreadId(), s.draft.Record()); err != nil {
		return nil, err
	}
	if s.damage != nil {
		return nil, s.damage
	}
	isRepeat, err := s.draft.HasBeenSent(event)
	if err != nil {
		return nil, err
	}
	if isRepeat {
		return &pb.EventReceipt{ThreadId: request.GetThreadId(), Repeat: true}, nil
	}
	wait := s.draft.WaitFor(event)
	if wait == nil && request.GetOnlyIfAwaited() {
		return nil, nil
	}
	if wait == nil {
		if err := s.draft.CheckInbox(); err != nil {
			return nil, err
		}
	}
	s.draft.Create(request.GetThreadId())
	if err := s.draft.KeepEvent(event); err != nil {
		return nil, err
	}
	if wait != nil {
		s.draft.DropWaits(wait.GetTaskIds()[0])
	}
	if wait != nil && s.run != nil {
		s.step(machine.EventCame{Wait: wait})
	}
	return &pb.EventReceipt{ThreadId: request.GetThreadId(), Awaited: wait != nil}, nil
}

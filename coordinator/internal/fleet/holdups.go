package fleet

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// noteQueues keeps the outcome of a try at making queues. Unless err is nil, it is why those in failed may not exist.
// noteQueues reports whether a queue that had failed now exists.
func (f *Fleet) noteQueues(tried, failed []queues.Queue, err error) (recovered bool) {
	failures := map[queues.Queue]error{}
	if err != nil {
		for _, name := range failed {
			failures[name] = err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range tried {
		if q := f.queues[name]; q != nil {
			recovered = recovered || q.failure != nil && failures[name] == nil
			q.failure = failures[name]
		}
	}
	return recovered
}

// QueueFailure is why some of the queues that a namespace's workers serve may not exist, or nil.
func (f *Fleet) QueueFailure(namespace string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, q := range f.queues {
		if name.Namespace == namespace && q.failure != nil && len(q.sessions) > 0 {
			return q.failure
		}
	}
	return nil
}

// Holdups says what keeps a queue's tickets from its workers, other than a lack of slots.
func (f *Fleet) Holdups(name queues.Queue) machine.Holdups {
	f.mu.Lock()
	defer f.mu.Unlock()
	q := f.queues[name]
	if q == nil {
		return machine.Holdups{}
	}
	holdups := machine.Holdups{QueueFailure: q.failure}
	for s := range q.sessions {
		switch reason := pb.Holdup(s.holdup.Load()); {
		case reason == pb.Holdup_HOLDUP_BLOCKED:
			holdups.Blocked++
		case reason == pb.Holdup_HOLDUP_RESERVED && !name.Quick:
			holdups.Reserved++
		}
	}
	return holdups
}

// noteHoldup leaves out a heartbeat that only announces a large message.
func (s *session) noteHoldup(beat *pb.Heartbeat) {
	if beat.GetUpcomingBytes() == 0 {
		s.holdup.Store(int32(beat.GetHoldup()))
	}
}

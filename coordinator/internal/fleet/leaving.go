package fleet

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// versionQueues lists one of the session's queues for each version and pool. It needs the fleet's lock.
func (s *session) versionQueues() []queues.Queue {
	return slices.DeleteFunc(slices.Clone(s.queues), func(q queues.Queue) bool { return q.Graph == "" || q.Quick })
}

func graphOf(q queues.Queue) GraphName { return GraphName{q.Namespace, q.Graph} }

// beginLeaving keeps a worker in its queues, but lets no new run count on it.
func (f *Fleet) beginLeaving(s *session) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.isLeaving {
		return
	}
	s.isLeaving = true
	for _, q := range s.versionQueues() {
		f.count(graphOf(q), q.Version, q.Pool, -1)
		f.graphs[graphOf(q)][q.Version].leaving++
	}
}

// leave undoes join, when the worker takes no more tickets or its stream ends, whichever is first.
func (f *Fleet) leave(s *session) {
	f.beginLeaving(s)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range s.versionQueues() {
		f.graphs[graphOf(q)][q.Version].leaving--
	}
	for _, name := range s.queues {
		q := f.queues[name]
		delete(q.sessions, s)
		f.letGo(q)
	}
	s.queues = nil
}

// dismissIfSpare tells a leaving worker, once, when no run here needs it.
func (f *Fleet) dismissIfSpare(s *session) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !s.isLeaving || s.isDismissed || slices.ContainsFunc(s.versionQueues(), f.wouldLoseRuns) {
		return
	}
	s.isDismissed = true
	s.handles.out.Put(&pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Dismissal{Dismissal: &pb.Dismissal{}}})
}

// wouldLoseRuns reports whether a queue's version has runs that only leaving workers keep from moving to another.
func (f *Fleet) wouldLoseRuns(name queues.Queue) bool {
	versions := f.graphs[graphOf(name)]
	hasSuccessor := false
	for version, p := range versions {
		hasSuccessor = hasSuccessor || version != name.Version && p.workers[name.Pool] > 0
	}
	if !hasSuccessor || versions[name.Version].workers[name.Pool] > 0 {
		return false
	}
	for other, q := range f.queues {
		isHeldByThread := q.holders > len(q.sessions)
		if isHeldByThread && graphOf(other) == graphOf(name) && other.Version == name.Version {
			return true
		}
	}
	return false
}

package readers

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
)

// Set holds the readers of one thread's runs. It is for the thread's goroutine, and its zero value is empty.
type Set struct{ byRun map[string][]*Reader }

// Add has a reader follow a run.
func (s *Set) Add(runID string, reader *Reader) {
	if s.byRun == nil {
		s.byRun = map[string][]*Reader{}
	}
	s.byRun[runID] = append(slices.DeleteFunc(s.byRun[runID], (*Reader).isGone), reader)
}

// Deliver passes events to a run's readers.
func (s *Set) Deliver(runID string, events []view.Event) {
	for _, r := range s.byRun[runID] {
		r.deliver(events)
	}
}

// DeliverToAll passes events to the readers of every run.
func (s *Set) DeliverToAll(events []view.Event) {
	for runID := range s.byRun {
		s.Deliver(runID, events)
	}
}

// End passes a run's last event to its readers, and forgets them.
func (s *Set) End(runID string, event view.Event) {
	for _, r := range s.byRun[runID] {
		r.box.Put(delivery{events: []view.Event{event}, last: &Outcome{RunEnded: true}})
	}
	delete(s.byRun, runID)
}

// CutOff has a run's readers subscribe again.
func (s *Set) CutOff(runID string) {
	for _, r := range s.byRun[runID] {
		r.cutOff()
	}
	delete(s.byRun, runID)
}

// CutOffAll is CutOff for every run.
func (s *Set) CutOffAll() {
	for runID := range s.byRun {
		s.CutOff(runID)
	}
}

// Any reports whether anyone still follows a run of the thread.
func (s *Set) Any() bool {
	for _, all := range s.byRun {
		if slices.ContainsFunc(all, func(r *Reader) bool { return !r.isGone() }) {
			return true
		}
	}
	return false
}

package run

import (
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
)

// A model's tokens come one at a time, and a commit for each would wake the store's processes for every token. So
// readers get a preview of them, and they are stored together later. Their worker keeps them until it gets that ack.
//
// If the coordinator dies meanwhile, readers hold ids that the store has never seen. Two rules keep those ids true:
//
//   - There is a preview only while one execution is all that the run has, and its events are all that has changed.
//     When its worker sends them again, the next owner therefore gives them the same ids.
//   - If the worker is lost too, the marker that voids its events skips every id that a preview may have used.
const (
	// previewEvents is how many ids a marker skips, so raising it needs care while two releases run side by side.
	previewEvents = 256
	// previewBytes keeps a preview well inside what a worker may send without an ack.
	previewBytes = 256 << 10
	// previewQuiet is how long a preview waits for its next event before it is stored.
	previewQuiet = 250 * time.Millisecond
)

// preview describes a worker's events that are not in the draft yet.
type preview struct {
	// author is nil if there are none. Its record has changed in nothing but the count of its events.
	author        workerWork
	events, bytes int
	storeAt       time.Time
}

// noteEmitted notes that a worker's event has been logged.
func (r *Run) noteEmitted(w workerWork, size int) {
	if r.preview.author == nil {
		r.preview.author = w
	} else if r.preview.author.base() != w.base() {
		r.touch(w)
	}
	r.preview.events++
	r.preview.bytes += size
	r.preview.storeAt = r.env.Now.Add(previewQuiet)
}

// canPreview reports whether the events that are not stored may go to readers all the same.
func (r *Run) canPreview() bool {
	p := r.preview
	onlyEvents := p.author != nil && p.events == len(r.events.unsaved) &&
		len(r.unsaved) == 0 && !r.changed && !r.draft.HasWrites()
	fits := p.events <= previewEvents && p.bytes <= previewBytes && r.env.Now.Before(p.storeAt)
	return onlyEvents && fits && r.dispatcher.Steady() && r.mayHavePreview(p.author.base())
}

// mayHavePreview holds the conditions that the next owner can check too. An execution's first event is stored at once,
// so that the next owner knows of the execution.
func (r *Run) mayHavePreview(t *task) bool {
	// In the mode `events`, an event changes its task's record. And a next owner would not know which messages the
	// tasks inside this one have streamed, so it would number repeats that this owner leaves out.
	plain := !r.events.modes.Has(modeEvents) && len(t.streamed) == 0
	return plain && t.record.GetEmitted() > 0 && r.dispatcher.HasOnly(t.id)
}

// endPreview has the author's record stored with its events.
func (r *Run) endPreview() {
	if r.preview.author != nil {
		r.touch(r.preview.author)
	}
	r.preview = preview{}
}

// allowForLostPreview follows a crash, in which the last owner may have had a preview.
func (r *Run) allowForLostPreview() {
	for _, id := range r.dispatcher.Started() {
		if w := r.active[id]; w != nil && r.mayHavePreview(w.base()) {
			r.events.maybeSeen = r.events.last + previewEvents
		}
	}
}

// Sent says which events have been in any Effects: those through an id, which are in the store, and then a preview.
func (r *Run) Sent() (stored uint64, preview []view.Event) {
	return r.events.lastStored, r.events.previewed
}

// Package readers passes a run's events from its thread to the callers that follow it.
package readers

import (
	"context"
	"sync/atomic"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
)

// maxUnread is how many bytes of events may wait for one reader. A reader that falls further behind is cut off, and
// catches up from the store.
const maxUnread = 4 << 20

// eventOverhead is about the size of an event without its data.
const eventOverhead = 200

// Reader gets a run's events as they happen. The thread's goroutine fills it, and the caller's empties it.
type Reader struct {
	box *mailbox.Box[delivery]
	// endOnly is set for a reader that only waits for the result.
	endOnly bool
	unread  atomic.Int64
	gone    atomic.Bool
}

type delivery struct {
	events []view.Event
	size   int64
	// last is nil unless there will be no more deliveries. It says why.
	last *Outcome
}

// Outcome is why a reader gets no more events.
type Outcome struct {
	// RunEnded is false if the reader was cut off, and must subscribe again.
	RunEnded bool
}

// New returns a reader for a feed.
func New(feed *view.Feed) *Reader {
	return &Reader{box: mailbox.New[delivery](), endOnly: feed.Modes == 0}
}

// Pump passes events to the feed until the run ends, the reader is cut off, ctx ends, or giveUp yields. Then it
// returns whyGiveUp.
func (r *Reader) Pump(ctx context.Context, feed *view.Feed, giveUp <-chan struct{}, whyGiveUp error) (Outcome, error) {
	for {
		select {
		case <-ctx.Done():
			return Outcome{}, context.Cause(ctx)
		case <-giveUp:
			return Outcome{}, whyGiveUp
		case <-r.box.Ready():
		}
		all := r.take()
		err := feed.Deliver(ctx, all.events)
		if all.last != nil {
			return *all.last, err
		}
		if err != nil {
			return Outcome{}, err
		}
		r.unread.Add(-all.size)
	}
}

// take joins the deliveries that are waiting, up to the last.
func (r *Reader) take() delivery {
	var all delivery
	for _, d := range r.box.Take() {
		all.events = append(all.events, d.events...)
		all.size += d.size
		all.last = d.last
		if d.last != nil {
			break
		}
	}
	return all
}

// Close says that the caller has gone.
func (r *Reader) Close() {
	r.gone.Store(true)
	r.box.Close()
}

func (r *Reader) deliver(events []view.Event) {
	if r.endOnly || r.gone.Load() {
		return
	}
	if r.unread.Load() > maxUnread {
		r.cutOff()
		return
	}
	var size int64
	for _, e := range events {
		size += int64(eventOverhead + len(e.Stored.GetEvent().GetData()))
		for _, v := range e.State {
			size += int64(v.Value.Len())
		}
	}
	r.unread.Add(size)
	r.box.Put(delivery{events: events, size: size})
}

func (r *Reader) cutOff() {
	r.gone.Store(true)
	r.box.Put(delivery{last: &Outcome{}})
}

func (r *Reader) isGone() bool { return r.gone.Load() }

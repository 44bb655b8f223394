package owner

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxUnread is how many bytes of events may wait for one reader. A reader that falls further
// behind is cut off, and catches up from the store.
const maxUnread = 4 << 20

// subscriber gets a run's events as they are committed.
type subscriber struct {
	box *mailbox.Box[delivery]
	// endOnly is set for a reader that only waits for the result.
	endOnly bool
	unread  atomic.Int64
	gone    atomic.Bool
}

type delivery struct {
	events []view.Event
	size   int64
	// last marks the run's end if there are events, and otherwise that the reader is cut off.
	last bool
}

func (s *subscriber) deliver(events []view.Event) {
	if s.endOnly || s.gone.Load() {
		return
	}
	if s.unread.Load() > maxUnread {
		s.cutOff()
		return
	}
	size := int64(0)
	for _, e := range events {
		size += int64(200 + len(e.Stored.GetEvent().GetData()))
		for _, v := range e.State {
			size += int64(v.Value.Len())
		}
	}
	s.unread.Add(size)
	s.box.Put(delivery{events: events, size: size})
}

func (s *subscriber) cutOff() {
	s.gone.Store(true)
	s.box.Put(delivery{last: true})
}

func (a *actor) cutOff(runID string) {
	for _, s := range a.subscribers[runID] {
		s.cutOff()
	}
	delete(a.subscribers, runID)
}

// watched reports whether anyone waits for a run of the thread.
func (a *actor) watched() bool {
	for _, subscribers := range a.subscribers {
		if slices.ContainsFunc(subscribers, func(s *subscriber) bool { return !s.gone.Load() }) {
			return true
		}
	}
	return false
}

// announce tells readers why the run is waiting.
func (a *actor) announce(run *pb.Run) {
	for _, s := range a.subscribers[run.GetId()] {
		s.deliver([]view.Event{{Stored: &recordpb.Event{Event: &pb.Event{Kind: pb.EventKind_EVENT_KIND_WAITING, Run: run}}}})
	}
}

// announceStall comes before any commit, since there can be none.
func (a *actor) announceStall(trouble error) {
	a.o.Log.Warn("a thread is waiting for the store", "thread", a.threadID(), "error", trouble)
	for _, s := range a.listeners {
		s.deliver([]view.Event{{Stored: &recordpb.Event{Event: &pb.Event{Kind: pb.EventKind_EVENT_KIND_WAITING, Run: &pb.Run{
			Id: a.stored.GetInfo().GetRunId(), ThreadId: a.threadID(), Status: pb.RunStatus_RUN_STATUS_RUNNING, Waiting: []*pb.Wait{waits.Store(trouble)},
		}}}}})
	}
}

// position is where a run stood when a reader subscribed.
type position struct {
	run *pb.Run
	// through is the id of the last event that must be read from the store.
	through uint64
	// ended is set if there will be no more.
	ended *recordpb.Run
}

func (a *actor) subscribe(threadID, runID string, s *subscriber) (position, error) {
	record, err := a.findRun(runID)
	if record.GetInfo() == nil {
		return position{}, cmp.Or(err, fault.NoRun(threadID, runID))
	}
	at := position{run: publicRun(record, threadID)}
	switch {
	case record.GetInfo().GetEndedAt() != nil:
		if at.ended = record; at.run.GetStatus() != pb.RunStatus_RUN_STATUS_ROLLED_BACK {
			at.through = record.GetLastEvent()
		}
		return at, nil
	case a.run != nil && a.run.id() == runID:
		at.through = a.run.flushedEvent
	case !slices.ContainsFunc(a.queue, func(q queuedRun) bool { return q.id == runID }):
		return position{}, cmp.Or[error](a.damage, fault.New(fault.CorruptRecord, "run %s has not ended, but is neither active nor queued", runID))
	}
	if s != nil {
		isGone := func(other *subscriber) bool { return other.gone.Load() }
		a.subscribers[runID] = append(slices.DeleteFunc(a.subscribers[runID], isGone), s)
		a.listeners = append(slices.DeleteFunc(a.listeners, isGone), s)
	}
	return at, nil
}

// Watch sends a run's events through the feed, up to its end.
func (o *Owner) Watch(ctx context.Context, namespace, threadID string, feed *view.Feed) error {
	return o.follow(ctx, records.AddressOf(namespace, threadID), threadID, feed, true, nil)
}

// follow runs first, if it is given, and subscribes in the same turn so as to miss nothing.
func (o *Owner) follow(ctx context.Context, address records.Address, threadID string, feed *view.Feed, toEnd bool, first func(*actor) error) error {
	feed.Thread = o.DB.Thread(address)
	for {
		var s *subscriber
		if toEnd {
			s = &subscriber{box: mailbox.New[delivery](), endOnly: feed.Modes == 0}
		}
		ended, err := o.followOnce(ctx, address, threadID, feed, s, first)
		if s != nil {
			s.gone.Store(true)
			if s.box.Close(); !ended {
				o.post(address, job{run: func(*actor) {}}, false) // the run may now be free to leave memory
			}
		}
		if ended || err != nil {
			return err
		}
		first = nil
	}
}

func (o *Owner) followOnce(ctx context.Context, address records.Address, threadID string, feed *view.Feed, s *subscriber, first func(*actor) error) (ended bool, err error) {
	runID := feed.RunID
	at, err := call(ctx, o, address, func(a *actor) (position, error) {
		if first != nil {
			if err := first(a); err != nil {
				return position{}, err
			}
		}
		return a.subscribe(threadID, runID, s)
	})
	if err == nil {
		err = feed.Greet(at.run)
	}
	if err != nil || s == nil {
		return s == nil, err
	}
	if feed.OnlyNew {
		feed.After, feed.OnlyNew = cmp.Or(feed.After, at.through), false
	}
	if err := feed.Replay(ctx, at.through); err != nil {
		return false, err
	}
	if at.ended != nil {
		return true, feed.Deliver(ctx, []view.Event{view.End(at.ended, at.run)})
	}
	for {
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-*o.isolated.Load():
			return false, errIsolated
		case <-s.box.Ready():
		}
		var events []view.Event
		size, last := int64(0), false
		for _, d := range s.box.Take() {
			events, size = append(events, d.events...), size+d.size
			if last, ended = d.last, len(d.events) > 0; last {
				break
			}
		}
		if err := feed.Deliver(ctx, events); err != nil || last {
			return last && ended, err
		}
		s.unread.Add(-size)
	}
}

package owner

import (
	"cmp"
	"context"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/readers"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
)

// following is a caller's wish to hear of a run.
type following struct {
	address  records.Address
	threadID string
	feed     *view.Feed
	// toEnd asks for the run's events, and not only the run.
	toEnd bool
	// first, unless it is nil, runs in the cycle in which the caller subscribes, so that no event is missed.
	first func(*thread.State) error
}

func (o *Owner) follow(ctx context.Context, f *following) error {
	f.feed.Thread = o.options.DB.Thread(f.address)
	if !f.toEnd {
		_, err := o.subscribe(ctx, f, nil)
		return err
	}
	for {
		reader := readers.New(f.feed)
		outcome, err := o.read(ctx, f, reader)
		reader.Close()
		if outcome.RunEnded {
			return err
		}
		o.threads.wake(f.address) // with one reader fewer, the run may be free to leave memory
		if err != nil {
			return err
		}
		f.first = nil
	}
}

// subscribe adds a reader, unless it is nil, and sends the run through the feed.
func (o *Owner) subscribe(ctx context.Context, f *following, reader *readers.Reader) (thread.Position, error) {
	// The work may still be running after this call has given up, so it shares nothing that changes.
	first := f.first
	threadID := f.threadID
	runID := f.feed.RunID
	at, err := get(ctx, o.threads, to(f.address), func(s *thread.State) (thread.Position, error) {
		if first != nil {
			if err := first(s); err != nil {
				return thread.Position{}, err
			}
		}
		return s.Subscribe(threadID, runID, reader)
	})
	if err != nil {
		return at, err
	}
	// The run counts its own memory from here on.
	hold := budget.Of(ctx)
	hold.Bind()
	hold.Release()
	return at, f.feed.Greet(at.Run)
}

// read sends the run's stored events, and then those that come, until it ends or the reader is cut off.
func (o *Owner) read(ctx context.Context, f *following, reader *readers.Reader) (readers.Outcome, error) {
	feed := f.feed
	at, err := o.subscribe(ctx, f, reader)
	if err != nil {
		return readers.Outcome{}, err
	}
	if feed.OnlyNew {
		feed.After = cmp.Or(feed.After, at.Through+uint64(len(at.Preview)))
		feed.OnlyNew = false
	}
	if err := feed.Replay(ctx, at.Through); err != nil {
		return readers.Outcome{}, err
	}
	if err := feed.Deliver(ctx, at.Preview); err != nil {
		return readers.Outcome{}, err
	}
	if at.Ended != nil {
		return readers.Outcome{RunEnded: true}, feed.Deliver(ctx, []view.Event{view.End(at.Ended, at.Run)})
	}
	return reader.Pump(ctx, feed, *o.threads.sendOff.Load(), fleet.ErrIsolated)
}

package coordinator

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	// workPatience is how long SkipAhead waits for tasks at one moment, before it takes them for blocked.
	workPatience = 10 * time.Second
	lookAgainIn  = time.Millisecond
	// quietLooks is how many looks in a row must find nothing to do. Work may be between two parts of the coordinator.
	quietLooks = 2
)

// SkipAhead is for tests, on a mesh of one coordinator. It moves the time that runs go by on, stops at each timer on
// the way, and waits there for the work that comes of it.
func (c *Coordinator) SkipAhead(ctx context.Context, d time.Duration) error {
	if _, err := c.current(ctx); err != nil {
		return err
	}
	db := c.api.Load().db
	goal := db.Skipped() + d
	for {
		next, err := c.catchUp(ctx)
		left := goal - db.Skipped()
		if err != nil || left <= 0 {
			return err
		}
		if !next.IsZero() {
			left = min(left, max(next.Sub(db.Now()), 0))
		}
		db.SkipAhead(left)
	}
}

// catchUp waits until nothing is due and no task is at work. It returns the time of the next timer, or zero if there
// is none or one is stuck.
func (c *Coordinator) catchUp(ctx context.Context) (time.Time, error) {
	a := c.api.Load()
	began := time.Now()
	for quiet := 0; ; {
		o, err := c.current(ctx)
		if err != nil {
			return time.Time{}, err
		}
		wasSending := a.webhooks.IsSending()
		rest, err := o.CatchUp(ctx)
		if err != nil {
			return time.Time{}, err
		}
		isDue := !rest.Until.IsZero() && !rest.Until.After(a.db.Now())
		quiet++
		if isDue || rest.Working || wasSending || a.webhooks.IsSending() {
			quiet = 0
		}
		isStuck := time.Since(began) > workPatience
		if isStuck && isDue {
			return time.Time{}, nil
		}
		if isStuck || quiet == quietLooks {
			return rest.Until, nil
		}
		rpc.Sleep(ctx, lookAgainIn)
	}
}

package simulation

import (
	"context"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// noise is how badly single messages fare. The zero value is a perfect network.
type noise struct {
	// tickets and commits are the chances that one is lost, and again that it is repeated or delayed.
	tickets, commits float64
	// jitter is the most that a hop adds to its usual time.
	jitter time.Duration
}

const usualHop = time.Millisecond

func (w *world) setNoise(n noise) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noise = n
}

type mishap int

const (
	unharmed mishap = iota
	lost
	repeated
	delayed
	// unanswered is for commits: it arrives, and its reply is lost.
	unanswered
	// overtaken is for commits: its sender gives up, and it arrives later all the same.
	overtaken
)

// roll picks one of the mishaps up to worst, each with the chance that the noise gives.
func (w *world) roll(chance *float64, worst mishap) mishap {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.random.Float64() >= *chance*float64(worst) {
		return unharmed
	}
	return 1 + mishap(w.random.IntN(int(worst)))
}

func (w *world) upTo(longest time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Duration(w.random.Int64N(int64(longest) + 1))
}

func (w *world) hop() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return usualHop + time.Duration(w.random.Int64N(int64(w.noise.jitter)+1))
}

// outage holds traffic up for a time.
type outage struct {
	mu    sync.Mutex
	until time.Time
}

func (o *outage) extend(d time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if until := time.Now().Add(d); until.After(o.until) {
		o.until = until
	}
}

func (o *outage) left() time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	return max(0, time.Until(o.until))
}

// awaitEndOf waits until none of the outages is on, and reports false if ctx ended first.
func awaitEndOf(ctx context.Context, outages ...*outage) bool {
	for ctx.Err() == nil {
		var longest time.Duration
		for _, o := range outages {
			longest = max(longest, o.left())
		}
		if longest == 0 {
			return true
		}
		rpc.Sleep(ctx, longest)
	}
	return false
}

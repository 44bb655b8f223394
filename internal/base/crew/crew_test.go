package crew

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
)

// burst runs functions that are all under way at once.
func burst(t *testing.T, c *Crew, count int) {
	t.Helper()
	var started atomic.Int32
	release := make(chan struct{})
	for range count {
		c.Go(func() { started.Add(1); <-release })
	}
	if synctest.Wait(); int(started.Load()) != count {
		t.Fatalf("%d of %d functions started", started.Load(), count)
	}
	close(release)
	c.Wait()
	synctest.Wait()
}

func (c *Crew) resting() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.idle)
}

func TestACrewShrinksToWhatItUses(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		c := New(t.Context())
		burst(t, c, 50)
		burst(t, c, 50)
		if got := c.resting(); got != 50 {
			t.Errorf("two bursts of 50 left %d goroutines", got)
		}
		for range 30 {
			time.Sleep(linger / 7)
			burst(t, c, 3)
		}
		if got := c.resting(); got != 3 {
			t.Errorf("bursts of 3 keep %d goroutines", got)
		}
		time.Sleep(3 * linger)
		if got := c.resting(); got != 0 {
			t.Errorf("an idle crew keeps %d goroutines", got)
		}
	})
}

func TestACrewOutlivesItsContextOnlyWhileItWorks(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		c := New(ctx)
		burst(t, c, 5)
		c.Go(runtime.Goexit)
		cancel()
		burst(t, c, 5)
		if got := c.resting(); got != 0 {
			t.Errorf("%d goroutines are left", got)
		}
	})
}

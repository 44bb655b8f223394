package goroutines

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
func burst(t *testing.T, g *Group, count int) {
	t.Helper()
	var started atomic.Int32
	release := make(chan struct{})
	for range count {
		g.Go(func() {
			started.Add(1)
			<-release
		})
	}
	synctest.Wait()
	if int(started.Load()) != count {
		t.Fatalf("%d of %d functions started", started.Load(), count)
	}
	close(release)
	g.Wait()
	synctest.Wait()
}

func (g *Group) resting() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.idle)
}

func TestAGroupShrinksToWhatItUses(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		g := New(t.Context())
		burst(t, g, 50)
		burst(t, g, 50)
		if got := g.resting(); got != 50 {
			t.Errorf("two bursts of 50 left %d goroutines", got)
		}
		for range 30 {
			time.Sleep(linger / 7)
			burst(t, g, 3)
		}
		if got := g.resting(); got != 3 {
			t.Errorf("bursts of 3 keep %d goroutines", got)
		}
		time.Sleep(3 * linger)
		if got := g.resting(); got != 0 {
			t.Errorf("an idle group keeps %d goroutines", got)
		}
	})
}

func TestAGroupOutlivesItsContextOnlyWhileItWorks(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		g := New(ctx)
		burst(t, g, 5)
		g.Go(runtime.Goexit)
		cancel()
		burst(t, g, 5)
		if got := g.resting(); got != 0 {
			t.Errorf("%d goroutines are left", got)
		}
	})
}

// Package space watches how full the store is, and frees space in it. It deletes only what can be made again or is due
// to expire, and never a thread or a checkpoint that retention would keep.
package space

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	lookEvery = 5 * time.Second
	// timeout bounds one round of freeing.
	timeout = 10 * time.Second
	// restAfterFailing keeps the commits that a full store refuses from each searching it again.
	restAfterFailing = time.Second
)

// Threads is the threads of this coordinator.
type Threads interface {
	// InMemory reports whether a thread has a loop here.
	InMemory(records.Address) bool
	// GiveWay deletes a temporary thread whose run has ended, or prunes another now. It returns when the thread is next
	// to be pruned, in Unix nanoseconds, or 0.
	GiveWay(ctx context.Context, address records.Address) (pruneAt int64, err error)
}

// Keeper is safe for concurrent use.
type Keeper struct {
	DB           *records.DB
	Items        *items.Store
	Threads      Threads
	ReplayWindow time.Duration
	Log          *slog.Logger

	freeing singleflight.Group

	mu    sync.Mutex
	usage Usage
	// failedAt is when a commit was last refused for lack of space, with nothing left to free.
	failedAt time.Time
}

// Run frees space until ctx ends: ahead of need while the store is nearly full, and whenever it refuses a commit.
func (k *Keeper) Run(ctx context.Context) {
	free := func(caller context.Context) bool { return k.freeForCommit(ctx, caller) }
	k.DB.FreeSpace.Store(&free)
	defer k.DB.FreeSpace.Store(nil)
	for running := true; running; running = rpc.Sleep(ctx, lookEvery) {
		k.Inspect(ctx)
		if k.IsTight() {
			k.freeAhead(ctx)
		}
	}
}

// freeAhead spares the events of runs that have just ended, whose readers may still be catching up.
func (k *Keeper) freeAhead(ctx context.Context) {
	for k.Usage().Ratio > freeDownTo {
		freed := k.freeSome(ctx, k.nearlyDue, k.cached)
		if !freed {
			return
		}
		k.Inspect(ctx)
	}
}

// freeForCommit is records.DB.FreeSpace. Callers that come together share a round, which goes on if they leave.
func (k *Keeper) freeForCommit(ctx, caller context.Context) bool {
	round := k.freeing.DoChan("", func() (any, error) {
		k.mu.Lock()
		resting := time.Since(k.failedAt) < restAfterFailing
		k.mu.Unlock()
		if resting {
			return false, nil
		}
		freed := k.freeSome(ctx, k.nearlyDue, k.cached, k.recent)
		if !freed {
			k.mu.Lock()
			k.failedAt = time.Now()
			k.mu.Unlock()
			k.Inspect(ctx)
		}
		return freed, nil
	})
	select {
	case result := <-round:
		return result.Val.(bool)
	case <-caller.Done():
		return false
	}
}

// source frees a bounded amount of one kind, and reports whether there was any.
type source func(context.Context) (freed bool, err error)

// freeSome takes from the first of the sources that has anything.
func (k *Keeper) freeSome(ctx context.Context, sources ...source) (freed bool) {
	round, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, free := range sources {
		freed, err := free(round)
		if err != nil && ctx.Err() == nil {
			k.Log.Warn("space in the store cannot be freed", "error", err)
		}
		if freed || err != nil {
			return freed
		}
	}
	return false
}

// Package sweep does the work that no request brings: taking over the threads of coordinators that have gone, doing
// the jobs that fall due, surveying namespaces, and keeping up with graphs' versions. Whatever fails is tried again
// later.
package sweep

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/versions"
	"github.com/stepmesh/stepmesh/internal/storage/records"
)

const (
	// page is how many entries one sweep takes from a partition, and atOnce how many it works on together.
	page   = 100
	atOnce = 64
	// timeout bounds one sweep.
	timeout = 10 * time.Second
)

// Threads is the threads of this coordinator.
type Threads interface {
	// TakesWork reports whether the coordinator holds its lease, and is not leaving.
	TakesWork() bool
	// Trouble is why the store cannot be written to now, or nil.
	Trouble() error
	// InMemory reports whether a thread has a loop here.
	InMemory(records.Address) bool
	// Adopt takes over a thread that is listed under activeKey, unless this coordinator is too busy.
	Adopt(ctx context.Context, address records.Address, activeKey string)
	// DoWhatIsDue wakes a thread, and returns the time for which it has a job, in Unix nanoseconds, or 0.
	DoWhatIsDue(ctx context.Context, address records.Address) (wakeAt int64, err error)
	// FireTimer wakes a thread, and returns the time for which it had a timer, in Unix nanoseconds, or 0.
	FireTimer(ctx context.Context, address records.Address) (timerAt int64, err error)
	// ApplyRetention brings a thread under the coordinator's defaults.
	ApplyRetention(ctx context.Context, address records.Address) error
}

// Timed is a kind of record that has a timer: a schedule, or a delivery.
type Timed interface {
	// Fire does what is due for a record, and moves its timer. It reports false if the record has no timer for that
	// time, in Unix nanoseconds.
	Fire(ctx context.Context, namespace, id string, at int64) (known bool, err error)
}

// Sweeper sweeps for one lease.
type Sweeper struct {
	DB                    *records.DB
	Versions              *versions.Chooser
	Items                 *items.Store
	Lease                 *lease.Lease
	Fleet                 *fleet.Fleet
	Threads               Threads
	Schedules, Deliveries Timed
	Limits                *limits.Limits
	Log                   *slog.Logger
	// StoreIsTight reports whether the store is too full for writes that can wait.
	StoreIsTight func() bool
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.watchForOrphans(ctx) })
	loops.Go(func() { s.watch(ctx, s.dueJobs()) })
	loops.Go(func() { s.watch(ctx, s.timers()) })
	loops.Go(func() { s.watchVersions(ctx) })
	loops.Go(func() { s.watchNamespaces(ctx) })
	loops.Wait()
}

// each calls do for all, several at a time, and waits for them.
func each[T any](all []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, one := range all {
		group.Go(func() error {
			do(one)
			return nil
		})
	}
	_ = group.Wait()
}

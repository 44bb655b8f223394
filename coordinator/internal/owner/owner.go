// Package owner is a coordinator under one lease. It keeps the table of the threads that have a loop here, admits
// callers' work to them, and hands them over when it stops.
package owner

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/coordinator/internal/space"
	"github.com/stepmesh/stepmesh/coordinator/internal/sweep"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/coordinator/internal/versions"
	"github.com/stepmesh/stepmesh/internal/process/tracing"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// handoverWithin bounds a handover when the store is slow. What is left is taken over instead.
const handoverWithin = 5 * time.Second

// Publisher is the queues. See tickets.Publisher.
type Publisher interface {
	thread.Publisher
	fleet.Queues
}

// Options are all required, except the hooks.
type Options struct {
	DB      *records.DB
	Graphs  *registry.Registry
	Items   *items.Store
	Tickets Publisher
	NATSURL string
	Log     *slog.Logger
	Hooks   thread.Hooks
	Limits  limits.Limits
	Memory  *budget.Budget
	// Catalog must have been read once. DialArbiter is permits.Desk.Dial, for another coordinator.
	Catalog     *permits.Catalog
	DialArbiter func(ctx context.Context, arbiter *pb.Peer) (permits.Trade, error)
	// Schedules and Deliveries get their timers.
	Schedules, Deliveries sweep.Timed
}

// Owner is safe for concurrent use.
type Owner struct {
	// Fleet is the workers that are connected.
	Fleet    *fleet.Fleet
	Versions *versions.Chooser
	Space    *space.Keeper
	Arbiter  *permits.Arbiter

	options  Options
	lease    *lease.Lease
	services *thread.Services
	threads  *table
	lookups  lookups
	sweeper  *sweep.Sweeper
	// stop ends services.Ctx.
	stop context.CancelFunc
}

// New returns an owner for a lease that has been renewed once.
func New(options Options, held *lease.Lease) *Owner {
	ctx, stop := context.WithCancel(context.Background())
	o := &Owner{
		Fleet:   fleet.New(),
		options: options,
		lease:   held,
		lookups: lookups{items: options.Items, graphs: options.Graphs},
		stop:    stop,
	}
	o.Versions = &versions.Chooser{
		Registry:     options.Graphs,
		Fleet:        o.Fleet,
		ReachableFor: held.ValidFor,
		Grace:        options.Limits.Grace,
	}
	o.services = &thread.Services{
		Ctx:     ctx,
		DB:      options.DB,
		Lease:   held,
		Fleet:   o.Fleet,
		Tickets: options.Tickets,
		LookUp:  o.lookups.answer,
		Hooks:   options.Hooks,
		Log:     options.Log,
		Tracer:  tracing.Tracer(),
		Limits:  &o.options.Limits,
		Memory:  options.Memory,
		Drafts:  draft.Config{Graphs: thread.Patient(o.Versions), Limits: &o.options.Limits, Random: rand.Uint64},
	}
	o.threads = newTable(o.services)
	o.Space = &space.Keeper{
		DB:           options.DB,
		Items:        options.Items,
		Threads:      o.threads,
		ReplayWindow: options.Limits.ReplayWindow,
		Log:          options.Log,
	}
	o.setUpPermits()
	o.sweeper = &sweep.Sweeper{
		DB:         options.DB,
		Versions:   o.Versions,
		Items:      options.Items,
		Lease:      held,
		Fleet:      o.Fleet,
		Threads:    o.threads,
		Schedules:  options.Schedules,
		Deliveries: options.Deliveries,
		Limits:     o.services.Limits,
		Log:        options.Log,

		StoreIsTight: o.Space.IsTight,
	}
	return o
}

// Run works until ctx ends, and then hands its threads over; or until the lease is lost, and then drops them and
// returns lease.ErrLost.
func (o *Owner) Run(ctx context.Context) error {
	defer o.stop()
	stopBackground := o.startBackground()
	keeping, stopKeeping := context.WithCancel(o.services.Ctx)
	defer stopKeeping()
	kept := make(chan error, 1)
	go func() { kept <- o.lease.Keep(keeping) }()

	select {
	case lost := <-kept:
		o.stop()
		stopBackground()
		o.threads.leave()
		return lost
	case <-ctx.Done():
	}
	deadline := time.AfterFunc(handoverWithin, o.stop)
	defer deadline.Stop()
	stopBackground()
	o.threads.leave()
	stopKeeping()
	lost := <-kept
	o.lease.Surrender(o.services.Ctx)
	return lost
}

// startBackground starts the work that no request brings. The function that it returns stops that, and waits for it.
func (o *Owner) startBackground() (stop func()) {
	options := o.options
	ctx, cancel := context.WithCancel(o.services.Ctx)
	var running sync.WaitGroup
	running.Go(func() { o.sweeper.Run(ctx) })
	running.Go(func() { options.Catalog.Run(ctx) })
	running.Go(func() { o.services.Permits.Run(ctx) })
	running.Go(func() { o.Arbiter.Run(ctx) })
	running.Go(func() { o.Space.Run(ctx) })
	running.Go(func() { o.Fleet.KeepQueues(ctx, options.Tickets, options.Log, o.threads.republish) })
	running.Go(func() { o.watchIsolation(ctx) })
	running.Go(func() { o.logOutages(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Abort stops the owner as a crash would, leaving its threads to be taken over.
func (o *Owner) Abort() { o.stop() }

// Work serves a worker's stream until it breaks, the worker goes silent, or the owner stops.
func (o *Owner) Work(stream fleet.Stream) error {
	return o.Fleet.Serve(stream, &fleet.Host{
		Threads: o.threads,
		Lease:   o.lease,
		Stopped: o.services.Ctx,
		Refusal: o.threads.refusal,
		NATSURL: o.options.NATSURL,
		Limits:  o.services.Limits,
	})
}

// Package owner is a coordinator's logic under one lease. Each thread that needs work has an
// actor: a goroutine that takes whatever jobs are ready, commits their writes as one guarded
// batch, and only then answers anyone. A thread that needs no work has none.
package owner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/internal/base/goroutines"
	"github.com/stepmesh/stepmesh/internal/process/tracing"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// handoverWithin bounds a handover when the store is slow. What is left is taken over instead.
const handoverWithin = 5 * time.Second

// Publisher is the queues. See tickets.Publisher.
type Publisher interface {
	Publish(subject string, ticket *pb.Ticket)
	Ensure(ctx context.Context, queues []tickets.Queue) (lost bool, err error)
	Reconnected() <-chan struct{}
}

// Options are all required, except those that coordinator.Config leaves at zero.
type Options struct {
	DB      *records.DB
	Graphs  *registry.Registry
	Items   *items.Store
	Tickets Publisher
	NATSURL string
	Log     *slog.Logger
	// RunEnded, unless it is nil, tells the workers of some graphs. It must not block.
	RunEnded func(namespace string, graphs []string, ended *pb.RunEnded)
	// StageEnded, unless it is nil, tells one worker of a graph. It must not block.
	StageEnded func(namespace, graph string, stage *pb.Stage)

	Grace, ReplayWindow, ThreadTTL, RetireAfter time.Duration
	KeepCheckpoints                             uint32
	MaxBytes, MaxFanOut, MaxQueuedRuns          int
	MaxActiveThreads, MaxActiveBytes            int
}

// Owner is safe for concurrent use.
type Owner struct {
	Options
	lease *lease.Lease
	// tracer is nil unless runs are traced.
	tracer trace.Tracer
	// ctx ends when the owner must stop touching the store.
	ctx  context.Context
	stop context.CancelFunc
	// busy runs the actors.
	busy    *goroutines.Group
	leaving atomic.Bool
	// heldBytes is the size of the requests and states in memory.
	heldBytes atomic.Int64
	// stalled counts the actors whose commits are failing, and trouble is the latest reason.
	stalled atomic.Int32
	trouble atomic.Pointer[pb.Error]
	// isolated is closed, and replaced, to send waiting callers off.
	isolated atomic.Pointer[chan struct{}]

	mu     sync.Mutex
	actors map[records.Address]*actor
	urgent map[records.Address]int
	fleet
}

// New returns an owner for a lease that has been renewed once.
func New(options Options, held *lease.Lease) *Owner {
	o := &Owner{Options: options, lease: held, actors: map[records.Address]*actor{}}
	o.queues, o.unbuilt = map[tickets.Queue]*queue{}, make(chan struct{}, 1)
	o.ctx, o.stop = context.WithCancel(context.Background())
	o.busy, o.urgent = goroutines.New(o.ctx), map[records.Address]int{}
	o.tracer = tracing.Tracer()
	o.isolated.Store(new(make(chan struct{})))
	return o
}

// Run works until ctx ends, and then hands its threads over; or until the lease is lost, and then
// drops them and returns lease.ErrLost.
func (o *Owner) Run(ctx context.Context) error {
	chores, stopChores := context.WithCancel(o.ctx)
	var working sync.WaitGroup
	working.Go(func() { o.sweep(chores) })
	working.Go(func() { o.keepQueues(chores) })
	working.Go(func() { o.watchIsolation(chores) })
	working.Go(func() { o.logOutages(chores) })
	keeping, stopKeeping := context.WithCancel(o.ctx)
	lost := make(chan error, 1)
	go func() { lost <- o.lease.Keep(keeping); close(lost) }()

	var err error
	select {
	case err = <-lost:
		o.stop()
	case <-ctx.Done():
		defer time.AfterFunc(handoverWithin, o.stop).Stop()
	}
	stopChores()
	working.Wait()
	o.mu.Lock()
	o.leaving.Store(true)
	o.mu.Unlock()
	o.broadcast(func(*actor) {})
	o.busy.Wait()
	stopKeeping()
	if err == nil {
		err = <-lost
		o.lease.Surrender(o.ctx)
	}
	o.stop()
	return err
}

// isolationGraces is how many grace periods callers wait here while the store is away. After that
// they are sent off, since it may be away only for this coordinator.
const isolationGraces = 4

var errIsolated = fault.New(fault.Unavailable, "the coordinator cannot reach the store; runs go on when it is back")

func (o *Owner) watchIsolation(ctx context.Context) {
	for away := 0; rpc.Sleep(ctx, o.Grace); {
		if away++; o.lease.Valid() {
			away = 0
		}
		if away >= isolationGraces {
			close(*o.isolated.Swap(new(make(chan struct{}))))
		}
	}
}

// Abort stops the owner as a crash would, leaving its threads to be taken over.
func (o *Owner) Abort() { o.stop() }

// Trouble returns why the store cannot be written to now, or nil.
func (o *Owner) Trouble() error {
	if o.stalled.Load() > 0 {
		return fault.From(o.trouble.Load())
	}
	return o.lease.Trouble()
}

// Ready reports whether the owner takes work.
func (o *Owner) Ready() bool { return o.lease.Valid() && !o.leaving.Load() }

// Others lists the other live coordinators.
func (o *Owner) Others() []*pb.Peer {
	return slices.DeleteFunc(slices.Clone(o.lease.Peers()), func(p *pb.Peer) bool { return p.GetId() == o.lease.ID })
}

// Members returns this coordinator's id, and lists every live one.
func (o *Owner) Members() (ownID string, all []*pb.Peer) { return o.lease.ID, o.lease.Peers() }

// Moved means that another coordinator owns the thread.
type Moved struct{ Peer *pb.Peer }

func (m *Moved) Error() string {
	return "the thread is owned by the coordinator at " + m.Peer.GetAddress()
}

var (
	// errAgain means that the actor's memory was out of date, and the call should be made again.
	errAgain   = errors.New("the thread has changed")
	errLeaving = fault.Leaving()
)

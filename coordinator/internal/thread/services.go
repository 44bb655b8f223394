package thread

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Services is what all the threads under one lease share.
type Services struct {
	// Ctx ends when the threads must stop touching the store.
	Ctx     context.Context
	DB      *records.DB
	Lease   *lease.Lease
	Fleet   *fleet.Fleet
	Tickets Publisher
	Permits *permits.Desk
	// LookUp answers a worker's request for what is no part of its thread. It gives nil if ctx ends first.
	LookUp func(ctx context.Context, namespace string, request *pb.Request) *pb.Reply
	Hooks  Hooks
	Log    *slog.Logger
	// Tracer is nil unless runs are traced.
	Tracer trace.Tracer

	Limits *limits.Limits
	Memory *budget.Budget
	Drafts draft.Config

	Status Status
}

// Publisher sends tickets. It never blocks, and may lose them. See tickets.Publisher.
type Publisher interface {
	Publish(subject string, ticket *pb.Ticket)
}

// Hooks tell others what has happened. None may block, and any may be nil.
type Hooks struct {
	// RunsChanged tells every coordinator that a thread's run has begun or ended.
	RunsChanged func(records.Address)
	// RunEnded tells the workers of some graphs.
	RunEnded func(namespace string, graphs []string, ended *pb.RunEnded)
	// StageEnded tells one worker of a graph.
	StageEnded func(namespace, graph string, stage *pb.Stage)
}

// Status is how the threads are doing as a whole. It is safe for concurrent use.
type Status struct {
	// Leaving is set once the threads are to be handed over.
	Leaving atomic.Bool
	// stalled counts the threads whose commits are failing, and trouble is the latest reason.
	stalled atomic.Int32
	trouble atomic.Pointer[pb.Error]
}

// Stalled counts the commits that are waiting for the store.
func (s *Status) Stalled() int { return int(s.stalled.Load()) }

// Trouble is why commits are waiting for the store, or nil if none is.
func (s *Status) Trouble() error {
	if s.Stalled() == 0 {
		return nil
	}
	return fault.From(s.trouble.Load())
}

// TakesWork reports whether threads may be started, and tasks given out.
func (s *Services) TakesWork() bool { return s.Lease.Valid() && !s.Status.Leaving.Load() }

// mesh is a [machine.Mesh].
type mesh struct{ services *Services }

func (m mesh) Workers(queue queues.Queue) int { return m.services.Fleet.Workers(queue) }

func (m mesh) Holdups(queue queues.Queue) machine.Holdups { return m.services.Fleet.Holdups(queue) }

func (m mesh) Limits(namespace string) []*pb.Limit { return m.services.Permits.Catalog.Of(namespace) }

func (m mesh) Slots(namespace, pool string) int { return m.services.Fleet.Slots(namespace, pool) }

func (m mesh) ReachableFor() time.Duration { return m.services.Lease.ValidFor() }

// Moved means that another coordinator owns the thread.
type Moved struct{ Peer *pb.Peer }

func (m *Moved) Error() string {
	return "the thread is owned by the coordinator at " + m.Peer.GetAddress()
}

// errAgain means that the thread's memory was out of date, and a request should be made again.
var errAgain = errors.New("the thread has changed")

package simulation

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxBytes = 1 << 20
	// anyAddress stands for whichever coordinator is listening.
	anyAddress = ""
)

// coordinator is one process. Its ctx ends when it crashes or exits.
type coordinator struct {
	address     string
	ctx         context.Context
	crash, stop context.CancelFunc
	graphs      *registry.Registry
	owner       atomic.Pointer[owner.Owner]
	// frozen holds up all of its traffic, and storeless fails only its calls to the store.
	frozen, storeless outage
}

func (c *coordinator) alive() bool { return c.ctx.Err() == nil }

func (w *world) startCoordinator(address string) {
	c := &coordinator{address: address}
	c.ctx, c.crash = context.WithCancel(w.ctx)
	var running context.Context
	running, c.stop = context.WithCancel(c.ctx)
	db := records.NewDB(storeLink{w.memory, w, c})
	c.graphs = registry.New(db)
	options := owner.Options{
		DB: db, Graphs: c.graphs, Tickets: publisher{w, c}, NATSURL: "memory", Log: w.logger(address),
		Limits: limits.Limits{
			Grace: grace, ReplayWindow: time.Hour, MaxBytes: maxBytes, MaxFanOut: 100,
			MaxQueuedRuns: 10, MaxActiveThreads: 100,
		},
		Memory: budget.New(1 << 30), Catalog: permits.NewCatalog(db),
	}
	w.mu.Lock()
	w.coordinators = append(w.coordinators, c)
	w.mu.Unlock()
	w.goroutines.Go(func() {
		defer c.crash()
		for running.Err() == nil {
			held := lease.New(db, "host", address, leaseTime)
			if err := acquire(running, held); err != nil {
				continue
			}
			o := owner.New(options, held)
			context.AfterFunc(c.ctx, o.Abort)
			c.owner.Store(o)
			w.notef("%s holds lease %s", address, held.ID)
			err := o.Run(running)
			w.notef("%s has ended lease %s: %v", address, held.ID, err)
			c.owner.Store(nil)
		}
	})
}

// acquire renews a new lease until that succeeds, the lease is lost, or ctx ends.
func acquire(ctx context.Context, held *lease.Lease) error {
	return retry(ctx, func() error {
		err := held.Renew(ctx)
		if errors.Is(err, lease.ErrLost) {
			return backoff.Permanent(err)
		}
		return err
	})
}

// coordinatorAt returns the one that listens on an address, or nil. For anyAddress it picks one at random.
func (w *world) coordinatorAt(address string) *coordinator {
	if address == anyAddress {
		return pick(w, &w.coordinators)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.coordinators {
		if c.address == address && c.alive() {
			return c
		}
	}
	return nil
}

// addressInTurn goes round the coordinators that listen, as gRPC does.
func (w *world) addressInTurn(turn int) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	listening := slices.DeleteFunc(slices.Clone(w.coordinators), func(c *coordinator) bool { return !c.alive() })
	if len(listening) == 0 {
		return anyAddress
	}
	return listening[turn%len(listening)].address
}

// RegisterGraph implements worker.Registrar.
func (c *coordinator) RegisterGraph(
	ctx context.Context,
	request *pb.RegisterGraphRequest,
	_ ...grpc.CallOption,
) (*pb.RegisterGraphResponse, error) {
	g, err := c.graphs.Register(ctx, namespace, request.GetSpec(), registry.Deployed)
	if err != nil {
		return nil, err
	}
	return &pb.RegisterGraphResponse{Version: g.Version}, nil
}

// RegisterTools implements worker.Registrar.
func (c *coordinator) RegisterTools(
	ctx context.Context,
	request *pb.RegisterToolsRequest,
	_ ...grpc.CallOption,
) (*pb.RegisterToolsResponse, error) {
	return &pb.RegisterToolsResponse{}, c.graphs.RegisterTools(ctx, namespace, request.GetTools())
}

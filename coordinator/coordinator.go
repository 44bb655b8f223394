// Package coordinator is the service that owns runs: it commits each superstep, dispatches the
// next, and serves the client API. Run any number of them; any one answers any call.
package coordinator

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/base/lru"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/storage/kv/remotekv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	retryIn = 50 * time.Millisecond
	// farewell is how long calls get to end after the handover. Clients repeat those that do not.
	farewell = 200 * time.Millisecond
)

// Coordinator is one coordinator.
type Coordinator struct {
	config Config
	keys   *access.Keys
	local  net.Listener
	hooks  *hooks.Hub
	// guests are the services that RegisterService has added.
	guests []guestService
	// owner is nil while the coordinator has no lease.
	owner   atomic.Pointer[owner.Owner]
	tickets atomic.Pointer[tickets.Publisher]
}

type guestService struct {
	description *grpc.ServiceDesc
	handler     any
}

// New checks the configuration. Nothing connects until Serve.
func New(config Config) (*Coordinator, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	keys, err := access.UseOrLoad(config.Keys, config.Security, config.Logger)
	if err != nil {
		return nil, err
	}
	c := &Coordinator{config: config, keys: keys, local: rpc.ListenInProcess(), hooks: hooks.NewHub(config.Logger)}
	return c, nil
}

// Config returns the configuration, with its defaults filled in.
func (c *Coordinator) Config() Config { return c.config }

// LocalAddress is an address at which clients and workers in this process reach the coordinator
// without a socket. They need tokens there as they do anywhere, but no TLS.
func (c *Coordinator) LocalAddress() string { return c.local.Addr().String() }

// RegisterService makes the coordinator's port serve a further gRPC service, such as a gateway. Call
// it before Serve. If there is an auth file, only the methods of Stepmesh's own services are let in.
func (c *Coordinator) RegisterService(description *grpc.ServiceDesc, handler any) {
	c.guests = append(c.guests, guestService{description, handler})
}

// Ready reports whether the coordinator can reach the store and NATS, and takes work.
func (c *Coordinator) Ready() bool {
	o := c.owner.Load()
	return o != nil && o.Ready() && c.tickets.Load().Connected()
}

// Serve works until ctx ends, waiting for the store and NATS whenever they are away. Then it
// hands its threads to other coordinators, and closes the listener. Call it once.
func (c *Coordinator) Serve(ctx context.Context, listener net.Listener) error {
	config := c.config
	defer func() { _, _ = listener.Close(), c.local.Close() }()
	if err := c.keys.Admit(listener); err != nil {
		return err
	}
	store, err := c.dialStore()
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	// The lease has a connection of its own, so that no backlog of commits can make it lapse.
	leaseStore, err := c.dialStore()
	if err != nil {
		return err
	}
	defer func() { _ = leaseStore.Close() }()
	nats := tickets.Server{URL: config.NATS, CredsFile: config.NATSCredsFile, CAFile: config.NATSCAFile, CertFile: config.NATSCertFile, KeyFile: config.NATSKeyFile}
	publisher, err := tickets.NewPublisher(nats, config.Logger)
	if err != nil {
		return err
	}
	defer publisher.Close()
	c.tickets.Store(publisher)

	db := records.NewDB(store)
	c.hooks.Projects.Open(db)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a := &api{c: c, db: db, graphs: registry.New(db), stopping: ctx, peers: peers{keys: c.keys}, defaultShapes: lru.New[graphKey, defaultShape](4 * maxSpecBytes)}
	a.items = items.New(items.Options{DB: db, MaxBytes: config.MaxBytes, Hooks: c.hooks, Log: config.Logger})
	defer a.peers.close()
	server := c.keys.NewServer(2*config.MaxBytes+rpc.BatchBytes, grpc.ChainUnaryInterceptor(a.guardCall), grpc.ChainStreamInterceptor(a.guardStream))
	pb.RegisterCoordinatorServiceServer(server, a)
	pb.RegisterWorkerServiceServer(server, a)
	pb.RegisterHookServiceServer(server, a)
	for _, guest := range c.guests {
		server.RegisterService(guest.description, guest.handler)
	}
	var running sync.WaitGroup
	running.Go(func() { err = server.Serve(listener); stop() })
	running.Go(func() { _ = server.Serve(c.local) }) // it ends only with the server
	running.Go(func() {
		for rpc.Sleep(ctx, retryIn) {
			server.SetReady(c.Ready())
		}
		server.SetReady(false)
	})
	running.Go(func() { a.forgetDepartedPeers(ctx, config.Lease/2) })
	running.Go(func() { c.hooks.Run(ctx) })

	c.own(ctx, records.NewDB(leaseStore), cmp.Or(config.Advertise, reachable(listener.Addr())), owner.Options{
		DB: db, Graphs: a.graphs, Tickets: publisher, NATSURL: cmp.Or(config.AdvertiseNATS, nats.PublicURL()), Log: config.Logger,
		RunEnded: c.hooks.RunEnded, StageEnded: c.hooks.StageEnded,
		Grace: config.Grace, ReplayWindow: config.ReplayWindow, ThreadTTL: config.ThreadTTL, RetireAfter: config.RetireAfter,
		KeepCheckpoints: config.KeepCheckpoints, MaxBytes: config.MaxBytes, MaxFanOut: config.MaxFanOut,
		MaxQueuedRuns: config.MaxQueuedRuns, MaxActiveThreads: config.MaxActiveThreads, MaxActiveBytes: config.MaxActiveBytes,
		Items: a.items,
	})
	server.Shutdown(farewell)
	running.Wait()
	if errors.Is(err, grpc.ErrServerStopped) {
		return nil
	}
	return err
}

func (c *Coordinator) dialStore() (*remotekv.Store, error) {
	store, err := remotekv.Dial(c.config.Checkpoints, c.keys.DialOptions()...)
	if err != nil {
		return nil, setting.Errorf("%s: %w", named("Checkpoints", "--checkpoints"), err)
	}
	return store, nil
}

// own holds one lease after another until ctx ends.
func (c *Coordinator) own(ctx context.Context, leases *records.DB, address string, options owner.Options) {
	log := c.config.Logger
	host, _ := os.Hostname() // it only tells apart coordinators that advertise the same address
	for ctx.Err() == nil {
		held := lease.New(leases, host, address, c.config.Lease)
		err := held.Renew(ctx)
		for tries := 1; err != nil && !errors.Is(err, lease.ErrLost) && rpc.Sleep(ctx, retryIn); tries++ {
			if err = held.Renew(ctx); err != nil && tries%200 == 10 {
				log.Warn("waiting for the store", "checkpoints", c.config.Checkpoints, "error", err)
			}
		}
		if err != nil {
			continue
		}
		o := owner.New(options, held)
		c.owner.Store(o)
		log.Info("coordinator is ready", "address", address, "id", held.ID)
		if err := o.Run(ctx); err != nil {
			log.Warn("other coordinators have taken this one's threads", "error", err)
		}
		c.owner.Store(nil)
	}
}

// current returns the owner, giving one that is about to start a moment.
func (c *Coordinator) current(ctx context.Context) (*owner.Owner, error) {
	for range 10 {
		if o := c.owner.Load(); o != nil {
			return o, nil
		}
		if !rpc.Sleep(ctx, retryIn) {
			break
		}
	}
	return nil, fault.New(fault.Unavailable, "the coordinator is not ready: it is waiting for the store")
}

// reachable puts the host's own address in place of a wildcard.
func reachable(listening net.Addr) string {
	tcp, ok := listening.(*net.TCPAddr)
	if !ok || !tcp.IP.IsUnspecified() {
		return listening.String()
	}
	own := net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: tcp.Port}
	addresses, _ := net.InterfaceAddrs() // without any, loopback is all there is
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && (own.IP.IsLoopback() || own.IP.To4() == nil && network.IP.To4() != nil) {
			own.IP = network.IP
		}
	}
	return own.String()
}

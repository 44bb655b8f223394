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

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/storage/kv/remotekv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// retryIn is the pause before a coordinator tries something again, or looks at it again.
const retryIn = 50 * time.Millisecond

// shutdownPatience is how long calls get to end after the handover. Clients repeat those that do not.
const shutdownPatience = 200 * time.Millisecond

// connectionAge is how long a client stays with one coordinator, behind an address that stands for several.
const connectionAge = time.Minute

// Coordinator is one coordinator.
type Coordinator struct {
	config Config
	keys   *access.Keys
	local  net.Listener
	hooks  *hooks.Hub
	memory *budget.Budget
	news   tickets.News
	// guests are the services that RegisterService has added.
	guests []guestService
	// owner is nil while the coordinator has no lease.
	owner   atomic.Pointer[owner.Owner]
	tickets atomic.Pointer[tickets.Publisher]
	// api is nil until Serve.
	api atomic.Pointer[api]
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
	return &Coordinator{
		config: config,
		keys:   keys,
		local:  rpc.ListenInProcess(),
		hooks:  hooks.NewHub(config.Logger),
		memory: budget.New(config.MaxActiveBytes),
	}, nil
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
	defer listener.Close()
	defer c.local.Close()
	if err := c.keys.Admit(listener); err != nil {
		return err
	}
	store, err := c.dialStore()
	if err != nil {
		return err
	}
	defer store.Close()
	// The lease has a connection of its own, so that no backlog of commits can make it lapse.
	leaseStore, err := c.dialStore()
	if err != nil {
		return err
	}
	defer leaseStore.Close()
	publisher, err := tickets.NewPublisher(c.config.natsServer(), c.config.Logger)
	if err != nil {
		return err
	}
	defer publisher.Close()
	c.tickets.Store(publisher)

	db := records.NewDB(store)
	c.hooks.Projects.Open(db)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a := newAPI(ctx, c, db)
	defer a.peers.close()
	defer a.webhooks.Close()
	c.api.Store(a)
	server := c.newServer(a)

	var running sync.WaitGroup
	var serveErr error
	running.Go(func() {
		serveErr = server.Serve(listener)
		stop()
	})
	running.Go(func() { _ = server.Serve(c.local) }) // it ends only with the server
	running.Go(func() { c.reportReadiness(ctx, server) })
	running.Go(func() { a.forgetDepartedPeers(ctx, c.config.Lease/2) })
	running.Go(func() { c.hooks.Run(ctx) })
	running.Go(func() { publisher.Hear(ctx, &c.news, db.HasOlderReaders.Load) })

	options := owner.Options{
		DB:      db,
		Graphs:  a.graphs,
		Items:   a.items,
		Tickets: publisher,
		NATSURL: cmp.Or(c.config.AdvertiseNATS, c.config.natsServer().PublicURL()),
		Log:     c.config.Logger,
		Hooks: thread.Hooks{
			RunsChanged: func(address records.Address) { publisher.Announce(&c.news, topicOf(address)) },
			RunEnded:    c.hooks.RunEnded,
			StageEnded:  c.hooks.StageEnded,
		},
		Limits: c.config.limits(),
		Memory: c.memory,

		Catalog:     a.limits,
		DialArbiter: a.dialArbiter,
		Schedules:   a.schedules,
		Deliveries:  a.webhooks,
	}
	address := cmp.Or(c.config.Advertise, reachable(listener.Addr()))
	c.own(ctx, db.Through(leaseStore), address, options)

	server.Shutdown(shutdownPatience)
	running.Wait()
	if errors.Is(serveErr, grpc.ErrServerStopped) {
		return nil
	}
	return serveErr
}

func (c *Coordinator) newServer(a *api) *rpc.Server {
	maxReceive := 2*c.config.MaxBytes + rpc.BatchBytes
	connections := rpc.RenewConnections(connectionAge)
	if len(c.guests) > 0 {
		connections = rpc.WatchPeers() // a gateway needs it, and is a guest only in a mesh of one process
	}
	server := c.keys.NewServer(maxReceive, connections,
		grpc.ChainUnaryInterceptor(a.guardCall, a.meterCall),
		// gRPC runs an interceptor that is not chained before those that are.
		grpc.StreamInterceptor(a.gateStream), grpc.ChainStreamInterceptor(a.guardStream, a.meterStream))
	server.RegisterService(a.gate.Before(&pb.CoordinatorService_ServiceDesc), a)
	pb.RegisterWorkerServiceServer(server, a)
	pb.RegisterHookServiceServer(server, a)
	pb.RegisterPermitServiceServer(server, a)
	for _, guest := range c.guests {
		server.RegisterService(guest.description, guest.handler)
	}
	return server
}

// reportReadiness keeps the server's health checks up to date until ctx ends.
func (c *Coordinator) reportReadiness(ctx context.Context, server *rpc.Server) {
	for rpc.Sleep(ctx, retryIn) {
		server.SetReady(c.Ready())
	}
	server.SetReady(false)
}

func (c *Coordinator) dialStore() (*remotekv.Store, error) {
	store, err := remotekv.Dial(c.config.Checkpoints, c.keys.DialOptions()...)
	if err != nil {
		return nil, setting.Errorf("%s: %w", configTags.Name("Checkpoints"), err)
	}
	return store, nil
}

// own holds one lease after another until ctx ends.
func (c *Coordinator) own(ctx context.Context, leases *records.DB, address string, options owner.Options) {
	log := c.config.Logger
	host, _ := os.Hostname() // it only tells apart coordinators that advertise the same address
	for ctx.Err() == nil {
		held := lease.New(leases, host, address, c.config.Lease)
		held.SetRetention(options.Limits.Retention())
		if err := c.acquire(ctx, held, options.Catalog); err != nil {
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

// acquire reads the limits, and renews a new lease for the first time. It waits for the store, and fails
// only if the lease has been revoked or ctx has ended.
func (c *Coordinator) acquire(ctx context.Context, held *lease.Lease, limits *permits.Catalog) error {
	// That is after about half a second, and then every ten seconds.
	const warnAfterRetries, warnEvery = 10, 200
	retries := 0
	return rpc.Retry(ctx, backoff.NewConstantBackOff(retryIn), func() error {
		err := limits.Read(ctx)
		if err == nil {
			err = held.Renew(ctx)
		}
		if errors.Is(err, lease.ErrLost) {
			return backoff.Permanent(err)
		}
		if err != nil && retries%warnEvery == warnAfterRetries {
			c.config.Logger.Warn("waiting for the store", "checkpoints", c.config.Checkpoints, "error", err)
		}
		retries++
		return err
	})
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
		network, ok := address.(*net.IPNet)
		if !ok || !network.IP.IsGlobalUnicast() {
			continue
		}
		// The first IPv4 address is best, and then the first IPv6 one.
		firstIPv4 := own.IP.To4() == nil && network.IP.To4() != nil
		if own.IP.IsLoopback() || firstIPv4 {
			own.IP = network.IP
		}
	}
	return own.String()
}

// Package gateway serves gateway.proto. For each worker that connects, it runs the Go worker's
// runtime in that worker's name, and passes tasks down the stream instead of running them.
package gateway

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	"github.com/stepmesh/stepmesh/internal/worker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Config describes a gateway.
type Config struct {
	// Address is a coordinator's, or several separated by commas.
	Address string
	// NATS has an empty URL to use the one that the coordinators give.
	NATS tickets.Server
	// Keys secure the connections to the coordinators. Each worker's calls carry its own token.
	Keys *access.Keys
	Log  *slog.Logger
	// MemoryBytes is for tasks and caches. The default is [budget.Default].
	MemoryBytes int
}

// Gateway holds what its workers' streams share.
type Gateway struct {
	pb.UnsafeGatewayServiceServer
	config Config
	link   *worker.Link
	memory *memory
	// leaving ends when the gateway is told to stop.
	leaving context.Context
	leave   context.CancelFunc

	mu      sync.Mutex
	pullers map[string]*sharedPuller
}

// New returns a gateway, which connects when its first worker does.
func New(config Config) (*Gateway, error) {
	link, err := worker.Dial(config.Keys.WithoutToken(), config.Address)
	if err != nil {
		return nil, fmt.Errorf("address %q: %w", config.Address, err)
	}
	g := &Gateway{config: config, link: link, pullers: map[string]*sharedPuller{}}
	g.memory = newMemory(cmp.Or(config.MemoryBytes, budget.Default()))
	g.leaving, g.leave = context.WithCancel(context.Background())
	return g, nil
}

// Register adds the gateway to a server.
func (g *Gateway) Register(server grpc.ServiceRegistrar) { pb.RegisterGatewayServiceServer(server, g) }

// Ready reports whether the gateway takes workers, and a coordinator is ready for them.
func (g *Gateway) Ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// An error is not SERVING either.
	health, _ := healthpb.NewHealthClient(g.link.Seed).Check(ctx, &healthpb.HealthCheckRequest{})
	return g.leaving.Err() == nil && health.GetStatus() == healthpb.HealthCheckResponse_SERVING
}

// Leave ends the streams of workers that can reattach elsewhere, and the others once they have
// finished their tasks.
func (g *Gateway) Leave() { g.leave() }

// Close frees what is left once the server has stopped.
func (g *Gateway) Close() {
	g.leave()
	_ = g.link.Seed.Close()
}

// sharedPuller is one connection to NATS, which lasts while any worker uses it.
type sharedPuller struct {
	*tickets.Puller
	g     *Gateway
	url   string
	users int
}

func (g *Gateway) puller(advertised string) (worker.Puller, error) {
	server := g.config.NATS
	server.URL = cmp.Or(server.URL, advertised)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pullers[server.URL] == nil {
		puller, err := tickets.NewPuller(server, g.config.Log)
		if err != nil {
			return nil, err
		}
		g.pullers[server.URL] = &sharedPuller{Puller: puller, g: g, url: server.URL}
	}
	g.pullers[server.URL].users++
	return g.pullers[server.URL], nil
}

func (p *sharedPuller) Close() {
	p.g.mu.Lock()
	defer p.g.mu.Unlock()
	p.users--
	if p.users == 0 {
		delete(p.g.pullers, p.url)
		p.Puller.Close()
	}
}

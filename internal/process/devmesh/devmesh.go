// Package devmesh runs the mesh's services in one process, for `stepmesh dev` and for tests. They
// are the same services, and talk to each other by gRPC as they do when deployed apart.
package devmesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	"github.com/stepmesh/stepmesh/internal/worker/gateway"
	"github.com/stepmesh/stepmesh/security"
)

// loopback is where a developer's receiver of webhooks is.
var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

// Config describes a mesh.
type Config struct {
	// Listener is the coordinator's. The default is on a free loopback port.
	Listener net.Listener
	// DataDir holds the embedded store and NATS's files. It is required.
	DataDir string
	// Store uses the embedded store unless it names a Redis or a PostgreSQL.
	Store checkpointsvc.Config
	// Coordinator uses an embedded NATS unless it names one.
	Coordinator coordinator.Config
	Logger      *slog.Logger
}

// Mesh is a running mesh.
type Mesh struct {
	// Address is where the coordinator listens, and LocalAddress reaches it without a socket.
	Address, LocalAddress string
	// Keys are the coordinator's. A client that has them ignores the environment's tokens and TLS.
	Keys        *security.Keys
	Coordinator *coordinator.Coordinator
	// stops runs in reverse order.
	stops []func() error
}

// Start returns once the services listen. They may still be waiting for an outside store or NATS.
func Start(config Config) (_ *Mesh, err error) {
	m := &Mesh{}
	defer func() {
		if err != nil {
			_ = m.Stop() // the first error says more
		}
	}()
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Store.Logger = config.Logger
	config.Coordinator.Logger = config.Logger
	config.Coordinator.WebhookNetworks = slices.Concat(config.Coordinator.WebhookNetworks, loopback)
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return nil, setting.Errorf("%s: %w", setting.Name{InGo: "DataDir", Flag: "--data"}, err)
	}
	if config.Store.Redis == "" && config.Store.Postgres == "" {
		config.Store.DataDir = config.DataDir
	}
	store, err := checkpointsvc.New(config.Store)
	if err != nil {
		return nil, err
	}
	// Nobody else can reach it there, so it needs no token.
	config.Coordinator.Checkpoints = m.serve(store, rpc.ListenInProcess())
	if config.Coordinator.NATS == "" {
		config.Coordinator.NATS, err = m.startNATS(config.DataDir)
		if err != nil {
			return nil, err
		}
	}
	return m, m.startCoordinator(config.Listener, config.Coordinator)
}

// startCoordinator serves a gateway on the same port.
func (m *Mesh) startCoordinator(listener net.Listener, config coordinator.Config) error {
	keys, err := access.UseOrLoad(config.Keys, config.Security, config.Logger)
	if err != nil {
		return err
	}
	if listener == nil {
		listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
	}
	m.stops = append(m.stops, func() error {
		_ = listener.Close() // Serve may have closed it
		return nil
	})
	if err := keys.Admit(listener); err != nil {
		return err
	}
	m.Keys = keys.Loaded()
	config.Keys = m.Keys
	config.Security = security.Config{}
	m.Coordinator, err = coordinator.New(config)
	if err != nil {
		return err
	}
	m.LocalAddress = m.Coordinator.LocalAddress()
	nats := tickets.Server{
		URL:       config.NATS,
		CredsFile: config.NATSCredsFile,
		CAFile:    config.NATSCAFile,
		CertFile:  config.NATSCertFile,
		KeyFile:   config.NATSKeyFile,
	}
	front, err := gateway.New(gateway.Config{Address: m.LocalAddress, Keys: keys, Log: config.Logger, NATS: nats})
	if err != nil {
		return err
	}
	front.Register(m.Coordinator)
	m.stops = append(m.stops, func() error {
		front.Close()
		return nil
	})
	m.Address = m.serve(m.Coordinator, listener)
	return nil
}

type service interface {
	Serve(context.Context, net.Listener) error
}

func (m *Mesh) serve(s service, listener net.Listener) (address string) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Serve(ctx, listener) }()
	m.stops = append(m.stops, func() error {
		cancel()
		return <-done
	})
	return listener.Addr().String()
}

func (m *Mesh) startNATS(dataDir string) (string, error) {
	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: filepath.Join(dataDir, "nats"),
	})
	if err != nil {
		return "", fmt.Errorf("the embedded NATS: %w", err)
	}
	nats.Start()
	m.stops = append(m.stops, func() error {
		nats.Shutdown()
		nats.WaitForShutdown()
		return nil
	})
	if !nats.ReadyForConnections(10 * time.Second) {
		return "", errors.New("the embedded NATS did not start")
	}
	return nats.ClientURL(), nil
}

// Stop shuts the services down in order. Active runs go on when the mesh next starts.
func (m *Mesh) Stop() (err error) {
	for _, stop := range slices.Backward(m.stops) {
		err = errors.Join(err, stop())
	}
	m.stops = nil
	return err
}

// Package devmesh runs the mesh's services in one process, for `stepmesh dev` and for tests. They
// are the same services, and talk to each other as they do when deployed apart.
package devmesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/gateway"
	"github.com/stepmesh/stepmesh/internal/tickets"
)

const anyLoopbackPort = "127.0.0.1:0"

// Config describes a mesh.
type Config struct {
	// Listen is the coordinator's address. The default is a free loopback port.
	Listen string
	// DataDir holds the embedded store and NATS's files. It is required.
	DataDir string
	// Store uses the embedded store unless it names a Redis.
	Store checkpointsvc.Config
	// Coordinator uses an embedded NATS unless it names one.
	Coordinator coordinator.Config
	Logger      *slog.Logger
}

// Mesh is a running mesh.
type Mesh struct {
	// Address is where the coordinator listens.
	Address     string
	Coordinator *coordinator.Coordinator
	// stops runs in reverse order.
	stops []func() error
}

// Start returns once the services listen. They may still be waiting for an outside Redis or NATS.
func Start(config Config) (_ *Mesh, err error) {
	m := &Mesh{}
	defer func() {
		if err != nil {
			_ = m.Stop() // the first error says more
		}
	}()
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Store.Logger, config.Coordinator.Logger = config.Logger, config.Logger
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return nil, err
	}
	if config.Store.Redis == "" {
		config.Store.DataDir = config.DataDir
	}
	if config.Coordinator.Checkpoints, err = m.serve(anyLoopbackPort, func(string) (service, error) { return checkpointsvc.New(config.Store) }); err != nil {
		return nil, err
	}
	listen := cmp.Or(config.Listen, anyLoopbackPort)
	if config.Coordinator.NATS == "" {
		if config.Coordinator.NATS, err = m.startNATS(config.DataDir); err != nil {
			return nil, err
		}
	}
	m.Address, err = m.serve(listen, func(address string) (_ service, err error) {
		settings := config.Coordinator
		front, err := gateway.New(gateway.Config{Address: address, Log: config.Logger, NATS: tickets.Server{
			URL: settings.NATS, CredsFile: settings.NATSCredsFile, CAFile: settings.NATSCAFile, CertFile: settings.NATSCertFile, KeyFile: settings.NATSKeyFile,
		}})
		if err != nil {
			return nil, err
		}
		m.stops = append(m.stops, func() error { front.Close(); return nil })
		config.Coordinator.AlsoServe = front.Register
		m.Coordinator, err = coordinator.New(config.Coordinator)
		return m.Coordinator, err
	})
	return m, err
}

type service interface {
	Serve(context.Context, net.Listener) error
}

func (m *Mesh) serve(address string, create func(address string) (service, error)) (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return "", err
	}
	s, err := create(listener.Addr().String())
	if err != nil {
		return "", errors.Join(err, listener.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Serve(ctx, listener) }()
	m.stops = append(m.stops, func() error { cancel(); return <-done })
	return listener.Addr().String(), nil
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
	m.stops = append(m.stops, func() error { nats.Shutdown(); nats.WaitForShutdown(); return nil })
	if !nats.ReadyForConnections(10 * time.Second) {
		return "", errors.New("the embedded NATS did not start")
	}
	return nats.ClientURL(), nil
}

// Stop shuts the services down in order. Active runs go on when the mesh next starts.
func (m *Mesh) Stop() (err error) {
	for ; len(m.stops) > 0; m.stops = m.stops[:len(m.stops)-1] {
		err = errors.Join(err, m.stops[len(m.stops)-1]())
	}
	return err
}

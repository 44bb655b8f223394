// Package stepmeshtest gives a test a whole mesh, inside its own process and with nothing to install.
//
//	mesh := stepmeshtest.Start(t, myGraph)
//	result, err := client.Invoke[State](t.Context(), mesh.Client, client.Request{Graph: "mine", Input: in})
package stepmeshtest

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/security"
)

// Mesh is a running mesh with a client. It stops when the test ends. Its client and its workers
// ignore the STEPMESH_ variables, which may describe another mesh.
type Mesh struct {
	*client.Client
	// Address is the coordinator's, for further clients and for workers in other processes.
	Address string
	// Coordinator is the running service, for its metrics and hooks.
	Coordinator *coordinator.Coordinator

	log  *slog.Logger
	keys *security.Keys
}

// Config changes how a mesh is set up.
type Config struct {
	// Redis is the URL of a Redis to use in place of the embedded store.
	Redis string
	// Postgres is likewise the URL of a PostgreSQL.
	Postgres string
	// Coordinator sets limits, times and retention.
	Coordinator coordinator.Config
}

// Start starts a mesh, and a worker for the graphs if there are any.
func Start(t testing.TB, graphs ...*graph.Graph) *Mesh {
	t.Helper()
	return StartWith(t, Config{}, graphs...)
}

// StartWith is Start with settings.
func StartWith(t testing.TB, config Config, graphs ...*graph.Graph) *Mesh {
	t.Helper()
	log := config.Coordinator.Logger
	if log == nil {
		log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	services, err := devmesh.Start(devmesh.Config{
		DataDir: t.TempDir(), Logger: log, Coordinator: config.Coordinator,
		Store: checkpointsvc.Config{
			Redis: config.Redis, Postgres: config.Postgres, NoSync: config.Redis == "" && config.Postgres == "",
		},
	})
	if err != nil {
		t.Fatalf("starting the mesh: %v", err)
	}
	t.Cleanup(func() {
		if err := services.Stop(); err != nil {
			t.Errorf("stopping the mesh: %v", err)
		}
	})
	m := &Mesh{Address: services.Address, Coordinator: services.Coordinator, log: log, keys: services.Keys}
	m.Client, err = client.New(client.Config{Address: m.Address, Namespace: "default", Keys: m.keys})
	if err != nil {
		t.Fatalf("connecting to the mesh: %v", err)
	}
	t.Cleanup(func() { _ = m.Close() })
	if len(graphs) > 0 {
		m.Serve(t, nodeworker.Config{}, graphs...)
	}
	return m
}

// Serve starts a further worker, and returns once it is ready. It stops when the test ends, or
// when stop is called. Unless config says otherwise, it cancels its tasks as soon as it stops.
func (m *Mesh) Serve(t testing.TB, config nodeworker.Config, graphs ...*graph.Graph) (stop func()) {
	t.Helper()
	config.Address = m.Address
	config.Namespace = cmp.Or(config.Namespace, "default")
	config.Logger = cmp.Or(config.Logger, m.log)
	config.DrainTimeout = cmp.Or(config.DrainTimeout, time.Millisecond)
	config.IgnoreEnvironment = true
	if config.Keys == nil && config.Security == (security.Config{}) {
		config.Keys = m.keys
	}
	worker, err := nodeworker.New(config, graphs...)
	if err != nil {
		t.Fatalf("starting a worker: %v", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = worker.Run(ctx)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		<-done
	})
	t.Cleanup(stop)
	select {
	case <-worker.Ready():
	case <-done:
		t.Fatalf("starting a worker: %v", err)
	case <-time.After(time.Minute):
		t.Fatal("the worker did not become ready")
	}
	return stop
}

// Skip moves the mesh's clock ahead, so that sleeps, deadlines, delays, ticks and retries come without the wait. It
// stops at each of them in turn, and waits there until no task has or needs a worker, or for 10 seconds. Nodes' own
// time.Now does not move.
func (m *Mesh) Skip(t testing.TB, d time.Duration) {
	t.Helper()
	if err := m.Coordinator.SkipAhead(t.Context(), d); err != nil {
		t.Fatalf("skipping ahead: %v", err)
	}
}

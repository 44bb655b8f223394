// Package examplemesh gives an Example function a mesh. Such a function has no testing.TB, which stepmeshtest needs.
package examplemesh

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/nodeworker"
)

// Mesh stands for `stepmesh dev`, with a client of it. Its functions panic on an error.
type Mesh struct {
	Client *client.Client
	// Address is the coordinator's.
	Address string

	services *devmesh.Mesh
	dataDir  string
	log      *slog.Logger
	stops    []func()
}

// Start starts a mesh on a free loopback port, and a worker for the graphs if there are any.
func Start(graphs ...*graph.Graph) *Mesh {
	m := &Mesh{log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	var err error
	m.dataDir, err = os.MkdirTemp("", "examplemesh")
	check(err)
	m.services, err = devmesh.Start(devmesh.Config{
		DataDir: m.dataDir, Logger: m.log, Store: checkpointsvc.Config{NoSync: true},
	})
	check(err)
	m.Address = m.services.Address
	m.Client, err = client.New(client.Config{Address: m.Address, Namespace: "default", Keys: m.services.Keys})
	check(err)
	if len(graphs) > 0 {
		m.Serve(nodeworker.Config{}, graphs...)
	}
	return m
}

// Serve starts a further worker, and returns once it is ready.
func (m *Mesh) Serve(config nodeworker.Config, graphs ...*graph.Graph) {
	config.Address = m.Address
	config.Logger = m.log
	config.IgnoreEnvironment = true
	worker, err := nodeworker.New(config, graphs...)
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { check(worker.Run(ctx)) })
	m.stops = append(m.stops, cancel, running.Wait)
	select {
	case <-worker.Ready():
	case <-time.After(time.Minute):
		panic("the worker did not become ready")
	}
}

// Stop stops the workers and the mesh, and deletes its data.
func (m *Mesh) Stop() {
	for _, stop := range m.stops {
		stop()
	}
	check(errors.Join(m.Client.Close(), m.services.Stop(), os.RemoveAll(m.dataDir)))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

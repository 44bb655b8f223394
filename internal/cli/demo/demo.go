// Package demo holds the graphs and workers of `stepmesh dev --demo`. They need no key and no
// network, and take their time so that a person can watch them.
package demo

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/tool"
)

// Start serves the graphs, and starts the example threads that do not exist yet. stop waits for the
// workers to end.
func Start(ctx context.Context, mesh client.Config, log *slog.Logger) (stop func(), err error) {
	serving, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	stop = func() {
		cancel()
		running.Wait()
	}
	graphs := []*graph.Graph{support(), research(), counter(), analyst()}
	tools := []*tool.Tool{lookUpOrder}
	parcels := []*graph.Graph{shipping()}
	silent := slog.New(slog.DiscardHandler)
	for _, worker := range []struct {
		config nodeworker.Config
		graphs []*graph.Graph
	}{
		{nodeworker.Config{Name: "main", Slots: 32, Pools: []string{"default", "tools"}, Tools: tools}, graphs},
		{nodeworker.Config{Name: "search-a", Slots: 2, Pools: []string{searchPool}}, graphs},
		{nodeworker.Config{Name: "search-b", Slots: 2, Pools: []string{searchPool}}, graphs},
		// Its panic is an exhibit, and must not look like a fault of `dev` in the terminal.
		{nodeworker.Config{Name: "depot", Slots: 2, Pools: []string{depotPool}, Logger: silent}, parcels},
	} {
		config := worker.config
		config.Address = mesh.Address
		config.Namespace = mesh.Namespace
		config.Security = mesh.Security
		config.Keys = mesh.Keys
		config.Logger = cmp.Or(config.Logger, log)
		config.Listen = "off"
		config.DrainTimeout = time.Second
		err = serve(serving, &running, config, worker.graphs)
		if err != nil {
			break
		}
	}
	if err == nil {
		err = seed(serving, &running, mesh)
	}
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func serve(ctx context.Context, running *sync.WaitGroup, config nodeworker.Config, graphs []*graph.Graph) error {
	worker, err := nodeworker.New(config, graphs...)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	running.Go(func() { ended <- worker.Run(ctx) })
	select {
	case <-worker.Ready():
		return nil
	case err := <-ended:
		return errors.Join(err, ctx.Err())
	}
}

// linger stands for work.
func linger(ctx context.Context, d time.Duration) error {
	rpc.Sleep(ctx, d)
	return context.Cause(ctx)
}

// Package workercheck tests a worker against gateway.proto, on a mesh of its own.
package workercheck

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/worker/gateway"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const pollEvery = 5 * time.Millisecond

// Outcome is how one check went.
type Outcome struct {
	Name string
	// Err is nil if it passed, and wraps ErrNotOffered if it does not apply.
	Err error
}

// ErrNotOffered marks a check of an optional part that the worker does not claim.
var ErrNotOffered = errors.New("the worker does not offer it")

type checker struct {
	tap      *tap
	services *devmesh.Mesh
	mesh     *client.Client
}

// Run serves a gateway on listener, and reports each check of the worker that connects. patience
// bounds each check. The checks stop at the first failure that leaves the others meaningless.
func Run(ctx context.Context, listener net.Listener, patience time.Duration, report func(Outcome)) (err error) {
	data, err := os.MkdirTemp("", "stepmesh-check-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(data)) }()
	quiet := slog.New(slog.DiscardHandler)
	mesh, err := devmesh.Start(devmesh.Config{DataDir: data, Logger: quiet, Store: checkpointsvc.Config{NoSync: true}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mesh.Stop()) }()
	front, err := gateway.New(gateway.Config{Address: mesh.Address, Log: quiet})
	if err != nil {
		return err
	}
	defer front.Close()
	c := &checker{tap: &tap{gateway: front}, services: mesh}
	defer func() {
		if c.mesh != nil {
			_ = c.mesh.Close()
		}
	}()
	server := rpc.NewServer(rpc.MaxMessage)
	pb.RegisterGatewayServiceServer(server, c.tap)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // if it fails, no worker connects
	defer serving.Wait()
	defer server.Stop()

	for i, check := range checks {
		bounded, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it did not within %s", patience))
		err := check.run(c, bounded)
		cancel()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if seen := c.tap.seen(); seen.mistake != nil {
			err = seen.mistake
			c.tap.change(func() { c.tap.mistake = nil })
		} else if err != nil && !errors.Is(err, ErrNotOffered) && seen.ended != nil {
			err = fmt.Errorf("%w; its last stream ended with: %w", err, seen.ended)
		}
		report(Outcome{check.name, err})
		if err != nil && i < fundamental {
			break
		}
	}
	return nil
}

// until waits for the tap to have seen something.
func (c *checker) until(ctx context.Context, holds func(traffic) bool) error {
	for !holds(c.tap.seen()) {
		if !rpc.Sleep(ctx, pollEvery) {
			return context.Cause(ctx)
		}
	}
	return nil
}

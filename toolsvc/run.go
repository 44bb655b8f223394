package toolsvc

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/nodeworker"
)

// precedenceWait is how long a server's tools wait at start-up for those of earlier servers, which
// may have a better claim to their names.
const precedenceWait = 5 * time.Second

// listing is a server's tools, unless it failed to start.
type listing struct {
	server *server
	tools  []*mcp.Tool
	err    error
}

// run is a Service at work. Only the goroutine of Run changes it.
type run struct {
	*Service
	ctx     context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
	// starting are the workers that Ready waits for.
	starting []*nodeworker.Worker
}

// Run serves until ctx ends, waiting for the mesh whenever it is away. Then it finishes its calls up
// to the drain timeout, and stops its MCP servers. Call it once.
func (s *Service) Run(ctx context.Context) error {
	r := &run{Service: s}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	if s.listen != "" && s.listen != "off" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
		if err != nil {
			return fmt.Errorf("the worker's Listen (STEPMESH_WORKER_LISTEN): %w", err)
		}
		stopHealth := rpc.ServeHealth(r.ctx, listener, s.Connected)
		defer stopHealth()
	}
	// The servers outlast the drain.
	serversCtx, stopServers := context.WithCancel(context.WithoutCancel(ctx))
	var servers sync.WaitGroup
	listings := make(chan listing)
	for _, server := range s.servers {
		server.awaited = slices.ContainsFunc(server.pools(), s.serves)
		if !server.awaited {
			continue
		}
		servers.Go(func() {
			server.host.Run(serversCtx, func(tools []*mcp.Tool, err error) {
				select {
				case listings <- listing{server: server, tools: tools, err: err}:
				case <-r.ctx.Done():
				}
			})
		})
	}
	r.start(s.own)
	r.follow(listings)
	r.workers.Wait()
	stopServers()
	servers.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(r.ctx)
}

// follow keeps the workers in step with the servers' lists, until the service stops.
func (r *run) follow(listings <-chan listing) {
	patience := time.After(precedenceWait)
	inOrder := true
	announced := false
	for {
		var started <-chan struct{}
		if len(r.starting) > 0 {
			started = r.starting[0].Ready()
		} else if !announced && !slices.ContainsFunc(r.servers, func(s *server) bool { return s.awaited }) {
			r.log.Info("toolsvc is ready")
			close(r.ready)
			announced = true
		}
		select {
		case <-r.ctx.Done():
			return
		case <-started:
			r.starting = r.starting[1:]
			continue
		case <-patience:
			inOrder = false
		case l := <-listings:
			l.server.awaited = false
			if l.err == nil {
				l.server.take(l.tools)
			}
		}
		r.assign(inOrder)
	}
}

// assign names every server's tools, and replaces the worker of each whose tools have changed.
// With inOrder, it stops at the first server that is still awaited.
func (r *run) assign(inOrder bool) {
	taken := map[string]bool{}
	for _, t := range r.fixed {
		taken[t.Name] = true
	}
	for _, server := range r.servers {
		if server.awaited && inOrder {
			return
		}
		tools, changed := server.name(taken)
		if !changed {
			continue
		}
		worker, err := r.newWorker(tools)
		if err != nil {
			r.fail(err)
			return
		}
		server.stopWorker()
		server.stopWorker = r.start(worker)
	}
}

// start runs a worker, if there is one, until the service stops or stop is called. Then it drains.
func (r *run) start(worker *nodeworker.Worker) (stop func()) {
	if worker == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	r.mu.Lock()
	r.serving[worker] = true
	r.mu.Unlock()
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.serving, worker)
	})
	r.starting = append(r.starting, worker)
	r.workers.Go(func() {
		if err := worker.Run(ctx); err != nil {
			r.fail(err)
		}
	})
	return func() {
		cancel()
		r.starting = slices.DeleteFunc(r.starting, func(w *nodeworker.Worker) bool { return w == worker })
	}
}

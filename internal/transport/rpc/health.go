package rpc

import (
	"context"
	"net"
	"sync"
	"time"
)

// ServeHealth answers gRPC health checks by what ready says, and as not ready once ctx has ended.
func ServeHealth(ctx context.Context, listener net.Listener, ready func() bool) (stop func()) {
	server := NewServer(BatchBytes)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) })
	running.Go(func() {
		for Sleep(ctx, 100*time.Millisecond) {
			server.SetReady(ready())
		}
		server.SetReady(false)
	})
	return func() {
		cancel()
		server.Stop()
		running.Wait()
	}
}

package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/process/tuning"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/worker/gateway"
)

//nolint:lll // a struct tag cannot be broken
type gatewayCommand struct {
	Listen       string        `default:"127.0.0.1:7423" placeholder:"ADDR" help:"Where to serve workers. Default ${default}."`
	HTTP         string        `blank:"" placeholder:"ADDR" help:"Where to serve /healthz and /metrics."`
	NATS         string        `placeholder:"URL" help:"NATS, with its credentials. Default what the coordinators give."`
	DrainTimeout time.Duration `default:"30s" placeholder:"TIME" help:"On SIGTERM, how long to wait for workers that cannot move their tasks. Default ${default}."`
	MaxBytes     int           `type:"size" default:"32MiB" placeholder:"SIZE" help:"The coordinators' own limit. A message of twice this ends its stream. Default ${default}."`
	natsFlags
	serviceFlags
}

func (c *gatewayCommand) Run(ctx context.Context, s *session) error {
	switch {
	case c.MaxBytes < 4<<10 || c.MaxBytes > maxInput:
		return usagef("--max-bytes must be from 4 KiB to 256 MiB")
	case c.DrainTimeout < 0:
		return usagef("--drain-timeout must not be negative")
	}
	return c.run(ctx, s, "gateway", ports{c.Listen, c.HTTP}, c.server(c.NATS), func(v *service) error {
		go tuning.Threads(ctx)
		return c.serve(ctx, s, v)
	})
}

func (c *gatewayCommand) serve(ctx context.Context, s *session, v *service) error {
	front, err := gateway.New(gateway.Config{Address: s.Address, NATS: c.server(c.NATS), Keys: v.keys, Log: v.log})
	if err != nil {
		return usagef("--address: %v", err)
	}
	defer front.Close()
	server := v.keys.NewServer(2*c.MaxBytes+rpc.BatchBytes, rpc.WatchPeers())
	front.Register(server)
	front.RegisterHooks(server)
	v.announce(front.Ready)

	ctx, stop := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		err = server.Serve(v.listener)
		stop()
	})
	server.SetReady(front.Ready(ctx))
	for rpc.Sleep(ctx, 500*time.Millisecond) {
		server.SetReady(front.Ready(ctx))
	}
	front.Leave()
	server.Shutdown(c.DrainTimeout)
	serving.Wait()
	if errors.Is(err, grpc.ErrServerStopped) {
		return nil
	}
	return err
}

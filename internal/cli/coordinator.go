package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/process/tuning"
)

//nolint:lll // a struct tag cannot be broken
type coordinatorCommand struct {
	Listen      string `default:"${address}" placeholder:"ADDR" help:"Where to serve clients and workers. Default ${default}."`
	HTTP        string `blank:"" placeholder:"ADDR" help:"Where to serve the HTTP API, the console, /healthz and /metrics."`
	Checkpoints string `default:"127.0.0.1:7421" placeholder:"ADDR" help:"checkpointsvc, or several separated by commas. Default ${default}."`
	NATS        string `default:"nats://127.0.0.1:4222" placeholder:"URL" help:"NATS with JetStream, or several separated by commas. Default ${default}."`
	webFlags
	coordinatorFlags
	serviceFlags
}

// coordinatorFlags are those that `coordinator` and `dev` share. Most come from the tags of coordinator.Config.
type coordinatorFlags struct {
	natsFlags
	Settings coordinator.Config `embed:""`
}

func (f coordinatorFlags) config(nats string) coordinator.Config {
	config := f.Settings
	config.NATS = nats
	config.NATSCredsFile = string(f.NATSCredsFile)
	config.NATSCAFile = string(f.NATSCAFile)
	config.NATSCertFile = string(f.NATSCertFile)
	config.NATSKeyFile = string(f.NATSKeyFile)
	return config
}

func (c *coordinatorCommand) Run(ctx context.Context, s *session) error {
	return c.run(ctx, s, "coordinator", ports{c.Listen, c.HTTP}, c.server(c.NATS), func(v *service) error {
		go tuning.Threads(ctx)
		config := c.config(c.NATS)
		config.Checkpoints = c.Checkpoints
		config.Keys = v.keys.Loaded()
		config.Logger = v.log
		mesh, err := coordinator.New(config)
		if err != nil {
			return err
		}
		disconnect, err := c.mount(v, mesh, "")
		if err != nil {
			return err
		}
		defer disconnect()
		v.announce(func(context.Context) bool { return mesh.Ready() }, mesh.Metrics())
		return mesh.Serve(ctx, v.listener)
	})
}

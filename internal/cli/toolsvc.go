package cli

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/toolsvc"
)

//nolint:lll // a struct tag cannot be broken
type toolsvcCommand struct {
	Config       string        `required:"" placeholder:"FILE" help:"The MCP servers and HTTP tools to host, in YAML or JSON. It may be a plain mcpServers file."`
	HTTP         string        `blank:"" placeholder:"ADDR" help:"Where to serve /healthz and /metrics."`
	WorkerListen string        `blank:"" placeholder:"ADDR" help:"Where to serve gRPC health checks."`
	Pools        []string      `placeholder:"POOL" help:"Host only the tools of these pools. Default all."`
	Slots        uint32        `default:"64" placeholder:"N" help:"The most calls at once, for each MCP server and for the HTTP tools. Default ${default}."`
	WorkerName   string        `placeholder:"NAME" help:"The start of the workers' ids. Default the host's name."`
	DrainTimeout time.Duration `default:"30s" placeholder:"TIME" help:"On SIGTERM, how long calls may go on. Default ${default}."`
	NATS         string        `placeholder:"URL" help:"NATS, with its credentials. Default what the coordinators give."`
	natsFlags
	serviceFlags
}

func (c *toolsvcCommand) Run(ctx context.Context, s *session) error {
	switch {
	case c.Slots == 0:
		return usagef("--slots must be above 0")
	case c.DrainTimeout < 0:
		return usagef("--drain-timeout must not be negative")
	}
	return c.run(ctx, s, "toolsvc", ports{http: c.HTTP}, c.server(c.NATS), func(v *service) error {
		return c.serve(ctx, s, v)
	})
}

func (c *toolsvcCommand) serve(ctx context.Context, s *session, v *service) error {
	service, err := toolsvc.New(toolsvc.Config{File: c.Config, Worker: nodeworker.Config{
		Address:       s.Address,
		Namespace:     s.Namespace,
		Pools:         c.Pools,
		Slots:         int(c.Slots),
		Name:          c.WorkerName,
		Listen:        c.WorkerListen,
		Logger:        v.log,
		Keys:          v.keys.Loaded(),
		DrainTimeout:  max(c.DrainTimeout, time.Nanosecond), // 0 would mean the default
		NATS:          c.NATS,
		NATSCredsFile: string(c.NATSCredsFile),
		NATSCAFile:    string(c.NATSCAFile),
		NATSCertFile:  string(c.NATSCertFile),
		NATSKeyFile:   string(c.NATSKeyFile),
	}})
	if err != nil {
		return usagef("%v", err)
	}
	v.port.serve(v.log, func(context.Context) bool { return service.Connected() })
	return service.Run(ctx)
}

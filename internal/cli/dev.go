package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/console"
	"github.com/stepmesh/stepmesh/internal/demo"
	"github.com/stepmesh/stepmesh/internal/devmesh"
	"github.com/stepmesh/stepmesh/internal/rpc"
)

type devCommand struct {
	Listen string `default:"${address}" placeholder:"ADDR" help:"Where to serve clients and workers. Default ${default}."`
	HTTP   string `default:"127.0.0.1:7422" blank:"" placeholder:"ADDR" help:"Where to serve the HTTP API, the console, /healthz and /metrics; empty for nowhere. Default ${default}."`
	Data   string `default:".stepmesh" placeholder:"DIR" help:"The folder for the embedded store and NATS. Default ${default}."`
	NATS   string `placeholder:"URL" help:"Use this NATS in place of the embedded one."`
	Demo   bool   `help:"Also run example graphs and their workers, to look at in the console."`
	storageFlags
	webFlags
	coordinatorFlags
	serviceFlags
}

func (c *devCommand) Run(ctx context.Context, s *session) error {
	if c.Demo && c.AuthFile != "" && s.Token+s.TokenFile == "" {
		return usagef("--demo with --auth-file needs an admin's token in --token-file, for its workers and its first runs")
	}
	return c.run(ctx, s, "dev", ports{c.Listen, c.HTTP}, c.server(c.NATS), func(v *service) error {
		config := c.config(c.NATS)
		config.Security = v.keys.Config()
		mesh, err := devmesh.Start(devmesh.Config{Listener: v.listener, DataDir: c.Data, Store: c.storage(), Coordinator: config, Logger: v.log})
		if err != nil {
			return err
		}
		disconnect, err := c.mount(v, mesh.Coordinator, config)
		if err != nil {
			return errors.Join(err, mesh.Stop())
		}
		defer disconnect()
		v.port.serve(v.log, func(context.Context) bool { return mesh.Coordinator.Ready() }, mesh.Coordinator.Metrics())
		for !mesh.Coordinator.Ready() && rpc.Sleep(ctx, 10*time.Millisecond) {
		}
		return errors.Join(c.host(ctx, s, v, mesh), mesh.Stop())
	})
}

// host runs the demo, if it is wanted, until the command is stopped.
func (c *devCommand) host(ctx context.Context, s *session, v *service, mesh *devmesh.Mesh) error {
	if c.Demo {
		stop, err := demo.Start(ctx, client.Config{Address: mesh.LocalAddress, Namespace: s.Namespace, Security: mesh.Security}, v.log)
		if err == nil {
			defer stop()
		} else if ctx.Err() == nil {
			return fmt.Errorf("--demo: %w", err)
		}
	}
	if ctx.Err() == nil {
		c.greet(s, mesh.Address, v.port)
	}
	<-ctx.Done()
	return nil
}

func (c *devCommand) greet(s *session, address string, port *httpPort) {
	// The URLs may hold passwords.
	store, nats := "embedded, in "+c.Data, "embedded"
	if c.Redis != "" {
		store = "Redis"
	}
	if c.NATS != "" {
		nats = "external"
	}
	rows := [][]string{{"  address", address}, {"  store", store}, {"  NATS", nats}}
	if http := port.address(); http != "" {
		site, page := port.keys.Scheme()+"://"+http, console.Path
		if s.Namespace != defaultNamespace {
			page += "?ns=" + url.QueryEscape(s.Namespace)
		}
		rows = append(rows, []string{"  health", site + "/healthz"}, []string{"  console", site + page})
	}
	s.out.line("Stepmesh is ready. Ctrl-C stops it.")
	s.out.table(rows)
	s.out.write("\nNext, in other terminals:\n")
	if address != rpc.DefaultAddress {
		s.out.line("  export STEPMESH_ADDRESS=%s", shellWord(address))
	}
	if c.Demo {
		s.out.table([][]string{{"  " + shellLine([]string{s.program, "chat", "support"}), "# or open the console, whose inbox has a refund to approve"}})
		return
	}
	s.out.table([][]string{
		{"  go run ./examples/greeting", "# a worker: any program that calls nodeworker.Main"},
		{"  " + shellLine([]string{s.program, "run", "greeting", `{"name":"Ada"}`}), "# a run of its graph"},
	})
}

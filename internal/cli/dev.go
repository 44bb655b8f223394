package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/stepmesh/stepmesh/internal/devmesh"
	"github.com/stepmesh/stepmesh/internal/rpc"
)

type devCommand struct {
	Listen string `default:"${address}" placeholder:"ADDR" help:"Where to serve clients and workers. Default ${default}."`
	HTTP   string `default:"127.0.0.1:7422" blank:"" placeholder:"ADDR" help:"Where to serve the HTTP API, the console, /healthz and /metrics; empty for nowhere. Default ${default}."`
	Data   string `default:".stepmesh" placeholder:"DIR" help:"The folder for the embedded store and NATS. Default ${default}."`
	NATS   string `placeholder:"URL" help:"Use this NATS in place of the embedded one."`
	storageFlags
	webFlags
	coordinatorFlags
	serviceFlags
}

func (c *devCommand) Run(ctx context.Context, s *session, parsed *kong.Context) error {
	storage, err := c.storage()
	if err != nil {
		return err
	}
	config := c.config(c.NATS)
	if err := checkNATS(c.server(c.NATS)); err != nil {
		return err
	}
	v, err := c.start(ctx, s, "dev", c.HTTP)
	if err != nil {
		return err
	}
	defer v.close()
	if err := c.guard(v, c.MaxBytes); err != nil {
		return err
	}
	config.Security = v.security
	mesh, err := devmesh.Start(devmesh.Config{Listen: c.Listen, DataDir: c.Data, Store: storage, Coordinator: config, Logger: v.log})
	if err != nil {
		return c.blameFlag(parsed, err)
	}
	if err := v.serveCoordinator(mesh.Coordinator); err != nil {
		return errors.Join(err, mesh.Stop())
	}
	for !mesh.Coordinator.Ready() && rpc.Sleep(ctx, 10*time.Millisecond) {
	}
	if ctx.Err() == nil {
		c.greet(s, mesh.Address, v.port)
	}
	<-ctx.Done()
	return mesh.Stop()
}

func (c *devCommand) blameFlag(parsed *kong.Context, err error) error {
	if strings.HasPrefix(err.Error(), storeErrorPrefix) {
		return c.blame(err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "listen" {
		return fmt.Errorf("--listen: %w", err)
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return usagef("--data: %v", err)
	}
	return blameSecurityFlag(blameCoordinatorFlag(parsed, err))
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
		rows = append(rows, []string{"  health", port.keys.Scheme() + "://" + http + "/healthz"})
	}
	s.out.line("Stepmesh is ready. Ctrl-C stops it.")
	s.out.table(rows)
	s.out.write("\nNext, in other terminals:\n")
	if address != rpc.DefaultAddress {
		s.out.line("  export STEPMESH_ADDRESS=%s", shellWord(address))
	}
	s.out.table([][]string{
		{"  go run ./examples/greeting", "# a worker: any program that calls nodeworker.Main"},
		{"  " + shellLine([]string{s.program, "run", "greeting", `{"name":"Ada"}`}), "# a run of its graph"},
	})
}

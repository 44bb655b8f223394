package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/cli/demo"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/web/console"
)

//nolint:lll // a struct tag cannot be broken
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
		return usagef(
			"--demo with --auth-file needs an admin's token in --token-file, for its workers and its first runs")
	}
	return c.run(ctx, s, "dev", ports{c.Listen, c.HTTP}, c.server(c.NATS), func(v *service) error {
		config := c.config(c.NATS)
		config.Keys = v.keys.Loaded()
		mesh, err := devmesh.Start(devmesh.Config{
			Listener:    v.listener,
			DataDir:     c.Data,
			Store:       c.storage(),
			Coordinator: config,
			Logger:      v.log,
		})
		if err != nil {
			return err
		}
		token, err := c.operatorToken()
		if err != nil {
			return errors.Join(err, mesh.Stop())
		}
		disconnect, err := c.mount(v, mesh.Coordinator, token)
		if err != nil {
			return errors.Join(err, mesh.Stop())
		}
		defer disconnect()
		v.port.serve(v.log, func(context.Context) bool { return mesh.Coordinator.Ready() }, mesh.Coordinator.Metrics())
		for !mesh.Coordinator.Ready() && ctx.Err() == nil {
			rpc.Sleep(ctx, 10*time.Millisecond)
		}
		err = c.host(ctx, s, v, mesh, token)
		return errors.Join(err, mesh.Stop())
	})
}

// operatorToken opens the console, and all else on the HTTP port, once a project has auth. It is kept in
// the data folder, so that a browser's tab outlasts a restart. With an auth file there is none.
func (c *devCommand) operatorToken() (string, error) {
	if c.AuthFile != "" || c.HTTP == "" {
		return "", nil
	}
	path := filepath.Join(c.Data, "operator.token")
	kept, err := os.ReadFile(path)
	if token := strings.TrimSpace(string(kept)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := os.MkdirAll(c.Data, 0o700); err != nil {
		return "", err
	}
	token := rand.Text()
	return token, os.WriteFile(path, []byte(token+"\n"), 0o600)
}

// host runs the demo, if it is wanted, until the command is stopped.
func (c *devCommand) host(ctx context.Context, s *session, v *service, mesh *devmesh.Mesh, token string) error {
	if c.Demo {
		local := client.Config{Address: mesh.LocalAddress, Namespace: s.Namespace, Keys: mesh.Keys}
		stop, err := demo.Start(ctx, local, v.log)
		if err == nil {
			defer stop()
		} else if ctx.Err() == nil {
			return fmt.Errorf("--demo: %w", err)
		}
	}
	if ctx.Err() == nil {
		c.greet(s, mesh.Address, v.port, token)
	}
	<-ctx.Done()
	return nil
}

func (c *devCommand) greet(s *session, address string, port *httpPort, token string) {
	// The URLs may hold passwords.
	store := "embedded, in " + c.Data
	nats := "embedded"
	if c.Redis != "" {
		store = "Redis"
	}
	if c.Postgres != "" {
		store = "PostgreSQL"
	}
	if c.NATS != "" {
		nats = "external"
	}
	rows := [][]string{{"  address", address}, {"  store", store}, {"  NATS", nats}}
	if http := port.address(); http != "" {
		site := port.keys.Scheme() + "://" + http
		page := console.Path
		if s.Namespace != "" && s.Namespace != defaultNamespace {
			page += "?ns=" + url.QueryEscape(s.Namespace)
		}
		if token != "" {
			page += "#token=" + token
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
		chat := shellLine([]string{s.program, "chat", "support"})
		s.out.table([][]string{{"  " + chat, "# or open the console, whose inbox has a refund to approve"}})
		return
	}
	s.out.table([][]string{
		{"  go run ./examples/greeting", "# a worker: any program that calls nodeworker.Main"},
		{"  " + shellLine([]string{s.program, "run", "greeting", `{"name":"Ada"}`}), "# a run of its graph"},
	})
}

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

const defaultDevData = ".stepmesh"

//nolint:lll // a struct tag cannot be broken
type devCommand struct {
	Listen string `default:"${address}" placeholder:"ADDR" help:"Where to serve clients and workers. Default ${default}."`
	HTTP   string `default:"${dev_http}" blank:"" placeholder:"ADDR" help:"Where to serve the HTTP API, the console, /healthz and /metrics; empty for nowhere. Default ${default}."`
	Data   string `default:"${dev_data}" placeholder:"DIR" help:"The folder for the embedded store and NATS. Default ${default}."`
	NATS   string `placeholder:"URL" help:"Use this NATS in place of the embedded one."`
	Demo   bool   `help:"Also run example graphs and their workers, to look at in the console."`
	storageFlags
	webFlags
	coordinatorFlags
	serviceFlags
	projectFlags `group:"LangGraph projects"`
}

// devServer is a `dev` whose mesh has started.
type devServer struct {
	*devCommand
	session *session
	service *service
	mesh    *devmesh.Mesh
	// token is the operator's.
	token string
}

func (c *devCommand) Run(ctx context.Context, s *session) error {
	project, err := c.findProject()
	if err != nil {
		return err
	}
	if c.AuthFile != "" && s.Token+s.TokenFile == "" {
		if c.Demo {
			return usagef(
				"--demo with --auth-file needs an admin's token in --token-file, for its workers and its first runs")
		}
		if project != "" {
			return usagef("a project with --auth-file needs an admin's token in --token-file, or give --no-project")
		}
	}
	if err := c.applyProjectFlags(); err != nil {
		return err
	}
	certificate, err := c.httpCertificate(s)
	if err != nil {
		return err
	}
	if project != "" {
		c.leaveTakenAddress(ctx)
	}
	return c.run(ctx, s, "dev", ports{c.Listen, c.HTTP}, c.server(c.NATS), func(v *service) error {
		v.port.certificate = certificate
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
		server := &devServer{devCommand: c, session: s, service: v, mesh: mesh, token: token}
		err = server.host(ctx, project)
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

// host runs the demo and the project, if they are wanted, until the command is stopped.
func (d *devServer) host(ctx context.Context, project string) error {
	if project == "" {
		d.serveHTTP()
	}
	for !d.mesh.Coordinator.Ready() && ctx.Err() == nil {
		rpc.Sleep(ctx, 10*time.Millisecond)
	}
	if d.Demo {
		stop, err := demo.Start(ctx, d.localClient(), d.service.log)
		if err == nil {
			defer stop()
		} else if ctx.Err() == nil {
			return fmt.Errorf("--demo: %w", err)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	if project != "" {
		return d.serveProject(ctx, project)
	}
	d.greet()
	<-ctx.Done()
	return nil
}

func (d *devServer) serveHTTP() {
	ready := func(context.Context) bool { return d.mesh.Coordinator.Ready() }
	d.service.port.serve(d.service.log, ready, d.mesh.Coordinator.Metrics())
}

func (d *devServer) localClient() client.Config {
	return client.Config{Address: d.mesh.LocalAddress, Namespace: d.session.Namespace, Keys: d.mesh.Keys}
}

// storeInWords shows no URL, since one may hold a password.
func (d *devServer) storeInWords() string {
	switch {
	case d.Postgres != "":
		return "PostgreSQL"
	case d.Redis != "":
		return "Redis"
	}
	return "embedded, in " + d.Data
}

// consoleURL is for a `dev` that has an HTTP port.
func (d *devServer) consoleURL() string {
	page := console.Path
	if namespace := d.session.Namespace; namespace != "" && namespace != defaultNamespace {
		page += "?ns=" + url.QueryEscape(namespace)
	}
	if d.token != "" {
		page += "#token=" + d.token
	}
	return d.service.port.sites()[0] + page
}

func (d *devServer) greet() {
	s := d.session
	nats := "embedded"
	if d.NATS != "" {
		nats = "external"
	}
	rows := [][]string{{"  address", d.mesh.Address}, {"  store", d.storeInWords()}, {"  NATS", nats}}
	if sites := d.service.port.sites(); len(sites) > 0 {
		rows = append(rows, []string{"  health", sites[0] + "/healthz"}, []string{"  console", d.consoleURL()})
	}
	s.out.line("Stepmesh is ready. Ctrl-C stops it.")
	s.out.table(rows)
	s.out.write("\nNext, in other terminals:\n")
	if d.mesh.Address != rpc.DefaultAddress {
		s.out.line("  export STEPMESH_ADDRESS=%s", shellWord(d.mesh.Address))
	}
	if d.Demo {
		chat := shellLine([]string{s.program, "chat", "support"})
		s.out.table([][]string{{"  " + chat, "# or open the console, whose inbox has a refund to approve"}})
		return
	}
	s.out.table([][]string{
		{"  " + shellLine([]string{s.program, "new", "hello"}), "# a project with a worker, unless you have one"},
		{"  " + shellLine([]string{s.program, "graphs"}), "# the graphs that workers have brought"},
	})
}

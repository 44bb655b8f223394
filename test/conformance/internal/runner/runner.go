// Package runner checks cases on a mesh that runs in this process.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/test/conformance/internal/corpus"
	"github.com/stepmesh/stepmesh/test/conformance/internal/player"
)

const (
	// slots is how many tasks of one case the corpus expects to run at once.
	slots         = 64
	startPatience = 15 * time.Second
	// casesPerNamespace keeps a namespace's queues few, since NATS visits each on every acknowledgement.
	casesPerNamespace = 16
)

// Config describes a Runner.
type Config struct {
	// Redis or Postgres is the URL of a server to use in place of the embedded store.
	Redis, Postgres string
	// Timeout bounds one case. The default is one minute.
	Timeout time.Duration
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Runner is a running mesh. It is safe for concurrent use.
type Runner struct {
	config Config
	// prefix starts the namespaces. It is new, which keeps runners apart on one server.
	prefix  string
	dataDir string
	mesh    *devmesh.Mesh
	started atomic.Int64
}

// Start returns once the mesh can read its store.
func Start(ctx context.Context, config Config) (*Runner, error) {
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	r := &Runner{config: config, prefix: "conformance-" + strings.ToLower(rand.Text()[:12])}
	if err := r.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the mesh: %w", err), r.Stop())
	}
	return r, nil
}

func (r *Runner) start(ctx context.Context) (err error) {
	r.dataDir, err = os.MkdirTemp("", "stepmesh-conformance-")
	if err != nil {
		return err
	}
	store := checkpointsvc.Config{Redis: r.config.Redis, Postgres: r.config.Postgres}
	store.NoSync = store.Redis == "" && store.Postgres == ""
	r.mesh, err = devmesh.Start(devmesh.Config{DataDir: r.dataDir, Store: store, Logger: r.config.Logger})
	if err != nil {
		return err
	}
	probe, err := client.New(client.Config{Address: r.mesh.Address, Namespace: r.prefix, Keys: r.mesh.Keys})
	if err != nil {
		return err
	}
	defer probe.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, startPatience,
		fmt.Errorf("its store did not answer in %s", startPatience))
	defer cancel()
	_, err = probe.Graphs(ctx)
	return err
}

// Stop shuts the mesh down and deletes its files. What it stored on a server stays.
func (r *Runner) Stop() (err error) {
	if r.mesh != nil {
		err = r.mesh.Stop()
	}
	return errors.Join(err, os.RemoveAll(r.dataDir))
}

// Check plays a case with a client and a worker of its own, and lists what went wrong.
func (r *Runner) Check(ctx context.Context, c *corpus.Case) []string {
	ctx, cancel := context.WithTimeoutCause(ctx, r.config.Timeout,
		fmt.Errorf("the case did not finish in %s", r.config.Timeout))
	defer cancel()
	number := r.started.Add(1)
	namespace := fmt.Sprintf("%s-%d", r.prefix, number/casesPerNamespace)
	caller, err := client.New(client.Config{Address: r.mesh.Address, Namespace: namespace, Keys: r.mesh.Keys})
	if err != nil {
		return []string{"starting a client: " + err.Error()}
	}
	defer caller.Close()
	p := player.New(fmt.Sprintf("case-%d", number), c.Script, caller)
	stop := func() error { return nil }
	if g := p.Graph(); g != nil {
		stop, err = r.serve(ctx, namespace, g)
		if err != nil {
			return []string{"starting a worker: " + err.Error()}
		}
	}
	observations, err := p.Play(ctx)
	problems := c.Compare(observations)
	if err != nil {
		problems = append(problems, err.Error())
	}
	if err := stop(); err != nil {
		problems = append(problems, "stopping the worker: "+err.Error())
	}
	return problems
}

// serve returns once a worker is taking the graph's tasks.
func (r *Runner) serve(ctx context.Context, namespace string, g *graph.Graph) (stop func() error, err error) {
	config := nodeworker.Config{
		Address: r.mesh.Address, Namespace: namespace, Pools: []string{spec.DefaultPool},
		Slots: slots, DrainTimeout: time.Millisecond, Logger: r.config.Logger,
	}
	config.IgnoreEnvironment = true
	worker, err := nodeworker.New(config, g)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() { done <- worker.Run(ctx) }()
	select {
	case <-worker.Ready():
		return func() error {
			cancel()
			return <-done
		}, nil
	case err := <-done:
		defer cancel()
		if cause := context.Cause(ctx); cause != nil {
			return nil, cause
		}
		if err != nil {
			return nil, err
		}
		return nil, errors.New("it stopped")
	}
}

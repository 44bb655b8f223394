// Package nodeworker serves graphs: it runs their nodes, routers and reducers for a mesh. Start
// more processes to share the work.
package nodeworker

import (
	"cmp"
	"context"
	"fmt"
	"net"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/process"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	"github.com/stepmesh/stepmesh/internal/worker"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Main serves graphs until SIGINT or SIGTERM, with the settings in the environment (see
// [Config]). It drains on the first signal and stops on a second. On an error it exits.
// It is meant to be all that a program does, and tunes the garbage collector unless GOGC is set,
// and exports spans if OTEL_EXPORTER_OTLP_ENDPOINT is.
func Main(graphs ...*graph.Graph) { MainWith(Config{}, graphs...) }

// MainWith is [Main] with settings.
func MainWith(config Config, graphs ...*graph.Graph) {
	process.Main("worker", func(ctx context.Context) error {
		w, err := New(config, graphs...)
		if err != nil {
			return err
		}
		return w.Run(ctx)
	})
}

// Worker serves graphs.
type Worker struct {
	config Config
	core   *worker.Worker
	keys   *access.Keys
	link   *worker.Link
	// hooks is nil for a worker that has none.
	hooks *hookhost.Host
}

// New checks the configuration. Nothing connects until Run.
func New(config Config, graphs ...*graph.Graph) (*Worker, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	catalog, err := config.catalog(graphs)
	if err != nil {
		return nil, err
	}
	project, err := config.project(catalog.Graphs)
	if err != nil {
		return nil, err
	}
	id := config.newID()
	w := &Worker{config: config}
	w.keys, err = access.UseOrLoad(config.Keys, config.Security, config.Logger)
	if err != nil {
		return nil, err
	}
	log := config.Logger.With("worker", id)
	if project != nil {
		w.hooks = w.newHookHost(id, project, log)
	}
	w.core = worker.New(worker.Options{
		ID: id, Slots: config.Slots, DrainTimeout: config.DrainTimeout, Log: log, Handle: catalog.Run,
		Open: func(ctx context.Context, address string) (worker.Stream, error) { return w.link.Open(ctx, address) },
		Greet: func(ctx context.Context) (*pb.Hello, error) {
			hosted, err := catalog.Register(ctx, config.Namespace, pb.NewCoordinatorServiceClient(w.link.Seed), log)
			if err != nil {
				return nil, fmt.Errorf("at %s: %w", config.Address, err)
			}
			return &pb.Hello{
				Namespace: config.Namespace,
				WorkerId:  id,
				Hosted:    hosted,
				Slots:     uint32(config.Slots),
			}, nil
		},
		Queues: func(url string) (worker.Puller, error) {
			return tickets.NewPuller(tickets.Server{
				URL: cmp.Or(config.NATS, url), CredsFile: config.NATSCredsFile,
				CAFile: config.NATSCAFile, CertFile: config.NATSCertFile, KeyFile: config.NATSKeyFile,
			}, log)
		},
	})
	// The rest of the time is for the tasks that come last.
	w.core.FinishRunsWithin(config.DrainTimeout / 3 * 2)
	return w, nil
}

// ID names the worker in events and errors.
func (w *Worker) ID() string { return w.core.ID }

// Ready is closed once the graphs are registered and the worker is taking tasks.
func (w *Worker) Ready() <-chan struct{} { return w.core.Ready() }

// Connected reports whether the worker can reach the mesh now.
func (w *Worker) Connected() bool { return w.core.Connected() }

// Run serves until ctx ends, waiting for the mesh whenever it is away. Then it takes nothing new,
// and finishes its tasks up to the drain timeout. Call it once.
func (w *Worker) Run(ctx context.Context) (err error) {
	w.link, err = worker.Dial(w.keys, w.config.Address)
	if err != nil {
		return fmt.Errorf("address %q: %w", w.config.Address, err)
	}
	defer func() { _ = w.link.Seed.Close() }()
	if w.config.Listen != "" && w.config.Listen != "off" {
		stop, err := w.serveHealth(ctx)
		if err != nil {
			return err
		}
		defer stop()
	}
	if w.hooks != nil {
		return w.runWithHooks(ctx)
	}
	return w.core.Run(ctx)
}

func (w *Worker) serveHealth(ctx context.Context) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", w.config.Listen)
	if err != nil {
		return nil, fmt.Errorf("the worker's Listen (STEPMESH_WORKER_LISTEN): %w", err)
	}
	return rpc.ServeHealth(ctx, listener, w.Connected), nil
}

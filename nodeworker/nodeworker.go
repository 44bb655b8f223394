// Package nodeworker serves graphs: it runs their nodes, routers and reducers for a mesh. Start
// more processes to share the work.
package nodeworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/rpc"
	"github.com/stepmesh/stepmesh/internal/tickets"
	"github.com/stepmesh/stepmesh/internal/tuning"
	"github.com/stepmesh/stepmesh/internal/worker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Main serves graphs until SIGINT or SIGTERM, with the settings in the environment (see
// [Config]). It drains on the first signal and stops on a second. On an error it exits.
// It is meant to be all that a program does, and tunes the garbage collector unless GOGC is set.
func Main(graphs ...*graph.Graph) { MainWith(Config{}, graphs...) }

// MainWith is [Main] with settings.
func MainWith(config Config, graphs ...*graph.Graph) {
	tuning.Collector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	w, err := New(config, graphs...)
	if err == nil {
		err = w.Run(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "stepmesh worker:", err)
		os.Exit(1)
	}
}

// Worker serves graphs.
type Worker struct {
	config Config
	core   *worker.Worker
	seed   *grpc.ClientConn
}

// New checks the configuration. Nothing connects until Run.
func New(config Config, graphs ...*graph.Graph) (*Worker, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	if slices.Contains(graphs, nil) {
		return nil, errors.New("a graph is nil; check the error of Compile")
	}
	catalog := worker.Catalog{Pools: config.Pools}
	for _, g := range graph.WithCalled(graphs...) {
		catalog.Graphs = append(catalog.Graphs, g.Program())
	}
	for _, task := range config.Tasks {
		catalog.Functions = append(catalog.Functions, task.Program())
	}
	for _, node := range config.Nodes {
		f, err := node.Program()
		if err != nil {
			return nil, err
		}
		catalog.Functions = append(catalog.Functions, f)
	}
	for _, t := range config.Tools {
		if err := t.Check(); err != nil {
			return nil, err
		}
		catalog.Functions = append(catalog.Functions, t.Program())
	}
	if err := catalog.Check(); err != nil {
		return nil, err
	}
	id := config.newID()
	w := &Worker{config: config}
	log := config.Logger.With("worker", id)
	w.core = worker.New(worker.Options{
		ID: id, Slots: config.Slots, DrainTimeout: config.DrainTimeout, Log: log, Handle: catalog.Run, Open: w.open,
		Greet: func(ctx context.Context) (*pb.Hello, error) {
			hosted, err := catalog.Register(ctx, config.Namespace, pb.NewCoordinatorServiceClient(w.seed), log)
			if err != nil {
				return nil, fmt.Errorf("at %s: %w", config.Address, err)
			}
			return &pb.Hello{Namespace: config.Namespace, WorkerId: id, Hosted: hosted, Slots: uint32(config.Slots)}, nil
		},
		Queues: func(url string) (worker.Puller, error) {
			return tickets.NewPuller(tickets.Server{
				URL: cmp.Or(config.NATS, url), CredsFile: config.NATSCredsFile,
				CAFile: config.NATSCAFile, CertFile: config.NATSCertFile, KeyFile: config.NATSKeyFile,
			}, log)
		},
	})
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
	if w.seed, err = rpc.DialAny(w.config.Address); err != nil {
		return fmt.Errorf("address %q: %w", w.config.Address, err)
	}
	defer func() { _ = w.seed.Close() }()
	if w.config.Listen != "" && w.config.Listen != "off" {
		stop, err := w.serveHealth(ctx)
		if err != nil {
			return err
		}
		defer stop()
	}
	return w.core.Run(ctx)
}

func (w *Worker) open(ctx context.Context, address string) (worker.Stream, error) {
	return worker.Open(ctx, w.seed, address)
}

func (w *Worker) serveHealth(ctx context.Context) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", w.config.Listen)
	if err != nil {
		return nil, fmt.Errorf("the worker's Listen (STEPMESH_WORKER_LISTEN): %w", err)
	}
	return rpc.ServeHealth(ctx, listener, w.Connected), nil
}

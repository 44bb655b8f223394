package simulation

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/worker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	slots        = 3
	drainTimeout = 10 * time.Second
)

// nodeWorker is one worker process. Its ctx ends when it crashes or exits.
type nodeWorker struct {
	id          string
	ctx         context.Context
	crash, stop context.CancelFunc
	ready       <-chan struct{}
	// cutOff holds up all traffic between it and coordinators.
	cutOff outage
}

// ownWorker is the key under which a task's context has its nodeWorker.
type ownWorker struct{}

func (n *nodeWorker) alive() bool { return n.ctx.Err() == nil }

func (w *world) startWorker(hosted []*workload) *nodeWorker {
	n := &nodeWorker{}
	n.ctx, n.crash = context.WithCancel(w.ctx)
	var running context.Context
	running, n.stop = context.WithCancel(n.ctx)
	w.mu.Lock()
	n.id = fmt.Sprint("worker-", len(w.workers)+1)
	w.workers = append(w.workers, n)
	w.mu.Unlock()

	catalog := worker.Catalog{Pools: w.pools}
	for _, load := range hosted {
		for _, g := range append([]*graph.Graph{load.graph}, load.graph.Called()...) {
			if err := catalog.AddGraph(g.Program()); err != nil {
				panic(err) // the graph has compiled once already
			}
		}
	}
	log := w.logger(n.id)
	var calls atomic.Uint32
	dial := func(address string) (*coordinator, error) {
		if address == anyAddress {
			turn := calls.Add(1)
			address = w.addressInTurn(int(turn))
		}
		if c := w.coordinatorAt(address); c != nil && n.alive() && n.cutOff.left() == 0 {
			return c, nil
		}
		return nil, errBroken
	}
	core := worker.New(worker.Options{
		ID: n.id, Slots: w.slots, DrainTimeout: drainTimeout, Log: log,
		Queues: func(string) (worker.Puller, error) { return puller{w}, nil },
		Greet: func(ctx context.Context) (*pb.Hello, error) {
			c, err := dial(anyAddress)
			if err != nil {
				return nil, err
			}
			hosted, err := catalog.Register(ctx, namespace, c, log)
			if err != nil {
				return nil, err
			}
			return &pb.Hello{WorkerId: n.id, Hosted: hosted, Slots: uint32(w.slots)}, nil
		},
		Open: func(ctx context.Context, address string) (worker.Stream, error) {
			c, err := dial(address)
			if err != nil {
				return nil, err
			}
			return workerEnd{w.connect(ctx, n, c)}, nil
		},
		Handle: func(ctx context.Context, task *program.Task) *pb.TaskResult {
			if !n.alive() {
				return &pb.TaskResult{}
			}
			end := w.ledger.begin(n, task)
			result := catalog.Run(context.WithValue(ctx, ownWorker{}, n), task)
			end(result, ctx.Err() != nil)
			return result
		},
	})
	n.ready = core.Ready()
	w.goroutines.Go(func() {
		defer n.crash()
		if err := core.Run(running); err != nil {
			w.t.Errorf("%s gave up: %v", n.id, err)
		}
	})
	return n
}

// startMesh returns once the workers take tasks.
func (w *world) startMesh(coordinators, workers int, hosted []*workload) {
	for i := range coordinators {
		w.startCoordinator(fmt.Sprint("coordinator-", i+1))
	}
	for range workers {
		n := w.startWorker(hosted)
		select {
		case <-n.ready:
		case <-time.After(patience):
			w.t.Fatal("a worker never became ready")
		}
	}
}

// Package worker is the worker's side of worker.proto: it pulls tickets, claims and runs their
// tasks, and keeps those claims through broken connections and changes of owner.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/internal/crew"
	"github.com/stepmesh/stepmesh/internal/lru"
	"github.com/stepmesh/stepmesh/internal/program"
	"github.com/stepmesh/stepmesh/internal/rpc"
	"github.com/stepmesh/stepmesh/internal/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	quickSlots = 64
	cacheBytes = 256 << 20
	// lastCall is how long cancelled tasks get to return and be handed back.
	lastCall = 2 * time.Second
)

// Stream is a Work stream.
type Stream interface {
	Send(*pb.WorkRequest) error
	Recv() (*pb.WorkResponse, error)
}

// Puller is a connection to the queues. See tickets.Puller.
type Puller interface {
	Pull(ctx context.Context, queue *pb.Queue, taker tickets.Taker, found func())
	Connected() bool
	Close()
}

// Options are all required.
type Options struct {
	ID           string
	Slots        int
	DrainTimeout time.Duration
	// Greet registers the graphs with any coordinator, and says what to send as Hello. An error
	// that wraps ErrRefused ends Run.
	Greet func(ctx context.Context) (*pb.Hello, error)
	// Open starts a stream that lasts until ctx ends. An empty address means any coordinator.
	Open func(ctx context.Context, address string) (Stream, error)
	// Queues connects to the NATS that a coordinator has named.
	Queues func(url string) (Puller, error)
	Handle program.Handler
	Log    *slog.Logger
}

// ErrRefused marks an error that trying again cannot mend.
var ErrRefused = errors.New("the mesh refused the worker")

// Worker runs tasks.
type Worker struct {
	Options
	slots, quick *slots
	cache        *lru.Cache[string, cachedValues]
	hello        atomic.Pointer[pb.Hello]
	maxBytes     atomic.Int64
	// beatEvery is the pace of heartbeats that the latest Welcome gave.
	beatEvery atomic.Int64
	welcomes  chan *pb.Welcome
	ready     chan struct{}

	// linked lasts until the tasks are done, and running until the drain's deadline.
	linked, running context.Context
	links           sync.WaitGroup
	working         *crew.Crew

	mu         sync.Mutex
	sessions   []*session
	peers      map[string]string
	dialling   map[string]bool
	awayUntil  map[string]time.Time
	tasks      map[uint64]*task
	executions map[execution]bool
	lastHandle uint64
	puller     Puller
}

// New returns a worker that has not started.
func New(options Options) *Worker {
	return &Worker{
		Options: options, slots: newSlots(options.Slots), quick: newSlots(quickSlots), cache: lru.New[string, cachedValues](cacheBytes),
		welcomes: make(chan *pb.Welcome), ready: make(chan struct{}),
		dialling: map[string]bool{}, awayUntil: map[string]time.Time{}, tasks: map[uint64]*task{}, executions: map[execution]bool{},
	}
}

// Ready is closed once the worker has found all of its queues.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// Connected reports whether the worker can reach a coordinator and NATS now.
func (w *Worker) Connected() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.sessions) > 0 && w.puller != nil && w.puller.Connected()
}

var errDrained = errors.New("the worker is shutting down")

// Run works until ctx ends. Then it takes nothing new, and finishes its tasks up to the drain
// timeout. Those that are left are cancelled and handed back.
func (w *Worker) Run(ctx context.Context) error {
	var unlink context.CancelFunc
	var stopTasks context.CancelCauseFunc
	w.linked, unlink = context.WithCancel(context.WithoutCancel(ctx))
	w.running, stopTasks = context.WithCancelCause(w.linked)
	w.working = crew.New(w.linked)
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	w.links.Go(func() { refuse(w.stayInTouch(ctx.Done())) })
	err := w.pull(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, ErrRefused) {
		err = cause
	}

	done := make(chan struct{})
	go func() { w.working.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(w.DrainTimeout):
		w.Log.Warn("cancelling the tasks that outlasted the drain timeout")
		stopTasks(errDrained)
		select {
		case <-done:
		case <-time.After(lastCall):
		}
	}
	stopTasks(errDrained)
	w.mu.Lock()
	unlink() // under the lock, so that no dial starts after the wait below has begun
	w.mu.Unlock()
	w.links.Wait()
	w.setPuller(nil)
	return err
}

// stayInTouch keeps a stream to the configured address, through which the others are found.
func (w *Worker) stayInTouch(draining <-chan struct{}) error {
	complained := false
	for pause := time.Duration(0); rpc.Sleep(w.linked, pause); pause = min(2*pause+10*time.Millisecond, 250*time.Millisecond) {
		var err error
		again := w.hello.Load() != nil
		if !again {
			var hello *pb.Hello
			if hello, err = w.Greet(w.linked); errors.Is(err, ErrRefused) {
				return err
			}
			if err == nil {
				w.hello.Store(hello)
			}
		}
		if err == nil {
			err = w.converse("", func(welcome *pb.Welcome) {
				pause, complained = 0, false
				if again {
					// The mesh may have a new store. Tasks that must reattach do not wait for this.
					w.links.Go(w.registerAgain)
				}
				select {
				case w.welcomes <- welcome:
				case <-draining:
				case <-w.linked.Done():
				}
			})
		}
		if !complained && w.linked.Err() == nil {
			w.Log.Warn("waiting for a coordinator", "error", err)
			complained = true
		}
	}
	return nil
}

func (w *Worker) registerAgain() {
	if _, err := w.Greet(w.linked); err != nil && w.linked.Err() == nil {
		w.Log.Warn("the graphs could not be registered again", "error", err)
	}
}

// pull takes tickets until ctx ends, following the coordinators if they name another NATS.
func (w *Worker) pull(ctx context.Context) error {
	var pulling sync.WaitGroup
	stop, url := func() {}, ""
	defer func() { stop(); pulling.Wait() }()
	announce := sync.OnceFunc(func() {
		w.Log.Info("worker is ready", "slots", w.Slots)
		close(w.ready)
	})
	for first := true; ; first = false {
		var welcome *pb.Welcome
		select {
		case <-ctx.Done():
			return nil
		case welcome = <-w.welcomes:
		}
		if !first && welcome.GetNatsUrl() == url {
			continue
		}
		stop()
		pulling.Wait()
		url = welcome.GetNatsUrl()
		puller, err := w.Queues(url)
		if err != nil {
			return err
		}
		w.setPuller(puller)
		current, cancel := context.WithCancel(ctx)
		stop = cancel
		var missing atomic.Int32
		missing.Store(int32(len(welcome.GetQueues())))
		for _, queue := range welcome.GetQueues() {
			intake := &intake{w, w.slots}
			if queue.GetQuick() {
				intake.slots = w.quick
			}
			pulling.Go(func() {
				puller.Pull(current, queue, intake, sync.OnceFunc(func() {
					if missing.Add(-1) == 0 {
						announce()
					}
				}))
			})
		}
	}
}

func (w *Worker) setPuller(puller Puller) {
	w.mu.Lock()
	old := w.puller
	w.puller = puller
	w.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

// intake starts the tasks of one queue.
type intake struct {
	w *Worker
	*slots
}

func (i *intake) Take(ticket *pb.Ticket, receipt tickets.Receipt) {
	// Queues share the slots, so together they may deliver more than fits.
	slot := i.take(ticket.GetAlone())
	if slot == nil {
		_ = receipt.NakWithDelay(0) // failing that, NATS redelivers it anyway
		return
	}
	i.w.working.Go(func() { i.w.work(ticket, receipt, slot) })
}

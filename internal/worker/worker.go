// Package worker is the worker's side of worker.proto: it pulls tickets, claims and runs their
// tasks, and keeps those claims through broken connections and changes of owner.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/base/goroutines"
	"github.com/stepmesh/stepmesh/internal/base/lru"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	quickSlots        = 64
	defaultCacheBytes = 256 << 20
	// anyCoordinator stands in for an address or an id, when it does not matter which coordinator answers.
	anyCoordinator = ""
	// handBackWithin is how long cancelled tasks get to return and be handed back.
	handBackWithin = 2 * time.Second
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

// Options are required, down to Log.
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

	CacheBytes int
	// AwaitMemory, if set, comes before tickets are pulled, and returns once there is room for tasks or ctx has ended.
	AwaitMemory func(ctx context.Context)
	// Relay is set by a gateway.
	Relay Relay
	// Attention is set by a gateway whose worker answers probes.
	Attention *Attention
	// Hello, if the graphs have been registered before, lets the worker connect without waiting for Greet.
	Hello *pb.Hello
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
	unlink          context.CancelFunc
	stopTasks       context.CancelCauseFunc
	links           sync.WaitGroup
	working         *goroutines.Group
	// taking lasts while the worker takes tickets.
	taking           context.Context
	stopTaking       context.CancelFunc
	finishRunsWithin atomic.Int64
	// sessionsChanged yields when a session has ended, or has been dismissed.
	sessionsChanged chan struct{}
	// held counts the tasks, and probing the tickets that wait for the answer to a probe.
	held, probing sync.WaitGroup

	mu         sync.Mutex
	sessions   []*session
	peers      map[string]string
	dialling   map[string]bool
	awayUntil  map[string]time.Time
	tasks      map[uint64]*task
	executions map[execution]bool
	lastHandle uint64
	puller     Puller
	// intakes holds each queue's, by its consumer.
	intakes map[string]*intake
	// leaving is what the worker has last announced, or nil.
	leaving *pb.Leaving

	// failedDials counts, by coordinator, the dials in a row that got no Welcome.
	failedDials map[string]int
}

// New returns a worker that has not started.
func New(options Options) *Worker {
	w := &Worker{
		Options:     options,
		slots:       newSlots(options.Slots),
		quick:       newSlots(quickSlots),
		cache:       lru.New[string, cachedValues](cmp.Or(options.CacheBytes, defaultCacheBytes)),
		welcomes:    make(chan *pb.Welcome),
		ready:       make(chan struct{}),
		dialling:    map[string]bool{},
		failedDials: map[string]int{},
		awayUntil:   map[string]time.Time{},
		tasks:       map[uint64]*task{},
		executions:  map[execution]bool{},
		intakes:     map[string]*intake{},
		// A worker behind a gateway takes its handles along to the next one, where they must not clash.
		lastHandle: rand.Uint64N(1 << 52),
	}
	w.linked, w.unlink = context.WithCancel(context.Background())
	w.running, w.stopTasks = context.WithCancelCause(w.linked)
	w.taking, w.stopTaking = context.WithCancel(w.linked)
	w.sessionsChanged = make(chan struct{}, 1)
	w.working = goroutines.New(w.linked)
	context.AfterFunc(w.running, func() { w.eachTask(func(t *task) { t.cancel(context.Cause(w.running)) }) })
	context.AfterFunc(w.linked, func() { w.eachTask((*task).abandon) })
	w.hello.Store(options.Hello)
	return w
}

// Ready is closed once the worker has found all of its queues.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// ResizeCache changes how many bytes of values the worker keeps.
func (w *Worker) ResizeCache(bytes int) { w.cache.Resize(bytes) }

// Connected reports whether the worker can reach a coordinator and NATS now.
func (w *Worker) Connected() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.sessions) > 0 && w.puller != nil && w.puller.Connected()
}

var errDrained = errors.New("the worker is shutting down")

// Run works until ctx ends. Then it finishes the runs that need it, and its tasks, up to the drain
// timeout. The tasks that are left are cancelled and handed back.
func (w *Worker) Run(ctx context.Context) error {
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	toldAt := make(chan time.Time, 1)
	context.AfterFunc(ctx, func() { toldAt <- time.Now() })
	w.links.Go(func() { refuse(w.keepFirstStream(w.taking.Done())) })
	w.links.Go(func() { w.leave(ctx) })
	err := w.pull(w.taking)
	w.stopTaking()
	w.probing.Wait()
	refuse(nil)
	if cause := context.Cause(ctx); errors.Is(cause, ErrRefused) {
		err = cause
		w.Abandon()
	}

	done := make(chan struct{})
	go func() {
		w.held.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(w.DrainTimeout - time.Since(<-toldAt)):
		w.Log.Warn("cancelling the tasks that outlasted the drain timeout")
		w.stopTasks(errDrained)
		select {
		case <-done:
		case <-time.After(handBackWithin):
		}
	}
	w.stopTasks(errDrained)
	w.Abandon()
	w.links.Wait()
	w.setPuller(nil)
	return err
}

// Abandon ends Run without reporting on the tasks, whose grace period then starts.
func (w *Worker) Abandon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unlink() // under the lock, so that no dial starts once Run waits for the last one
}

// keepFirstStream keeps a stream to the configured address, through which the other coordinators are
// found. It returns an error only if the mesh refuses the worker.
func (w *Worker) keepFirstStream(draining <-chan struct{}) error {
	waits := rpc.ReconnectWaits()
	complained := false
	err := rpc.Retry(w.linked, waits, func() error {
		err := w.serveFirstStream(draining, func() {
			waits.Reset()
			complained = false
		})
		if errors.Is(err, ErrRefused) {
			return backoff.Permanent(err)
		}
		neverWelcomed := w.beatEvery.Load() == 0
		if refused := refusal(err); neverWelcomed && errors.Is(refused, ErrRefused) {
			return backoff.Permanent(refused)
		}
		if !complained && w.linked.Err() == nil {
			w.Log.Warn("waiting for a coordinator", "error", err)
			complained = true
		}
		return err
	})
	if errors.Is(err, ErrRefused) {
		return err
	}
	return nil
}

// serveFirstStream registers the graphs, and then holds a stream until it breaks. It always returns an error.
func (w *Worker) serveFirstStream(draining <-chan struct{}, welcomed func()) error {
	registeredBefore := w.hello.Load() != nil
	if !registeredBefore {
		hello, err := w.Greet(w.linked)
		if err != nil {
			return err
		}
		w.hello.Store(hello)
	}
	return w.serveStream(anyCoordinator, func(welcome *pb.Welcome) {
		welcomed()
		if w.Relay != nil {
			w.Relay.Welcomed(welcome)
		}
		if registeredBefore {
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

func (w *Worker) registerAgain() {
	if _, err := w.Greet(w.linked); err != nil && w.linked.Err() == nil {
		w.Log.Warn("the graphs could not be registered again", "error", err)
	}
}

// pull takes tickets until ctx ends, following the coordinators if they name another NATS.
func (w *Worker) pull(ctx context.Context) error {
	var pulling sync.WaitGroup
	stop := func() {}
	url := ""
	limits := map[string]*slots{}
	defer func() {
		stop()
		pulling.Wait()
	}()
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
			intake := &intake{w: w, shared: w.slots}
			if queue.GetQuick() {
				intake.shared = w.quick
			} else if limit := int(queue.GetSlots()); limit > 0 {
				if limits[queue.GetConsumer()] == nil {
					limits[queue.GetConsumer()] = newSlots(limit)
				}
				intake.own = limits[queue.GetConsumer()]
			}
			w.setIntake(queue, intake)
			pulling.Go(func() {
				puller.Pull(current, queue, intake, sync.OnceFunc(func() {
					left := missing.Add(-1)
					if left == 0 {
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

package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	namespace = records.DefaultNamespace
	// The times are the product's defaults, since waiting costs nothing here.
	leaseTime = 3 * time.Second
	grace     = 5 * time.Second
	// patience is how long a workload may take before it counts as stuck.
	patience = 3 * time.Minute
)

// The two sides of a commit, as world.aroundWrite is told of them.
const (
	beforeWrite = false
	afterWrite  = true
)

// world is one mesh, and all that it is checked against.
type world struct {
	t          *testing.T
	ctx        context.Context
	began      time.Time
	goroutines sync.WaitGroup

	memory *kvtest.Memory
	// db and graphs read the store directly, past every fault.
	db        *records.DB
	graphs    *registry.Registry
	storeDown outage
	queues    jetStream
	ledger    ledger
	// slots and pools are the settings of the workers that start from now on.
	slots int
	pools []string
	// aroundWrite, if set, is called on each side of every commit to a thread.
	aroundWrite func(writer *coordinator, applied bool)
	// unreachable, if set, picks operations that fail.
	unreachable func(*pb.Operation) bool

	mu           sync.Mutex
	random       *rand.Rand
	noise        noise
	coordinators []*coordinator
	workers      []*nodeWorker
	streams      []*stream
	trace        strings.Builder
}

// simulate runs play in a new world, and then requires every goroutine to end.
func simulate(t *testing.T, seed uint64, play func(*world)) {
	t.Helper()
	defer func() {
		// synctest panics when goroutines outlive the world, which would hide the seed.
		if p := recover(); p != nil {
			stacks := make([]byte, 1<<20)
			const allGoroutines = true
			size := runtime.Stack(stacks, allGoroutines)
			t.Errorf("%v\n%s", p, stacks[:size])
		}
	}()
	bubble.Test(t, func(t *testing.T) {
		ctx, end := context.WithCancel(context.Background())
		w := &world{
			t:      t,
			ctx:    ctx,
			began:  time.Now(),
			slots:  slots,
			memory: kvtest.NewMemory(),
			random: rand.New(rand.NewPCG(seed, 1)),
		}
		w.db = records.NewDB(w.memory)
		w.graphs = registry.New(w.db)
		w.ledger.w = w
		defer func() {
			w.mu.Lock()
			trace := w.trace.String()
			w.mu.Unlock()
			end()
			w.goroutines.Wait()
			time.Sleep(time.Minute)
			if t.Failed() {
				t.Logf("what happened:\n%s", trace)
			}
		}()
		play(w)
	})
}

func (w *world) notef(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fmt.Fprintf(&w.trace, "%8.3f %s\n", time.Since(w.began).Seconds(), fmt.Sprintf(format, args...))
}

// logger puts a process's log in the trace. The product logs an error only for a fault of its own.
func (w *world) logger(name string) *slog.Logger {
	dropTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	return slog.New(slog.NewTextHandler(logWriter{w, name}, &slog.HandlerOptions{ReplaceAttr: dropTime}))
}

type logWriter struct {
	w    *world
	name string
}

func (l logWriter) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "level=ERROR") {
		l.w.t.Errorf("%s logged %s", l.name, text)
	}
	if !strings.Contains(text, "serving graph") {
		l.w.notef("%s: %s", l.name, text)
	}
	return len(line), nil
}

// after runs do later, unless the world ends first.
func (w *world) after(d time.Duration, do func()) {
	w.goroutines.Go(func() {
		select {
		case <-time.After(d):
			do()
		case <-w.ctx.Done():
		}
	})
}

// pick returns a random one of the processes or streams that are alive, or nil.
func pick[T any, P interface {
	*T
	alive() bool
}](w *world, all *[]P) P {
	w.mu.Lock()
	defer w.mu.Unlock()
	var living []P
	for _, one := range *all {
		if one.alive() {
			living = append(living, one)
		}
	}
	if len(living) == 0 {
		return nil
	}
	return living[w.random.IntN(len(living))]
}

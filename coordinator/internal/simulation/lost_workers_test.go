package simulation

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	defaultSlots = 64
	neighbours   = 20
	// lossesToFail is how many workers a task that kills them all gets.
	lossesToFail = 6
)

func oneNode(name string, run func(context.Context) error) *workload {
	b := newTrail(name)
	b.Node("a", func(ctx context.Context, _ *trail) (graph.Update, error) { return nil, run(ctx) })
	b.Edge(graph.Start, "a")
	return &workload{graph: b.MustCompile()}
}

func pause(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		rpc.Sleep(ctx, d)
		return ctx.Err()
	}
}

// pod is a mesh with one worker, which is started again whenever it is killed.
type pod struct {
	w      *world
	hosted []*workload
	deaths atomic.Int32
	// killing keeps two tasks from both killing one worker.
	killing sync.Mutex
}

func (p *pod) start(w *world, hosted ...*workload) {
	p.w = w
	p.hosted = hosted
	w.slots = defaultSlots
	w.startMesh(1, 1, hosted)
}

func (p *pod) kill() {
	p.deaths.Add(1)
	p.w.crashWorker(pick(p.w, &p.w.workers))
	p.w.startWorker(p.hosted)
}

// killAfter is a node that kills its worker.
func (p *pod) killAfter(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		rpc.Sleep(ctx, d)
		p.killing.Lock()
		defer p.killing.Unlock()
		// The goroutines of a dead worker go on here.
		if ctx.Value(ownWorker{}).(*nodeWorker).alive() {
			p.kill()
		}
		return nil
	}
}

func (p *pod) playAll(runs *sync.WaitGroup, load *workload, count int) {
	for i := range count {
		runs.Go(func() { client{w: p.w, thread: fmt.Sprint(load.graph.Name(), i), load: load}.play() })
	}
}

// timeOf plays a workload, and says how long that took.
func (p *pod) timeOf(load *workload, thread string) time.Duration {
	began := time.Now()
	client{w: p.w, thread: thread, load: load}.play()
	return time.Since(began)
}

func (p *pod) requireFailure(load *workload, thread string) {
	ctx, cancel := context.WithTimeout(p.w.ctx, patience)
	defer cancel()
	request := &pb.RunRequest{
		Graph: load.graph.Name(), ThreadId: thread, Input: []byte(`{}`), StreamModes: view.Standard,
	}
	end, err := client{w: p.w, thread: thread, load: load}.run(ctx, request)
	if end.GetRun().GetError().GetCode() != pb.ErrorCode_ERROR_CODE_WORKER_LOST {
		p.w.t.Errorf("%s ended as %v, with error %v", thread, end.GetRun(), err)
	}
}

// awaitSuspectWait returns once `why` gives a thread's reason as a suspect, in certain words.
func (p *pod) awaitSuspectWait(thread, words string) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(brief) {
		found, _ := p.w.coordinatorAt(anyAddress).owner.Load().Explain(p.w.ctx, namespace, thread)
		for _, wait := range found {
			if wait.GetKind() == pb.WaitKind_WAIT_KIND_SUSPECT && strings.Contains(wait.GetDetail(), words) {
				return
			}
		}
	}
	p.w.t.Errorf("%s never waited because %q", thread, words)
}

func TestHealthyTasksThatLoseWorkersStillRunTogether(t *testing.T) {
	healthy := oneNode("healthy", pause(2*time.Second))
	other := oneNode("other", pause(0))
	for deaths, limit := range map[int]time.Duration{2: 8 * time.Second, 3: 12 * time.Second} {
		simulate(t, 1, func(w *world) {
			var p pod
			p.start(w, healthy, other)
			var runs sync.WaitGroup
			p.playAll(&runs, healthy, neighbours)
			time.Sleep(time.Second)
			p.kill()
			for range deaths - 1 {
				time.Sleep(grace + time.Second)
				p.kill()
			}
			lastDeath := time.Now()
			time.Sleep(grace + time.Second)
			if took := p.timeOf(other, "other"); took > brief {
				t.Errorf("after %d deaths, another run took %v", deaths, took)
			}
			runs.Wait()
			took := time.Since(lastDeath)
			t.Logf("the tasks ended %v after death %d", took, deaths)
			if took > limit {
				t.Errorf("that is over %v", limit)
			}
		})
	}
}

func TestAKillerFailsAndItsNeighboursDoNot(t *testing.T) {
	for _, killers := range []int{1, 3} {
		for _, delay := range []time.Duration{0, time.Second} {
			var p pod
			killer := oneNode("killer", p.killAfter(delay))
			healthy := oneNode("healthy", pause(2*time.Second))
			simulate(t, 1, func(w *world) {
				p.start(w, killer, healthy)
				var runs sync.WaitGroup
				p.playAll(&runs, healthy, neighbours)
				for i := range killers {
					runs.Go(func() { p.requireFailure(killer, fmt.Sprint("killer", i)) })
				}
				runs.Wait()
				if deaths := int(p.deaths.Load()); deaths < lossesToFail || deaths > killers*lossesToFail {
					t.Errorf("%d killers cost %d workers", killers, deaths)
				}
			})
		}
	}
}

// A caller that waits holds no slot, so it shares a worker with every task that is tried there.
func TestATaskThatWaitsForItsCallOutlivesAKiller(t *testing.T) {
	var p pod
	killer := oneNode("killer", p.killAfter(time.Second))
	// No worker hosts it until the killer has been found.
	remote := graph.NewTask("remote", func(context.Context, int) (int, error) { return 0, nil }, graph.Pool("far"))
	b := newTrail("caller")
	b.Tasks(remote)
	b.Node("a", func(ctx context.Context, _ *trail) (graph.Update, error) {
		_, err := remote.Call(ctx, 0).Get(ctx)
		return nil, err
	})
	b.Edge(graph.Start, "a")
	caller := &workload{graph: b.MustCompile()}
	simulate(t, 1, func(w *world) {
		w.pools = []string{"default"}
		p.start(w, killer, caller)
		var runs sync.WaitGroup
		p.playAll(&runs, caller, 1)
		time.Sleep(brief)
		p.requireFailure(killer, "killer")
		w.pools = nil
		w.startWorker(p.hosted)
		runs.Wait()
	})
}

func TestATaskIsNotBlamedWhileItWaitsToRunAlone(t *testing.T) {
	var p pod
	unlucky := oneNode("unlucky", pause(2*time.Second))
	other := oneNode("other", pause(long))
	simulate(t, 1, func(w *world) {
		p.start(w, unlucky, other)
		var runs sync.WaitGroup
		p.playAll(&runs, unlucky, 1)
		time.Sleep(time.Second)
		p.kill()
		for range lossesToFail - 2 {
			time.Sleep(grace + time.Second)
			p.kill()
		}
		time.Sleep(time.Second)
		p.playAll(&runs, other, 1)
		p.awaitSuspectWait("unlucky0", "for the other tasks of worker")
		runs.Go(func() { p.timeOf(other, "behind") })
		p.awaitSuspectWait("behind", "is kept for a task that has lost several workers")
		p.kill()
		runs.Wait()
	})
}

func TestWhyNamesLostWorkersAsTheReasonForATurn(t *testing.T) {
	var p pod
	healthy := oneNode("healthy", pause(long))
	simulate(t, 1, func(w *world) {
		p.start(w, healthy)
		var runs sync.WaitGroup
		p.playAll(&runs, healthy, 2)
		time.Sleep(time.Second)
		for range 4 {
			p.kill()
			time.Sleep(grace + time.Second)
		}
		waiting := 0
		for _, thread := range []string{"healthy0", "healthy1"} {
			found, _ := w.coordinatorAt(anyAddress).owner.Load().Explain(w.ctx, namespace, thread)
			if len(found) == 1 && strings.Contains(found[0].GetDetail(), "since it has lost 4 workers") {
				waiting++
			}
		}
		if waiting != 1 {
			t.Errorf("%d of two tasks that must run apart wait for their turn", waiting)
		}
		runs.Wait()
	})
}

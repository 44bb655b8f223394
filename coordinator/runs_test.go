package coordinator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestT6ASlowNodeHoldsItsSuperstepButNotASubgraph(t *testing.T) {
	t.Parallel()
	var l ledger
	slow := newGate()
	flat := chain("flat", "fast", l.logs, "next", l.logs)
	nested := chain("nested", "pair", chain("pair", "fast", l.logs, "next", l.logs).MustCompile())
	for _, g := range []*graph.Builder[state]{flat, nested} {
		g.Node("slow", slow.node)
		g.Edge(graph.Start, "slow")
	}
	mesh := stepmeshtest.Start(t, flat.MustCompile(), nested.MustCompile())
	var runs []*pb.Run
	for name, want := range map[string]map[string]int{"flat": {"fast": 1}, "nested": {"fast": 1, "next": 1}} {
		runs = append(runs, ok(mesh.Start(t.Context(), client.Request{Graph: name, Input: state{}})))
		eventually(t, "slow to be all that is left", func() bool {
			wait := waitingFor(t, mesh, runs[len(runs)-1], pb.WaitKind_WAIT_KIND_TASKS)
			return wait.GetDetail() == `waiting for "slow" to finish the superstep`
		})
		equal(t, "starts in "+name, l.take(), want)
	}
	close(slow.open)
	for _, run := range runs {
		equal(t, "log", slices.Sorted(slices.Values(ok(join(t, mesh, run)).Output.Log)),
			[]string{"fast", "next", "slow"})
	}
}

func TestT7BusyStrategies(t *testing.T) {
	t.Parallel()
	for strategy, want := range map[client.Strategy]struct {
		first pb.RunStatus
		log   string
	}{
		client.Reject:    {pb.RunStatus_RUN_STATUS_SUCCEEDED, "1 a b"},
		client.Enqueue:   {pb.RunStatus_RUN_STATUS_SUCCEEDED, "1 a b 2 a b"},
		client.Interrupt: {pb.RunStatus_RUN_STATUS_CANCELLED, "1 a 2 a b"},
		client.Rollback:  {pb.RunStatus_RUN_STATUS_ROLLED_BACK, "2 a b"},
	} {
		t.Run(strategy.String(), func(t *testing.T) {
			t.Parallel()
			var l ledger
			hold := newGate()
			mesh := stepmeshtest.Start(t, chain("g", "a", l.logs, "b", hold.node).MustCompile())
			request := client.Request{Graph: "g", Thread: "t", Input: state{Log: []string{"1"}}}
			first := ok(mesh.Start(t.Context(), request))
			<-hold.entered
			request = client.Request{
				Thread: "t",
				Input:  json.RawMessage(`{"note":1}`),
				IfBusy: max(strategy, client.Enqueue),
			}
			refused(t, invokeErr(t, mesh, request), fault.InvalidArgument, "note")
			request = client.Request{Thread: "t", Input: state{Log: []string{"2"}}, IfBusy: strategy}
			second, err := mesh.Start(t.Context(), request)
			switch strategy {
			case client.Reject:
				refused(t, err, fault.ThreadBusy, first.GetId())
				second = first
			case client.Enqueue:
				equal(t, "status", ok(second, err).GetStatus(), pb.RunStatus_RUN_STATUS_QUEUED)
			default:
				equal(t, "status", ok(second, err).GetStatus(), pb.RunStatus_RUN_STATUS_RUNNING)
				<-hold.cancelled
			}
			close(hold.open)
			equal(t, "log", strings.Join(ok(join(t, mesh, second)).Output.Log, " "), want.log)
			equal(t, "the first run", ok(mesh.Run(t.Context(), "t", first.GetId())).GetStatus(), want.first)
			history := collect(mesh.History(t.Context(), "t", client.HistoryOptions{}))
			for i, s := range history[1:] {
				equal(t, "history is one line", history[i].GetParent().GetId(), s.GetCheckpoint().GetId())
			}
		})
	}
}

func TestQueuedRunsAreBoundedOrderedAndCancellable(t *testing.T) {
	t.Parallel()
	hold := newGate()
	config := stepmeshtest.Config{Coordinator: coordinator.Config{MaxQueuedRuns: 3}}
	mesh := stepmeshtest.StartWith(t, config, chain("g", "x", hold.node).MustCompile())
	var runs []*pb.Run
	for _, name := range []string{"1", "2", "3", "4"} {
		request := client.Request{Graph: "g", Thread: "t", Input: state{Log: []string{name}}}
		runs = append(runs, ok(mesh.Start(t.Context(), request)))
	}
	refused(t, invokeErr(t, mesh, client.Request{Thread: "t", Input: state{}}), fault.Overloaded, "3 queued")
	_, err := mesh.UpdateState(t.Context(), "t", client.Edit{})
	refused(t, err, fault.ThreadBusy)
	equal(t, "status", ok(mesh.Cancel(t.Context(), "t", runs[2].GetId())).GetStatus(),
		pb.RunStatus_RUN_STATUS_CANCELLED)
	close(hold.open)
	equal(t, "log", ok(join(t, mesh, runs[3])).Output.Log, []string{"1", "x", "2", "x", "4", "x"})
	for i, run := range collect(mesh.Runs(t.Context(), "t")) {
		equal(t, "runs, newest first", run.GetId(), runs[3-i].GetId())
	}
}

func TestRollingBackAResumeRestoresItsQuestionsAndFinishedSiblings(t *testing.T) {
	t.Parallel()
	var l ledger
	hold := newGate()
	g := chain("g", "sub", chain("inner", "ask", l.asks("?"), "then", l.logs).MustCompile(), "hold", hold.node)
	g.Node("side", l.logs)
	g.Edge(graph.Start, "side")
	mesh := stepmeshtest.Start(t, g.MustCompile())
	long := strings.Repeat("a stored value ", 100)
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{Note: long}})
	before, _ := stateOf(t, mesh, "t")
	request := client.Request{Thread: "t", Resume: "no", Update: state{Note: long + "!", Log: []string{"edit"}}}
	run := ok(mesh.Start(t.Context(), request))
	<-hold.entered
	equal(t, "status", ok(mesh.RollBack(t.Context(), "t", run.GetId())).GetStatus(),
		pb.RunStatus_RUN_STATUS_ROLLED_BACK)
	after, _ := stateOf(t, mesh, "t")
	equal(t, "state", after.String(), before.String())
	equal(t, "status", ok(mesh.Thread(t.Context(), "t")).GetStatus(), pb.ThreadStatus_THREAD_STATUS_PAUSED)
	<-hold.cancelled
	close(hold.open)
	l.take()
	request = client.Request{Thread: "t", Resume: "yes"}
	equal(t, "output", invoke(t, mesh, request).Output, state{Note: long, Log: []string{"side", "yes", "then", "hold"}})
	equal(t, "starts", l.take(), map[string]int{"ask": 1, "then": 1})
}

func TestIdempotencyKeys(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "a", l.logs).MustCompile())
	for _, thread := range []string{"t", ""} {
		request := client.Request{Graph: "g", Thread: thread, Input: state{}, IdempotencyKey: "k"}
		first := invoke(t, mesh, request)
		again := invoke(t, mesh, request)
		equal(t, "run", again.Run.GetId(), first.Run.GetId())
		equal(t, "output", again.Output.Log, []string{"a"})
		equal(t, "starts", l.take(), map[string]int{"a": 1})
		request.Input = state{Note: "other"}
		refused(t, invokeErr(t, mesh, request), fault.AlreadyExists, first.Run.GetId())
	}
}

// fanOut sends as many tasks as the note has bytes.
func fanOut(name string, task func(context.Context, int) (graph.Update, error)) *graph.Graph {
	g := graph.New[state](name)
	graph.SendNode(g, "each", task)
	g.Route(graph.Start, func(_ context.Context, s *state) (next graph.Next, _ error) {
		for i := range len(s.Note) {
			next = append(next, graph.Send("each", i))
		}
		return next, nil
	}, graph.Among("each"))
	return g.MustCompile()
}

func wide(n int) state { return state{Note: strings.Repeat(".", n)} }

func TestMaxConcurrencyHoldsAcrossWorkers(t *testing.T) {
	t.Parallel()
	var running, over atomic.Int32
	var workers sync.Map
	three := make(chan struct{})
	reached := sync.OnceFunc(func() { close(three) })
	g := fanOut("g", func(ctx context.Context, _ int) (graph.Update, error) {
		workers.Store(graph.Info(ctx).WorkerID, true)
		defer running.Add(-1)
		if now := running.Add(1); now > 3 {
			over.Add(1)
		} else if now == 3 {
			reached()
		}
		<-three
		time.Sleep(2 * time.Millisecond)
		return logged("x"), nil
	})
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Slots: 2}, g)
	mesh.Serve(t, nodeworker.Config{Slots: 2}, g)
	request := client.Request{Graph: "g", Input: wide(60), MaxConcurrency: 3}
	equal(t, "tasks", len(invoke(t, mesh, request).Output.Log), 60)
	equal(t, "starts over the limit", over.Load(), 0)
}

func TestALargeFanOutDoesNotStarveASmallRun(t *testing.T) {
	t.Parallel()
	var done atomic.Int32
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Slots: 2}, fanOut("g", func(context.Context, int) (graph.Update, error) {
		time.Sleep(10 * time.Millisecond)
		done.Add(1)
		return nil, nil
	}))
	large := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Input: wide(5000)}))
	eventually(t, "the large run to start", func() bool { return done.Load() > 0 })
	invoke(t, mesh, client.Request{Graph: "g", Input: wide(1)})
	if ahead := done.Load(); ahead > 2500 {
		t.Errorf("the small run waited for %d of the large run's 5000 tasks", ahead)
	}
	ok(mesh.Cancel(t.Context(), large.GetThreadId(), large.GetId()))
}

func TestARunSaysWhichPoolItWaitsFor(t *testing.T) {
	t.Parallel()
	var l ledger
	b := chain("g", "a", l.logs)
	b.Node("b", l.logs, graph.Pool("gpu > *.\n"))
	b.Edge("a", "b")
	g := b.MustCompile()
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Pools: []string{"default"}}, g)
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Input: state{}}))
	equal(t, "pool", waitingFor(t, mesh, run, pb.WaitKind_WAIT_KIND_POOL).GetPool(), "gpu > *.\n")
	equal(t, "waiting tasks", ok(mesh.Diagnose(t.Context())).GetPools()[1].GetWaitingTasks(), 1)
	mesh.Serve(t, nodeworker.Config{Pools: []string{"gpu > *.\n"}}, g)
	result := ok(join(t, mesh, run))
	equal(t, "log", result.Output.Log, []string{"a", "b"})
	equal(t, "waits after the end", len(result.Run.GetWaiting()), 0)
}

func TestBadInputIsNamedAndLeavesEverythingUsable(t *testing.T) {
	t.Parallel()
	g := chain("g", "a", func(_ context.Context, s *state) (graph.Update, error) {
		switch s.Note {
		case "error":
			return nil, errors.New("it broke \xff")
		case "panic":
			panic("it blew up")
		case "exit":
			runtime.Goexit()
		case "large":
			return logged(strings.Repeat("x", 70_000)), nil
		case "grow":
			return logged(strings.Repeat("x", 40_000)), nil
		case "stray":
			return graph.Update{graph.Set(new(string), "x")}, nil
		case "name":
			return graph.Update{graph.SetKey("\xff", 1)}, nil
		case "sends":
			return graph.Command(nil, slices.Repeat(graph.Next{graph.Send("a", state{})}, 11)), nil
		case "swallowed":
			return graph.Command(graph.Update{graph.SetKey("nots", 1)}, graph.To("ghost")), nil
		}
		return nil, nil
	})
	config := stepmeshtest.Config{Coordinator: coordinator.Config{MaxBytes: 64 << 10, MaxFanOut: 10}}
	mesh := stepmeshtest.StartWith(t, config, g.MustCompile())
	try := func(input any) error {
		return invokeErr(t, mesh, client.Request{Graph: "g", Thread: "t", Input: input})
	}
	refused(t, invokeErr(t, mesh, client.Request{Graph: "h", Input: state{}}), fault.NotFound, `"h"`, `"g"`)
	refused(t, try(json.RawMessage(`{"note":`)), fault.InvalidArgument, "not JSON")
	refused(t, try([]int{1}), fault.InvalidArgument, `"g"`, "object")
	refused(t, try(map[string]any{"log": []int{1}}), fault.InvalidArgument, `"log"`, "string")
	refused(t, try(json.RawMessage(strings.Repeat("[", 5000))), fault.LimitExceeded, "nests")
	refused(t, try(wide(70_000)), fault.LimitExceeded, "65536")
	_, err := mesh.Thread(t.Context(), "t")
	refused(t, err, fault.NotFound)
	refused(t, try(state{Note: "error"}), fault.NodeFailed, `node "a" of graph "g"`, "it broke")
	refused(t, try(state{Note: "panic"}), fault.NodeFailed, `"a"`, "it blew up")
	refused(t, try(state{Note: "exit"}), fault.NodeFailed, `"a"`, "goroutine")
	refused(t, try(state{Note: "large"}), fault.LimitExceeded, `"a"`, "65536")
	refused(t, try(state{Note: "stray"}), fault.NodeFailed, "no channel")
	refused(t, try(state{Note: "name"}), fault.InvalidArgument, "UTF-8")
	refused(t, try(state{Note: "sends"}), fault.LimitExceeded, "11 Sends", "10")
	ok(0, try(state{Note: "grow"}))
	refused(t, try(state{Note: "grow"}), fault.LimitExceeded, `"log"`, "65536")
	request := client.Request{Thread: "t", Input: map[string]string{"note": "swallowed", "typo": ""}}
	warnings := strings.Join(invoke(t, mesh, request).Run.GetWarnings(), "\n")
	for _, name := range []string{`"typo"`, `"nots"`, `"ghost"`} {
		if !strings.Contains(warnings, name) {
			t.Errorf("no warning names %s: %s", name, warnings)
		}
	}

	nobody := testenv.Address(t)
	c := ok(client.New(client.Config{Address: nobody}))
	defer func() { _ = c.Close() }()
	_, err = c.Graphs(t.Context())
	refused(t, err, fault.Unavailable, nobody, "stepmesh dev")
}

func TestASuperstepsResultsAreBounded(t *testing.T) {
	t.Parallel()
	g := fanOut("g", func(context.Context, int) (graph.Update, error) {
		return logged(strings.Repeat("x", 60_000)), nil
	})
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: coordinator.Config{MaxBytes: 64 << 10}}, g)
	request := client.Request{Graph: "g", Input: wide(20)}
	refused(t, invokeErr(t, mesh, request), fault.LimitExceeded, "superstep's results", "524288")
}

func TestOverloadRefusesNewRunsOnly(t *testing.T) {
	t.Parallel()
	hold := newGate()
	config := stepmeshtest.Config{Coordinator: coordinator.Config{MaxActiveThreads: 3}}
	mesh := stepmeshtest.StartWith(t, config, chain("g", "a", hold.node).MustCompile())
	request := func(i int) client.Request {
		return client.Request{Graph: "g", Input: state{}, IdempotencyKey: fmt.Sprint(i)}
	}
	for i := range 3 {
		ok(mesh.Start(t.Context(), request(i)))
	}
	refused(t, invokeErr(t, mesh, request(3)), fault.Overloaded, "3 threads")
	close(hold.open)
	for i := range 4 {
		equal(t, "log", invoke(t, mesh, request(i)).Output.Log, []string{"a"})
	}
}

func TestNamespacesAreApart(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "a", l.logs).MustCompile())
	mesh.Serve(t, nodeworker.Config{Namespace: "other"}, chain("g", "b", l.logs).MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	other := ok(client.New(client.Config{Address: mesh.Address, Namespace: "other"}))
	bad := ok(client.New(client.Config{Address: mesh.Address, Namespace: "a.*"}))
	defer func() {
		_ = other.Close()
		_ = bad.Close()
	}()
	equal(t, "threads", len(collect(other.Threads(t.Context(), client.ThreadFilter{}))), 0)
	request := client.Request{Graph: "g", Thread: "t", Input: state{}}
	equal(t, "log", ok(client.Invoke[state](t.Context(), other, request)).Output.Log, []string{"b"})
	_, err := bad.Graphs(t.Context())
	refused(t, err, fault.InvalidArgument, "a.*")
}

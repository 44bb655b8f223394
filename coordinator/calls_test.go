package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestAWorkflowKeepsFinishedCallsAcrossAPause(t *testing.T) {
	t.Parallel()
	var l ledger
	square := graph.NewTask("square", func(_ context.Context, n int) (int, error) {
		l.note(fmt.Sprint(n))
		return n * n, nil
	}, graph.Pool("math"))
	approve := graph.NewTask("approve", func(ctx context.Context, sum int) (int, error) {
		return graph.Interrupt[int](ctx, sum)
	})
	flow := graph.Entrypoint("flow", func(ctx context.Context, numbers []int) (int, error) {
		sum, _, err := graph.Previous[int](ctx)
		if err != nil {
			return 0, err
		}
		if first, err := graph.Record(ctx, "start", l.note("flow")); err != nil || first != 1 {
			return 0, fmt.Errorf("recorded %d: %w", first, err)
		}
		var squares []graph.Future[int]
		for _, n := range numbers {
			squares = append(squares, square.Call(ctx, n))
		}
		for _, future := range squares {
			n, err := future.Get(ctx)
			sum += n
			if err != nil {
				return 0, err
			}
		}
		extra, err := approve.Call(ctx, sum).Get(ctx)
		return sum + extra, err
	}).Tasks(square, approve).MustCompile()
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Pools: []string{"default"}, Slots: 1}, flow)
	mesh.Serve(t, nodeworker.Config{Pools: []string{"math"}}, flow)
	for round, want := range []int{117, 234} {
		request := client.Request{Graph: "flow", Thread: "t", Input: []int{2, 3, 2}, MaxConcurrency: 1}
		paused := ok(client.Invoke[*int](t.Context(), mesh.Client, request))
		equal(t, "output while paused", paused.Output, nil)
		equal(t, "question", string(paused.Run.GetInterrupts()[0].GetValue()), fmt.Sprint(17+117*round))
		request = client.Request{Thread: "t", Resume: 100}
		equal(t, "output", ok(client.Invoke[int](t.Context(), mesh.Client, request)).Output, want)
		equal(t, "starts", l.take(), map[string]int{"flow": 2, "2": 2, "3": 1})
	}
}

func TestOnlyAFailedCallRunsAgain(t *testing.T) {
	t.Parallel()
	var l ledger
	flaky := func(ctx context.Context, s *state) (graph.Update, error) {
		if l.note(s.Note) == 1 && s.Note == "bad" {
			return nil, errors.New("first try")
		}
		return logged(s.Note), ctx.Err()
	}
	parent := chain("g", "a", func(ctx context.Context, _ *state) (update graph.Update, failed error) {
		var children []graph.Future[state]
		for _, note := range []string{"bad", "good"} {
			children = append(children, graph.CallGraph[state](ctx, "child", state{Note: note}))
		}
		for _, child := range children {
			out, err := child.Get(ctx)
			if err != nil {
				return nil, err
			}
			update = append(update, logged(out.Log...)...)
		}
		return update, nil
	})
	mesh := stepmeshtest.Start(t, parent.MustCompile(),
		chain("child", "first", l.logs, "flaky", flaky, "ask", l.asks()).MustCompile())
	request := client.Request{Graph: "g", Thread: "t", Input: state{}}
	refused(t, invokeErr(t, mesh, request), fault.NodeFailed, "first try", `"flaky"`)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"first", "bad", "first", "good"})
	equal(t, "starts", l.take(), map[string]int{"first": 2, "bad": 2, "good": 1, "ask": 2})
}

func TestAQuestionInACalledGraphIsAnswered(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("child", "first", l.logs, "ask", l.asks("1", "2")).MustCompile(),
		chain("g", "a", func(ctx context.Context, _ *state) (graph.Update, error) {
			// A pause holds even if its error is dropped.
			out, _ := graph.CallGraph[state](ctx, "child", state{}).Get(ctx)
			return logged(out.Log...), nil
		}).MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	request := client.Request{Thread: "t", Resume: "x"}
	equal(t, "the question's node", invoke(t, mesh, request).Run.GetInterrupts()[0].GetNode(), "ask")
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Resume: "y"}).Output.Log, []string{"first", "x", "y"})
	equal(t, "starts", l.take(), map[string]int{"first": 1, "ask": 3})
}

func TestASleepHoldsNoWorker(t *testing.T) {
	t.Parallel()
	var l ledger
	const nap = 6500 * time.Millisecond // long enough for the run to leave memory
	before := graph.NewTask("before", func(context.Context, int) (int, error) { return l.note("before"), nil })
	sleeper := graph.NewTask("sleeper", func(ctx context.Context, n int) (int, error) {
		return n, graph.Sleep(ctx, nap)
	})
	flow := graph.Entrypoint("flow", func(ctx context.Context, _ int) (int, error) {
		n, err := before.Call(ctx, 0).Get(ctx)
		if err != nil {
			return 0, err
		}
		return sleeper.Call(ctx, n).Get(ctx)
	}).Tasks(before, sleeper).MustCompile()
	mesh := stepmeshtest.Start(t)
	stop := mesh.Serve(t, nodeworker.Config{}, flow)
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "flow", Thread: "t", Input: 0}))
	waitingFor(t, mesh, run, pb.WaitKind_WAIT_KIND_TIMER)
	equal(t, "running tasks", ok(mesh.Diagnose(t.Context())).GetPools()[0].GetRunningTasks(), 0)
	stop()
	mesh.Serve(t, nodeworker.Config{}, flow)
	// Reading a run does not wake it, as joining would.
	eventually(t, "the run to end", func() bool {
		run = ok(mesh.Run(t.Context(), "t", run.GetId()))
		return run.GetEndedAt() != nil
	})
	if took := run.GetEndedAt().AsTime().Sub(run.GetCreatedAt().AsTime()); took < nap {
		t.Errorf("the run took only %s", took)
	}
	equal(t, "output", ok(client.Join[int](t.Context(), mesh.Client, "t", run.GetId())).Output, 1)
}

func TestTasksHostedByName(t *testing.T) {
	t.Parallel()
	var l ledger
	hosted := graph.NewTask("shout", func(_ context.Context, text string) (string, error) {
		if l.note("shout") == 1 {
			return "", errors.New("hoarse")
		}
		return text + "!", nil
	}, graph.Pool("tools"))
	policy := graph.RetryPolicy{InitialInterval: time.Millisecond}
	remote := graph.RemoteTask[string, string]("shout", graph.Pool("tools"), graph.Retry(policy))
	mesh := stepmeshtest.Start(t, chain("g", "a", func(ctx context.Context, s *state) (graph.Update, error) {
		text, err := map[string]*graph.Task[string, string]{"remote": remote, "undeclared": hosted}[s.Note].Call(ctx,
			"hi").Get(ctx)
		return logged(text), err
	}).MustCompile())
	mesh.Serve(t, nodeworker.Config{Tasks: []graph.AnyTask{hosted}})
	request := client.Request{Graph: "g", Input: state{Note: "remote"}}
	equal(t, "log", invoke(t, mesh, request).Output.Log, []string{"hi!"})
	request = client.Request{Graph: "g", Input: state{Note: "undeclared"}}
	refused(t, invokeErr(t, mesh, request), fault.NodeFailed, `"shout"`, "Tasks")
}

func TestEndlessCallsAreStopped(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "a", func(ctx context.Context, _ *state) (graph.Update, error) {
		_, err := graph.CallGraph[state](ctx, "g", state{}).Get(ctx)
		return nil, err
	}).MustCompile())
	refused(t, invokeErr(t, mesh, client.Request{Graph: "g", Input: state{}}), fault.NodeFailed, "limit of 32")
}

func TestCancellingReachesCallsAndSubgraphs(t *testing.T) {
	t.Parallel()
	hold := newGate()
	wait := graph.NewTask("wait", func(ctx context.Context, _ int) (graph.Update, error) { return hold.node(ctx, nil) })
	inner := chain("inner", "a", func(ctx context.Context, _ *state) (graph.Update, error) {
		wait.Call(ctx, 0)
		return hold.node(ctx, nil)
	})
	inner.Tasks(wait)
	mesh := stepmeshtest.Start(t, chain("g", "sub", inner.MustCompile()).MustCompile())
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{}}))
	<-hold.entered
	<-hold.entered
	ok(0, mesh.DeleteThread(t.Context(), "t"))
	<-hold.cancelled
	<-hold.cancelled
	_, err := join(t, mesh, run)
	refused(t, err, fault.NotFound)
}

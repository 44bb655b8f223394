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
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func single(run nodeFunc, options ...graph.Option) *graph.Builder[state] {
	g := graph.New[state]("g")
	g.Node("a", run, options...)
	g.Edge(graph.Start, "a")
	return g
}

func TestRetriesBackOffAndKeepTheTaskID(t *testing.T) {
	t.Parallel()
	var l ledger
	errCovered := errors.New("covered")
	mesh := stepmeshtest.Start(t, single(func(ctx context.Context, s *state) (graph.Update, error) {
		l.note(graph.Info(ctx).TaskID)
		return nil, map[string]error{
			"covered":   errCovered,
			"other":     errors.New("other"),
			"permanent": graph.Permanent(errCovered),
		}[s.Note]
	}, graph.Retry(graph.RetryPolicy{
		MaxAttempts:     4,
		InitialInterval: 20 * time.Millisecond,
		On:              func(err error) bool { return errors.Is(err, errCovered) },
	})).MustCompile())
	for note, attempts := range map[string]int{"covered": 4, "other": 1, "permanent": 1} {
		began := time.Now()
		refused(t, invokeErr(t, mesh, client.Request{Graph: "g", Input: state{Note: note}}), fault.NodeFailed)
		starts := l.take()
		equal(t, "task ids", len(starts), 1)
		for _, count := range starts {
			equal(t, "attempts for "+note, count, attempts)
		}
		if attempts == 4 && time.Since(began) < (20+40+80)*time.Millisecond {
			t.Errorf("four attempts took only %s", time.Since(began))
		}
	}
}

func TestATimeoutCancelsTheAttemptAndIsRetried(t *testing.T) {
	t.Parallel()
	for text, option := range map[string]graph.Option{
		"its timeout of 2s":      graph.Timeout(2 * time.Second),
		"its idle timeout of 2s": graph.IdleTimeout(2 * time.Second),
	} {
		hold := newGate()
		policy := graph.RetryPolicy{MaxAttempts: 2, InitialInterval: time.Millisecond}
		mesh := stepmeshtest.Start(t, single(hold.node, option, graph.Retry(policy)).MustCompile())
		request := client.Request{Graph: "g", Input: state{}}
		refused(t, invokeErr(t, mesh, request), fault.Timeout, `"a"`, text, "2 attempts")
		<-hold.cancelled
		<-hold.cancelled
	}
}

func TestProgressHoldsOffTheIdleTimeout(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, single(func(ctx context.Context, _ *state) (graph.Update, error) {
		for range 150 {
			graph.Progress(ctx)
			time.Sleep(20 * time.Millisecond)
		}
		return logged("done"), nil
	}, graph.IdleTimeout(2*time.Second)).MustCompile())
	equal(t, "log", invoke(t, mesh, client.Request{Graph: "g", Input: state{}}).Output.Log, []string{"done"})
}

func TestAnErrorHandlerStandsInForTheNode(t *testing.T) {
	t.Parallel()
	var l ledger
	broken := func(context.Context, *state) (graph.Update, error) { return nil, errors.New("broken") }
	for name, g := range map[string]*graph.Builder[state]{
		"node":     single(broken, graph.Retry(graph.RetryPolicy{MaxAttempts: 2, InitialInterval: time.Millisecond})),
		"subgraph": chain("g", "a", chain("inner", "x", broken).MustCompile()),
	} {
		g.Node("usual", l.logs)
		g.Node("cleanup", l.logs)
		g.Edge("a", "usual")
		g.OnError("a", func(_ context.Context, _ *state, failure graph.Failure) (graph.Update, error) {
			return graph.Command(logged(failure.Message[len(failure.Message)-6:]), graph.To("cleanup")), nil
		}, graph.Destinations("cleanup"))
		mesh := stepmeshtest.Start(t, g.MustCompile())
		request := client.Request{Graph: "g", Input: state{}}
		equal(t, name, invoke(t, mesh, request).Output.Log, []string{"broken", "cleanup"})
	}
}

func TestARetriedSubgraphGoesOnInside(t *testing.T) {
	t.Parallel()
	var l ledger
	g := graph.New[state]("g")
	g.Subgraph("sub", chain("inner", "a", l.logs, "b", func(context.Context, *state) (graph.Update, error) {
		if l.note("b") < 3 {
			return nil, errors.New("not yet")
		}
		return logged("b"), nil
	}).MustCompile(), graph.Retry(graph.RetryPolicy{InitialInterval: time.Millisecond}))
	g.Edge(graph.Start, "sub")
	request := client.Request{Graph: "g", Input: state{}}
	equal(t, "log", invoke(t, stepmeshtest.Start(t, g.MustCompile()), request).Output.Log, []string{"a", "b"})
	equal(t, "starts", l.take(), map[string]int{"a": 1, "b": 3})
}

func TestTheResultCacheIsSharedAndExpires(t *testing.T) {
	t.Parallel()
	var l ledger
	count := func(_ context.Context, s *state) (graph.Update, error) {
		return logged(fmt.Sprint(s.Note, l.note(s.Note))), nil
	}
	last := func(mesh *stepmeshtest.Mesh, input state) string {
		log := invoke(t, mesh, client.Request{Graph: "g", Input: input}).Output.Log
		return log[len(log)-1]
	}
	lasting := stepmeshtest.Start(t, single(count, graph.Cache(time.Hour, "note")).MustCompile())
	equal(t, "results", []string{
		last(lasting, state{Note: "x"}),
		last(lasting, state{Note: "x", Log: []string{"more"}}),
		last(lasting, state{Note: "y"}),
	}, []string{"x1", "x1", "y1"})
	brief := stepmeshtest.Start(t, single(count, graph.Cache(100*time.Millisecond)).MustCompile())
	eventually(t, "the result to expire", func() bool { return last(brief, state{Note: "z"}) == "z2" })
}

func TestRunContextReachesNodes(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t,
		chain("g", "sub", chain("inner", "a", func(ctx context.Context, _ *state) (graph.Update, error) {
			settings, err := graph.RunContext[map[string]string](ctx)
			return logged(settings["user"], graph.Info(ctx).ThreadID, fmt.Sprint(graph.Info(ctx).RemainingSteps)), err
		}).MustCompile()).MustCompile())
	request := client.Request{
		Graph:          "g",
		Thread:         "{线程} :*",
		Input:          state{},
		Context:        map[string]string{"user": "u"},
		RecursionLimit: 5,
	}
	equal(t, "log", invoke(t, mesh, request).Output.Log, []string{"u", "{线程} :*", "4"})
}

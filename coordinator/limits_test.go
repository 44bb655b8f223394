package coordinator_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// turnstile is a node that says whose task has begun, and ends when the test lets one go.
type turnstile struct {
	begun chan string
	leave chan struct{}
}

func newTurnstile() turnstile { return turnstile{make(chan string, 1000), make(chan struct{})} }

func (s turnstile) node(ctx context.Context, input *state) (graph.Update, error) {
	s.begun <- input.Note
	select {
	case <-s.leave:
	case <-ctx.Done():
	}
	return nil, ctx.Err()
}

// fansOut is a graph that sends its state to the node "work", once for each entry of the log.
func fansOut(work nodeFunc) *graph.Graph {
	g := graph.New[state]("g")
	g.Node("work", work)
	g.Route(graph.Start, func(_ context.Context, s *state) (next graph.Next, _ error) {
		for range s.Log {
			next = append(next, graph.Send("work", state{Note: s.Note}))
		}
		return next, nil
	}, graph.Among("work"))
	return g.MustCompile()
}

func tasksOf(key string, count int) state { return state{Note: key, Log: make([]string, count)} }

func putLimit(t *testing.T, mesh *stepmeshtest.Mesh, limit client.Limit) {
	t.Helper()
	equal(t, "error", mesh.SetLimit(t.Context(), limit), nil)
}

func awaitCounts(t *testing.T, mesh *stepmeshtest.Mesh, running, waiting uint64) {
	t.Helper()
	eventually(t, fmt.Sprint(running, " running and ", waiting, " waiting"), func() bool {
		status := ok(mesh.Limits(t.Context()))[0]
		return status.GetRunning() == running && status.GetWaiting() == waiting
	})
}

func backlog(t *testing.T, mesh *stepmeshtest.Mesh) uint64 {
	t.Helper()
	return ok(mesh.Workers(t.Context())).GetPools()[0].GetWaitingTasks()
}

func TestKeysTakeTurnsAndPriorityGoesFirst(t *testing.T) {
	t.Parallel()
	s := newTurnstile()
	mesh := stepmeshtest.Start(t, fansOut(s.node))
	putLimit(
		t,
		mesh,
		client.Limit{Name: "model", Node: "work", Key: "arg.note", Total: client.Allowance{Concurrency: 1}},
	)
	flood := start(t, mesh, "a", tasksOf("a", 5))
	order := []string{<-s.begun}
	start(t, mesh, "b", tasksOf("b", 2))
	awaitCounts(t, mesh, 1, 6)
	ok(mesh.Start(t.Context(), client.Request{Graph: "g", Input: tasksOf("urgent", 2), Priority: 1}))
	awaitCounts(t, mesh, 1, 8)

	equal(t, "tasks that count towards autoscaling", backlog(t, mesh), 0)
	why := explained(t, mesh, "b")
	equal(t, why, strings.Contains(why, `for the limit "model" (1 at once)`), true)
	equal(t, "the run's wait", waitingFor(t, mesh, flood, pb.WaitKind_WAIT_KIND_LIMIT).GetDetail(),
		`waiting for the limit "model"`)
	for range 8 {
		s.leave <- struct{}{}
		order = append(order, <-s.begun)
	}
	equal(t, "order", strings.Join(order, " "), "a urgent urgent b a b a a a")
	ok(mesh.Cancel(t.Context(), "a", flood.GetId()))
	awaitCounts(t, mesh, 0, 0)
}

func TestALimitHoldsABacklogThatIsOlderAndLetsGoWhenDeleted(t *testing.T) {
	t.Parallel()
	s := newTurnstile()
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Slots: 4}, fansOut(s.node))
	run := start(t, mesh, "t", tasksOf("a", 10))
	for range 4 {
		<-s.begun
	}
	putLimit(
		t,
		mesh,
		client.Limit{Name: "each", Pool: "default", Key: "thread", PerKey: client.Allowance{Concurrency: 1}},
	)
	for range 4 {
		s.leave <- struct{}{}
	}
	awaitCounts(t, mesh, 1, 5)
	equal(t, "error", mesh.DeleteLimit(t.Context(), "each"), nil)
	close(s.leave)
	ok(join(t, mesh, run))
}

func TestAPoolIsSharedByItsSlots(t *testing.T) {
	t.Parallel()
	s := newTurnstile()
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Slots: 2}, fansOut(s.node))
	putLimit(t, mesh, client.Limit{Name: "fair", Pool: "default", Key: "state.note"})
	start(t, mesh, "a", tasksOf("a", 50))
	awaitCounts(t, mesh, 3, 47)
	eventually(t, "all that lack slots to count towards autoscaling", func() bool { return backlog(t, mesh) == 48 })
	start(t, mesh, "b", tasksOf("b", 1))
	awaitCounts(t, mesh, 3, 48)
	order := []string{<-s.begun, <-s.begun}
	for range 2 {
		s.leave <- struct{}{}
		order = append(order, <-s.begun)
	}
	equal(t, "order", strings.Join(order, " "), "a a a b")
}

func TestARateCountsStartsInEachPeriod(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, fansOut(l.logs))
	putLimit(t, mesh, client.Limit{Name: "api", Node: "work", Total: client.Allowance{Rate: 3, Per: time.Hour}})
	start(t, mesh, "t", tasksOf("a", 8))
	for _, want := range []struct {
		starts  int
		waiting uint64
	}{{3, 5}, {3, 2}, {2, 0}} {
		awaitCounts(t, mesh, 0, want.waiting)
		mesh.Skip(t, 50*time.Minute)
		equal(t, "starts", l.take()["work"], want.starts)
		mesh.Skip(t, 11*time.Minute)
	}
}

func TestCallsUnderTheirCallersLimitDoNotDeadlock(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var running, most int
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		running += change
		most = max(most, running)
	}
	leaf := graph.NewTask("leaf", func(_ context.Context, i int) (int, error) {
		count(+1)
		time.Sleep(5 * time.Millisecond)
		count(-1)
		return i, nil
	})
	g := chain("g", "caller", func(ctx context.Context, _ *state) (graph.Update, error) {
		for i := range 5 {
			leaf.Call(ctx, i)
		}
		return nil, nil
	})
	g.Tasks(leaf)
	mesh := stepmeshtest.Start(t, g.MustCompile())
	putLimit(t, mesh, client.Limit{Name: "one", Pool: "default", Total: client.Allowance{Concurrency: 1}})
	runs := []*pb.Run{start(t, mesh, "a", state{}), start(t, mesh, "b", state{})}
	for _, run := range runs {
		ok(join(t, mesh, run))
	}
	equal(t, "the most at once", most, 1)
	awaitCounts(t, mesh, 0, 0)
}

func TestABadLimitIsRefused(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t)
	one := client.Allowance{Concurrency: 1}
	for mention, limit := range map[string]client.Limit{
		"needs a name":          {Name: "a b", Node: "n", Total: one},
		"needs a node":          {Name: "l", Total: one},
		"only one":              {Name: "l", Node: "n", Tool: "t", Total: one},
		"concurrency or a rate": {Name: "l", Tool: "t"},
		"no key":                {Name: "l", Node: "n", PerKey: one},
		`"tenant"`:              {Name: "l", Node: "n", Key: "tenant", PerKey: one},
		"needs a period":        {Name: "l", Node: "n", Total: client.Allowance{Rate: 1}},
	} {
		refused(t, mesh.SetLimit(t.Context(), limit), fault.InvalidArgument, mention)
	}
}

func TestAToolInsideATaskWaitsForItsLimitWithoutASlot(t *testing.T) {
	t.Parallel()
	s := newTurnstile()
	g := fansOut(func(ctx context.Context, input *state) (graph.Update, error) {
		end, err := graph.BeginTool(ctx, "fetch", fmt.Appendf(nil, `{"host":%q}`, input.Note))
		if err != nil {
			return nil, err
		}
		defer end()
		return s.node(ctx, input)
	})
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Slots: 2}, g)
	putLimit(
		t,
		mesh,
		client.Limit{Name: "one", Tool: "fetch", Key: "arg.host", PerKey: client.Allowance{Concurrency: 1}},
	)
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: tasksOf("a", 4)}))
	equal(t, "the first", <-s.begun, "a")
	awaitCounts(t, mesh, 1, 3)
	other := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "u", Input: tasksOf("b", 1)}))
	equal(t, "the other key's", <-s.begun, "b")

	ok(mesh.Cancel(t.Context(), "u", other.GetId()))
	awaitCounts(t, mesh, 1, 3)
	close(s.leave)
	ok(client.Join[state](t.Context(), mesh.Client, "t", run.GetId()))
	awaitCounts(t, mesh, 0, 0)
	equal(t, "further starts", len(s.begun), 3)
}

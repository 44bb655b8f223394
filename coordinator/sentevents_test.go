package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

const day = 24 * time.Hour

// awaits is a node that logs the data of some events, each with the state's note as its key. It logs "late" for one
// that does not come in time.
func awaits(timeout time.Duration, names ...string) nodeFunc {
	return func(ctx context.Context, s *state) (graph.Update, error) {
		var got []string
		for _, name := range names {
			data, err := graph.WaitForEvent[string](ctx, graph.Event{Name: name, Key: s.Note, Timeout: timeout})
			if errors.Is(err, graph.ErrDeadlinePassed) {
				data = "late"
			} else if err != nil {
				return nil, err
			}
			got = append(got, data)
		}
		return logged(got...), nil
	}
}

func start(t *testing.T, mesh *stepmeshtest.Mesh, thread string, input state) *pb.Run {
	t.Helper()
	return ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: thread, Input: input}))
}

// send words each receipt as its thread, and what became of the event there.
func send(t *testing.T, mesh *stepmeshtest.Mesh, event client.Event) (receipts []string) {
	t.Helper()
	for _, receipt := range ok(mesh.SendEvent(t.Context(), event)) {
		what := "kept"
		if receipt.GetRepeat() {
			what = "repeat"
		} else if receipt.GetAwaited() {
			what = "awaited"
		}
		receipts = append(receipts, receipt.GetThreadId()+" "+what)
	}
	return receipts
}

func logOf(t *testing.T, mesh *stepmeshtest.Mesh, thread string) []string {
	t.Helper()
	_, values := stateOf(t, mesh, thread)
	return values.Log
}

func explained(t *testing.T, mesh *stepmeshtest.Mesh, thread string) string {
	t.Helper()
	var details []string
	for _, wait := range ok(mesh.Explain(t.Context(), thread)).GetWaits() {
		details = append(details, wait.GetDetail())
	}
	return strings.Join(details, "\n")
}

func TestEventsAreKeptInOrderAndTakenOnce(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "wait", awaits(0, "a", "b", "a", "a")).MustCompile())
	event := func(name, id string) client.Event {
		return client.Event{Thread: "t", Name: name, ID: id, Data: name + id}
	}
	equal(t, "before the thread exists", send(t, mesh, event("a", "1")), []string{"t kept"})
	send(t, mesh, event("a", "2"))
	equal(t, "a repeat of a kept event", send(t, mesh, event("a", "1")), []string{"t repeat"})
	equal(t, "kept", ok(mesh.Thread(t.Context(), "t")).GetKeptEvents(), 2)

	run := start(t, mesh, "t", state{})
	waitingFor(t, mesh, run, pb.WaitKind_WAIT_KIND_EVENT)
	equal(t, "why", explained(t, mesh, "t"), `"wait" waits for the event "b"`)
	equal(t, "a repeat of a taken event", send(t, mesh, event("a", "1")), []string{"t repeat"})
	equal(t, "the same id under another name", send(t, mesh, event("b", "1")), []string{"t awaited"})
	send(t, mesh, event("a", "3"))
	equal(t, "log", ok(join(t, mesh, run)).Output.Log, []string{"a1", "b1", "a2", "a3"})
	thread := ok(mesh.Thread(t.Context(), "t"))
	equal(t, "left", []int{int(thread.GetKeptEvents()), len(thread.GetAwaitedEvents())}, []int{0, 0})
}

func TestAKeyReachesTheThreadsThatWaitForIt(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "wait", awaits(0, "paid")).MustCompile())
	runs := map[string]*pb.Run{}
	for thread, key := range map[string]string{"t1": "A/1", "t2": "A/1", "t3": "B"} {
		runs[thread] = start(t, mesh, thread, state{Note: key})
		waitingFor(t, mesh, runs[thread], pb.WaitKind_WAIT_KIND_EVENT)
	}
	equal(t, "another key", send(t, mesh, client.Event{Name: "paid", Key: "A"}), nil)
	equal(t, "another name", send(t, mesh, client.Event{Name: "other", Key: "A/1"}), nil)
	equal(t, "the wrong key for a thread", send(t, mesh, client.Event{Thread: "t3", Name: "paid", Key: "A/1"}),
		[]string{"t3 kept"})
	paid := client.Event{Name: "paid", Key: "A/1", ID: "p", Data: "yes"}
	equal(t, "receipts", send(t, mesh, paid), []string{"t1 awaited", "t2 awaited"})
	equal(t, "log", ok(join(t, mesh, runs["t2"])).Output.Log, []string{"yes"})

	again := start(t, mesh, "t2", state{Note: "A/1"})
	waitingFor(t, mesh, again, pb.WaitKind_WAIT_KIND_EVENT)
	equal(t, "a repeat", send(t, mesh, paid), []string{"t2 repeat"})
	ok(mesh.Cancel(t.Context(), "t2", again.GetId()))
	equal(t, "error", mesh.DeleteThread(t.Context(), "t3"), nil)
	equal(t, "after a cancel", send(t, mesh, client.Event{Name: "paid", Key: "A/1"}), nil)
	equal(t, "after a delete", send(t, mesh, client.Event{Name: "paid", Key: "B"}), nil)
}

func TestAWaitTimesOutOnceAndALateEventIsKept(t *testing.T) {
	t.Parallel()
	var l ledger
	both := func(ctx context.Context, s *state) (graph.Update, error) {
		waited, err := awaits(2*day, "paid")(ctx, s)
		if err != nil {
			return nil, err
		}
		_, err = l.asks("sure?")(ctx, s)
		return waited, err
	}
	mesh := stepmeshtest.Start(t, chain("g", "wait", both).MustCompile())
	run := start(t, mesh, "t", state{Note: "k"})
	mesh.Skip(t, 2*day-time.Minute)
	equal(t, "status", ok(mesh.Run(t.Context(), "t", run.GetId())).GetStatus(), pb.RunStatus_RUN_STATUS_RUNNING)
	mesh.Skip(t, 2*time.Minute)
	equal(t, "status", ok(mesh.Run(t.Context(), "t", run.GetId())).GetStatus(), pb.RunStatus_RUN_STATUS_PAUSED)
	equal(t, "late, by key", send(t, mesh, client.Event{Name: "paid", Key: "k"}), nil)
	equal(t, "late", send(t, mesh, client.Event{Thread: "t", Name: "paid", Data: "yes"}), []string{"t kept"})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Resume: "y"}).Output.Log, []string{"late"})
}

func TestAResumeAfterAnUnhandledTimeoutWaitsAfresh(t *testing.T) {
	t.Parallel()
	wait := func(ctx context.Context, _ *state) (graph.Update, error) {
		data, err := graph.WaitForEvent[string](ctx, graph.Event{Name: "paid", Timeout: time.Hour})
		return logged(data), err
	}
	mesh := stepmeshtest.Start(t, chain("g", "wait", wait).MustCompile())
	run := start(t, mesh, "t", state{})
	mesh.Skip(t, time.Hour+time.Minute)
	_, err := join(t, mesh, run)
	refused(t, err, fault.DeadlinePassed, `"paid"`, "1h")
	equal(t, "errors.Is", errors.Is(err, graph.ErrDeadlinePassed), true)
	send(t, mesh, client.Event{Thread: "t", Name: "paid", Data: "at last"})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"at last"})
}

func TestAWaitDoesNotHideAQuestionOrAFailureBesideIt(t *testing.T) {
	t.Parallel()
	var l ledger
	g := chain("g", "sub", chain("inner", "wait", awaits(0, "paid")).MustCompile())
	g.Node("ask", func(ctx context.Context, s *state) (graph.Update, error) {
		if s.Note == "fail" {
			return nil, errors.New("no")
		}
		return l.asks("ok?")(ctx, s)
	})
	g.Edge(graph.Start, "ask")
	mesh := stepmeshtest.Start(t, g.MustCompile())

	paused := invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{Note: "k"}})
	equal(t, "questions", len(paused.Run.GetInterrupts()), 1)
	equal(t, "while paused", send(t, mesh, client.Event{Name: "paid", Key: "k", Data: "yes"}), []string{"t awaited"})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Resume: "ok"}).Output.Log, []string{"ok", "yes"})

	err := invokeErr(t, mesh, client.Request{Graph: "g", Thread: "f", Input: state{Note: "fail"}})
	refused(t, err, fault.NodeFailed, "no")
	equal(t, "after the failure", send(t, mesh, client.Event{Name: "paid", Key: "fail"}), nil)
}

func TestAnEventWakesATaskAtAnyMomentAndDepth(t *testing.T) {
	t.Parallel()
	const count = 25
	receive := graph.NewTask("receive", func(ctx context.Context, _ int) (string, error) {
		return graph.WaitForEvent[string](ctx, graph.Event{Name: "n"})
	})
	g := chain("g", "all", func(ctx context.Context, _ *state) (graph.Update, error) {
		var got []string
		for i := range count {
			data, err := receive.Call(ctx, i).Get(ctx)
			if err != nil {
				return nil, err
			}
			got = append(got, data)
		}
		return logged(got...), nil
	})
	g.Tasks(receive)
	mesh := stepmeshtest.Start(t, g.MustCompile())
	run := start(t, mesh, "t", state{})
	var want []string
	for i := range count {
		// A listed wait may be on its way to sleep, or asleep already.
		for len(ok(mesh.Thread(t.Context(), "t")).GetAwaitedEvents()) == 0 {
			time.Sleep(time.Duration(i%3) * time.Millisecond)
		}
		want = append(want, fmt.Sprint(i))
		equal(t, "receipts", send(t, mesh, client.Event{Thread: "t", Name: "n", Data: want[i]}), []string{"t awaited"})
	}
	equal(t, "log", ok(join(t, mesh, run)).Output.Log, want)
}

func TestARollbackPutsEventsBack(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "first", awaits(0, "a"), "second", awaits(0, "b")).MustCompile())
	send(t, mesh, client.Event{Thread: "t", Name: "a", Data: "A"})
	run := start(t, mesh, "t", state{})
	waitingFor(t, mesh, run, pb.WaitKind_WAIT_KIND_EVENT)
	ok(mesh.RollBack(t.Context(), "t", run.GetId()))
	send(t, mesh, client.Event{Thread: "t", Name: "b", Data: "B"})
	ok(mesh.CopyThread(t.Context(), "t", "copy"))
	for _, thread := range []string{"t", "copy"} {
		equal(t, "log", ok(join(t, mesh, start(t, mesh, thread, state{}))).Output.Log, []string{"A", "B"})
	}
}

func TestBadEventsAreRefused(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "wait", awaits(-time.Second, "a")).MustCompile())
	for mention, event := range map[string]client.Event{
		"needs a name":   {Thread: "t"},
		"needs a thread": {Name: "a"},
	} {
		_, err := mesh.SendEvent(t.Context(), event)
		refused(t, err, fault.InvalidArgument, mention)
	}
	_, err := mesh.SendEvent(t.Context(), client.Event{Thread: "t", Name: "a", Data: strings.Repeat("x", 1<<20)})
	refused(t, err, fault.LimitExceeded, "data")
	refused(
		t,
		invokeErr(t, mesh, client.Request{Graph: "g", Input: state{}}),
		fault.NodeFailed,
		"between 0 and 100 years",
	)
}

func TestAResumeWaitsAgainAfterAnEventThatDoesNotFit(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "wait", awaits(0, "ordered", "paid")).MustCompile())
	send(t, mesh, client.Event{Name: "ordered", Thread: "t", Data: "tea"})
	send(t, mesh, client.Event{Name: "paid", Thread: "t", Data: 5})
	err := invokeErr(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	refused(t, err, fault.NodeFailed, `the event "paid" does not fit`)
	send(t, mesh, client.Event{Name: "paid", Thread: "t", Data: "five"})
	invoke(t, mesh, client.Request{Thread: "t"})
	equal(t, "log", logOf(t, mesh, "t"), []string{"tea", "five"})
}

package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// asksWithin is a node that logs the answer to a question with a deadline, or "lapsed", and then its run's context.
func asksWithin(deadline graph.Deadline) nodeFunc {
	return func(ctx context.Context, _ *state) (graph.Update, error) {
		answer, err := graph.Interrupt[string](ctx, "ok?", deadline)
		if errors.Is(err, graph.ErrDeadlinePassed) {
			answer = "lapsed"
		} else if err != nil {
			return nil, err
		}
		suffix, _ := graph.RunContext[string](ctx)
		return logged(answer + suffix), nil
	}
}

func statusOf(t *testing.T, mesh *stepmeshtest.Mesh, thread string) pb.ThreadStatus {
	t.Helper()
	return ok(mesh.Thread(t.Context(), thread)).GetStatus()
}

func TestAQuestionLapsesAndALateAnswerIsToldSo(t *testing.T) {
	t.Parallel()
	var l ledger
	inner := chain("inner", "ask", asksWithin(graph.Deadline{After: 2 * day, Default: "no"})).MustCompile()
	mesh := stepmeshtest.Start(t, chain("g", "sub", inner, "escalate", l.asks("boss?")).MustCompile())
	first := invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}, Context: " in EUR"})
	asked := first.Run.GetInterrupts()[0]
	equal(t, "time left", time.Until(asked.GetDeadline().AsTime()).Round(time.Hour), 2*day)

	mesh.Skip(t, day)
	again := invoke(t, mesh, client.Request{Thread: "t"}).Run.GetInterrupts()[0]
	equal(t, "the deadline when it is asked again", again.GetDeadline().AsTime(), asked.GetDeadline().AsTime())
	ok(mesh.CopyThread(t.Context(), "t", "copy"))
	mesh.Skip(t, day+time.Minute)
	equal(t, "log", logOf(t, mesh, "t"), []string{"no in EUR"})
	equal(t, "a copy's log", logOf(t, mesh, "copy"), nil)

	s, _ := stateOf(t, mesh, "t")
	open := s.GetInterrupts()[0].GetId()
	late := client.Request{Thread: "t", Answers: map[string]any{asked.GetId(): "yes"}}
	refused(t, invokeErr(t, mesh, late), fault.DeadlinePassed, asked.GetId())
	refused(t, invokeErr(t, mesh, client.Request{Thread: "t", Resume: "yes"}), fault.DeadlinePassed, open)
	late.Thread = "copy"
	refused(t, invokeErr(t, mesh, late), fault.DeadlinePassed, asked.GetId())
	done := invoke(t, mesh, client.Request{Thread: "t", Answers: map[string]any{open: "fine"}})
	equal(t, "log", done.Output.Log, []string{"no in EUR", "fine"})
}

func TestAnAnswerInTimeStopsTheTimer(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "ask", asksWithin(graph.Deadline{After: time.Hour})).MustCompile())
	for _, thread := range []string{"answered", "edited", "ignored"} {
		invoke(t, mesh, client.Request{Graph: "g", Thread: thread, Input: state{}})
	}
	invoke(t, mesh, client.Request{Thread: "answered", Resume: "yes"})
	ok(mesh.UpdateState(t.Context(), "edited", client.Edit{AsNode: "ask", Values: state{Log: []string{"edit"}}}))
	mesh.Skip(t, day)
	for thread, want := range map[string]string{"answered": "[yes] 2", "edited": "[edit] 1", "ignored": "[lapsed] 2"} {
		equal(t, thread, fmt.Sprint(logOf(t, mesh, thread), len(collect(mesh.Runs(t.Context(), thread)))), want)
	}
}

func TestAnAnswerThatRacesItsDeadlineHasOneOutcome(t *testing.T) {
	t.Parallel()
	deadline := graph.Deadline{After: time.Second, Default: "default"}
	mesh := stepmeshtest.Start(t, chain("g", "ask", asksWithin(deadline)).MustCompile())
	var racers sync.WaitGroup
	for i := range 30 {
		racers.Go(func() {
			thread := fmt.Sprint(i)
			request := client.Request{Graph: "g", Thread: thread, Input: state{}}
			asked := ok(client.Invoke[state](t.Context(), mesh.Client, request)).Run.GetInterrupts()[0]
			time.Sleep(time.Until(asked.GetDeadline().AsTime()) + time.Duration(i-20)*time.Duration(i)*time.Millisecond)
			request = client.Request{Thread: thread, Answers: map[string]any{asked.GetId(): "answer"}}
			_, err := client.Invoke[state](t.Context(), mesh.Client, request)
			want := "answer"
			if client.Code(err) == fault.DeadlinePassed {
				want = "default"
			} else if err != nil {
				t.Error(err)
			}
			for statusOf(t, mesh, thread) != pb.ThreadStatus_THREAD_STATUS_IDLE {
				time.Sleep(20 * time.Millisecond)
			}
			if log := logOf(t, mesh, thread); len(log) != 1 || log[0] != want {
				t.Errorf("the answer gave %v, and the log is %q", err, log)
			}
		})
	}
	racers.Wait()
}

func TestARunGivesItsQuestionsADeadline(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "ask", l.asks("one", "two")).MustCompile())
	request := client.Request{Graph: "g", Thread: "t", Input: state{}}
	request.QuestionDeadline = graph.Deadline{After: time.Hour, Default: "skip"}
	invoke(t, mesh, request)
	request.Thread = "unfit"
	request.QuestionDeadline.Default = 7
	equal(t, "warnings", len(invoke(t, mesh, request).Run.GetWarnings()), 1)
	mesh.Skip(t, 3*time.Hour)
	equal(t, "log", logOf(t, mesh, "t"), []string{"skip", "skip"})

	equal(t, "status", statusOf(t, mesh, "unfit"), pb.ThreadStatus_THREAD_STATUS_FAILED)
	afresh := invoke(t, mesh, client.Request{Thread: "unfit"}).Run.GetInterrupts()[0]
	answered := invoke(t, mesh, client.Request{Thread: "unfit", Answers: map[string]any{afresh.GetId(): "1"}})
	equal(t, "the next question", string(answered.Run.GetInterrupts()[0].GetValue()), `"two"`)
}

func TestABadDeadlineIsRefused(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t,
		chain("unfit", "ask", asksWithin(graph.Deadline{After: time.Hour, Default: 7})).MustCompile(),
		chain("zero", "ask", asksWithin(graph.Deadline{})).MustCompile())
	request := client.Request{Graph: "unfit", Thread: "t", Input: state{}}
	refused(t, invokeErr(t, mesh, request), fault.InvalidArgument, "default answer", "string")
	request.Graph = "zero"
	refused(t, invokeErr(t, mesh, request), fault.InvalidArgument, "longer than 0")
	request.Timeout = -time.Second
	refused(t, invokeErr(t, mesh, request), fault.InvalidArgument, "the run's timeout")
}

func TestARunFailsAtItsDeadline(t *testing.T) {
	t.Parallel()
	var l ledger
	hold := newGate()
	mesh := stepmeshtest.Start(
		t,
		chain(
			"g",
			"first",
			l.logs,
			"wait",
			awaits(0, "paid"),
		).MustCompile(),
		chain("busy", "hold", hold.node).MustCompile(),
	)
	busy := ok(mesh.Start(t.Context(), client.Request{Graph: "busy", Input: state{}, Timeout: 2 * time.Second}))
	_, err := join(t, mesh, busy)
	refused(t, err, fault.DeadlinePassed, "2s")

	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{}, Timeout: day}))
	mesh.Skip(t, day+time.Minute)
	_, err = join(t, mesh, run)
	refused(t, err, fault.DeadlinePassed, "24h")
	send(t, mesh, client.Event{Thread: "t", Name: "paid", Data: "yes"})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"first", "yes"})
}

func TestDelayedRunsLetOthersGoAhead(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "nothing", func(context.Context, *state) (graph.Update, error) {
		return nil, nil
	}).MustCompile())
	request := func(entry string, delay time.Duration, ifBusy client.Strategy) client.Request {
		return client.Request{Graph: "g", Thread: "t", Input: state{Log: []string{entry}}, Delay: delay, IfBusy: ifBusy}
	}
	ok(mesh.Start(t.Context(), request("third", 2*time.Hour, client.Enqueue)))
	second := ok(mesh.Start(t.Context(), request("second", time.Hour, client.Enqueue)))
	dropped := ok(mesh.Start(t.Context(), request("never", time.Minute, client.Enqueue)))
	equal(t, "status", second.GetStatus(), pb.RunStatus_RUN_STATUS_QUEUED)
	equal(
		t,
		"status",
		ok(mesh.Cancel(t.Context(), "t", dropped.GetId())).GetStatus(),
		pb.RunStatus_RUN_STATUS_CANCELLED,
	)
	refused(t, invokeErr(t, mesh, request("never", 0, client.Reject)), fault.ThreadBusy, "delay")
	invoke(t, mesh, request("first", 0, client.Enqueue))
	equal(
		t,
		"why",
		explained(t, mesh, "t"),
		"a run is to start at "+second.GetNotBefore().AsTime().Format(time.RFC3339),
	)
	mesh.Skip(t, 3*time.Hour)
	equal(t, "log", logOf(t, mesh, "t"), []string{"first", "second", "third"})

	// Each run takes the place of the one before it, and a caller can wait for the last.
	ok(mesh.Start(t.Context(), request("never", time.Hour, client.Rollback)))
	last := invoke(t, mesh, request("last", 300*time.Millisecond, client.Rollback))
	equal(t, "started early", last.Run.GetStartedAt().AsTime().Before(last.Run.GetNotBefore().AsTime()), false)
	mesh.Skip(t, day)
	equal(t, "log", logOf(t, mesh, "t"), []string{"first", "second", "third", "last"})
	refused(t, invokeErr(t, mesh, client.Request{Graph: "none", Input: state{}, Delay: day}), fault.NotFound, "none")
}

package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// pastTasks lists the tasks in a namespace's history, oldest first, without the entry's.
func pastTasks(t *testing.T, mesh *stepmeshtest.Mesh, thread, ns string) (tasks []*pb.TaskState) {
	t.Helper()
	for _, s := range slices.Backward(collect(mesh.History(t.Context(), thread, client.HistoryOptions{NS: ns}))) {
		tasks = append(tasks, s.GetTasks()...)
	}
	return slices.DeleteFunc(tasks, func(task *pb.TaskState) bool { return task.GetNode() == graph.Start })
}

// outcomes describes each task by its node, its position among the Sends, and its result or its error.
func outcomes(tasks []*pb.TaskState) (rows []string) {
	for _, task := range tasks {
		row := task.GetNode()
		if task.Send != nil {
			row += fmt.Sprintf("[%d]", task.GetSend())
		}
		rows = append(rows, strings.TrimSpace(row+" "+string(task.GetResult())+task.GetError().GetMessage()))
	}
	return rows
}

func TestHistoryKeepsEachTasksResult(t *testing.T) {
	t.Parallel()
	long := randomText(5000)
	b := chain("g", "plan", func(context.Context, *state) (graph.Update, error) {
		return graph.Command(logged("plan"), graph.Next{graph.Send("echo", "short"), graph.Send("echo", long)}), nil
	})
	graph.SendNode(b, "echo", func(ctx context.Context, text string) (graph.Update, error) {
		return graph.Update{graph.Set(&fields.Log, []string{text, graph.Info(ctx).TaskID})}, nil
	})
	b.Route("plan", func(context.Context, *state) (graph.Next, error) { return nil, nil }, graph.Among("echo"))
	mesh := stepmeshtest.Start(t, b.MustCompile())
	log := invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}}).Output.Log

	tasks := pastTasks(t, mesh, "t", "")
	want := []string{
		`plan {"log":["plan"]}`,
		fmt.Sprintf(`echo[0] {"log":["short",%q]}`, log[2]),
		fmt.Sprintf(`echo[1] {"log":[%q,%q]}`, long, log[4]),
	}
	equal(t, "tasks", outcomes(tasks), want)
	equal(t, "ids", []string{tasks[1].GetId(), tasks[2].GetId()}, []string{log[2], log[4]})

	fanOut := collect(mesh.History(t.Context(), "t", client.HistoryOptions{}))[1].GetCheckpoint()
	byID := ok(mesh.State(t.Context(), "t", client.StateOptions{Checkpoint: fanOut}))
	equal(t, "tasks of a checkpoint read by its id", outcomes(byID.GetTasks()), want[1:])
	ok(mesh.CopyThread(t.Context(), "t", "copy"))
	equal(t, "tasks of a copy", outcomes(pastTasks(t, mesh, "copy", "")), want)
}

func TestHistoryKeepsAPastFailureWithItsAttempts(t *testing.T) {
	t.Parallel()
	var l ledger
	b := graph.New[state]("g")
	b.Node("flaky", func(context.Context, *state) (graph.Update, error) {
		switch start := l.note("flaky"); start {
		case 1, 3:
			return nil, fmt.Errorf("outage %d", start)
		case 2:
			panic("out of cheese")
		}
		return logged("at last"), nil
	}, graph.Retry(graph.RetryPolicy{InitialInterval: time.Millisecond}))
	b.Edge(graph.Start, "flaky")
	mesh := stepmeshtest.Start(t)
	stop := mesh.Serve(t, nodeworker.Config{Name: "early"}, b.MustCompile())
	began := time.Now()
	// Invoke records no events.
	request := client.Request{Graph: "g", Thread: "t", Input: state{}}
	refused(t, invokeErr(t, mesh, request), pb.ErrorCode_ERROR_CODE_NODE_FAILED, "out of cheese")
	stop()
	mesh.Serve(t, nodeworker.Config{Name: "late"}, b.MustCompile())
	invoke(t, mesh, request)
	ended := time.Now()

	tasks := pastTasks(t, mesh, "t", "")
	equal(t, "tasks", len(tasks), 2)
	failed := tasks[0]
	if !strings.Contains(failed.GetError().GetMessage(), "out of cheese") || failed.GetResult() != nil {
		t.Fatalf("the task that new input dropped is %v", failed)
	}
	equal(t, "the later task", outcomes(tasks[1:]), []string{`flaky {"log":["at last"]}`})
	attempts := slices.Concat(failed.GetAttempts(), tasks[1].GetAttempts())
	want := []struct {
		number          uint32
		worker, failure string
	}{{1, "early", "outage 1"}, {2, "early", "out of cheese"}, {1, "late", "outage 3"}, {2, "late", ""}}
	equal(t, "attempts", len(attempts), len(want))
	// Times are kept to the microsecond.
	last := began.Add(-time.Millisecond)
	for i, attempt := range attempts {
		fits := attempt.GetNumber() == want[i].number && strings.HasPrefix(attempt.GetWorker(), want[i].worker) &&
			strings.Contains(attempt.GetError().GetMessage(), want[i].failure) &&
			(attempt.GetError() == nil) == (want[i].failure == "")
		times := []time.Time{last, attempt.GetStartedAt().AsTime(), attempt.GetEndedAt().AsTime(), ended}
		if !fits || !slices.IsSortedFunc(times, time.Time.Compare) {
			t.Fatalf("attempt %d is %v, want %v between %v and %v", i, attempt, want[i], last, ended)
		}
		last = attempt.GetEndedAt().AsTime()
	}
	if trace := attempts[1].GetError().GetTrace(); !strings.Contains(trace, "history_test.go") {
		t.Fatalf("the panic's stack trace is %q", trace)
	}
}

func TestATaskKeepsItsAttemptsFromEarlierRunsAndItsCalls(t *testing.T) {
	t.Parallel()
	var l ledger
	flaky := chain("helper", "flaky", func(context.Context, *state) (graph.Update, error) {
		if l.note("flaky") == 1 {
			return nil, errors.New("outage")
		}
		return logged("at last"), nil
	})
	mesh := stepmeshtest.Start(t, chain("g", "call", calling("helper")).MustCompile(), flaky.MustCompile())
	err := invokeErr(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	refused(t, err, pb.ErrorCode_ERROR_CODE_NODE_FAILED, "outage")
	invoke(t, mesh, client.Request{Thread: "t"})

	caller := pastTasks(t, mesh, "t", "")[0]
	inner := pastTasks(t, mesh, "t", caller.GetCheckpointNs())[0]
	for _, task := range []*pb.TaskState{caller, caller.GetCalls()[0], inner} {
		var failed []bool
		for _, attempt := range task.GetAttempts() {
			failed = append(failed, strings.Contains(attempt.GetError().GetMessage(), "outage"))
		}
		equal(t, "failed attempts of "+task.GetNode(), failed, []bool{true, false})
		equal(t, "its error now", task.GetError().GetMessage(), "")
	}
}

func exchanges(task *pb.TaskState) (rows []string) {
	for _, question := range task.GetQuestions() {
		rows = append(rows, fmt.Sprintf("%s=%s", question.GetInterrupt().GetValue(), question.GetAnswer()))
	}
	return rows
}

func TestHistoryKeepsQuestionsWithTheirAnswers(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "ask", l.asks("who", "why"), "again", l.asks("when")).MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	invoke(t, mesh, client.Request{Thread: "t", Resume: "Ada"})
	equal(t, "halfway", exchanges(pastTasks(t, mesh, "t", "")[0]), []string{`"who"="Ada"`, `"why"=`})
	invoke(t, mesh, client.Request{Thread: "t", Resume: "tea"})
	invoke(t, mesh, client.Request{Thread: "t", Input: state{}})

	tasks := pastTasks(t, mesh, "t", "")
	equal(t, "tasks", outcomes(tasks), []string{`ask {"log":["Ada","tea"]}`, "again", "ask"})
	equal(t, "answered", exchanges(tasks[0]), []string{`"who"="Ada"`, `"why"="tea"`})
	equal(t, "attempts, one for each start", len(tasks[0].GetAttempts()), 3)
	equal(t, "dropped by new input", exchanges(tasks[1]), []string{`"when"=`})
}

func TestADrainLetsRunningNodesFinishAndPauses(t *testing.T) {
	t.Parallel()
	var l ledger
	slow := newGate()
	inner := chain("inner", "slow", slow.node, "inside", l.logs).MustCompile()
	mesh := stepmeshtest.Start(t, chain("g", "sub", inner, "last", l.logs).MustCompile())
	request := client.Request{Graph: "g", Thread: "t", Input: state{}}
	run := ok(mesh.Start(t.Context(), request))
	queued := ok(mesh.Start(t.Context(), request))
	<-slow.entered
	equal(t, "a queued run", ok(mesh.Drain(t.Context(), "t", queued.GetId(), "")).GetStatus(),
		pb.RunStatus_RUN_STATUS_CANCELLED)
	equal(t, "the active run", ok(mesh.Drain(t.Context(), "t", run.GetId(), "deploy")).GetStatus(),
		pb.RunStatus_RUN_STATUS_RUNNING)
	close(slow.open)

	drained := ok(join(t, mesh, run))
	equal(t, "paused, and why", []any{drained.Paused(), drained.Run.GetDrained()}, []any{true, "deploy"})
	equal(t, "starts", l.take(), nil)
	resumed := invoke(t, mesh, client.Request{Thread: "t"})
	equal(t, "log", resumed.Output.Log, []string{"slow", "inside", "last"})
	equal(t, "further starts of slow, and the reason", []any{len(slow.entered), resumed.Run.GetDrained()}, []any{0, ""})
}

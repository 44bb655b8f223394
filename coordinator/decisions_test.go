package coordinator_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func stampOf(t *testing.T, mesh *stepmeshtest.Mesh, thread string) string {
	t.Helper()
	s, _ := stateOf(t, mesh, thread)
	return s.GetStamp()
}

func TestAResumePassesOnlyTheBreakpointThatWasSeen(t *testing.T) {
	t.Parallel()
	var l ledger
	stops := func(name string) *graph.Graph {
		b := chain(name, "a", l.logs, "b", l.logs)
		b.InterruptBefore("a", "b")
		return b.MustCompile()
	}
	mesh := stepmeshtest.Start(t, stops("flat"), chain("nested", "sub", stops("inner")).MustCompile())
	for _, name := range []string{"flat", "nested"} {
		invoke(t, mesh, client.Request{Graph: name, Thread: name, Input: state{}})
		resume := client.Request{Thread: name, IfUnchanged: stampOf(t, mesh, name), IdempotencyKey: "first"}
		invoke(t, mesh, resume)
		invoke(t, mesh, resume) // a repeat joins the first
		resume.IdempotencyKey = "second"
		refused(t, invokeErr(t, mesh, resume), fault.Stale)
		equal(t, "starts", l.take(), map[string]int{"a": 1})
	}
}

func TestEveryChangeMakesADecisionStale(t *testing.T) {
	t.Parallel()
	var l ledger
	inner := chain("inner", "draft", l.logs, "ask", l.asks("first", "second")).MustCompile()
	mesh := stepmeshtest.Start(t, chain("g", "sub", inner).MustCompile())
	editInside := func(thread string) {
		s, _ := stateOf(t, mesh, thread)
		inside := &pb.CheckpointRef{Ns: s.GetTasks()[0].GetCheckpointNs()}
		ok(mesh.UpdateState(t.Context(), thread, client.Edit{Values: state{Note: "x"}, Checkpoint: inside}))
	}
	run := func(request client.Request) func(string) {
		return func(thread string) {
			request.Thread = thread
			invoke(t, mesh, request)
		}
	}
	for name, change := range map[string]func(thread string){
		"an answer":     run(client.Request{Resume: "yes"}),
		"a command":     run(client.Request{Update: state{Note: "x"}}),
		"new input":     run(client.Request{Input: state{}}),
		"a nested edit": editInside,
	} {
		invoke(t, mesh, client.Request{Graph: "g", Thread: name, Input: state{}})
		if name == "a nested edit" {
			editInside(name) // a second one must show too
		}
		seen := stampOf(t, mesh, name)
		change(name)
		now := stampOf(t, mesh, name)
		refused(t, invokeErr(t, mesh, client.Request{Thread: name, Resume: "no", IfUnchanged: seen}), fault.Stale)
		_, err := mesh.UpdateState(t.Context(), name, client.Edit{Values: state{Note: "late"}, IfUnchanged: seen})
		refused(t, err, fault.Stale)
		equal(t, "the stamp after "+name+" and two refusals", stampOf(t, mesh, name), now)
		invoke(t, mesh, client.Request{Thread: name, IfUnchanged: now})
	}
}

func TestACheckpointAndAQuestionNameADecision(t *testing.T) {
	t.Parallel()
	var l ledger
	busy := newGate()
	mesh := stepmeshtest.Start(t, chain("g", "ask", l.asks("first", "second"), "work", busy.node).MustCompile())
	paused := invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}}).Run
	answer := func(run *pb.Run, name string) client.Request {
		answers := map[string]any{run.GetInterrupts()[0].GetId(): "yes"}
		return client.Request{Thread: "t", Answers: answers, IfUnchanged: run.GetCheckpointId(), Decider: name}
	}
	again := invoke(t, mesh, answer(paused, "Ada")).Run
	refused(t, invokeErr(t, mesh, answer(paused, "Eve")), fault.Stale, "no longer asks")
	last := ok(mesh.Start(t.Context(), answer(again, "Grace")))
	<-busy.entered
	refused(t, invokeErr(t, mesh, answer(again, "Eve")), fault.Stale, "busy")
	close(busy.open)
	ended := ok(join(t, mesh, last)).Run
	equal(t, "the run", []string{ended.GetDecider().GetName(), ended.GetContinuedFrom()},
		[]string{"Grace", paused.GetCheckpointId()})

	at := client.StateOptions{Checkpoint: &pb.CheckpointRef{Id: paused.GetCheckpointId()}}
	var names []string
	for _, question := range ok(mesh.State(t.Context(), "t", at)).GetTasks()[0].GetQuestions() {
		names = append(names, question.GetDecider().GetName())
		equal(t, "it was decided just now", time.Since(question.GetDecider().GetTime().AsTime()) < time.Hour, true)
	}
	equal(t, "who answered", names, []string{"Ada", "Grace"})
	ok(mesh.UpdateState(t.Context(), "t", client.Edit{Values: state{Note: "x"}, Decider: "Joan"}))
	edited, _ := stateOf(t, mesh, "t")
	equal(t, "who edited", edited.GetDecider().GetName(), "Joan")
}

func TestHeldInputWaitsOutAPause(t *testing.T) {
	t.Parallel()
	var l ledger
	work := newGate()
	mesh := stepmeshtest.Start(t, chain("g", "work", work.node, "quote", currency, "ask", l.asks("?")).MustCompile())
	first := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{}, Context: "EUR"}))
	<-work.entered
	hold := func(note string) *pb.Run {
		request := client.Request{Thread: "t", Input: state{Note: note}, KeepPause: true, KeepSettings: true}
		return ok(mesh.Start(t.Context(), request))
	}
	thanks := hold("thanks")
	close(work.open)
	ok(join(t, mesh, first))
	withdrawn := hold("never mind")
	thread := ok(mesh.Thread(t.Context(), "t"))
	equal(t, "the thread", []any{thread.GetStatus(), thread.GetHeldRuns()},
		[]any{pb.ThreadStatus_THREAD_STATUS_PAUSED, uint32(2)})
	_, err := mesh.CopyThread(t.Context(), "t", "copy")
	refused(t, err, fault.ThreadBusy)

	ok(mesh.Cancel(t.Context(), "t", withdrawn.GetId()))
	invoke(t, mesh, client.Request{Thread: "t", Resume: "yes", IfUnchanged: stampOf(t, mesh, "t")})
	equal(t, "the state", ok(join(t, mesh, thanks)).Output,
		state{Note: "thanks", Log: []string{"work", "in EUR", "yes", "work", "in EUR"}})
	var order []string
	for _, run := range collect(mesh.Runs(t.Context(), "t")) {
		order = append(order, fmt.Sprint(run.GetNumber(), run.GetKeepPause()))
	}
	equal(t, "the runs, newest first", order, []string{"3 true", "2 false", "0 true", "1 false"})
	equal(t, "held runs", ok(mesh.Thread(t.Context(), "t")).GetHeldRuns(), 0)
}

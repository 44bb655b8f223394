package coordinator_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestT1ParallelQuestionsInASubgraph(t *testing.T) {
	t.Parallel()
	var l ledger
	inner := chain("inner", "left", l.asks("l1", "l2"))
	inner.Node("right", l.asks("r1", "r2"))
	inner.Edge(graph.Start, "right")
	mesh := stepmeshtest.Start(t, chain("g", "sub", inner.MustCompile()).MustCompile())
	asked := questions(invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}}).Run.GetInterrupts())
	answer := func(answers map[string]any, want ...string) client.Result[state] {
		t.Helper()
		result := invoke(t, mesh, client.Request{Thread: "t", Answers: answers})
		next := questions(result.Run.GetInterrupts())
		equal(t, "open questions", slices.Sorted(maps.Keys(next)), want)
		for question, id := range next {
			if old, seen := asked[question]; seen {
				equal(t, "the id of a question asked again", id, old)
			}
			asked[question] = id
		}
		return result
	}

	request := client.Request{Thread: "t", Resume: "x"}
	refused(t, invokeErr(t, mesh, request), fault.InvalidResume, asked["l1"], asked["r1"])
	answer(map[string]any{asked["l1"]: "L1"}, "l2", "r1")

	before := shape(t, mesh, "t", "")
	runs := len(collect(mesh.Runs(t.Context(), "t")))
	l.take()
	for _, id := range []string{"unknown", asked["l1"]} {
		request := client.Request{Thread: "t", Answers: map[string]any{id: "x", asked["r1"]: "x"}}
		refused(t, invokeErr(t, mesh, request), fault.InvalidResume, id, asked["l2"])
	}
	request = client.Request{Thread: "t", Answers: map[string]any{asked["r1"]: 7}}
	refused(t, invokeErr(t, mesh, request), fault.InvalidResume, "right", "string")
	equal(t, "history after refusals", shape(t, mesh, "t", ""), before)
	equal(t, "runs after refusals", len(collect(mesh.Runs(t.Context(), "t"))), runs)
	equal(t, "starts after refusals", l.take(), nil)

	answer(map[string]any{asked["l2"]: "L2", asked["r1"]: "R1"}, "r2")
	l.take()
	equal(t, "log", answer(map[string]any{asked["r2"]: "R2"}).Output.Log, []string{"L1", "L2", "R1", "R2"})
	equal(t, "starts of the last resume", l.take(), map[string]int{"right": 1})
}

func TestTheSameAnswerManyTimesAtOnceIsUsedOnce(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"bare", "by id", "with a key"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			var l ledger
			hold := newGate()
			mesh := stepmeshtest.Start(t, chain("g", "ask", l.asks("first"), "next", l.logs, "hold", hold.node,
				"again", l.asks("second")).MustCompile())
			first := client.Request{Graph: "g", Thread: "t", Input: state{}}
			id := questions(invoke(t, mesh, first).Run.GetInterrupts())["first"]
			request := map[string]client.Request{
				"bare":       {Thread: "t", Resume: "yes", IfBusy: client.Enqueue},
				"by id":      {Thread: "t", Answers: map[string]any{id: "yes"}},
				"with a key": {Thread: "t", Resume: "yes", IdempotencyKey: "k"},
			}[way]
			var racers sync.WaitGroup
			var accepted sync.Map
			for range 20 {
				racers.Go(func() {
					if run, err := mesh.Start(t.Context(), request); err == nil {
						accepted.Store(run.GetId(), run)
					} else if code := client.Code(err); way == "with a key" ||
						code != fault.ThreadBusy && code != fault.InvalidResume {
						t.Errorf("a racing answer got %v", err)
					}
				})
			}
			racers.Wait()
			close(hold.open)
			runs := 0
			for _, run := range accepted.Range {
				runs++
				equal(t, "log", ok(join(t, mesh, run.(*pb.Run))).Output.Log, []string{"yes", "next", "hold"})
			}
			equal(t, "runs", runs, 1)
			equal(t, "starts", l.take(), map[string]int{"ask": 2, "next": 1, "again": 1})
		})
	}
}

func TestBreakpointsPerRunReplaceTheGraphsOwn(t *testing.T) {
	t.Parallel()
	var l ledger
	g := chain("g", "a", l.logs, "b", l.logs, "c", l.logs)
	g.InterruptBefore("b")
	mesh := stepmeshtest.Start(t, g.MustCompile())
	paused := invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}, InterruptBefore: []string{"c"}})
	equal(t, "log", paused.Output.Log, []string{"a", "b"})
	equal(t, "paused", paused.Paused(), true)
	request := client.Request{Thread: "t", InterruptAfter: []string{"d"}}
	refused(t, invokeErr(t, mesh, request), fault.InvalidArgument, `"d"`, `"a", "b", "c"`)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"a", "b", "c"})
	l.take()
	equal(t, "warnings", len(invoke(t, mesh, client.Request{Thread: "t", Resume: "late"}).Run.GetWarnings()), 1)
	equal(t, "starts for an answer with no pending task", l.take(), nil)
}

func TestT2ForkInsideASubgraph(t *testing.T) {
	t.Parallel()
	var l ledger
	inner := chain("inner", "a", l.logs, "b", l.logs, "c", l.logs, "review", l.asks("ok?")).MustCompile()
	mesh := stepmeshtest.Start(t,
		chain("g", "outer", chain("middle", "sub", inner).MustCompile(), "after", l.logs).MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	paused, _ := stateOf(t, mesh, "t")
	ns := paused.GetTasks()[0].GetState().GetTasks()[0].GetCheckpointNs()
	invoke(t, mesh, client.Request{Thread: "t", Resume: "first"})
	original := shape(t, mesh, "t", ns)
	originalTop := shape(t, mesh, "t", "")
	history := collect(mesh.History(t.Context(), "t", client.HistoryOptions{NS: ns}))
	isBeforeC := func(s *pb.State) bool { return slices.Equal(s.GetNext(), []string{"c"}) }
	beforeC := history[slices.IndexFunc(history, isBeforeC)].GetCheckpoint()

	l.take()
	again := invoke(t, mesh, client.Request{Thread: "t", Checkpoint: beforeC})
	equal(t, "starts", l.take(), map[string]int{"c": 1, "review": 1})
	equal(t, "questions", len(again.Run.GetInterrupts()), 1)
	request := client.Request{Thread: "t", Resume: "second"}
	equal(t, "log", invoke(t, mesh, request).Output.Log, []string{"a", "b", "c", "second", "after"})

	change := client.Edit{Checkpoint: beforeC, Values: state{Log: []string{"edit"}}, AsNode: "c"}
	edited := ok(mesh.UpdateState(t.Context(), "t", change))
	invoke(t, mesh, client.Request{Thread: "t", Checkpoint: edited})
	request = client.Request{Thread: "t", Resume: "third"}
	equal(t, "log", invoke(t, mesh, request).Output.Log, []string{"a", "b", "edit", "third", "after"})
	equal(t, "the original branch", shape(t, mesh, "t", ns), original)
	equal(t, "the original top-level branch", shape(t, mesh, "t", "")[:len(originalTop)], originalTop)
}

func TestAPausedSubgraphCanBeEditedInPlace(t *testing.T) {
	t.Parallel()
	var l ledger
	g := chain("g", "sub", chain("inner", "ask", l.asks("?"), "then", l.logs).MustCompile())
	g.Node("side", l.logs)
	g.Edge(graph.Start, "side")
	mesh := stepmeshtest.Start(t, g.MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	paused, _ := stateOf(t, mesh, "t")
	change := client.Edit{
		Checkpoint: &pb.CheckpointRef{Ns: paused.GetTasks()[1].GetCheckpointNs()},
		AsNode:     "ask",
		Values:     state{Log: []string{"edit"}},
	}
	ok(mesh.UpdateState(t.Context(), "t", change))
	edited, _ := stateOf(t, mesh, "t")
	equal(t, "interrupts", len(edited.GetInterrupts()), 0)
	l.take()
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"side", "edit", "then"})
	equal(t, "starts", l.take(), map[string]int{"then": 1})
}

func TestRefusedEditsLeaveTheThreadUntouched(t *testing.T) {
	t.Parallel()
	type guarded struct {
		Messages []graph.Message `json:"messages" reducer:"messages"`
		Even     int             `json:"even" reducer:"even"`
	}
	g := graph.New[guarded]("g")
	graph.Reducer(g, "even", func(old, write int) (int, error) {
		if write%2 != 0 {
			return 0, errOdd
		}
		return old + write, nil
	})
	g.Node("a", func(context.Context, *guarded) (graph.Update, error) { return nil, nil })
	g.Edge(graph.Start, "a")
	g.InterruptBefore("a")
	mesh := stepmeshtest.Start(t, g.MustCompile())
	request := client.Request{Graph: "g", Thread: "t", Input: guarded{Even: 2}}
	ok(client.Invoke[guarded](t.Context(), mesh.Client, request))
	before := shape(t, mesh, "t", "")
	edit := func(e client.Edit) error {
		_, err := mesh.UpdateState(t.Context(), "t", e)
		return err
	}
	removal := guarded{Messages: []graph.Message{graph.RemoveMessage("ghost")}}
	odd := json.RawMessage(`{"even":3}`)

	refused(t, edit(client.Edit{AsNode: "b"}), fault.InvalidUpdate, `"b"`, `"a"`)
	refused(t, edit(client.Edit{Checkpoint: &pb.CheckpointRef{Id: "nope"}}), fault.NotFound, "nope", before[1][:16])
	refused(t, edit(client.Edit{Checkpoint: &pb.CheckpointRef{Ns: "a:b"}}), fault.NotFound)
	refused(t, edit(client.Edit{Values: removal}), fault.ReducerFailed, "ghost", "messages")
	refused(t, edit(client.Edit{Values: odd}), fault.ReducerFailed, "odd", "even")
	refused(t, edit(client.Edit{Values: json.RawMessage(`{"even":"two"}`)}), fault.InvalidArgument, "even")
	refused(t, invokeErr(t, mesh, client.Request{Thread: "t", Update: removal}), fault.ReducerFailed, "ghost")
	refused(t, invokeErr(t, mesh, client.Request{Thread: "t", Update: odd}), fault.ReducerFailed, "odd")
	request = client.Request{Thread: "t", Checkpoint: &pb.CheckpointRef{Id: "0000000000000001"}}
	refused(t, invokeErr(t, mesh, request), fault.NotFound)
	equal(t, "history", shape(t, mesh, "t", ""), before)
	equal(t, "status", ok(mesh.Thread(t.Context(), "t")).GetStatus(), pb.ThreadStatus_THREAD_STATUS_PAUSED)

	var editors sync.WaitGroup
	for range 10 {
		editors.Go(func() {
			if err := edit(client.Edit{Values: guarded{Even: 2}}); err != nil {
				t.Errorf("a racing edit: %v", err)
			}
		})
	}
	editors.Wait()
	request = client.Request{Thread: "t", Update: guarded{Even: 100}}
	equal(t, "sum", ok(client.Invoke[guarded](t.Context(), mesh.Client, request)).Output.Even, 122)
}

var errOdd = errors.New("odd numbers are refused")

package coordinator_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestARetryDoesNotPassABreakpoint(t *testing.T) {
	t.Parallel()
	var l ledger
	guarded := chain("guarded", "draft", l.logs, "pay", l.logs)
	guarded.InterruptBefore("pay")
	middle := chain("middle", "in", guarded.MustCompile())
	middle.Node("flaky", func(context.Context, *state) (graph.Update, error) {
		if l.note("flaky") == 1 {
			return nil, errors.New("once")
		}
		return nil, nil
	})
	middle.Edge(graph.Start, "flaky")
	g := graph.New[state]("g")
	g.Subgraph("sub", middle.MustCompile(), graph.Retry(graph.RetryPolicy{InitialInterval: time.Millisecond}))
	g.Edge(graph.Start, "sub")
	mesh := stepmeshtest.Start(t, g.MustCompile())
	equal(t, "paused", invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}}).Paused(), true)
	equal(t, "starts", l.take(), map[string]int{"draft": 1, "flaky": 2})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"draft", "pay"})
}

func TestAnErrorHandlerHasQuestionsAndCallsOfItsOwn(t *testing.T) {
	t.Parallel()
	var l ledger
	work := func(ctx context.Context, question string) (string, error) {
		l.note(question)
		if recorded, err := graph.Record(ctx, "same name", question); err != nil || recorded != question {
			return "", errors.Join(err, errors.New("got another's record"))
		}
		return graph.Interrupt[string](ctx, question)
	}
	g := single(func(ctx context.Context, _ *state) (graph.Update, error) {
		if _, err := work(ctx, "pay?"); err != nil {
			return nil, err
		}
		return nil, errors.New("declined")
	})
	g.OnError("a", func(ctx context.Context, _ *state, _ graph.Failure) (graph.Update, error) {
		answer, err := work(ctx, "abort?")
		return logged(answer), err
	})
	mesh := stepmeshtest.Start(t, g.MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	request := client.Request{Thread: "t", Resume: "yes"}
	equal(t, "question", string(invoke(t, mesh, request).Run.GetInterrupts()[0].GetValue()), `"abort?"`)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Resume: "abort"}).Output.Log, []string{"abort"})
	equal(t, "starts", l.take(), map[string]int{"pay?": 2, "abort?": 2})
}

func TestARefusedRunDoesNotCancelTheActiveOne(t *testing.T) {
	t.Parallel()
	var l ledger
	hold := newGate()
	mesh := stepmeshtest.Start(t, chain("g", "ask", l.asks("?"), "hold", hold.node).MustCompile())
	id := invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}}).Run.GetInterrupts()[0].GetId()
	first := ok(mesh.Start(t.Context(), client.Request{Thread: "t", Resume: "no"}))
	<-hold.entered
	for _, strategy := range []client.Strategy{client.Enqueue, client.Interrupt, client.Rollback} {
		request := client.Request{Thread: "t", Input: state{}, IfBusy: strategy, InterruptBefore: []string{"typo"}}
		refused(t, invokeErr(t, mesh, request), fault.InvalidArgument, "typo")
		request = client.Request{Thread: "t", Answers: map[string]any{"typo": "x"}, IfBusy: strategy}
		refused(t, invokeErr(t, mesh, request), fault.InvalidResume, "typo")
	}
	equal(t, "status", ok(mesh.Run(t.Context(), "t", first.GetId())).GetStatus(), pb.RunStatus_RUN_STATUS_RUNNING)
	equal(t, "cancelled and restarted nodes", len(hold.cancelled)+len(hold.entered), 0)

	request := client.Request{Thread: "t", Answers: map[string]any{id: "yes"}, IfBusy: client.Rollback}
	corrected := ok(mesh.Start(t.Context(), request))
	<-hold.cancelled
	close(hold.open)
	equal(t, "log", ok(join(t, mesh, corrected)).Output.Log, []string{"yes", "hold"})
	_, err := mesh.RollBack(t.Context(), "t", corrected.GetId())
	refused(t, err, fault.InvalidArgument, "fork")
}

func TestEditingASubgraphAndCancellingKeepOtherQuestionsOpen(t *testing.T) {
	t.Parallel()
	var l ledger
	hold := newGate()
	middle := chain("middle", "in", chain("inner", "ask", l.asks("inner"), "hold", hold.node).MustCompile())
	middle.Node("sibling", l.asks("sibling"))
	middle.Edge(graph.Start, "sibling")
	mesh := stepmeshtest.Start(t, chain("g", "mid", middle.MustCompile()).MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	s, _ := stateOf(t, mesh, "t")
	edit := client.Edit{
		AsNode:     "ask",
		Checkpoint: &pb.CheckpointRef{Ns: s.GetTasks()[0].GetState().GetTasks()[0].GetCheckpointNs()},
	}
	ok(mesh.UpdateState(t.Context(), "t", edit))
	run := ok(mesh.Start(t.Context(), client.Request{Thread: "t"}))
	<-hold.entered
	ok(mesh.Cancel(t.Context(), "t", run.GetId()))
	<-hold.cancelled
	equal(t, "status", ok(mesh.Thread(t.Context(), "t")).GetStatus(), pb.ThreadStatus_THREAD_STATUS_PAUSED)
	s, _ = stateOf(t, mesh, "t")
	equal(t, "questions", len(s.GetInterrupts()), 1)
	close(hold.open)
	request := client.Request{Thread: "t", Answers: map[string]any{questions(s.GetInterrupts())["sibling"]: "yes"}}
	equal(t, "log", invoke(t, mesh, request).Output.Log, []string{"hold", "yes"})
}

func TestANodeThatWorksBesideItsCallCountsAgainstMaxConcurrency(t *testing.T) {
	t.Parallel()
	var working, over atomic.Int32
	called := graph.NewTask("called", func(_ context.Context, n int) (int, error) { return n, nil })
	g := graph.New[state]("g")
	g.Tasks(called)
	graph.SendNode(g, "each", func(ctx context.Context, n int) (graph.Update, error) {
		future := called.Call(ctx, n)
		if working.Add(1) > 2 {
			over.Add(1)
		}
		time.Sleep(30 * time.Millisecond)
		working.Add(-1)
		_, err := future.Get(ctx)
		return logged("x"), err
	})
	g.Route(graph.Start, func(context.Context, *state) (next graph.Next, _ error) {
		for i := range 8 {
			next = append(next, graph.Send("each", i))
		}
		return next, nil
	}, nil)
	request := client.Request{Graph: "g", Input: state{}, MaxConcurrency: 2}
	equal(t, "tasks", len(invoke(t, stepmeshtest.Start(t, g.MustCompile()), request).Output.Log), 8)
	equal(t, "starts over the limit", over.Load(), 0)
}

func TestMessagesOfSubgraphsAndCallsAreStreamedOnce(t *testing.T) {
	t.Parallel()
	type chat struct {
		Messages []graph.Message `json:"messages" reducer:"messages"`
	}
	model := graph.NewTask("model", func(ctx context.Context, _ int) (graph.Message, error) {
		err := graph.EmitToken(ctx, graph.Message{ID: "m", Content: "token"})
		return graph.Message{ID: "m", Role: "assistant", Content: "whole"}, err
	})
	inner := graph.New[chat]("inner")
	inner.Node("say", func(_ context.Context, s *chat) (graph.Update, error) {
		return graph.Update{graph.Append(&s.Messages, graph.Message{Role: "assistant", Content: "inner"})}, nil
	})
	inner.Edge(graph.Start, "say")
	g := graph.New[chat]("g")
	g.Tasks(model)
	g.Subgraph("sub", inner.MustCompile())
	g.Node("a", func(ctx context.Context, s *chat) (graph.Update, error) {
		message, err := model.Call(ctx, 0).Get(ctx)
		// The nil list in this argument is no write.
		update := graph.Update{graph.Append(&s.Messages, message)}
		return graph.Command(update, graph.Next{graph.Send("sub", chat{})}), err
	}, graph.Destinations("sub"))
	g.Edge(graph.Start, "a")
	var contents []string
	request := client.Request{Graph: "g", Input: chat{}, Modes: []client.Mode{client.Messages}}
	for _, e := range collect(stepmeshtest.Start(t, g.MustCompile()).Stream(t.Context(), request)) {
		if e.GetMode() == client.Messages {
			contents = append(contents, e.GetNode()+" "+ok(client.Decode[[1]graph.Message](e.GetData()))[0].Content)
		}
	}
	equal(t, "messages", contents, []string{"model token", "sub inner"})
}

func TestAWorkflowKeepsItsInputAndStreamsItsOwnValue(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, graph.Entrypoint("flow", func(ctx context.Context, n int) (int, error) {
		more, err := graph.Interrupt[int](ctx, n)
		return n + more, err
	}).MustCompile())
	ok(0, invokeErr(t, mesh, client.Request{Graph: "flow", Thread: "t", Input: 7}))
	_, err := mesh.UpdateState(t.Context(), "t", client.Edit{})
	refused(t, err, fault.InvalidUpdate, "no input")
	var data []string
	request := client.Request{Thread: "t", Resume: 1, Modes: []client.Mode{client.Values, client.Updates}}
	for _, e := range collect(mesh.Stream(t.Context(), request))[1:] {
		data = append(data, string(e.GetData()))
	}
	equal(t, "the update, the value and the output", data, []string{"8", "8", "8"})
}

func TestRepeatedCallsTakeEffectOnce(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "a", l.logs).MustCompile())
	conn := ok(rpc.Dial(mesh.Address))
	defer func() { _ = conn.Close() }()
	api := pb.NewCoordinatorServiceClient(conn)
	ctx := t.Context()
	run := &pb.RunRequest{Graph: "g", ThreadId: "t", Input: []byte("{}"), IdempotencyKey: "k"}
	ok(api.Invoke(ctx, &pb.InvokeRequest{Run: run}))
	for _, key := range []string{"1", "2", "1"} {
		ok(api.UpdateState(ctx, &pb.UpdateStateRequest{
			ThreadId:       "t",
			Values:         []byte(`{"log":["` + key + `"]}`),
			IdempotencyKey: key,
		}))
	}
	for range 2 {
		ok(api.CopyThread(ctx, &pb.CopyThreadRequest{ThreadId: "t", NewThreadId: "copy", IdempotencyKey: "k"}))
	}
	_, copied := stateOf(t, mesh, "copy")
	equal(t, "log", copied.Log, []string{"a", "1", "2"})

	ok(0, mesh.DeleteThread(ctx, "t"))
	_, err := ok(api.Stream(ctx, &pb.StreamRequest{Run: run, AfterId: 1})).Recv()
	equal(t, "a stream that is resumed after its thread was deleted", fault.Of(err).GetCode(), fault.NotFound)
	equal(t, "starts", l.take(), map[string]int{"a": 1})
}

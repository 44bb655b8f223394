package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// brief describes the events that have an id.
func brief(events []*pb.Event) []string {
	var lines []string
	for _, e := range events {
		if e.GetId() != 0 {
			lines = append(lines,
				fmt.Sprintf("%d %v %s/%d %d %s",
					e.GetId(), e.GetKind(), e.GetNode(), e.GetExecution(), len(e.GetPath()), e.GetData()))
		}
	}
	return lines
}

func TestT3CancelInTheMiddleOfAStream(t *testing.T) {
	t.Parallel()
	var l ledger
	hold := newGate()
	mesh := stepmeshtest.Start(t,
		chain("g", "a", l.logs, "talk", func(ctx context.Context, s *state) (graph.Update, error) {
			for i := 1; i <= 100; i++ {
				if err := graph.EmitToken(ctx, graph.Message{ID: "m", Content: strconv.Itoa(i)}); err != nil {
					return nil, err
				}
				if i == 40 {
					return hold.node(ctx, s)
				}
			}
			return nil, nil
		}).MustCompile())
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{}}))
	tokens := client.WatchOptions{Modes: []client.Mode{client.Messages}}
	for event, err := range mesh.Watch(t.Context(), "t", run.GetId(), tokens) {
		if strings.Contains(string(ok(event, err).GetData()), `"40"`) {
			break
		}
	}
	equal(t, "status", ok(mesh.Cancel(t.Context(), "t", run.GetId())).GetStatus(), pb.RunStatus_RUN_STATUS_CANCELLED)
	<-hold.cancelled

	var events []*pb.Event
	for event, err := range mesh.Watch(t.Context(), "t", run.GetId(), tokens) {
		events = append(events, event)
		if event.GetKind() == pb.EventKind_EVENT_KIND_END {
			refused(t, err, fault.Cancelled)
		}
	}
	equal(t, "events", len(events), 43)
	chunk := events[40]
	mark := events[41]
	equal(t, "the last chunk", string(chunk.GetData()),
		`[{"role":"assistant","content":"40","id":"m"},{"langgraph_node":"talk","langgraph_step":2}]`)
	equal(t, "the mark", []any{mark.GetKind(), mark.GetTaskId(), mark.GetExecution()}, []any{
		pb.EventKind_EVENT_KIND_PARTIAL,
		chunk.GetTaskId(),
		chunk.GetExecution(),
	})
	s, values := stateOf(t, mesh, "t")
	equal(t, "state", append(values.Log, s.GetNext()...), []string{"a", "talk"})
}

func TestAReaderThatJoinsInTheMiddleOfAMessageGetsAllOfIt(t *testing.T) {
	t.Parallel()
	// The node goes on talking, so its latest tokens are never in the store.
	talk := func(ctx context.Context, _ *state) (graph.Update, error) {
		for i := 1; ; i++ {
			if err := graph.EmitToken(ctx, graph.Message{ID: "m", Content: strconv.Itoa(i)}); err != nil {
				return nil, err
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	mesh := stepmeshtest.Start(t, chain("g", "talk", talk).MustCompile())
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{}}))
	tokens := client.WatchOptions{Modes: []client.Mode{client.Messages}}
	for _, wanted := range []int{10, 30, 300} {
		seen := 0
		for event, err := range mesh.Watch(t.Context(), "t", run.GetId(), tokens) {
			if ok(event, err).GetKind() != pb.EventKind_EVENT_KIND_DATA {
				continue
			}
			seen++
			if !strings.Contains(string(event.GetData()), fmt.Sprintf(`"content":"%d"`, seen)) {
				t.Fatalf("token %d is %s", seen, event.GetData())
			}
			if seen == wanted {
				break
			}
		}
		equal(t, "tokens", seen, wanted)
	}
	ok(mesh.Cancel(t.Context(), "t", run.GetId()))
}

func TestT4ARunOutlivesItsStream(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "a", l.logs, "b", l.logs).MustCompile())
	request := client.Request{
		Graph: "g",
		Input: state{},
		Modes: []client.Mode{client.Values, client.Updates, client.Tasks},
	}
	for leaveAt := range len(collect(mesh.Stream(t.Context(), request))) {
		var run *pb.Run
		seen := 0
		for event, err := range mesh.Stream(t.Context(), request) {
			if seen == 0 {
				run = ok(event, err).GetRun()
			}
			seen++
			if seen > leaveAt {
				break
			}
		}
		equal(t, "log", ok(join(t, mesh, run)).Output.Log, []string{"a", "b"})
	}
}

func TestCancelOnDisconnect(t *testing.T) {
	t.Parallel()
	hold := newGate()
	mesh := stepmeshtest.Start(t, chain("g", "a", hold.node).MustCompile())
	var run *pb.Run
	request := client.Request{Graph: "g", Input: state{}, CancelOnDisconnect: true}
	for event, err := range mesh.Stream(t.Context(), request) {
		run = ok(event, err).GetRun()
		<-hold.entered
		break
	}
	<-hold.cancelled
	_, err := join(t, mesh, run)
	refused(t, err, fault.Cancelled)
}

func TestT5ReconnectingGivesTheSameSequence(t *testing.T) {
	t.Parallel()
	count := func(from, to int, failOnce bool) nodeFunc {
		return func(ctx context.Context, _ *state) (graph.Update, error) {
			for i := from; i < to; i++ {
				if err := graph.Emit(ctx, i); err != nil {
					return nil, err
				}
				if failOnce && i == from+9 && graph.Info(ctx).Attempt == 1 {
					return nil, errors.New("try again")
				}
			}
			return nil, nil
		}
	}
	hold := newGate()
	g := chain("g", "sub", chain("inner", "first", count(0, 500, false)).MustCompile(), "hold", hold.node)
	g.Node("second", count(500, 1000, true), graph.Retry(graph.RetryPolicy{InitialInterval: time.Millisecond}))
	g.Edge("hold", "second")
	config := stepmeshtest.Config{Coordinator: coordinator.Config{ReplayWindow: 10 * time.Second}}
	mesh := stepmeshtest.StartWith(t, config, g.MustCompile())
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{}}))
	watch := func(after uint64, most int) (events []*pb.Event) {
		options := client.WatchOptions{After: after, Subgraphs: true}
		for event, err := range mesh.Watch(t.Context(), "t", run.GetId(), options) {
			if ok(event, err).GetId() != 0 {
				events = append(events, event)
			}
			if len(events) == most {
				break
			}
		}
		return events
	}
	unbroken := make(chan []*pb.Event)
	go func() { unbroken <- watch(0, -1) }()
	broken := watch(0, 100)
	for last := broken[99]; last.GetKind() != pb.EventKind_EVENT_KIND_END; last = broken[len(broken)-1] {
		if len(broken) == 400 {
			close(hold.open)
		}
		broken = append(broken, watch(last.GetId(), 100)...)
	}
	want := <-unbroken
	equal(t, "reconnected", brief(broken), brief(want))
	equal(t, "after the end", brief(watch(700, -1)), brief(want[700:]))

	void := map[string]bool{}
	execution := func(e *pb.Event) string { return fmt.Sprint(e.GetTaskId(), e.GetExecution()) }
	for i, e := range want {
		equal(t, "id", e.GetId(), uint64(i+1))
		void[execution(e)] = void[execution(e)] || e.GetKind() == pb.EventKind_EVENT_KIND_SUPERSEDED
	}
	custom := slices.DeleteFunc(want, func(e *pb.Event) bool { return e.GetMode() != client.Custom })
	equal(t, "numbered events", len(custom), 1010)
	standing := slices.DeleteFunc(custom, func(e *pb.Event) bool { return void[execution(e)] })
	equal(t, "events that stand", len(standing), 1000)
	for i, e := range standing {
		equal(t, "number", string(e.GetData()), strconv.Itoa(i))
	}

	eventually(t, "the events to expire", func() bool {
		for _, err := range mesh.Watch(t.Context(), "t", run.GetId(), client.WatchOptions{After: 5}) {
			if err != nil {
				refused(t, err, fault.EventsExpired, run.GetId())
				return true
			}
		}
		return false
	})
	equal(t, "the result outlives the events", ok(join(t, mesh, run)).Output.Log, []string{"hold"})
}

func TestAStalledReaderDoesNotHoldTheRunBack(t *testing.T) {
	t.Parallel()
	const events = 400
	mesh := stepmeshtest.Start(t, chain("g", "a", func(ctx context.Context, _ *state) (_ graph.Update, err error) {
		for i := 0; i < events && err == nil; i++ {
			err = graph.Emit(ctx, fmt.Sprintf("%04d%s", i, strings.Repeat("x", 50_000)))
		}
		return nil, err
	}).MustCompile())
	next := 0
	request := client.Request{Graph: "g", Input: state{}, Modes: []client.Mode{client.Custom}}
	for event, err := range mesh.Stream(t.Context(), request) {
		if ok(event, err).GetKind() == pb.EventKind_EVENT_KIND_RUN {
			ok(join(t, mesh, event.GetRun()))
		} else if event.GetMode() == client.Custom {
			equal(t, "number", string(event.GetData()[1:5]), fmt.Sprintf("%04d", next))
			next++
		}
	}
	equal(t, "events", next, events)
}

func TestTaskCheckpointAndDebugEvents(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "a", l.logs).MustCompile())
	seen := map[client.Mode][]string{}
	request := client.Request{
		Graph: "g",
		Input: state{Note: "n"},
		Modes: []client.Mode{client.Tasks, client.Checkpoints, client.Debug},
	}
	for _, e := range collect(mesh.Stream(t.Context(), request)) {
		if e.GetMode() == 0 {
			continue
		}
		data := ok(client.Decode[map[string]any](e.GetData()))
		if e.GetMode() == client.Tasks && e.GetWorker() == "" {
			t.Errorf("event %v names no worker", e)
		}
		for _, varying := range []string{"id", "parent_id", "timestamp", "payload", "tasks"} {
			delete(data, varying)
		}
		seen[e.GetMode()] = append(seen[e.GetMode()], fmt.Sprint(data))
	}
	equal(t, "events", seen, map[client.Mode][]string{
		client.Tasks: {
			"map[input:map[log:[] note:n] name:a]",
			"map[error:<nil> interrupts:[] name:a result:map[log:[a]]]",
		},
		client.Checkpoints: {
			"map[next:[__start__] source:input step:-1 values:map[log:[]]]",
			"map[next:[a] source:loop step:0 values:map[log:[] note:n]]",
			"map[next:[] source:loop step:1 values:map[log:[a] note:n]]",
		},
		client.Debug: {
			"map[step:-1 type:checkpoint]",
			"map[step:0 type:checkpoint]",
			"map[step:1 type:task]",
			"map[step:1 type:task_result]",
			"map[step:1 type:checkpoint]",
		},
	})
}

func TestMessagesStreamCarriesEachNewMessageOnce(t *testing.T) {
	t.Parallel()
	type chat struct {
		Messages []graph.Message `json:"messages" reducer:"messages"`
	}
	g := graph.New[chat]("g")
	g.Node("a", func(ctx context.Context, s *chat) (graph.Update, error) {
		token := graph.Message{ID: "m", Content: "llo"}
		err := errors.Join(graph.EmitToken(ctx, graph.Message{ID: "m", Content: "he"}), graph.EmitToken(ctx, token))
		token = graph.Message{ID: "m", Role: "assistant", Content: "hello"}
		return graph.Update{
			graph.Set(&s.Messages, append(s.Messages, token, graph.Message{Role: "tool", Content: "whole"})),
		}, err
	})
	g.Edge(graph.Start, "a")
	mesh := stepmeshtest.Start(t, g.MustCompile())
	var contents []string
	request := client.Request{
		Graph: "g",
		Input: map[string]any{"messages": "hi"},
		Modes: []client.Mode{client.Messages},
	}
	for _, e := range collect(mesh.Stream(t.Context(), request)) {
		if e.GetMode() == client.Messages {
			contents = append(contents, ok(client.Decode[[1]graph.Message](e.GetData()))[0].Content)
		}
	}
	equal(t, "contents", contents, []string{"he", "llo", "whole"})
}

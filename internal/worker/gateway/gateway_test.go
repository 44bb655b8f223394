package gateway_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func hosting(nodes ...string) *pb.Offer {
	return &pb.Offer{WorkerId: "w", Graphs: []*pb.GraphSpec{chain(nodes...)}}
}

func TestTheLeastWorkerGetsWholeValues(t *testing.T) {
	m := start(t)
	l := m.connect(hosting("a", "b"))
	long := strings.Repeat("x", 1000)
	ended := m.run("t", `{"log":["`+long+`"]}`)
	_, handle := l.task()
	l.send(logged(handle, "a"))
	task, handle := l.task()
	expect(t, "the state", string(task.GetState()[0].GetValue()), `["`+long+`","a"]`)
	l.send(logged(handle, "b"))
	expect(t, "the output", string(ended().GetOutput()), `{"log":["`+long+`","a","b"]}`)
}

func TestACachingWorkerGetsDeltasAndIsToldToForget(t *testing.T) {
	m := start(t)
	offer := hosting("a", "b")
	offer.CacheBytes = 2500
	l := m.connect(offer)
	input := `{"log":["` + strings.Repeat("x", 1000) + `"]}`
	ended := m.run("first", input)
	first, handle := l.task()
	l.send(logged(handle, "a"))
	task, handle := l.task()
	sent := task.GetState()[0]
	expect(t, "the size of the value", len(sent.GetValue()), 0)
	expect(t, "the base", sent.GetBaseVersion(), first.GetState()[0].GetVersion())
	expect(t, "the insert", string(sent.GetDeltas()[0].GetEdits()[0].GetInsert()), `,"a"]`)
	l.send(logged(handle, "b"))
	ended()

	m.run("second", input)
	forget, _ := await(l, (*pb.FromGateway).GetForget)
	expect(t, "what to forget", strings.Join(forget.GetThreadKeys(), " "), first.GetRef().GetThreadKey())
}

func TestATaskSurvivesItsStream(t *testing.T) {
	m := start(t)
	offer := hosting("a")
	offer.Reattaches = true
	l := m.connect(offer)
	ended := m.run("t", `{}`)
	task, handle := l.task()
	l.send(emit(handle, 1, "1"))
	await(l, (*pb.FromGateway).GetEmitAck)
	l.hangUp()

	l = m.connect(offer,
		&pb.ToGateway{Handle: handle, Kind: &pb.ToGateway_Attach{Attach: &pb.Attach{Task: task.GetRef()}}},
		emit(handle, 1, "1"), emit(handle, 2, "2"), logged(handle, "once"))
	release, released := await(l, (*pb.FromGateway).GetRelease)
	expect(t, "the handle", released, handle)
	expect(t, "the reason", release.GetReason(), pb.ReleaseReason_RELEASE_REASON_ACCEPTED)
	run := ended()
	expect(t, "the output", string(run.GetOutput()), `{"log":["once"]}`)

	events, err := m.api.WatchRun(m.ctx, &pb.WatchRunRequest{
		ThreadId:    "t",
		RunId:       run.GetRun().GetId(),
		StreamModes: []pb.StreamMode{pb.StreamMode_STREAM_MODE_CUSTOM},
	})
	must(t, err)
	emitted := ""
	for response, err := events.Recv(); err == nil; response, err = events.Recv() {
		for _, event := range response.GetEvents() {
			if event.GetKind() == pb.EventKind_EVENT_KIND_DATA {
				emitted += string(event.GetData())
			}
		}
	}
	expect(t, "the events", emitted, "12")
}

func TestALostWorkersTaskGoesToAnother(t *testing.T) {
	for name, lose := range map[string]func(*link){
		"it hangs up":        func(l *link) { l.hangUp() },
		"it closes its half": func(l *link) { must(l.t, l.wire.CloseSend()) },
		"its heartbeats stop": func(l *link) {
			l.send(&pb.ToGateway{Kind: &pb.ToGateway_Heartbeat{Heartbeat: &pb.Heartbeat{}}})
			expect(l.t, "the code", status.Code(l.end()), codes.Unavailable)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t)
			l := m.connect(hosting("a"))
			ended := m.run("t", `{}`)
			first, lostHandle := l.task()
			lose(l)
			other := hosting("a")
			other.WorkerId = "other"
			l = m.connect(other)
			again, handle := l.task()
			expect(t, "the task id", again.GetRef().GetTaskId(), first.GetRef().GetTaskId())

			late := m.connect(hosting("a"),
				&pb.ToGateway{Handle: lostHandle, Kind: &pb.ToGateway_Attach{Attach: &pb.Attach{Task: first.GetRef()}}},
				logged(lostHandle, "late"))
			release, _ := await(late, (*pb.FromGateway).GetRelease)
			expect(t, "the reason", release.GetReason(), pb.ReleaseReason_RELEASE_REASON_STALE)
			l.send(logged(handle, "other"))
			expect(t, "the output", string(ended().GetOutput()), `{"log":["other"]}`)
		})
	}
}

func TestADrainEndsTheStreamAfterTheLastTask(t *testing.T) {
	m := start(t)
	l := m.connect(hosting("a"))
	ended := m.run("t", `{}`)
	_, handle := l.task()
	l.send(&pb.ToGateway{Kind: &pb.ToGateway_Drain{Drain: &pb.Drain{}}})
	await(l, (*pb.FromGateway).GetHeartbeat)
	l.send(logged(handle, "a"))
	if err := l.end(); !errors.Is(err, io.EOF) {
		t.Fatalf("the stream ended with %v", err)
	}
	expect(t, "the output", string(ended().GetOutput()), `{"log":["a"]}`)
}

func TestACallerGivesUpItsOnlySlot(t *testing.T) {
	m := start(t)
	offer := hosting("a")
	offer.Tools = []*pb.ToolSpec{{Name: "clock"}}
	l := m.connect(offer)
	ended := m.run("t", `{}`)
	_, caller := l.task()
	l.send(&pb.ToGateway{
		Handle: caller,
		Kind: &pb.ToGateway_Request{
			Request: &pb.Request{
				Id:   77,
				Kind: &pb.Request_Call{Call: &pb.Call{Target: &pb.Call_Tool{Tool: "clock"}, Arg: []byte("{}")}},
			},
		},
	})
	task, handle := l.task()
	expect(t, "the kind", task.GetKind(), pb.TaskKind_TASK_KIND_TOOL)
	l.send(result(handle, &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: []byte(`{"content":"noon"}`)}}))
	reply, _ := await(l, (*pb.FromGateway).GetReply)
	expect(t, "the id", reply.GetId(), 77)
	expect(t, "the value", string(reply.GetValue()), `{"content":"noon"}`)
	l.send(logged(caller, "a"))
	expect(t, "the status", ended().GetRun().GetStatus(), pb.RunStatus_RUN_STATUS_SUCCEEDED)
}

func TestABadMessageFailsOnlyItsTask(t *testing.T) {
	m := start(t)
	l := m.connect(hosting("a"))
	huge := `"` + strings.Repeat("x", maxBytes) + `"`
	for name, c := range map[string]struct {
		messages func(handle uint64) []*pb.ToGateway
		says     string
	}{
		"an empty result": {
			func(h uint64) []*pb.ToGateway { return []*pb.ToGateway{result(h, &pb.TaskResult{})} },
			"wrong kind",
		},
		"a large result": {
			func(h uint64) []*pb.ToGateway { return []*pb.ToGateway{logged(h, huge)} },
			"over the limit",
		},
		"a large event": {
			func(h uint64) []*pb.ToGateway { return []*pb.ToGateway{emit(h, 0, huge), logged(h, "a")} },
			"over the limit",
		},
		"an event, not JSON": {
			func(h uint64) []*pb.ToGateway { return []*pb.ToGateway{emit(h, 0, "{"), logged(h, "a")} },
			"not JSON",
		},
	} {
		ended := m.run(name, `{}`)
		_, handle := l.task()
		l.send(append([]*pb.ToGateway{{Handle: handle}, logged(handle+1000, "nobody's")}, c.messages(handle)...)...)
		if got := ended().GetRun().GetError().GetMessage(); !strings.Contains(got, c.says) {
			t.Errorf("%s: the run's error is %q, want %q in it", name, got, c.says)
		}
	}
	l.send(logged(1, strings.Repeat("x", 2<<20)))
	expect(t, "the code", status.Code(l.end()), codes.ResourceExhausted)
	m.connect(hosting("a"))
}

func TestAWorkerThatAsksAndNeverReadsLosesItsTask(t *testing.T) {
	m := start(t)
	deaf := m.connect(hosting("a"))
	ended := m.run("t", `{}`)
	_, handle := deaf.task()
	ask := func(times int, request *pb.Request) {
		deaf.send(
			slices.Repeat([]*pb.ToGateway{{Handle: handle, Kind: &pb.ToGateway_Request{Request: request}}}, times)...)
	}
	value := `{"text":"` + strings.Repeat("x", maxBytes-1000) + `"}`
	ask(1, &pb.Request{
		Kind: &pb.Request_PutItem{PutItem: &pb.ItemWrite{Path: []string{"p"}, Key: "k", Value: []byte(value)}},
	})
	reply, _ := await(deaf, (*pb.FromGateway).GetReply)
	expect(t, "the error", reply.GetError().GetMessage(), "")
	// More than gRPC's buffers hold.
	ask(16<<20/maxBytes, &pb.Request{Kind: &pb.Request_GetItem{GetItem: &pb.ItemKey{Path: []string{"p"}, Key: "k"}}})

	offer := hosting("a")
	offer.WorkerId = "other"
	other := m.connect(offer)
	_, handle = other.task()
	other.send(logged(handle, "other"))
	expect(t, "the output", string(ended().GetOutput()), `{"log":["other"]}`)
	if err := deaf.end(); !strings.Contains(err.Error(), "stopped reading") {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestABadOfferIsRefused(t *testing.T) {
	m := start(t)
	for says, offer := range map[string]*pb.Offer{
		"no graph, node, task or tool": {},
		"needs a name":                 {Hosted: []*pb.Hosted{{Pool: "p"}}},
		"listed twice":                 {Hosted: []*pb.Hosted{{Name: "a"}, {Name: "a"}}},
		"namespace":                    {Namespace: "Not Valid", Hosted: []*pb.Hosted{{Name: "a"}}},
		"defined twice":                hosting("a", "a"),
		"cannot name a tool":           {Tools: []*pb.ToolSpec{{Name: "two words"}}},
		"schema of tool":               {Tools: []*pb.ToolSpec{{Name: "t", InputSchema: []byte(`{"type":7}`)}}},
	} {
		err := m.dial(offer).end()
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(fault.Of(err).GetMessage(), says) {
			t.Errorf("got %v, want a refusal with %q", err, says)
		}
	}
}

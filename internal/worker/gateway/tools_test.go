package gateway_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var paid = &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: []byte(`{"content":"paid"}`)}}

func TestAClientCallsATool(t *testing.T) {
	m := start(t)
	l := m.connect(&pb.Offer{Tools: []*pb.ToolSpec{{Name: "pay"}}})
	done := make(chan string)
	go func() {
		response, err := m.api.CallTool(m.ctx, &pb.CallToolRequest{Name: "pay", Arguments: []byte(`{"sum": 3}`)})
		done <- string(response.GetResult()) + fault.Of(err).GetMessage()
	}()
	task, handle := l.task()
	expect(t, "the argument", string(task.GetArg()), `{"sum":3}`)
	l.send(result(handle, paid))
	expect(t, "the result", <-done, `{"content":"paid"}`)

	listed, err := m.api.ListTools(m.ctx, &pb.ListToolsRequest{})
	must(t, err)
	expect(t, "the pool", listed.GetTools()[0].GetPool(), "tools")
	expect(t, "the workers", listed.GetWorkers()["pay"], 1)
	graphs, err := m.api.ListGraphs(m.ctx, &pb.ListGraphsRequest{})
	must(t, err)
	expect(t, "the number of graphs", len(graphs.GetGraphs()), 0)

	_, err = m.api.DeleteTool(m.ctx, &pb.DeleteToolRequest{Name: "pay"})
	must(t, err)
	_, err = m.api.CallTool(m.ctx, &pb.CallToolRequest{Name: "pay"})
	expect(t, "the code", fault.Of(err).GetCode(), fault.NotFound)
}

func TestAToolsFailureDoesNotPassForAnOutage(t *testing.T) {
	m := start(t)
	l := m.connect(&pb.Offer{Tools: []*pb.ToolSpec{{Name: "pay"}}})
	done := make(chan error)
	go func() {
		_, err := m.api.CallTool(m.ctx, &pb.CallToolRequest{Name: "pay"})
		done <- err
	}()
	_, handle := l.task()
	l.send(result(handle, &pb.TaskResult{
		Kind: &pb.TaskResult_Failure{
			Failure: &pb.Failure{Error: &pb.Error{Code: fault.Unavailable, Message: "the bank is shut"}},
		},
	}))
	expect(t, "the code", fault.Of(<-done).GetCode(), fault.NodeFailed)
}

func TestAnUnsafeToolNeverStartsTwice(t *testing.T) {
	for name, c := range map[string]struct {
		lose func(m *mesh, l *link, task *pb.Task, handle uint64)
		code pb.ErrorCode
	}{
		"its worker dies": {func(_ *mesh, l *link, _ *pb.Task, _ uint64) { l.hangUp() }, fault.OutcomeUnknown},
		"its worker gives it back": {func(_ *mesh, l *link, _ *pb.Task, handle uint64) {
			suspended := &pb.TaskResult_SuspendedUntil{SuspendedUntil: timestamppb.Now()}
			l.send(result(handle, &pb.TaskResult{Kind: suspended}))
		}, fault.OutcomeUnknown},
		"its result is not a tool's": {func(_ *mesh, l *link, _ *pb.Task, handle uint64) {
			l.send(result(handle, &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: []byte(`"paid"`)}}))
		}, fault.NodeFailed},
		"its result is too large": {func(_ *mesh, l *link, _ *pb.Task, handle uint64) {
			large := fmt.Appendf(nil, `{"content":"%*s"}`, maxBytes, "")
			l.send(result(handle, &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: large}}))
		}, fault.LimitExceeded},
		"its run is cancelled": {func(m *mesh, _ *link, task *pb.Task, _ uint64) {
			_, err := m.api.CancelRun(m.ctx, &pb.CancelRunRequest{ThreadId: "t", RunId: task.GetRunId()})
			must(m.t, err)
		}, fault.Cancelled},
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t)
			graph := chain("pay")
			graph.Nodes[1].Tool = &pb.ToolStep{Tool: "pay", Result: "log"}
			graph.Nodes[1].Retry = []*pb.RetryPolicy{{MaxAttempts: 3}}
			offer := &pb.Offer{
				Graphs: []*pb.GraphSpec{graph},
				Tools:  []*pb.ToolSpec{{Name: "pay", UnsafeToRepeat: true}},
			}
			l := m.connect(offer)
			ended := m.run("t", `{}`)
			task, handle := l.task()
			c.lose(m, l, task, handle)
			expect(t, "the code", ended().GetRun().GetError().GetCode(), c.code)
			m.connect(offer)
			expect(t, "the code on continuing", m.run("t", "")().GetRun().GetError().GetCode(), fault.OutcomeUnknown)
		})
	}
}

func TestAToolThatFailedIsRetried(t *testing.T) {
	m := start(t)
	graph := chain("pay")
	graph.Nodes[1].Tool = &pb.ToolStep{Tool: "pay", Result: "log"}
	graph.Nodes[1].Retry = []*pb.RetryPolicy{{MaxAttempts: 2}}
	l := m.connect(&pb.Offer{
		Graphs: []*pb.GraphSpec{graph},
		Tools:  []*pb.ToolSpec{{Name: "pay", UnsafeToRepeat: true}},
	})
	ended := m.run("t", `{}`)
	_, handle := l.task()
	l.send(result(handle, &pb.TaskResult{
		Kind: &pb.TaskResult_Failure{Failure: &pb.Failure{Error: &pb.Error{Message: "declined"}}},
	}))
	_, handle = l.task()
	l.send(result(handle, paid))
	expect(t, "the output", string(ended().GetOutput()), `{"log":[{"content":"paid"}]}`)
}

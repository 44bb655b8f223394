package owner

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// placeTool fills in, for a call of a tool, what the tool's spec says.
func (t *task) placeTool() error {
	a := t.frame.run.a
	tools, err := patiently(a, func() ([]*pb.ToolSpec, error) {
		return a.o.Graphs.Tools(a.o.ctx, a.address.Namespace, t.call.GetTool())
	})
	if err == nil {
		t.call.Pool, t.unsafeToRepeat = tools[0].GetPool(), tools[0].GetUnsafeToRepeat()
	}
	return err
}

// failInDoubt ends a task that must not start again.
func (t *task) failInDoubt(cause string) {
	err := fault.New(fault.OutcomeUnknown, "%s, so its outcome is unknown; it is unsafe to repeat, and was not run again", cause)
	t.failed(t.describe(err.Detail), -1, pb.ReleaseReason_RELEASE_REASON_CANCELLED)
}

func isToolResult(text []byte) bool {
	content := gjson.GetBytes(text, "content")
	return text[0] == '{' && (content.Type == gjson.String || content.IsArray())
}

// isToolStep reports whether the task is a node that the coordinator runs by calling a tool.
func (t *task) isToolStep() bool {
	return t.node != nil && t.node.Spec.GetTool() != nil && t.kind == pb.TaskKind_TASK_KIND_NODE && !t.record.GetHandled()
}

func (t *task) startToolStep() {
	s, f := t.node.Spec, t.frame
	if t.enter(delegated); !f.run.restoring {
		t.emitStart()
	}
	arg := t.arg
	if channel := f.graph.Channels[s.GetTool().GetArguments()]; len(arg) == 0 && channel != nil {
		if v := superstep.Read(channel, f.state.Values); v != nil {
			arg = v.Bytes()
		}
	}
	if len(arg) == 0 {
		arg = []byte("{}")
	}
	if err := t.startCall(0, &pb.Call{Target: &pb.Call_Tool{Tool: s.GetTool().GetTool()}, Arg: arg, Timeouts: s.GetTimeouts()}); err != nil {
		t.failed(t.describe(fault.Of(err)), -1, 0)
	}
}

func (t *task) endToolStep(reply *pb.Reply) {
	switch kind := reply.GetKind().(type) {
	case *pb.Reply_Error:
		t.failed(kind.Error, 0, 0)
	case *pb.Reply_Interrupted:
		t.pause(kind.Interrupted.GetInterrupts())
	case *pb.Reply_SuspendedUntil:
		t.suspend(kind.SuspendedUntil.AsTime())
	default:
		result := &superstep.Result{}
		if channel := t.node.Spec.GetTool().GetResult(); channel != "" {
			text := reply.GetValue()
			if t.frame.graph.Channels[channel].GetReducer() == pb.Reducer_REDUCER_APPEND {
				text = append(append([]byte("["), text...), ']')
			}
			result.Writes = []reduce.Write{{Channel: channel, Value: value.New(text)}}
		}
		t.wrote(result)
	}
}

// ToolWorkers counts the workers of each tool.
func (o *Owner) ToolWorkers(namespace string, tools []*pb.ToolSpec) map[string]uint32 {
	o.mu.Lock()
	defer o.mu.Unlock()
	counts := map[string]uint32{}
	for _, tool := range tools {
		ids := map[string]bool{}
		for s := range cmp.Or(o.queues[tickets.Queue{Namespace: namespace, Pool: tool.GetPool(), Name: tool.GetName(), Tool: true}], &queue{}).sessions {
			ids[s.worker] = true
		}
		counts[tool.GetName()] = uint32(len(ids))
	}
	return counts
}

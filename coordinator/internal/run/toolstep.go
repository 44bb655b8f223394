package run

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// toolStep is the work of a node that is a tool: the run calls the tool for it.
type toolStep struct{ *nodeTask }

// onlyRequest is the id of a tool step's one call.
const onlyRequest = 0

func (w toolStep) start(r *Run) {
	r.emitOwnStart(w)
	call := &pb.Call{
		Target:   &pb.Call_Tool{Tool: w.node.Spec.GetTool().GetTool()},
		Arg:      w.arguments(),
		Timeouts: w.node.Spec.GetTimeouts(),
	}
	if err := r.call(w, onlyRequest, call); err != nil {
		r.failWithoutRetry(w, err)
	}
}

// arguments come from the task's Send, or else from the channel that the node names.
func (w toolStep) arguments() []byte {
	if len(w.arg) > 0 {
		return w.arg.Bytes()
	}
	if channel := w.step.Graph.Channels[w.node.Spec.GetTool().GetArguments()]; channel != nil {
		if v := superstep.Read(channel, w.step.State.Values); v != nil {
			return v.Bytes()
		}
	}
	return []byte("{}")
}

func (w toolStep) takeReply(r *Run, _ uint64, reply *pb.Reply) {
	switch kind := reply.GetKind().(type) {
	case *pb.Reply_Error:
		r.failAttempt(w, attempt.Failure{Err: kind.Error, Policy: attempt.FirstPolicy})
	case *pb.Reply_Interrupted:
		w.pause(r, kind.Interrupted.GetInterrupts())
	case *pb.Reply_SuspendedUntil:
		r.suspendTask(w, kind.SuspendedUntil.AsTime())
	default:
		r.route(w.nodeTask, &superstep.Result{Writes: w.writes(reply.GetValue())}, ownOutput)
	}
}

// writes put the tool's result in the channel that the node names, if it names one.
func (w toolStep) writes(result []byte) []reduce.Write {
	channel := w.node.Spec.GetTool().GetResult()
	if channel == "" {
		return nil
	}
	if w.step.Graph.Channels[channel].GetReducer() == pb.Reducer_REDUCER_APPEND {
		result = jsontext.List([][]byte{result})
	}
	return []reduce.Write{{Channel: channel, Value: value.New(result)}}
}

package run

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var errTaskCancelled = fault.New(fault.Cancelled, "the task was cancelled").Detail

// stageEnd is how a stage ended.
type stageEnd struct {
	output     []byte
	err        *pb.Error
	interrupts []*pb.Interrupt
}

// leftBy is the end of a subgraph that LangGraph leaves by one of its own exceptions.
func leftBy(exception, text string) stageEnd {
	return stageEnd{err: &pb.Error{Code: fault.NodeFailed, Type: "langgraph.errors." + exception, Message: text}}
}

// closeStage ends the stage in a place, which must have one, and has a worker told if it is traced.
func (r *Run) closeStage(place stagePlace, how stageEnd) *pb.Stage {
	ended := proto.CloneOf(*place.kept)
	r.keepStage(place, nil)
	ended.Input = r.stageInput(place, ended)
	ended.EndedAt = timestamppb.New(r.env.Now)
	ended.Error = how.err
	ended.Interrupts = slices.Clone(how.interrupts)
	if how.err == nil && (len(how.interrupts) == 0 || place.task == nil) {
		ended.Output = how.output
	}
	if len(ended.GetTrace()) > 0 && !ended.GetReaderEndsTrace() {
		r.endedStages = append(r.endedStages, machine.EndedStage{Graph: place.graph, Stage: ended})
	}
	return ended
}

// endStages ends those of a task's stages that are open, innermost first. A node's output is that of its subgraph.
func (r *Run) endStages(t anyTask, how stageEnd) {
	b := t.base()
	if b.record.GetGraphStage() == nil && b.record.GetNodeStage() == nil {
		return
	}
	if how.output == nil {
		how.output = b.stageOutput
	}
	if how.output == nil { // another owner saw the subgraph end
		how.output = t.output()
	}
	for _, place := range slices.Backward(t.stagePlaces()) {
		if *place.kept != nil {
			ended := r.closeStage(place, how)
			r.logStage(ended)
		}
	}
	b.stageOutput = nil
}

// endFrameStages ends the stage of a task's graph. If that has an output, a node's stage stays open for its routers.
func (r *Run) endFrameStages(t anyTask, last *pendingStep, result outcome) {
	b := t.base()
	switch {
	case b.record.GetGraphStage() == nil:
	case result.command != nil:
		r.endStages(t, leftBy("ParentCommand", "a node sent a command to the graph above"))
	case result.err != nil:
		r.endStages(t, stageEnd{err: result.err})
	case result.paused && len(result.interrupts) == 0:
		r.endStages(t, leftBy("GraphInterrupt", "()"))
	case result.paused:
		r.endStages(t, stageEnd{interrupts: result.interrupts})
	default:
		b.stageOutput = r.stageOutput(last.Graph, result.values)
		places := t.stagePlaces()
		ended := r.closeStage(places[len(places)-1], stageEnd{output: b.stageOutput})
		r.logStage(ended)
	}
}

// stageOutput is a graph's output. With `events`, LangGraph streams its graphs, and so gives the whole state.
func (r *Run) stageOutput(g *spec.Graph, values superstep.Values) []byte {
	selection := g.Spec.GetOutput()
	if r.events.modes.Has(modeEvents) && !selection.GetBare() {
		selection = nil
	}
	return view.Render(view.Select(g, selection, values), selection.GetBare())
}

// endRunStage ends the run's own stage. A pause is an ordinary end for it.
func (r *Run) endRunStage(result outcome) {
	info := r.record.GetInfo()
	// A run that is rolled back has dropped its events.
	logs := r.events.modes.Has(modeEvents) && info.GetStatus() != pb.RunStatus_RUN_STATUS_ROLLED_BACK
	if r.record.GetStage() == nil {
		if !logs || r.top == nil || !r.top.step.Graph.Spec.GetTaggedValues() {
			return
		}
		r.openOwnStage()
	}
	how := stageEnd{err: result.err, interrupts: result.interrupts}
	if how.err == nil {
		how.output = r.stageOutput(r.top.step.Graph, result.values)
	}
	ended := r.closeStage(r.runStagePlace(), how)
	if logs {
		r.logStage(ended)
	}
}

// openOwnStage is for a run in which no task has run, as when a breakpoint comes first.
func (r *Run) openOwnStage() {
	graph := r.record.GetInfo().GetGraph()
	ids := map[string]string{"graph_id": graph, "thread_id": r.draft.ID(), "run_id": r.ID()}
	head, _ := jsontext.Marshal(map[string]any{"name": graph, "tags": []string{}, "metadata": ids}) // it is only text
	r.openStage(r.runStagePlace(), &pb.Stage{Id: r.ID(), StartedAt: timestamppb.New(r.env.Now), Head: head}, nil)
}

package owner

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// stagePlace is where a stage is kept while it is open: in the record of the run, or in that of the
// task which has a frame. See pb.Stage.
type stagePlace struct {
	kind pb.Stage_Kind
	kept **pb.Stage
	// task is nil for the run's own stage.
	task *task
}

func (r *run) stagePlace() stagePlace {
	return stagePlace{kind: pb.Stage_KIND_RUN, kept: &r.record.Stage}
}

func (t *task) nodeStagePlace() stagePlace {
	return stagePlace{pb.Stage_KIND_NODE, &t.record.NodeStage, t}
}

func (t *task) graphStagePlace() stagePlace {
	return stagePlace{pb.Stage_KIND_GRAPH, &t.record.GraphStage, t}
}

// stagePlaces lists those around the frame's tasks, outermost first. A called graph has a tree of its own.
func (f *frame) stagePlaces() []stagePlace {
	switch t := f.parent; {
	case t == nil:
		return []stagePlace{f.run.stagePlace()}
	case t.caller != nil:
		return []stagePlace{t.graphStagePlace()}
	default:
		return append(t.frame.stagePlaces(), t.nodeStagePlace(), t.graphStagePlace())
	}
}

// turns is Task.turns.
func (t *task) turns() []*pb.Turn {
	if len(t.frame.graph.Path) == 0 && t.send == nil {
		return nil
	}
	var turns []*pb.Turn
	for at := t; at != nil && at.caller == nil; at = at.frame.parent {
		turns = append(turns, &pb.Turn{Step: at.frame.state.Step + 1, Send: at.send})
	}
	slices.Reverse(turns)
	return turns
}

// openStages opens those of the proposed stages that no other task has, and returns all that hold.
func (t *task) openStages(proposed []*pb.Stage) (*pb.Stages, error) {
	r, places := t.frame.run, t.frame.stagePlaces()
	if t.helping {
		return &pb.Stages{}, nil
	}
	if len(proposed) != len(places) {
		return nil, fault.New(fault.InvalidArgument, "the task is inside %d stages, not %d", len(places), len(proposed))
	}
	var check cleaner
	for _, stage := range proposed {
		check.required("a stage's head", &stage.Head)
		if check.err != nil {
			return nil, check.err
		}
		if stage.GetId() == "" || stage.GetHead()[0] != '{' {
			return nil, fault.New(fault.InvalidArgument, "a stage needs an id, and an object as its head")
		}
	}
	var holding []*pb.Stage
	for i, place := range places {
		stage := *place.kept
		if stage == nil {
			stage = r.openStage(place, proposed[i], holding)
		}
		holding = append(holding, stage)
	}
	if own := t.record.GetNodeStage(); own != nil {
		holding = append(holding, own)
	}
	return &pb.Stages{Stages: holding}, nil
}

// openStage returns the stage with its input, which is not kept.
func (r *run) openStage(place stagePlace, proposed *pb.Stage, around []*pb.Stage) *pb.Stage {
	kept := &pb.Stage{
		Id: proposed.GetId(), StartedAt: proposed.GetStartedAt(), Head: proposed.GetHead(), Kind: place.kind,
		InputChannels: proposed.GetInputChannels(), Trace: proposed.GetTrace(),
		ReaderEndsTrace: proposed.GetReaderEndsTrace(),
	}
	for _, outer := range around {
		kept.Ancestors = append(kept.Ancestors, &pb.Stage{Id: outer.GetId(), StartedAt: outer.GetStartedAt()})
		// The two may have been proposed by workers whose clocks differ.
		if kept.GetStartedAt().AsTime().Before(outer.GetStartedAt().AsTime()) {
			kept.StartedAt = outer.GetStartedAt()
		}
	}
	if t := place.task; t != nil && t.caller == nil {
		kept.Path = append(slices.Clone(t.frame.graph.Path), t.name)
	}
	r.keepStage(place, kept)
	opened := proto.CloneOf(kept)
	opened.Input = r.stageInput(place, kept)
	r.logStage(opened)
	return opened
}

func (r *run) keepStage(place stagePlace, stage *pb.Stage) {
	*place.kept = stage
	if place.task == nil {
		r.changed = true
	} else {
		place.task.touch()
	}
}

func (r *run) stageInput(place stagePlace, stage *pb.Stage) []byte {
	t := place.task
	switch {
	case t == nil:
		return r.given.text()
	case len(t.arg) > 0:
		return t.arg
	}
	selection := &pb.Selection{Channels: stage.GetInputChannels()}
	return view.Render(view.Select(t.frame.graph, selection, t.frame.state.Values), false)
}

func (r *run) logStage(stage *pb.Stage) {
	if !r.modes.Has(modeEvents) {
		return
	}
	// A trace may hold some of the run's settings, so it is shown only if a reader needs it.
	if len(stage.GetTrace()) > 0 && !stage.GetReaderEndsTrace() {
		stage = proto.CloneOf(stage)
		stage.Trace = nil
	}
	r.log(&pb.Event{Kind: pb.EventKind_EVENT_KIND_STAGE, Mode: modeEvents, Stage: stage})
}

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

// takeStage ends the stage in a place, which must have one, and tells a worker if it is traced.
func (r *run) takeStage(place stagePlace, how stageEnd) *pb.Stage {
	ended := proto.CloneOf(*place.kept)
	r.keepStage(place, nil)
	ended.Input, ended.EndedAt = r.stageInput(place, ended), timestamppb.Now()
	ended.Error, ended.Interrupts = how.err, slices.Clone(how.interrupts)
	if how.err == nil && (len(how.interrupts) == 0 || place.task == nil) {
		ended.Output = how.output
	}
	a, graph := r.a, r.record.GetInfo().GetGraph()
	if t := place.task; t != nil && t.caller != nil {
		graph = t.call.GetGraph()
	} else if t != nil {
		graph = t.frame.graph.Name
	}
	if len(ended.GetTrace()) > 0 && !ended.GetReaderEndsTrace() && a.o.StageEnded != nil {
		a.afterCommit(func() { a.o.StageEnded(a.address.Namespace, graph, ended) })
	}
	return ended
}

// endStages ends those of the task's stages that are open. A node's output is that of its subgraph.
func (t *task) endStages(how stageEnd) {
	if t.record.GetGraphStage() == nil && t.record.GetNodeStage() == nil {
		return
	}
	r := t.frame.run
	if how.output == nil {
		how.output = t.stageOutput
	}
	if how.output == nil { // another owner saw the subgraph end
		how.output = t.output()
	}
	for _, place := range []stagePlace{t.graphStagePlace(), t.nodeStagePlace()} {
		if *place.kept != nil {
			r.logStage(r.takeStage(place, how))
		}
	}
	t.stageOutput = nil
}

// endFrameStages ends the stage of the task's subgraph. If that has an output, the node's stage stays open
// for its routers.
func (t *task) endFrameStages(child *frame, result outcome) {
	r := t.frame.run
	switch {
	case t.record.GetGraphStage() == nil:
	case result.command != nil:
		t.endStages(leftBy("ParentCommand", "a node sent a command to the graph above"))
	case result.err != nil:
		t.endStages(stageEnd{err: result.err})
	case result.paused && len(result.interrupts) == 0:
		t.endStages(leftBy("GraphInterrupt", "()"))
	case result.paused:
		t.endStages(stageEnd{interrupts: result.interrupts})
	default:
		t.stageOutput = child.stageOutput(result.values)
		r.logStage(r.takeStage(t.graphStagePlace(), stageEnd{output: t.stageOutput}))
	}
}

// stageOutput is the graph's output. With `events`, LangGraph streams its graphs, and so gives the whole state.
func (f *frame) stageOutput(values superstep.Values) []byte {
	selection := f.graph.Spec.GetOutput()
	if f.run.modes.Has(modeEvents) && !selection.GetBare() {
		selection = nil
	}
	return view.Render(view.Select(f.graph, selection, values), selection.GetBare())
}

// endStage ends the run's own stage. A pause is an ordinary end for it.
func (r *run) endStage(result outcome) {
	info := r.record.GetInfo()
	// A run that is rolled back has dropped its events.
	logs := r.modes.Has(modeEvents) && info.GetStatus() != pb.RunStatus_RUN_STATUS_ROLLED_BACK
	if r.record.GetStage() == nil {
		if !logs || r.top == nil || !r.top.graph.Spec.GetTaggedValues() {
			return
		}
		// No task has run, as when a breakpoint comes first.
		ids := map[string]string{"graph_id": info.GetGraph(), "thread_id": r.a.threadID(), "run_id": r.id()}
		about := map[string]any{"name": info.GetGraph(), "tags": []string{}, "metadata": ids}
		head, _ := jsontext.Marshal(about) // it holds only text
		r.openStage(r.stagePlace(), &pb.Stage{Id: r.id(), StartedAt: timestamppb.Now(), Head: head}, nil)
	}
	how := stageEnd{err: result.err}
	if how.err == nil {
		how.output = r.top.stageOutput(result.values)
	}
	how.interrupts = result.interrupts
	ended := r.takeStage(r.stagePlace(), how)
	if logs {
		r.logStage(ended)
	}
}

// given is what a run was started with. It is kept in memory only until a node has run, or for as long
// as the run's stage is open.
type given struct {
	input   []byte
	command *pb.Command
}

// text gives a command the members of LangGraph's.
func (g given) text() []byte {
	orNull := func(text []byte) []byte {
		if len(text) == 0 {
			return []byte("null")
		}
		return text
	}
	if len(g.input) > 0 || g.command == nil {
		return orNull(g.input)
	}
	var targets [][]byte
	for _, node := range g.command.GetGoto() {
		targets = append(targets, jsontext.Quote(node))
	}
	for _, send := range g.command.GetSends() {
		node := jsontext.Member{Key: "node", Value: jsontext.Quote(send.GetNode())}
		targets = append(targets, jsontext.Object(node, jsontext.Member{Key: "args", Value: orNull(send.GetArg())}))
	}
	return jsontext.Object(
		jsontext.Member{Key: "graph", Value: orNull(nil)},
		jsontext.Member{Key: "update", Value: orNull(g.command.GetUpdate())},
		jsontext.Member{Key: "resume", Value: orNull(resume.Value(g.command))},
		jsontext.Member{Key: "goto", Value: jsontext.List(targets)},
	)
}

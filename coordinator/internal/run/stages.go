package run

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A run, and a node that is a subgraph, have no worker of their own to report them. The first task that wants them
// opens a stage for each of these around it, and the run ends them. See pb.Stage.

// stagePlace is where a stage is kept while it is open: in the record of the run, or in that of a task with a frame.
type stagePlace struct {
	kind pb.Stage_Kind
	kept **pb.Stage
	// task is nil for the run's own stage.
	task anyTask
	// graph is the one whose workers can end the stage's trace, and path is the stage's.
	graph string
	path  []string
}

func (r *Run) runStagePlace() stagePlace {
	return stagePlace{kind: pb.Stage_KIND_RUN, kept: &r.record.Stage, graph: r.record.GetInfo().GetGraph()}
}

func (t *nodeTask) stagePlaces() []stagePlace {
	g := t.step.Graph
	path := append(slices.Clone(g.Path), t.name)
	return []stagePlace{
		{kind: pb.Stage_KIND_NODE, kept: &t.record.NodeStage, task: t, graph: g.Name, path: path},
		{kind: pb.Stage_KIND_GRAPH, kept: &t.record.GraphStage, task: t, graph: g.Name, path: path},
	}
}

func (t *callTask) stagePlaces() []stagePlace {
	return []stagePlace{{kind: pb.Stage_KIND_GRAPH, kept: &t.record.GraphStage, task: t, graph: t.call.GetGraph()}}
}

// placesAround lists the stages around a superstep's tasks, outermost first. A called graph has a tree of its own.
func (r *Run) placesAround(step *pendingStep) []stagePlace {
	if step.isTop() {
		return []stagePlace{r.runStagePlace()}
	}
	holder := r.active[step.Above[0]]
	if node, isNode := holder.(*subgraph); isNode {
		return append(r.placesAround(node.step), node.stagePlaces()...)
	}
	return holder.stagePlaces()
}

// turns is pb.Task.turns: where the task stands in its graph's run, and so does each subgraph node around it.
func (r *Run) turns(t *nodeTask) []*pb.Turn {
	if len(t.step.Graph.Path) == 0 && t.send == nil {
		return nil
	}
	turns := []*pb.Turn{{Step: t.step.State.Step + 1, Send: t.send}}
	for _, id := range t.above {
		node, isNode := r.active[id].(*subgraph)
		if !isNode {
			break
		}
		turns = append(turns, &pb.Turn{Step: node.step.State.Step + 1, Send: node.send})
	}
	slices.Reverse(turns)
	return turns
}

// openStages takes a proposal for each stage around a task. It opens those that are not open yet, and returns all of
// them as they then are.
func (r *Run) openStages(t *task, proposed []*pb.Stage) (*pb.Stages, error) {
	places := r.placesAround(t.step)
	if len(proposed) != len(places) {
		return nil, fault.New(fault.InvalidArgument, "the task is inside %d stages, not %d", len(places), len(proposed))
	}
	for _, stage := range proposed {
		var check validate.Checker
		check.Required("a stage's head", &stage.Head)
		if check.Err() != nil {
			return nil, check.Err()
		}
		if stage.GetId() == "" || stage.GetHead()[0] != '{' {
			return nil, fault.New(fault.InvalidArgument, "a stage needs an id, and an object as its head")
		}
	}
	if err := r.unshelveInput(); err != nil {
		return nil, err
	}
	var open []*pb.Stage
	for i, place := range places {
		stage := *place.kept
		if stage == nil {
			stage = r.openStage(place, proposed[i], open)
		}
		open = append(open, stage)
	}
	if own := t.record.GetNodeStage(); own != nil {
		open = append(open, own)
	}
	return &pb.Stages{Stages: open}, nil
}

// openStage returns the stage with its input, which is not kept.
func (r *Run) openStage(place stagePlace, proposed *pb.Stage, around []*pb.Stage) *pb.Stage {
	kept := &pb.Stage{
		Id:              proposed.GetId(),
		Kind:            place.kind,
		Path:            place.path,
		StartedAt:       proposed.GetStartedAt(),
		Head:            proposed.GetHead(),
		InputChannels:   proposed.GetInputChannels(),
		Trace:           proposed.GetTrace(),
		ReaderEndsTrace: proposed.GetReaderEndsTrace(),
	}
	for _, outer := range around {
		kept.Ancestors = append(kept.Ancestors, &pb.Stage{Id: outer.GetId(), StartedAt: outer.GetStartedAt()})
		// The two may have been proposed by workers whose clocks differ.
		if kept.GetStartedAt().AsTime().Before(outer.GetStartedAt().AsTime()) {
			kept.StartedAt = outer.GetStartedAt()
		}
	}
	r.keepStage(place, kept)
	opened := proto.CloneOf(kept)
	opened.Input = r.stageInput(place, kept)
	r.logStage(opened)
	return opened
}

func (r *Run) keepStage(place stagePlace, stage *pb.Stage) {
	*place.kept = stage
	if place.task == nil {
		r.changed = true
	} else {
		r.touch(place.task)
	}
}

func (r *Run) stageInput(place stagePlace, stage *pb.Stage) []byte {
	if place.task == nil {
		return r.given.text()
	}
	t := place.task.base()
	if len(t.arg) > 0 {
		return t.arg.Bytes()
	}
	selection := &pb.Selection{Channels: stage.GetInputChannels()}
	return view.Render(view.Select(t.step.Graph, selection, t.step.State.Values), selection.GetBare())
}

func (r *Run) logStage(stage *pb.Stage) {
	if !r.events.modes.Has(modeEvents) {
		return
	}
	// A trace may hold some of the run's settings, so it is shown only if a reader needs it.
	if len(stage.GetTrace()) > 0 && !stage.GetReaderEndsTrace() {
		stage = proto.CloneOf(stage)
		stage.Trace = nil
	}
	r.log(&pb.Event{Kind: pb.EventKind_EVENT_KIND_STAGE, Mode: modeEvents, Stage: stage})
}

// given is what a run was started with. It is kept in memory only until a node has run, or for as long as the run's
// stage is open.
type given struct {
	input   []byte
	command *pb.Command
	// checkpoint is the one that holds the input's writes, or nil. shelved says that only it has them now.
	checkpoint *recordpb.Checkpoint
	shelved    bool
}

// text gives a command the members of LangGraph's.
func (g given) text() []byte {
	if len(g.input) > 0 || g.command == nil {
		return orNull(g.input)
	}
	var targets [][]byte
	for _, node := range g.command.GetGoto() {
		targets = append(targets, jsontext.Quote(node))
	}
	for _, send := range superstep.SendsOf(g.command.GetSends()) {
		targets = append(targets, jsontext.Object(
			jsontext.Member{Key: "node", Value: jsontext.Quote(send.Node)},
			jsontext.Member{Key: "args", Value: orNull(send.Arg.Bytes())},
		))
	}
	return jsontext.Object(
		jsontext.Member{Key: "graph", Value: orNull(nil)},
		jsontext.Member{Key: "update", Value: orNull(g.command.GetUpdate())},
		jsontext.Member{Key: "resume", Value: orNull(resume.Value(g.command))},
		jsontext.Member{Key: "goto", Value: jsontext.List(targets)},
	)
}

package run

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Start makes a run its thread's active one, and applies its input or its command. If Start returns an error, it has
// written nothing, but the thread's record must be put back. See draft.Thread.Try.
func Start(now time.Time, env *machine.Env, thread *draft.Thread, record *recordpb.Run) (*Run, error) {
	r := newRun(now, env, thread, record)
	r.activate()
	return r, r.begin()
}

// StartQueued is Start for a run that has waited its turn, and so fails instead of being refused. It fails with
// trouble, unless that is nil.
func StartQueued(now time.Time, env *machine.Env, thread *draft.Thread, record *recordpb.Run, trouble error) *Run {
	r := newRun(now, env, thread, record)
	r.activate()
	if trouble == nil {
		trouble = r.begin()
	}
	if trouble != nil {
		r.fail(trouble)
	}
	return r
}

// Check refuses a run that is sure to fail, before another is cancelled for it or it is queued. It fills in the run's
// graph, and changes nothing else.
func Check(thread *draft.Thread, record *recordpb.Run) error {
	request := record.GetRequest()
	from, err := thread.Locate(originOf(request))
	if err != nil {
		return err
	}
	g := from.Top().Graph
	record.Info.Graph = g.Name
	request.Graph = g.Name
	if from.NeedsBuild() || len(from.Migrations) > 0 {
		return nil
	}
	if err := validate.Breakpoints(g, request); err != nil {
		return err
	}
	if hasInput(request) {
		_, err = validate.Input(g, request.GetInput())
		return err
	}
	if _, err := bindAnswers(thread, from, record); err != nil {
		return err
	}
	_, err = validate.Writes(g, request.GetCommand().GetUpdate(), commandWriter, "")
	return err
}

func hasInput(request *pb.RunRequest) bool { return len(request.GetInput()) > 0 }

func originOf(request *pb.RunRequest) draft.Wanted {
	return draft.Wanted{
		Graph:      request.GetGraph(),
		Version:    request.GetVersion(),
		Checkpoint: request.GetCheckpoint(),
		NewInput:   hasInput(request),
	}
}

func (r *Run) activate() {
	thread := r.draft.Touch()
	r.record.PriorStatus = thread.GetInfo().GetStatus()
	r.record.Info.Status = pb.RunStatus_RUN_STATUS_RUNNING
	r.record.Info.StartedAt = timestamppb.New(r.env.Now)
	r.changed = true
	thread.ActiveRun = r.ID()
	thread.Info.RunId = r.ID()
	thread.Info.Status = pb.ThreadStatus_THREAD_STATUS_BUSY
}

// begin finds where the run starts, and its graph. If it returns an error, it has written nothing.
func (r *Run) begin() error {
	request := r.request()
	if !hasInput(request) && r.draft.Head() == nil && request.GetCheckpoint().GetId() == "" {
		if err := r.takeFirstCommand(); err != nil {
			return err
		}
	}
	if err := r.spareOtherGraphsPause(); err != nil {
		return err
	}
	from, err := r.draft.Locate(originOf(request))
	if err != nil {
		return err
	}
	if err := r.inheritSettings(from); err != nil {
		return err
	}
	r.startTimeout()
	if from.NeedsBuild() {
		r.buildThenBegin(from)
		return nil
	}
	return r.migrateThenBegin(from, originOf(request))
}

// spareOtherGraphsPause refuses input that would drop what another graph has paused for. A request that names the
// checkpoint means to.
func (r *Run) spareOtherGraphsPause() error {
	request := r.request()
	paused := r.draft.Head().GetGraph()
	isOther := hasInput(request) && request.GetGraph() != "" && request.GetGraph() != paused
	if !isOther || r.record.GetPriorStatus() != pb.ThreadStatus_THREAD_STATUS_PAUSED || request.GetCheckpoint() != nil {
		return nil
	}
	return fault.New(fault.ThreadBusy, "the thread is paused in graph %q, which a run of graph %.300q would drop; "+
		"resume it, use another thread, or name its checkpoint to start from", paused, request.GetGraph())
}

func (r *Run) migrateThenBegin(from *draft.Origin, wanted draft.Wanted) error {
	if len(from.Migrations) == 0 {
		return r.beginAt(from)
	}
	r.showGraph(from.Top().Graph)
	return r.sideTasks.Migrate(sidetask.Migration{
		From:   from,
		Wanted: wanted,
		Fail:   r.fail,
		Done: func(migrated *draft.Origin) error {
			r.draft.SaveMigrated(migrated)
			return r.beginAt(migrated)
		},
	})
}

// takeFirstCommand makes input of a command that is the first thing a thread gets.
func (r *Run) takeFirstCommand() error {
	request := r.request()
	command := request.GetCommand()
	switch {
	case resume.HasAnswers(command):
		return fault.New(fault.InvalidResume,
			"there is nothing to answer: the thread has not run, and a run without a thread id cannot be resumed")
	case !validate.Amends(command):
		return fault.New(fault.EmptyInput, "there is no input, and the thread has no checkpoint to continue from")
	}
	r.record.FirstCommand = &pb.Command{Goto: command.GetGoto(), Sends: command.GetSends()}
	request.Command = nil
	request.Input = command.GetUpdate()
	if !hasInput(request) {
		request.Input = []byte("{}")
	}
	return nil
}

// buildThenBegin has a factory build the run's graph. Nothing of that is stored until the run takes effect, so a new
// owner builds again.
func (r *Run) buildThenBegin(from *draft.Origin) {
	request := r.request()
	factory := from.Top().Graph
	r.showGraph(factory)
	r.noteFactory(factory.Name)
	r.record.BuiltFrom = nil
	own := &pb.BuildSettings{Config: request.GetConfig(), Context: request.GetContext(), User: request.GetUser()}
	r.sideTasks.FindShape(&sidetask.ShapeSearch{
		From:      from,
		KeepShape: from.Live && !hasInput(request),
		Own:       own,
		Fail:      r.fail,
		Found: func(shape *spec.Graph, builtFrom *pb.BuildSettings) error {
			r.record.BuiltFrom = builtFrom
			if builtFrom != nil {
				r.warn("the run's settings give another shape than the one that the thread paused in, so the graph " +
					"was built from the earlier ones")
			}
			wanted := originOf(request)
			wanted.Chosen = shape
			located, err := r.draft.Locate(wanted)
			if err != nil {
				return err
			}
			return r.migrateThenBegin(located, wanted)
		},
	})
}

func (r *Run) showGraph(g *spec.Graph) {
	r.record.Info.Graph = g.Name
	r.record.Info.Version = g.Version
	r.changed = true
}

func (r *Run) beginAt(from *draft.Origin) error {
	request := r.request()
	top := from.Top()
	if err := validate.Breakpoints(top.Graph, request); err != nil {
		return err
	}
	ownBreakpoints := len(request.GetInterruptBefore()) > 0 || len(request.GetInterruptAfter()) > 0
	// LangGraph stops at a breakpoint even so, which programs use to run a part of a graph.
	isRefusable := r.record.GetInfo().GetTemporary() && !top.Graph.LangGraph
	if isRefusable && (ownBreakpoints || hasBreakpoints(top.Graph.Spec)) {
		return fault.New(fault.InvalidArgument, "a breakpoint needs persistence; run graph %q with a thread id, "+
			"since a temporary thread cannot be resumed", top.Graph.Name)
	}
	r.showGraph(top.Graph)
	top.State = superstep.Forget(top.Graph, top.State)
	if hasInput(request) {
		return r.beginWithInput(from)
	}
	return r.beginContinuing(from)
}

func hasBreakpoints(g *pb.GraphSpec) bool {
	if len(g.GetInterruptBefore()) > 0 || len(g.GetInterruptAfter()) > 0 {
		return true
	}
	return slices.ContainsFunc(g.GetNodes(), func(node *pb.NodeSpec) bool { return hasBreakpoints(node.GetSubgraph()) })
}

func (r *Run) beginWithInput(from *draft.Origin) error {
	top := from.Top()
	writes, err := validate.Input(top.Graph, r.request().GetInput())
	if err != nil {
		return err
	}
	if from.Live {
		top.State, err = r.draft.KeepFinished(top)
		if err != nil {
			return err
		}
	}
	r.takeEffect(top.Graph)
	r.leaveWaitsBehind()
	if !from.Live {
		if err := r.draft.Rewind(from, top); err != nil {
			r.fail(err)
			return nil
		}
	}
	warnings := r.acceptInput(r.newTopFrame(top.Graph, top.Record, top.State), writes)
	r.given.checkpoint = r.top.step.Checkpoint
	r.warn(warnings...)
	return nil
}

// leaveWaitsBehind is for a run that drops the thread's pending tasks.
func (r *Run) leaveWaitsBehind() {
	r.draft.DropAllWaits()
	r.draft.Touch().LapsedLast = false
}

// takeEffect marks the point from which the run changes its thread. It can no longer be refused.
func (r *Run) takeEffect(g *spec.Graph) {
	r.record.BaseCheckpoint = r.draft.Head().GetId()
	r.record.StartId = r.draft.NewID()
	r.record.Request.Input = nil
	r.record.Request.Command = nil
	r.changed = true
	r.warn(g.Warnings...)
	r.draft.KeepShape(g)
	if !r.record.GetInfo().GetTemporary() {
		r.draft.KeepSettings(r.startID(), r.settings())
	}
	thread := r.draft.Touch().GetInfo()
	thread.Graph = g.Name
	thread.Version = g.Version
}

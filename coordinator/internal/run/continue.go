package run

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// commandWriter stands for a command's update in errors about its writes.
const commandWriter = "the command"

// continuation is a run without input, which goes on from a checkpoint.
type continuation struct {
	from    *draft.Origin
	command *pb.Command
	answers answers
}

func (r *Run) beginContinuing(from *draft.Origin) error {
	top := from.Top()
	command := r.request().GetCommand()
	isReplay, err := r.replays(from)
	if err != nil {
		return err
	}
	from.Live = !isReplay
	bound, err := bindAnswers(r.draft, from, r.record)
	if err != nil {
		return err
	}
	writes, err := validate.Writes(top.Graph, command.GetUpdate(), commandWriter, r.ID())
	if err != nil {
		return err
	}
	amendment := &superstep.Result{
		Writes: writes, Goto: command.GetGoto(), Sends: superstep.SendsOf(command.GetSends()),
	}
	return r.sideTasks.Change(sidetask.Change{
		Graph: top.Graph,
		From:  top.State,
		Make: func(reduced superstep.Values) (superstep.Transition, error) {
			return superstep.Amend(top.Graph, top.State, amendment, reduced)
		},
		Apply: func(amended superstep.Transition) {
			if err := r.continueWith(continuation{from: from, command: command, answers: bound}, amended); err != nil {
				r.fail(err)
			}
		},
		Fail: r.fail,
	})
}

// replays reports whether a continuation runs its checkpoint's tasks anew, on a new branch. Naming the newest
// checkpoint does so too, unless there are answers for it, or an edit made it. In LangGraph, the latter holds only
// until its tasks have run. A nested graph whose task has finished always needs a branch.
func (r *Run) replays(from *draft.Origin) (bool, error) {
	request := r.request()
	if !from.Live || request.GetCheckpoint().GetId() == "" || resume.HasAnswers(request.GetCommand()) {
		return !from.Live, nil
	}
	if from.HasReturned() {
		return true, nil
	}
	target := from.Target()
	edited := target.State.Source == superstep.SourceUpdate || target.State.Source == superstep.SourceFork
	if !edited || !target.Graph.LangGraph {
		return !edited, nil
	}
	begun, err := r.draft.Tasks(target.Record)
	return len(begun) > 0, err
}

// continueWith starts the run from its origin's top checkpoint, as the command has amended it.
func (r *Run) continueWith(c continuation, amended superstep.Transition) error {
	top := c.from.Top()
	r.takeEffect(top.Graph)
	r.record.Info.ContinuedFrom = records.Hex(top.Record.GetId())
	r.warn(amended.Warnings...)
	r.noteLapses(c.answers.byID)
	r.record.SpareAnswer = c.answers.spare
	if c.answers.spare != nil && len(superstep.Plan(top.Graph, amended.Checkpoint)) == 0 {
		r.warn("the thread has no pending task, so the answer was not used")
	}

	stop := superstep.Stop(top.State, r.topLimit(top.Graph))
	top.State = amended.Checkpoint
	if !c.from.Live {
		r.leaveWaitsBehind()
		if err := r.fork(c.from, stop); err != nil {
			return err
		}
	} else if validate.Amends(c.command) {
		amendment := draft.Checkpoint{Graph: top.Graph, Record: r.amendmentOf(top.Record), State: top.State}
		top.Record = r.draft.Save(amendment)
	}
	f := r.newTopFrame(top.Graph, top.Record, top.State)
	if err := r.giveAnswers("", top.Record, c.answers.byID); err != nil {
		return err
	}
	return r.continueFrame(f)
}

// fork moves each level of an origin to a copy on a new branch. stop is the last superstep of the run's own graph.
func (r *Run) fork(from *draft.Origin, stop int64) error {
	target := from.Target()
	copied, err := r.draft.Branch(from, r.startID(), r.rawID)
	if err != nil {
		return err
	}
	copied.State = superstep.Fork(target.State)
	if copied.NS == "" {
		copied.Record.Generation = r.startID()
		copied.Record.Stop = stop
	}
	target.State = copied.State
	target.Record = r.draft.Save(copied)
	return nil
}

// amendmentOf is a record that takes the place of a checkpoint, and keeps its tasks' ids.
func (r *Run) amendmentOf(old *recordpb.Checkpoint) *recordpb.Checkpoint {
	return &recordpb.Checkpoint{
		Id:          old.GetId(),
		Salt:        old.GetSalt(),
		Parent:      old.GetParent(),
		RunId:       old.GetRunId(),
		Brief:       old.GetBrief(),
		TasksOf:     old.GetTasksOf(),
		FormerNames: old.GetFormerNames(),
		AmendedBy:   r.startID(),
		Unamended:   old,
	}
}

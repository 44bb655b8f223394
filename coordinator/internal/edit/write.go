package edit

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/route"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// write makes the edit's writes, has the node's routers run on them, and saves the checkpoint that follows.
func (e *Edit) write() error {
	if err := e.reopenHolders(); err != nil {
		return err
	}
	target := e.from.Target()
	if e.request.GetAsNode() == spec.End && len(e.request.GetValues()) == 0 {
		return e.closeSuperstep(target)
	}
	if err := e.dropAmendments(target); err != nil {
		return err
	}
	node, err := superstep.Updater(target.Graph, target.State, e.request.GetAsNode())
	if err != nil {
		return err
	}
	taskID := records.DerivedID(0, records.Hex(e.env.Random()), records.Hex(e.env.Random()))
	writes, err := e.writes(target.Graph, node, taskID)
	if err != nil {
		return err
	}
	result := &superstep.Result{Node: node.Spec.GetName(), Writes: writes}

	if !node.Spec.GetRouted() {
		if err := route.Follow(target.Graph, node, target.State.Values, result, e.env.MaxBytes); err != nil {
			return err
		}
		return e.merge(target, result)
	}
	place := e.sideTasks.Outside(target.Graph, target.State)
	e.sideTasks.Route(place, taskID, node, result, func(routed *superstep.Result, err error) {
		if err == nil {
			err = e.merge(target, routed)
		}
		if err != nil {
			e.fail(err)
		}
	})
	return nil
}

// reopenHolders voids the results of the tasks above the subgraph, and the questions that came from it. Those that
// they carry for other branches stay open.
func (e *Edit) reopenHolders() error {
	above := e.from.Above()
	e.holders = make([]*recordpb.Task, len(above))
	void := map[string]bool{}
	for i, level := range slices.Backward(above) {
		tasks, err := e.draft.Tasks(level.Record)
		if err != nil {
			return err
		}
		old := tasks[records.TaskID(level.Record, level.Into)]
		holder := &recordpb.Task{ChildNs: old.GetChildNs()}
		innermost := i == len(above)-1
		for _, interrupt := range old.GetInterrupts() {
			if innermost {
				void[interrupt.GetId()] = true
			}
			if !void[interrupt.GetId()] {
				holder.Interrupts = append(holder.Interrupts, interrupt)
			}
		}
		e.holders[i] = holder
	}
	return nil
}

// dropAmendments has the edit start from the checkpoint as it was saved, without what commands have added to it.
func (e *Edit) dropAmendments(target *draft.Level) (err error) {
	original := target.Record
	for original.GetUnamended() != nil {
		original = original.GetUnamended()
	}
	if original != target.Record {
		target.State, err = e.draft.Load(original)
	}
	return err
}

// writes gives the edit's writes. The entry node takes only what input may write.
func (e *Edit) writes(g *spec.Graph, node *spec.Node, seed string) ([]reduce.Write, error) {
	writes, err := validate.Writes(g, e.request.GetValues(), node.Spec.GetName(), seed)
	if err != nil || node.Spec.GetName() != spec.Start {
		return writes, err
	}
	input := g.Spec.GetInput()
	writes = slices.DeleteFunc(writes, func(w reduce.Write) bool { return !spec.Selects(input, w.Channel) })
	if input.GetBare() && len(writes) == 0 {
		return nil, fault.New(fault.InvalidUpdate,
			"this update would start workflow %q again with no input; resume it, or send new input", g.Name)
	}
	for i := range writes {
		writes[i].Seed = reduce.Seed(seed, i)
	}
	return writes, nil
}

func (e *Edit) merge(target *draft.Level, result *superstep.Result) error {
	return e.change(target, func(reduced superstep.Values) (superstep.Transition, error) {
		return superstep.Update(target.Graph, target.State, result, reduced)
	})
}

// closeSuperstep merges the tasks that have finished, and drops the rest.
func (e *Edit) closeSuperstep(target *draft.Level) error {
	plan := superstep.Plan(target.Graph, target.State)
	results, err := e.draft.Results(target.Record, plan)
	if err != nil {
		return err
	}
	return e.change(target, func(reduced superstep.Values) (superstep.Transition, error) {
		return superstep.Close(target.Graph, target.State, plan, results, reduced)
	})
}

func (e *Edit) change(target *draft.Level, next func(superstep.Values) (superstep.Transition, error)) error {
	return e.sideTasks.Change(sidetask.Change{
		Graph: target.Graph,
		From:  target.State,
		Make:  next,
		Apply: e.save,
		Fail:  e.fail,
	})
}

// save writes all that the edit changes.
func (e *Edit) save(next superstep.Transition) {
	target := e.from.Target()
	e.draft.Create(e.request.GetThreadId())
	e.draft.KeepShape(e.from.Top().Graph)
	e.kept.BuiltFrom = e.builtFrom
	// These records sort after those of every earlier run, as if a run with this start id had written them.
	startID := e.draft.NewID()
	e.draft.KeepSettings(startID, e.kept)

	var checkpoint draft.Checkpoint
	if e.from.Live {
		for i, level := range e.from.Above() {
			e.draft.SaveTask(level.Record, startID, records.TaskID(level.Record, level.Into), e.holders[i], nil)
		}
		record := &recordpb.Checkpoint{Parent: target.Record.GetId()}
		checkpoint = draft.Checkpoint{NS: target.NS, Graph: target.Graph, Record: record}
	} else {
		checkpoint = e.draft.Branch(e.from, nil)
	}
	checkpoint.State = next.Checkpoint
	saved := e.draft.Save(checkpoint)
	e.draft.DropEarlierTasks()

	info := e.draft.Touch().GetInfo()
	info.Graph = target.Graph.Name
	info.Version = target.Graph.Version
	info.Status = pb.ThreadStatus_THREAD_STATUS_IDLE
	if checkpoint.NS != "" || len(superstep.Plan(target.Graph, next.Checkpoint)) > 0 {
		info.Status = pb.ThreadStatus_THREAD_STATUS_PAUSED
	}
	e.saved = &pb.CheckpointRef{Ns: checkpoint.NS, Id: records.Hex(saved.GetId())}
	e.draft.AddReceipt(e.request.GetIdempotencyKey(), e.saved)
	e.end()
}

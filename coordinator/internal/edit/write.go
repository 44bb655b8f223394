package edit

import (
	"cmp"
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

// The names that an edit may act as, besides a node's and spec.End.
const (
	asInput = "__input__"
	asCopy  = "__copy__"
)

// write works out the checkpoint that the edit makes, with workers' help if need be, and saves it.
func (e *Edit) write() error {
	target := e.from.Target()
	if len(target.Record.GetNotes()) > 0 {
		return fault.New(fault.InvalidUpdate, "the graph in %.300q is of a kind that takes no edits", target.NS)
	}
	request := e.request
	name := request.GetAsNode()
	hasValues := len(request.GetValues()) > 0
	isSpecial := name == asInput || name == asCopy || name == spec.End && !hasValues
	switch {
	case isSpecial && len(request.GetBeside())+len(request.GetGoto())+len(request.GetSends()) > 0:
		return fault.New(fault.InvalidUpdate, "an update as %q takes no goto, and no other updates beside it", name)
	case name == asCopy:
		return e.copy(target)
	case name == spec.End && !hasValues:
		return e.closeSuperstep(target)
	}
	if err := e.dropAmendments(target); err != nil {
		return err
	}
	if err := e.keepToolResults(target); err != nil {
		return err
	}
	if name == asInput {
		return e.addInput(target)
	}
	first := &pb.NodeUpdate{
		AsNode: name, Values: request.GetValues(), Goto: request.GetGoto(), Sends: request.GetSends(),
	}
	return e.actAsNodes(target, slices.Insert(slices.Clone(request.GetBeside()), 0, first))
}

// dropAmendments has the edit start from the checkpoint as it was saved, without what commands have added to it.
func (e *Edit) dropAmendments(target *draft.Level) (err error) {
	if original := records.Original(target.Record); original != target.Record {
		target.State, err = e.draft.Load(original)
	}
	return err
}

func (e *Edit) keepToolResults(target *draft.Level) (err error) {
	if e.from.Live {
		target.State, err = e.draft.KeepNestedToolResults(target)
	}
	return err
}

func (e *Edit) copy(target *draft.Level) error {
	if target.Record == nil || len(e.request.GetValues()) > 0 {
		return fault.New(fault.InvalidUpdate, "an update as %q takes no values, and needs a checkpoint to copy", asCopy)
	}
	if err := e.dropAmendments(target); err != nil {
		return err
	}
	e.save(superstep.Transition{Checkpoint: superstep.Fork(target.State)})
	return nil
}

func (e *Edit) addInput(target *draft.Level) error {
	input, err := validate.Writes(target.Graph, e.request.GetValues(), spec.Start, "")
	if err != nil {
		return err
	}
	if len(e.request.GetValues()) == 0 {
		return fault.New(fault.InvalidUpdate, "an update as %q needs values", asInput)
	}
	return e.change(target, func(superstep.Values) (superstep.Transition, error) {
		next, _ := superstep.AcceptBeside(target.Graph, target.State, input)
		return superstep.Transition{Checkpoint: next}, nil
	})
}

// actAsNodes has each update's routers run on its writes, and then merges them all.
func (e *Edit) actAsNodes(target *draft.Level, updates []*pb.NodeUpdate) error {
	results := make([]*superstep.Result, len(updates))
	taskIDs := make([]string, len(updates))
	for i, update := range updates {
		if len(updates) > 1 && update.GetAsNode() == "" {
			return fault.New(fault.InvalidUpdate, "each of several updates must say which node it acts as")
		}
		taskIDs[i] = records.DerivedID(0, records.Hex(e.env.Random()), records.Hex(e.env.Random()))
		var err error
		results[i], err = e.resultOf(target, update, taskIDs[i])
		if err != nil {
			return err
		}
	}
	left := 0
	for i, result := range results {
		node := target.Graph.Nodes[result.Node]
		if !node.Spec.GetRouted() {
			continue
		}
		left++
		place := e.sideTasks.Outside(target.Graph, target.State)
		e.sideTasks.Route(place, taskIDs[i], node, result, func(routed *superstep.Result, err error) {
			results[i] = routed
			left--
			if err == nil && left == 0 {
				err = e.merge(target, results)
			}
			if err != nil {
				e.fail(err)
			}
		})
	}
	if left > 0 {
		return nil
	}
	return e.merge(target, results)
}

// resultOf gives what an update asks for. It has been through the node's routes, unless the node has routers too.
func (e *Edit) resultOf(target *draft.Level, update *pb.NodeUpdate, seed string) (*superstep.Result, error) {
	node, err := superstep.Updater(target.Graph, target.State, update.GetAsNode())
	if err != nil {
		return nil, err
	}
	writes, err := writesOf(target.Graph, node, update.GetValues(), seed)
	if err != nil {
		return nil, err
	}
	result := &superstep.Result{
		Node: node.Spec.GetName(), Writes: writes, Goto: update.GetGoto(), Sends: superstep.SendsOf(update.GetSends()),
	}
	if node.Spec.GetRouted() {
		return result, nil
	}
	return result, route.Follow(target.Graph, node, target.State.Values, result, e.env.MaxBytes)
}

// writesOf gives an update's writes. The entry node takes only what input may write.
func writesOf(g *spec.Graph, node *spec.Node, values []byte, seed string) ([]reduce.Write, error) {
	writes, err := validate.Writes(g, values, node.Spec.GetName(), seed)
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

func (e *Edit) merge(target *draft.Level, results []*superstep.Result) error {
	if err := e.standIn(target, results); err != nil {
		return err
	}
	return e.change(target, func(reduced superstep.Values) (superstep.Transition, error) {
		return superstep.Update(target.Graph, target.State, results, reduced)
	})
}

// standIn makes each result that of a pending task of its node, if there is one, for history to show.
func (e *Edit) standIn(target *draft.Level, results []*superstep.Result) error {
	if target.Record == nil || !e.from.Live {
		return nil
	}
	stored, err := e.draft.Tasks(target.Record)
	if err != nil {
		return err
	}
	pending := map[string][]string{}
	for _, task := range superstep.Plan(target.Graph, target.State) {
		pending[task.Node] = append(pending[task.Node], records.TaskID(target.Record, task))
	}
	for _, result := range results {
		ids := pending[result.Node]
		if len(ids) == 0 {
			continue
		}
		pending[result.Node] = ids[1:]
		record := cmp.Or(stored[ids[0]], &recordpb.Task{})
		record.Status = recordpb.TaskStatus_TASK_STATUS_DONE
		writes := identified(target.Graph, result.Writes)
		e.done = append(e.done, records.Finished{ID: ids[0], Record: record, Writes: writes})
	}
	return nil
}

// identified gives new messages the ids that the edit has, since history would derive others from the task's.
func identified(g *spec.Graph, writes []reduce.Write) []reduce.Write {
	writes = slices.Clone(writes)
	for i, w := range writes {
		writes[i].Value = reduce.Identified(g.Channels[w.Channel], w)
	}
	return writes
}

// closeSuperstep merges the tasks that have finished, and drops the rest.
func (e *Edit) closeSuperstep(target *draft.Level) error {
	merged, err := e.draft.MergedAfter(target)
	if err != nil {
		return err
	}
	if merged != nil {
		e.save(superstep.Transition{Checkpoint: superstep.Reclose(merged)})
		return nil
	}
	if err := e.keepToolResults(target); err != nil {
		return err
	}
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

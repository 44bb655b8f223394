package owner

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/route"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// edit is a state update that is under way. Nothing of it is stored until all of it is.
type edit struct {
	run     *run
	request *pb.UpdateStateRequest
	from    *origin
	// kept are the settings that hold after the update.
	kept *recordpb.Settings
	// holders are the new records of the tasks that lead to the subgraph being edited, outermost first.
	holders []*recordpb.Task
	reply   func(*pb.CheckpointRef, error)
}

// UpdateState saves a checkpoint as if a node had made the request's writes.
func (o *Owner) UpdateState(ctx context.Context, namespace string, request *pb.UpdateStateRequest) (*pb.CheckpointRef, error) {
	var c cleaner
	c.limit("the update", proto.Size(request), o.MaxBytes)
	if source := request.GetBuiltFrom(); source != nil {
		c.object("the config", &source.Config)
		c.optional("the context", &source.Context)
	}
	c.object("the update", &request.Values)
	if c.err != nil {
		return nil, c.err
	}
	address := records.AddressOf(namespace, request.GetThreadId())
	size := int64(len(request.GetValues()))
	defer o.heldBytes.Add(-size)
	if err := o.admit(address, o.heldBytes.Add(size)); err != nil {
		return nil, err
	}
	ref, err := ask(ctx, o, address, func(a *actor, reply func(*pb.CheckpointRef, error)) {
		if err := checkFilter(request.GetFilter(), request.GetThreadId(), a.info); err != nil {
			reply(nil, err)
		} else if receipt := FindReceipt(a.info, request.GetIdempotencyKey()); receipt != nil {
			reply(receipt.GetCheckpoint(), nil)
		} else if a.run != nil || len(a.queue) > 0 {
			reply(nil, a.busy())
		} else {
			a.run = a.newRun(&recordpb.Run{Info: &pb.Run{}})
			e := &edit{run: a.run, request: request, reply: reply}
			a.run.edit = e
			if err := e.begin(); err != nil {
				e.finish(nil, err)
			}
		}
	})
	if ctx.Err() != nil {
		o.post(address, job{run: func(a *actor) {
			if a.run != nil && a.run.edit != nil && a.run.edit.request == request {
				a.run.edit.finish(nil, ctx.Err())
			}
		}}, false)
	}
	return ref, err
}

func (e *edit) finish(ref *pb.CheckpointRef, err error) {
	a := e.run.a
	e.run.stopTasks()
	e.run.forget(nil)
	e.reply(ref, err)
	a.run, a.backlog, a.postponed = nil, slices.Concat(a.postponed, a.backlog), nil
}

func (e *edit) begin() (err error) {
	a, request := e.run.a, e.request
	if err := a.writable(); err != nil {
		return err
	}
	e.from, err = a.locate(request.GetGraph(), request.GetCheckpoint(), false, nil)
	if err != nil {
		return err
	}
	if err := e.inherit(); err != nil {
		return err
	}
	if !e.from.needsBuild() {
		return e.write()
	}
	e.run.record.Info.Graph = e.from.top().graph.Name
	e.run.buildFor(e.from, func(shape *spec.Graph) (err error) {
		e.from, err = a.locate(request.GetGraph(), request.GetCheckpoint(), false, shape)
		if err != nil {
			return err
		}
		return e.write()
	})
	return nil
}

func (e *edit) write() (err error) {
	a, request := e.run.a, e.request
	if err := e.reopenHolders(); err != nil {
		return err
	}
	target := e.from.target()
	if request.GetAsNode() == spec.End && len(request.GetValues()) == 0 {
		return e.closeStep(target)
	}
	// An update starts from the checkpoint as it was saved, without what commands have added to it.
	if original := target.record; original.GetUnamended() != nil {
		for original.GetUnamended() != nil {
			original = original.GetUnamended()
		}
		if target.state, err = a.thread.Loader().Checkpoint(a.o.ctx, original); err != nil {
			return err
		}
	}
	node, err := superstep.Updater(target.graph, target.state, request.GetAsNode())
	if err != nil {
		return err
	}
	router := e.run.scratchFrame(target.graph, target.state).helper(pb.TaskKind_TASK_KIND_ROUTE, node.Spec.GetName(), rand.Text())
	if router.writes, err = e.writes(target.graph, node, router.id); err != nil {
		return err
	}
	if input := target.graph.Spec.GetInput(); input.GetBare() && node.Spec.GetName() == spec.Start && len(router.writes) == 0 {
		return fault.New(fault.InvalidUpdate, "this update would start workflow %q again with no input; resume it, or send new input", target.graph.Name)
	}
	result := &superstep.Result{Node: node.Spec.GetName(), Writes: router.writes}
	merge := func() error {
		return e.run.transit(target.graph, target.state, func(reduced superstep.Values) (superstep.Transition, error) {
			return superstep.Update(target.graph, target.state, result, reduced)
		}, e.apply)
	}
	if !node.Spec.GetRouted() {
		if err := route.Follow(target.graph, node, target.state.Values, result, e.run.a.o.MaxBytes); err != nil {
			return err
		}
		return merge()
	}
	router.node = node
	router.frame.then = func() {
		err := fault.From(router.frame.helperErr)
		if result = router.result; err == nil {
			err = merge()
		}
		if err != nil {
			e.finish(nil, err)
		}
	}
	router.help()
	return nil
}

// reopenHolders voids the results of the tasks above the subgraph, and the questions that came
// from it. Those that they carry for other branches stay open.
func (e *edit) reopenHolders() error {
	a, above := e.run.a, e.from.levels[:len(e.from.levels)-1]
	e.holders = make([]*recordpb.Task, len(above))
	void := map[string]bool{}
	for i, l := range slices.Backward(above) {
		pending, err := a.thread.Pending(a.o.ctx, l.record.GetId(), 0)
		if err != nil {
			return err
		}
		old := pending.Tasks[records.TaskID(l.record, l.into)]
		e.holders[i] = &recordpb.Task{ChildNs: old.GetChildNs()}
		for _, interrupt := range old.GetInterrupts() {
			if void[interrupt.GetId()] = void[interrupt.GetId()] || i == len(above)-1; !void[interrupt.GetId()] {
				e.holders[i].Interrupts = append(e.holders[i].Interrupts, interrupt)
			}
		}
	}
	return nil
}

// writes gives the update's writes. The entry node takes only what input may write.
func (e *edit) writes(g *spec.Graph, node *spec.Node, seed string) ([]reduce.Write, error) {
	writes, err := checkedWrites(g, nil, node.Spec.GetName(), seed, e.request.GetValues())
	if node.Spec.GetName() == spec.Start {
		writes = slices.DeleteFunc(writes, func(w reduce.Write) bool { return !spec.Selects(g.Spec.GetInput(), w.Channel) })
	}
	for i := range writes {
		writes[i].Seed = reduce.Seed(seed, i)
	}
	return writes, err
}

func (e *edit) closeStep(target *level) error {
	pending, err := e.run.a.thread.Pending(e.run.a.o.ctx, target.record.GetId(), 0)
	if err != nil {
		return err
	}
	plan := superstep.Plan(target.graph, target.state)
	results := make([]*superstep.Result, len(plan))
	for i, task := range plan {
		if id := records.TaskID(target.record, task); !pending.Tasks[id].GetToParent() {
			results[i] = records.ResultOf(task.Node, id, pending.Tasks[id])
		}
	}
	return e.run.transit(target.graph, target.state, func(reduced superstep.Values) (superstep.Transition, error) {
		return superstep.Close(target.graph, target.state, plan, results, reduced)
	}, e.apply)
}

func (e *edit) apply(next superstep.Transition) {
	a, from := e.run.a, e.from
	target := from.target()
	info := a.touch(e.request.GetThreadId())
	a.keepShape(from.top().graph)
	e.kept.BuiltFrom = e.run.record.GetBuiltFrom()
	a.info.SettingsHash = a.keepSettings(a.thread.NewID(), e.kept)
	ns, draft := target.ns, &recordpb.Checkpoint{}
	if from.live {
		for i, holder := range e.holders {
			l := from.levels[i]
			a.thread.SaveTask(l.record.GetId(), a.thread.NewID(), records.TaskID(l.record, l.into), holder)
		}
	} else {
		ns, draft = a.branch(from, nil)
	}
	saved := a.save(ns, target.graph, target.record, draft, next.Checkpoint)
	a.thread.Delete(records.Below(records.Tasks, a.head.GetId()))
	info.Graph, info.Version, info.Status = target.graph.Name, target.graph.Version, pb.ThreadStatus_THREAD_STATUS_IDLE
	if ns != "" || len(superstep.Plan(target.graph, next.Checkpoint)) > 0 {
		info.Status = pb.ThreadStatus_THREAD_STATUS_PAUSED
	}
	ref := &pb.CheckpointRef{Ns: ns, Id: records.Hex(saved.GetId())}
	a.addReceipt(e.request.GetIdempotencyKey(), ref)
	e.finish(ref, nil)
}

const receiptsKept = 16

func (a *actor) addReceipt(key string, checkpoint *pb.CheckpointRef) {
	receipts := append(a.info.GetReceipts(), &recordpb.Receipt{Key: xxhash.Sum64String(key), Checkpoint: checkpoint})
	a.info.Receipts = receipts[max(0, len(receipts)-receiptsKept):]
}

// FindReceipt returns what a request with this idempotency key did to the thread, or nil.
func FindReceipt(thread *recordpb.Thread, key string) *recordpb.Receipt {
	for _, receipt := range thread.GetReceipts() {
		if key != "" && receipt.GetKey() == xxhash.Sum64String(key) {
			return receipt
		}
	}
	return nil
}

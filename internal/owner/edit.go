package owner

import (
	"context"
	"crypto/rand"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/records"
	"github.com/stepmesh/stepmesh/internal/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/reduce"
	"github.com/stepmesh/stepmesh/internal/spec"
	"github.com/stepmesh/stepmesh/internal/superstep"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// edit is a state update that is under way. Nothing of it is stored until all of it is.
type edit struct {
	run     *run
	request *pb.UpdateStateRequest
	from    *origin
	reply   func(*pb.CheckpointRef, error)
}

// UpdateState saves a checkpoint as if a node had made the request's writes.
func (o *Owner) UpdateState(ctx context.Context, namespace string, request *pb.UpdateStateRequest) (*pb.CheckpointRef, error) {
	var c cleaner
	c.limit("the update", proto.Size(request), o.MaxBytes)
	if c.object("the update", &request.Values); c.err != nil {
		return nil, c.err
	}
	address := records.AddressOf(namespace, request.GetThreadId())
	ref, err := ask(ctx, o, address, func(a *actor, reply func(*pb.CheckpointRef, error)) {
		if key := request.GetIdempotencyKey(); key != "" && records.AddressOf("", key).Key == a.info.GetUpdateKey() {
			reply(a.info.GetUpdateCheckpoint(), nil)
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
	if e.from, err = a.locate(request.GetGraph(), request.GetCheckpoint(), false); err != nil {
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
	result := &superstep.Result{Node: node.Spec.GetName(), Writes: router.writes}
	merge := func() error {
		return e.run.transit(target.graph, target.state, func(reduced superstep.Values) (superstep.Transition, error) {
			return superstep.Update(target.graph, target.state, result, reduced)
		}, e.apply)
	}
	if !node.Spec.GetRouted() {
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
	ns, draft := target.ns, &recordpb.Checkpoint{}
	if from.live {
		// The subgraph has changed under the tasks that hold it, so their questions and results are void.
		for _, l := range from.levels[:len(from.levels)-1] {
			a.thread.SaveTask(l.record.GetId(), a.thread.NewID(), records.TaskID(l.record, l.into), &recordpb.Task{})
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
	a.info.UpdateKey, a.info.UpdateCheckpoint = records.AddressOf("", e.request.GetIdempotencyKey()).Key, &pb.CheckpointRef{Ns: ns, Id: records.Hex(saved.GetId())}
	e.finish(a.info.GetUpdateCheckpoint(), nil)
}

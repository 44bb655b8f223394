package owner

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (r *run) beginOrFail() {
	if err := r.begin(); err != nil {
		r.fail(err)
	}
}

// begin applies the run's input or command. If it returns an error, it has changed nothing.
func (r *run) begin() error {
	request := r.record.GetRequest()
	newInput := len(request.GetInput()) > 0
	if !newInput && r.a.head == nil && request.GetCheckpoint().GetId() == "" {
		if resume.HasAnswers(request.GetCommand()) {
			return fault.New(fault.InvalidResume, "there is nothing to answer: the thread has not run, and a run without a thread id cannot be resumed")
		}
		return fault.New(fault.EmptyInput, "there is no input, and the thread has no checkpoint to continue from")
	}
	from, err := r.a.locate(request.GetGraph(), request.GetCheckpoint(), newInput, nil)
	if err != nil {
		return err
	}
	if err := r.inherit(from); err != nil {
		return err
	}
	if !from.needsBuild() {
		return r.beginAt(from)
	}
	r.record.Info.Graph, r.record.Info.Version = from.top().graph.Name, from.top().graph.Version
	r.buildFor(from, func(shape *spec.Graph) error {
		located, err := r.a.locate(request.GetGraph(), request.GetCheckpoint(), newInput, shape)
		if err != nil {
			return err
		}
		return r.beginAt(located)
	})
	return nil
}

func (r *run) beginAt(from *origin) error {
	request, top := r.record.GetRequest(), from.top()
	if err := checkBreakpoints(top.graph, request); err != nil {
		return err
	}
	if r.record.GetInfo().GetTemporary() && (len(request.GetInterruptBefore())+len(request.GetInterruptAfter()) > 0 || hasBreakpoints(top.graph.Spec)) {
		return fault.New(fault.InvalidArgument, "a breakpoint needs persistence; run graph %q with a thread id, since a temporary thread cannot be resumed", top.graph.Name)
	}
	r.record.Info.Graph, r.record.Info.Version = top.graph.Name, top.graph.Version
	top.state = superstep.Forget(top.graph, top.state)
	if len(request.GetInput()) == 0 {
		return r.beginContinuing(from)
	}
	writes, err := inputWrites(top.graph, request.GetInput())
	if err == nil && from.live {
		err = r.keepFinished(top)
	}
	if err != nil {
		return err
	}
	r.takeEffect(top.graph)
	f := r.topFrame(top.graph)
	f.record, f.state = top.record, top.state
	f.accept(writes, true)
	return nil
}

// keepFinished merges the writes that must outlive the superstep which new input drops. If they
// cannot be merged, they are dropped with it, so that the thread can go on.
func (r *run) keepFinished(top *level) error {
	tasks := slices.DeleteFunc(superstep.Plan(top.graph, top.state), func(task superstep.Task) bool {
		node := top.graph.Nodes[task.Node]
		return node == nil || !node.Spec.GetKeepWrites()
	})
	if len(tasks) == 0 {
		return nil
	}
	pending, err := r.a.thread.Pending(r.a.o.ctx, top.record.GetId(), 0)
	if err != nil {
		return err
	}
	var results []*superstep.Result
	for _, task := range tasks {
		if id := records.TaskID(top.record, task); !pending.Tasks[id].GetToParent() {
			results = append(results, records.ResultOf(task.Node, id, pending.Tasks[id]))
		}
	}
	merged, err := superstep.Merge(top.graph, top.state.Values, results, nil)
	kept := *top.state
	if kept.Values = merged.Values; err == nil && r.a.o.fits(top.graph, &kept) == nil {
		top.state = &kept
	}
	return nil
}

func hasBreakpoints(g *pb.GraphSpec) bool {
	return len(g.GetInterruptBefore())+len(g.GetInterruptAfter()) > 0 ||
		slices.ContainsFunc(g.GetNodes(), func(node *pb.NodeSpec) bool { return hasBreakpoints(node.GetSubgraph()) })
}

func checkBreakpoints(g *spec.Graph, request *pb.RunRequest) error {
	for _, name := range slices.Concat(request.GetInterruptBefore(), request.GetInterruptAfter()) {
		if name != spec.Everywhere && g.Runnable(name) == nil {
			return fault.New(fault.InvalidArgument, "a breakpoint names unknown node %.300q; graph %q has %s", name, g.Name, g.NodeNames())
		}
	}
	return nil
}

// takeEffect marks the point from which the run changes its thread.
func (r *run) takeEffect(g *spec.Graph) {
	r.record.BaseCheckpoint, r.record.StartId, r.changed = r.a.head.GetId(), r.a.thread.NewID(), true
	r.record.Request.Input, r.record.Request.Command = nil, nil
	r.warn(g.Warnings...)
	r.a.keepShape(g)
	if !r.record.GetInfo().GetTemporary() {
		r.settingsHash = r.a.keepSettings(r.record.GetStartId(), r.settings())
	}
	if r.a.run == r {
		info := r.a.touch("")
		info.Graph, info.Version = g.Name, g.Version
		r.a.info.SettingsHash = r.settingsHash
	}
}

func (r *run) beginContinuing(from *origin) error {
	a, top := r.a, from.top()
	request := r.record.GetRequest()
	command, source := request.GetCommand(), from.target().state.Source
	// Naming the newest checkpoint replays it too, unless an edit made it or there are answers for it.
	replay := !from.live || request.GetCheckpoint().GetId() != "" && !resume.HasAnswers(command) && source != superstep.SourceUpdate && source != superstep.SourceFork
	from.live = !replay
	bound, spare, err := a.bind(from, command)
	if err != nil {
		return err
	}
	writes, err := checkedWrites(top.graph, nil, "the command", r.id(), command.GetUpdate())
	if err != nil {
		return err
	}
	amendment := &superstep.Result{Writes: writes, Goto: command.GetGoto(), Sends: command.GetSends()}
	return r.transit(top.graph, top.state, func(reduced superstep.Values) (superstep.Transition, error) {
		return superstep.Amend(top.graph, top.state, amendment, reduced)
	}, func(amended superstep.Transition) {
		r.takeEffect(top.graph)
		r.warn(amended.Warnings...)
		if r.record.SpareAnswer = spare; spare != nil && len(superstep.Plan(top.graph, amended.Checkpoint)) == 0 {
			r.warn("the thread has no pending task, so the answer was not used")
		}
		f := r.topFrame(top.graph)
		stop := superstep.Stop(top.state, f.limit)
		top.state = amended.Checkpoint
		if replay {
			ns, draft := a.branch(from, r.rawID)
			target := from.target()
			if target.state = superstep.Fork(target.state); ns == "" {
				draft.Generation, draft.Stop = f.scope, stop
			}
			target.record = a.save(ns, target.graph, target.record, draft, target.state)
		} else if amends(command) {
			top.record = a.save("", top.graph, nil, amendmentOf(top.record, r.record.GetStartId()), top.state)
		}
		err := r.answer("", top.record, bound)
		if err == nil {
			err = f.resume(top.record, top.state)
		}
		if err != nil {
			r.later(f, func() { r.fail(err) })
		}
	})
}

// amendmentOf is a draft that takes the place of a checkpoint, and keeps its tasks' ids.
func amendmentOf(old *recordpb.Checkpoint, stamp uint64) *recordpb.Checkpoint {
	return &recordpb.Checkpoint{Id: old.GetId(), Salt: old.GetSalt(), Parent: old.GetParent(), RunId: old.GetRunId(), AmendedBy: stamp, Unamended: old}
}

// later runs a function once the run is the thread's active one and the current job is over.
func (r *run) later(f *frame, then func()) {
	r.stirred = append(r.stirred, &frame{run: r, graph: f.graph, then: then})
}

// transit makes a transition outside any superstep, and passes it to apply: at once, or when
// workers have done the reductions that it needs. An error that comes later fails the run.
func (r *run) transit(g *spec.Graph, c *superstep.Checkpoint, attempt func(reduced superstep.Values) (superstep.Transition, error), apply func(superstep.Transition)) error {
	f := r.scratchFrame(g, c)
	try := func() error {
		if f.helperErr != nil {
			return fault.From(f.helperErr)
		}
		next, err := attempt(f.reduced)
		if err == nil && len(next.Needs) > 0 {
			return f.reduce(next.Needs)
		}
		if err == nil {
			err = r.a.o.fits(g, next.Checkpoint)
		}
		if err == nil {
			apply(next)
		}
		return err
	}
	f.then = func() {
		if err := try(); err != nil {
			r.fail(err)
		}
	}
	return try()
}

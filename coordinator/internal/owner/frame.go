package owner

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// frame walks one graph, the run's own or a subgraph, one superstep at a time.
type frame struct {
	run *run
	// parent is the task that this frame runs for. It is nil at the top.
	parent *task
	ns     string
	graph  *spec.Graph
	// scope stands for the run and the attempts of the tasks above. See recordpb.Task.
	scope     uint64
	limit     uint32
	stop      int64
	heldBytes int64

	// record and state are the checkpoint that the current superstep follows.
	record         *recordpb.Checkpoint
	state          *superstep.Checkpoint
	plan           []superstep.Task
	tasks, helpers []*task
	// stored holds the records of this superstep's tasks that were loaded, and of settled calls.
	stored map[string]*recordpb.Task
	// hasRecords says that some are in the store.
	hasRecords  bool
	resultBytes int
	// open counts the tasks and helpers that have not settled.
	open       int
	launchedAt time.Time
	// reduced and helperErr are what helpers have come back with.
	reduced   superstep.Values
	helperErr *pb.Error

	// then, if set, runs in place of the merge, in a frame that exists only for its helpers.
	then   func()
	closed bool
}

func (r *run) topFrame(g *spec.Graph) *frame {
	limit := cmp.Or(r.record.GetRequest().GetRecursionLimit(), g.Spec.GetRecursionLimit(), spec.DefaultRecursionLimit)
	r.top = &frame{run: r, graph: g, scope: r.record.GetStartId(), limit: limit}
	return r.top
}

func (r *run) scratchFrame(g *spec.Graph, c *superstep.Checkpoint) *frame {
	return &frame{run: r, graph: g, state: c, scope: rand.Uint64(), record: &recordpb.Checkpoint{Salt: rand.Uint64()}}
}

// accept starts the frame on new input.
func (f *frame) accept(input []reduce.Write, warn bool) {
	f.stop = superstep.Stop(f.state, f.limit)
	next, warnings := superstep.Accept(f.graph, f.state, input)
	if warn {
		f.run.warn(warnings...)
	}
	f.checkpoint(next)
	f.launch()
}

// resume starts the frame from a stored checkpoint.
func (f *frame) resume(record *recordpb.Checkpoint, c *superstep.Checkpoint) error {
	r := f.run
	pending, err := r.a.thread.Pending(r.a.o.ctx, record.GetId(), r.record.GetStartId())
	if err != nil {
		return err
	}
	if f.stop = record.GetStop(); record.GetGeneration() != f.scope {
		f.stop, c = superstep.Stop(c, f.limit), superstep.Forget(f.graph, c)
	}
	f.moveTo(record, c)
	f.stored, f.hasRecords = pending.Tasks, len(pending.Tasks) > 0
	if !r.restoring {
		f.emitValues(c.Values)
	}
	f.launch()
	if r.restoring {
		f.restoreCalls(pending.Calls)
	}
	return nil
}

func (f *frame) moveTo(record *recordpb.Checkpoint, c *superstep.Checkpoint) {
	f.record, f.state, f.plan, f.helpers = record, c, superstep.Plan(f.graph, c), nil
	f.stored, f.hasRecords, f.resultBytes, f.reduced, f.helperErr = nil, false, 0, nil, nil
	state, sends := sizeOf(c)
	f.hold(int64(state + sends))
}

func (f *frame) hold(bytes int64) {
	f.run.hold(bytes - f.heldBytes)
	f.heldBytes = bytes
}

// checkpoint stores the next checkpoint and moves to it.
func (f *frame) checkpoint(next *superstep.Checkpoint) {
	r := f.run
	// Records that an earlier run's checkpoint has are kept until this run ends, for a rollback.
	if f.hasRecords && f.record.GetId() > r.record.GetStartId() {
		r.a.thread.DropPending(f.record.GetId())
	}
	f.moveTo(r.a.save(f.ns, f.graph, f.record, &recordpb.Checkpoint{RunId: r.rawID, Generation: f.scope, Stop: f.stop}, next), next)
	f.emitCheckpoint()
}

// launch starts the planned tasks that have not finished.
func (f *frame) launch() {
	f.tasks, f.open, f.launchedAt = make([]*task, len(f.plan)), len(f.plan), time.Now()
	for i, planned := range f.plan {
		t := f.newTask(records.TaskID(f.record, planned), planned.Node)
		t.node, t.arg = f.graph.Nodes[planned.Node], planned.Arg
		if planned.Send >= 0 {
			t.send = new(uint32(planned.Send))
		}
		f.tasks[i] = t
		if !t.over(f.scope) {
			t.start(f.scope)
			continue
		}
		f.open--
		if t.result = records.ResultOf(t.name, t.id, t.record); t.result != nil && !f.run.restoring && !t.record.GetToParent() {
			t.emitUpdate(true)
		}
	}
	f.stir()
}

func (f *frame) stir() {
	if f.open == 0 {
		f.run.stirred = append(f.run.stirred, f)
	}
}

// advance does what follows once every task has settled. It may be called again after helpers.
func (f *frame) advance() {
	if f.closed || f.open > 0 {
		return
	}
	if f.then != nil {
		f.then()
		return
	}
	var stopped outcome
	results := make([]*superstep.Result, len(f.tasks))
	for i, t := range f.tasks {
		switch {
		case t.record.GetToParent():
			stopped.command = cmp.Or(stopped.command, t.record.GetUpdate())
		case t.result != nil:
			results[i] = t.result
		case t.record.GetStatus() == recordpb.TaskStatus_TASK_STATUS_FAILED:
			stopped.err = cmp.Or(stopped.err, t.record.GetError())
		default:
			stopped.paused, stopped.interrupts = true, append(stopped.interrupts, t.record.GetInterrupts()...)
		}
	}
	var err error
	switch {
	case len(f.tasks) == 0:
		f.end(outcome{values: f.state.Values})
	case stopped.err == nil && stopped.command != nil:
		f.end(outcome{command: stopped.command})
	case stopped.err != nil || stopped.paused:
		f.halt(stopped, results)
	default:
		err = f.merge(results)
	}
	if err != nil {
		f.end(outcome{err: fault.Of(err)})
	}
}

func (f *frame) merge(results []*superstep.Result) error {
	r := f.run
	if f.helperErr != nil {
		return fault.From(f.helperErr)
	}
	next, err := superstep.Step(f.graph, f.state, f.plan, results, f.reduced)
	if err != nil {
		return err
	}
	if len(next.Needs) > 0 {
		return f.reduce(next.Needs)
	}
	if err := r.a.o.fits(f.graph, next.Checkpoint); err != nil {
		return err
	}
	r.warn(next.Warnings...)
	if f.parent == nil && len(r.record.GetSpareAnswer()) > 0 {
		r.record.SpareAnswer, r.changed = nil, true
	}
	r.a.metrics.StepSeconds.Observe(time.Since(f.launchedAt).Seconds())
	ran := f.plan
	f.checkpoint(next.Checkpoint)
	f.emitWritten(next.Values, next.Wrote)
	switch superstep.Judge(f.graph, f.state, ran, f.plan, f.bounds()) {
	case superstep.Continue:
		f.launch()
		r.progressed()
	case superstep.Done:
		f.end(outcome{values: f.state.Values})
	case superstep.Breakpoint:
		f.end(outcome{paused: true, values: f.state.Values})
	case superstep.OutOfSteps:
		return fault.New(fault.RecursionLimit, "graph %q reached its recursion limit of %d supersteps; raise the limit, or continue the thread", f.graph.Spec.GetName(), f.limit)
	}
	return nil
}

func (f *frame) bounds() superstep.Bounds {
	bounds := superstep.Bounds{Stop: f.stop, Before: f.graph.Spec.GetInterruptBefore(), After: f.graph.Spec.GetInterruptAfter()}
	if request := f.run.record.GetRequest(); f.parent == nil {
		if own := request.GetInterruptBefore(); len(own) > 0 {
			bounds.Before = own
		}
		if own := request.GetInterruptAfter(); len(own) > 0 {
			bounds.After = own
		}
	}
	return bounds
}

// halt ends a superstep that cannot be merged yet. It first works out the state with the finished
// tasks' writes, so that reading it later needs no worker.
func (f *frame) halt(stopped outcome, results []*superstep.Result) {
	preview, err := superstep.Merge(f.graph, f.state.Values, results, f.reduced)
	if err = cmp.Or(err, fault.From(f.helperErr)); err == nil && len(preview.Needs) > 0 {
		if err = f.reduce(preview.Needs); err == nil {
			return
		}
	}
	switch {
	case err == nil:
		if stopped.values = preview.Values; len(f.reduced) > 0 {
			f.run.a.thread.SavePreview(f.record.GetId(), f.run.record.GetStartId(), f.reduced)
		}
		if f.parent == nil && stopped.err == nil {
			f.emitWritten(preview.Values, preview.Wrote)
		}
	case f.parent == nil:
		stopped.err = cmp.Or(stopped.err, fault.Of(err))
	}
	f.end(stopped)
}

func (f *frame) end(result outcome) {
	f.close()
	if f.parent != nil {
		f.parent.frameEnded(f, result)
		return
	}
	if result.command != nil {
		result.err = fault.New(fault.InvalidUpdate, "a node of graph %q sent a command to its parent graph, but there is none", f.graph.Name).Detail
	}
	if result.paused && result.err == nil && len(result.interrupts) == 0 {
		f.emitBreakpoint()
	}
	f.run.finish(f, result)
}

func (f *frame) close() {
	f.closed = true
	f.hold(0)
}

// helper makes a task that is no part of the superstep, and has no record in the store.
func (f *frame) helper(kind pb.TaskKind, name, key string) *task {
	t := f.newTask(records.DerivedID(f.record.GetId(), records.Hex(f.record.GetSalt()), key), name)
	t.kind, t.helping = kind, true
	return t
}

func (t *task) help() {
	t.frame.open, t.frame.helpers = t.frame.open+1, append(t.frame.helpers, t)
	t.start(rand.Uint64())
}

// reduce has workers do reductions, after which the frame advances again.
func (f *frame) reduce(needs []superstep.Reduction) error {
	for _, need := range needs {
		size := 0
		for _, w := range need.Writes {
			size += w.Value.Len()
		}
		if limit := f.run.a.o.MaxBytes; size > limit {
			return fault.TooLarge("the total of one superstep's writes to channel "+spec.List([]string{need.Channel}), size, limit).InChannel(need.Channel)
		}
	}
	for _, need := range needs {
		t := f.helper(pb.TaskKind_TASK_KIND_REDUCE, need.Channel, "reduce/"+need.Channel)
		t.writes = slices.Clip(need.Writes)
		t.help()
	}
	return nil
}

// reducedTo records a worker's reduction.
func (f *frame) reducedTo(channel string, text []byte) {
	if f.reduced == nil {
		f.reduced = superstep.Values{}
	}
	f.reduced[channel] = value.New(text).After(f.state.Values[channel])
}

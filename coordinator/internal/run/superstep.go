package run

import (
	"cmp"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// A superstep has two halves, with its tasks in between. startSuperstep starts the tasks that the engine has planned.
// When the last of them has ended, endSuperstep merges their results, saves the checkpoint, and starts the next.

// startSuperstep starts those of the frame's planned tasks that have not finished.
func (r *Run) startSuperstep(f *frame) {
	r.frames[f.step.NS] = f
	f.startedAt = r.env.Now
	f.step.open = len(f.plan)
	f.tasks = make([]*nodeTask, len(f.plan))
	for i, planned := range f.plan {
		f.tasks[i] = newNodeTask(f.step, planned)
	}
	if len(f.tasks) == 0 {
		r.due = append(r.due, f)
	}
	for _, t := range f.tasks {
		if r.hasEnded(&t.task, f.generation) {
			r.takeStoredResult(t)
		} else {
			r.startTask(t, f.generation)
		}
	}
}

// taskEnded counts a task of a superstep off. The superstep ends in the next Effects, so that all the results which
// have arrived together are stored together.
func (r *Run) taskEnded(t *nodeTask) {
	step := t.step
	step.stopped = step.stopped || t.result == nil || t.record.GetToParent()
	step.open--
	if step.open == 0 {
		r.due = append(r.due, r.frames[step.NS])
	}
}

// endSuperstep does what follows once every task of a superstep has ended.
func (r *Run) endSuperstep(f *frame) {
	if f.closed {
		return
	}
	g := f.step.Graph

	// A graph with nothing to do is done. A failure, a question or a command to the parent graph stops it short.
	results, stop := f.gather()
	switch {
	case f.drained:
		r.endFrame(f, outcome{paused: true, values: f.step.State.Values})
		return
	case len(f.tasks) == 0:
		r.endFrame(f, outcome{values: f.step.State.Values})
		return
	case stop.err == nil && stop.command != nil:
		r.endFrame(f, outcome{command: stop.command})
		return
	case stop.err != nil || stop.paused:
		r.halt(f, stop, results)
		return
	}

	// Merge the results. If an author's reducer is needed, a worker runs it, and the superstep comes back here.
	next, err := f.merge(results, r.env.Limits)
	if err == nil && len(next.Needs) > 0 {
		err = r.reduce(f, next.Needs)
	}
	if err != nil {
		r.endFrame(f, outcome{err: fault.Of(err)})
		return
	}
	if len(next.Needs) > 0 {
		return
	}
	r.warn(next.Warnings...)
	r.leaveFirstSuperstep(f)
	r.env.Observer.Merged(r.env.Now.Sub(f.startedAt))

	// Save the checkpoint, from which the engine plans the next tasks.
	ran := f.plan
	r.saveCheckpoint(f, next.Checkpoint, f.finished())
	r.emitWritten(f.step, next.Values, next.Wrote)

	// Go on, unless the graph has ended, has reached a breakpoint, or has run out of steps.
	switch superstep.Judge(g, f.step.State, ran, f.plan, r.bounds(f)) {
	case superstep.Continue:
		if r.budgetIsSpent() {
			r.failOverBudget()
			return
		}
		r.startUnlessDrained(f)
		r.noteProgress()
	case superstep.Done:
		r.endFrame(f, outcome{values: f.step.State.Values})
	case superstep.Breakpoint:
		r.atBreakpoint = true
		r.endFrame(f, outcome{paused: true, values: f.step.State.Values})
	case superstep.OutOfSteps:
		tooLong := fault.New(fault.RecursionLimit, "graph %q reached its recursion limit of %d supersteps; raise the "+
			"limit, or continue the thread", g.Spec.GetName(), f.step.Limit)
		r.endFrame(f, outcome{err: tooLong.Detail})
	}
}

// gather gives each task's result, or nil if it has none to merge, and what stops the superstep, if anything does.
func (f *frame) gather() (results []*superstep.Result, stop outcome) {
	results = make([]*superstep.Result, len(f.tasks))
	for i, t := range f.tasks {
		switch {
		case t.record.GetToParent():
			stop.command = cmp.Or(stop.command, t.record.GetUpdate())
		case t.result != nil:
			results[i] = t.result
		case t.record.GetStatus() == taskFailed:
			// A task that was stopped for another's failure is not the cause.
			if stop.err == nil || stop.err.GetCode() == fault.Cancelled {
				stop.err = t.record.GetError()
			}
		default:
			stop.paused = true
			stop.interrupts = append(stop.interrupts, t.record.GetInterrupts()...)
		}
	}
	return results, stop
}

// merge gives the next checkpoint, or the reductions that workers must do first.
func (f *frame) merge(results []*superstep.Result, allowed *limits.Limits) (superstep.Transition, error) {
	if f.reductions.err != nil {
		return superstep.Transition{}, f.reductions.err
	}
	next, err := superstep.Step(f.step.Graph, f.step.State, f.plan, results, f.reductions.values)
	if err != nil || len(next.Needs) > 0 {
		return next, err
	}
	return next, validate.Checkpoint(f.step.Graph, next.Checkpoint, allowed)
}

// reduce has workers run authors' reducers. Then the frame is due again.
func (r *Run) reduce(f *frame, needs []superstep.Reduction) (err error) {
	f.reductions.pending, err = r.sideTasks.Reduce(&f.step.Place, needs, func(values superstep.Values, err error) {
		f.reductions = reductions{values: values, err: err}
		r.due = append(r.due, f)
	})
	return err
}

// halt ends a frame whose superstep cannot be merged yet. It first works out the state with the finished tasks'
// writes, so that reading it later needs no worker.
func (r *Run) halt(f *frame, stop outcome, results []*superstep.Result) {
	step := f.step
	preview, err := superstep.Merge(step.Graph, step.State.Values, results, f.reductions.values)
	err = cmp.Or(err, f.reductions.err)
	if err == nil && len(preview.Needs) > 0 {
		err = r.reduce(f, preview.Needs)
		if err == nil {
			return
		}
	}
	if err != nil {
		if step.isTop() {
			stop.err = cmp.Or(stop.err, fault.Of(err))
		}
		r.endFrame(f, stop)
		return
	}
	stop.values = preview.Values
	if len(f.reductions.values) > 0 {
		r.draft.SavePreview(step.Checkpoint, r.startID(), f.reductions.values)
	}
	if step.isTop() && stop.err == nil {
		r.emitWritten(step, preview.Values, preview.Wrote)
	}
	r.endFrame(f, stop)
}

// bounds gives the frame's breakpoints and recursion limit. A run's own breakpoints replace those of its graph.
func (r *Run) bounds(f *frame) superstep.Bounds {
	g := f.step.Graph.Spec
	bounds := superstep.Bounds{Stop: f.step.Stop, Before: g.GetInterruptBefore(), After: g.GetInterruptAfter()}
	if !f.step.isTop() {
		return bounds
	}
	if own := r.request().GetInterruptBefore(); len(own) > 0 {
		bounds.Before = own
	}
	if own := r.request().GetInterruptAfter(); len(own) > 0 {
		bounds.After = own
	}
	return bounds
}

// leaveFirstSuperstep forgets what only the run's first superstep may use.
func (r *Run) leaveFirstSuperstep(f *frame) {
	if f.step.isTop() && (len(r.record.GetSpareAnswer()) > 0 || r.record.GetFirstCommand() != nil) {
		r.record.SpareAnswer = nil
		r.record.FirstCommand = nil
		r.changed = true
	}
}

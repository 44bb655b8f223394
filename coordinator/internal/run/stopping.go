package run

import (
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// Two things stop a run early without cancelling what is under way: a drain, and a failure in a LangGraph program.

const maxDrainReason = 1000

// drain has each frame pause before its next superstep. An empty reason does nothing.
func (r *Run) drain(reason string) {
	if reason != "" && r.request().GetDrain() == "" {
		r.record.Request.Drain = fault.Text(reason[:min(len(reason), maxDrainReason)])
		r.changed = true
	}
}

// startUnlessDrained is startSuperstep for a superstep that no worker can have begun.
func (r *Run) startUnlessDrained(f *frame) {
	reason := r.request().GetDrain()
	if reason == "" || len(f.plan) == 0 {
		r.startSuperstep(f)
		return
	}
	r.record.Info.Drained = reason
	r.changed = true
	f.drained = true
	f.tasks = nil
	r.frames[f.step.NS] = f
	r.due = append(r.due, f)
}

// wrapUpBeside asks the tasks of a superstep that has failed to stop if they can, as LangGraph's async ones do. It
// waits for them all the same, so that what they finish is kept.
func (r *Run) wrapUpBeside(step *pendingStep) {
	if !step.Graph.LangGraph || step.failed {
		return
	}
	step.failed = true
	for _, id := range slices.Sorted(maps.Keys(r.active)) {
		r.wrapUpIfFailed(r.active[id].base())
	}
}

// wrapUpIfFailed does that for one task, if its superstep or one around it has failed.
func (r *Run) wrapUpIfFailed(t *task) {
	hasFailed := func(id string) bool { return r.active[id] != nil && r.active[id].base().step.failed }
	if t.step.failed || slices.ContainsFunc(t.above, hasFailed) {
		r.dispatcher.WrapUp(t.id)
	}
}

package run

import (
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// A run whose tasks all wait in their queues has no use for its state. It shelves the large values, which leaves them
// to the store, and reads them again when a worker comes.

// smallestShelved is about what a run takes anyway.
const smallestShelved = 16 << 10

// shelveIfWaiting lets go of the large values of a run that only waits for workers.
func (r *Run) shelveIfWaiting() {
	if !r.onlyWaitsForWorkers() {
		return
	}
	if len(r.given.input) >= smallestShelved && r.given.checkpoint != nil {
		r.given.input = nil
		r.given.shelved = true
	}
	step := r.top.step
	// Checkpoints in memory never change, since events that are on their way may refer to them.
	lighter := *step.State
	lighter.Values = maps.Clone(lighter.Values)
	for _, ref := range step.Checkpoint.GetValues() {
		v := lighter.Values[ref.GetName()]
		if v == nil || v.Len() < smallestShelved || v.Place().Version != ref.GetVersion() {
			continue
		}
		delete(lighter.Values, ref.GetName())
		step.shelved = append(step.shelved, ref)
		r.hold(step, -v.Len())
	}
	step.State = &lighter
}

// onlyWaitsForWorkers reports whether each open task is a node of the run's own graph that no worker has.
func (r *Run) onlyWaitsForWorkers() bool {
	if r.top == nil || len(r.active) == 0 || len(r.active) != r.top.step.open || len(r.due) > 0 {
		return false
	}
	isOther := func(w work) bool {
		_, isNode := w.(nodeCode)
		return !isNode
	}
	return r.dispatcher.AllQueued() && !slices.ContainsFunc(slices.Collect(maps.Values(r.active)), isOther)
}

// unshelve comes before anything that may need the run's state. The run fails if that cannot be read.
func (r *Run) unshelve() {
	if err := r.tryUnshelve(); err != nil {
		r.fail(err)
	}
}

func (r *Run) tryUnshelve() error {
	if r.top == nil || len(r.top.step.shelved) == 0 || r.Ended() {
		return nil
	}
	step := r.top.step
	read, err := r.draft.Load(&recordpb.Checkpoint{Values: step.shelved})
	if err != nil {
		return err
	}
	whole := *step.State
	whole.Values = maps.Clone(whole.Values)
	for name, v := range read.Values {
		whole.Values[name] = v
		r.hold(step, v.Len())
	}
	step.State = &whole
	step.shelved = nil
	return nil
}

// unshelveInput makes the run's input again, for its stage, from the writes that came of it.
func (r *Run) unshelveInput() error {
	if !r.given.shelved {
		return nil
	}
	read, err := r.draft.Load(&recordpb.Checkpoint{Input: r.given.checkpoint.GetInput()})
	if err != nil {
		return err
	}
	g := r.top.step.Graph
	r.given = given{input: view.Writes(g, g.Spec.GetInput(), read.Input)}
	return nil
}

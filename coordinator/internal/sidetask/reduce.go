package sidetask

import (
	"cmp"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Reduce has workers fold writes into channels whose reducers are the author's. When all are over, then gets the
// channels' new values, or the first error.
func (r *Runner) Reduce(
	place *attempt.Place, needs []superstep.Reduction, then func(superstep.Values, error),
) (Pending, error) {
	for _, need := range needs {
		if err := r.checkSize(need); err != nil {
			return nil, err
		}
	}
	all := &reductions{left: len(needs), values: superstep.Values{}, then: then}
	var pending Pending
	for _, need := range needs {
		t := &task{
			id:    idAt(place, "reduce/"+need.Channel),
			name:  need.Channel,
			place: place,
			queue: place.QuickQueue(r.env.Namespace, place.Graph.Pool),
			work:  &reduction{writes: need.Writes, all: all},
		}
		r.start(t)
		pending = append(pending, t.id)
	}
	return pending, nil
}

func (r *Runner) checkSize(need superstep.Reduction) error {
	size := 0
	for _, w := range need.Writes {
		size += w.Value.Len()
	}
	if size <= r.env.MaxBytes {
		return nil
	}
	what := "the total of one superstep's writes to channel " + spec.List([]string{need.Channel})
	return fault.TooLarge(what, size, r.env.MaxBytes).InChannel(need.Channel)
}

// reductions gathers what comes of those that were started together.
type reductions struct {
	left   int
	values superstep.Values
	err    error
	then   func(superstep.Values, error)
}

// reduction folds the writes to one channel.
type reduction struct {
	writes []reduce.Write
	all    *reductions
}

func (w *reduction) describe(t *task, cached []uint64) *pb.Task {
	described := t.place.Task(pb.TaskKind_TASK_KIND_REDUCE, t.name, t.record)
	described.Writes = attempt.WireWrites(w.writes)
	described.State = t.place.ValuesOf([]*pb.ChannelSpec{t.place.Graph.Channels[t.name]}, cached)
	return described
}

func (w *reduction) allowed() attempt.Results { return attempt.Value }

func (w *reduction) take(t *task, result *pb.TaskResult) error {
	w.all.values[t.name] = value.New(result.GetValue()).After(t.place.State.Values[t.name])
	return nil
}

func (w *reduction) blame(t *task, cause *pb.Error) *pb.Error {
	blamed := attempt.Bounded(cause)
	blamed.Code = fault.ReducerFailed
	blamed.Channel = t.name
	return blamed
}

func (w *reduction) finish(err error) {
	all := w.all
	all.err = cmp.Or(all.err, err)
	all.left--
	if all.left == 0 {
		all.then(all.values, all.err)
	}
}

// Change is a new checkpoint that is made outside any superstep, as by a command or a state edit.
type Change struct {
	Graph *spec.Graph
	From  *superstep.Checkpoint
	// Make calls the engine. reduced is nil at first, and then holds what workers made of its Needs.
	Make func(reduced superstep.Values) (superstep.Transition, error)
	// Apply takes the new checkpoint.
	Apply func(superstep.Transition)
	// Fail takes an error that comes after workers were asked.
	Fail func(error)
}

// Change applies a change: at once, or when workers have done the reductions that it needs. It returns an error that
// is known at once.
func (r *Runner) Change(change Change) error { return r.tryChange(change, nil) }

func (r *Runner) tryChange(change Change, reduced superstep.Values) error {
	next, err := change.Make(reduced)
	if err != nil {
		return err
	}
	if len(next.Needs) > 0 {
		_, err = r.Reduce(r.Outside(change.Graph, change.From), next.Needs, func(reduced superstep.Values, err error) {
			if err == nil {
				err = r.tryChange(change, reduced)
			}
			if err != nil {
				change.Fail(err)
			}
		})
		return err
	}
	if err := validate.Checkpoint(change.Graph, next.Checkpoint, r.env.Limits); err != nil {
		return err
	}
	change.Apply(next)
	return nil
}

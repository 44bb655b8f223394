package sidetask

import (
	"fmt"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Build has a worker run a factory on the machine's own settings.
func (r *Runner) Build(factory *spec.Graph, then func(shape *spec.Graph, err error)) Pending {
	return r.buildFrom(factory, nil, then)
}

// buildFrom takes other settings to build from, unless source is nil.
func (r *Runner) buildFrom(factory *spec.Graph, source *pb.BuildSettings, then func(*spec.Graph, error)) Pending {
	place := r.Outside(factory, superstep.Empty())
	t := &task{
		id:    idAt(place, "build"),
		name:  factory.Name,
		place: place,
		queue: r.buildQueue(factory),
		work:  &build{draft: r.draft, source: source, then: then},
	}
	r.start(t)
	return Pending{t.id}
}

func (r *Runner) buildQueue(factory *spec.Graph) queues.Queue {
	place := attempt.Place{Graph: factory}
	return place.Queue(r.env.Namespace, factory.Pool)
}

type build struct {
	draft  *draft.Thread
	source *pb.BuildSettings
	shape  *spec.Graph
	then   func(*spec.Graph, error)
}

func (w *build) describe(t *task, cached []uint64) *pb.Task {
	described := t.place.Task(pb.TaskKind_TASK_KIND_BUILD, t.name, t.record)
	described.State = t.place.Values(cached)
	described.BuiltFrom = w.source
	return described
}

func (w *build) allowed() attempt.Results { return attempt.Shape }

func (w *build) take(t *task, result *pb.TaskResult) (err error) {
	w.shape, err = w.draft.CompileShape(t.place.Graph, result.GetShape())
	return err
}

func (w *build) blame(t *task, cause *pb.Error) *pb.Error {
	blamed := attempt.Bounded(cause)
	blamed.Message = fmt.Sprintf("the factory of graph %q failed: %s", t.name, blamed.GetMessage())
	return blamed
}

func (w *build) finish(err error) { w.then(w.shape, err) }

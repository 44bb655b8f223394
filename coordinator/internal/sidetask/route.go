package sidetask

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/internal/engine/route"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Route has a worker run a node's routers, as if the node had made the given result. The ids of new messages in the
// routers' own writes come from taskID, which is also the task's. then gets the result with the routers' targets.
func (r *Runner) Route(
	place *attempt.Place, taskID string, node *spec.Node, given *superstep.Result, then func(*superstep.Result, error),
) {
	r.start(&task{
		id:       taskID,
		name:     node.Spec.GetName(),
		place:    place,
		queue:    place.QuickQueue(r.env.Namespace, node.Pool),
		retry:    node.Spec.GetRetry(),
		timeouts: node.Spec.GetTimeouts(),
		work:     &routers{node: node, given: given, maxBytes: r.env.MaxBytes, then: then},
	})
}

type routers struct {
	node     *spec.Node
	given    *superstep.Result
	maxBytes int
	routed   *superstep.Result
	then     func(*superstep.Result, error)
}

func (w *routers) describe(t *task, cached []uint64) *pb.Task {
	described := t.place.Task(pb.TaskKind_TASK_KIND_ROUTE, t.name, t.record)
	described.Writes = attempt.WireWrites(w.given.Writes)
	described.State = t.place.Values(cached)
	return described
}

func (w *routers) allowed() attempt.Results { return attempt.Update }

func (w *routers) take(t *task, result *pb.TaskResult) error {
	w.routed = attempt.Routed(w.given, t.name, t.id, result.GetUpdate())
	w.routed.Node = t.name
	return route.Follow(t.place.Graph, w.node, t.place.State.Values, w.routed, w.maxBytes)
}

func (w *routers) blame(t *task, cause *pb.Error) *pb.Error {
	return attempt.BlameNode(t.place.Graph, t.name, t.record, cause)
}

func (w *routers) finish(err error) { w.then(w.routed, err) }

package graph

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// router is a conditional edge.
type router struct {
	from   string
	paths  Paths
	choose func(context.Context, *execution) (Next, error)
}

// translate turns the keys that a router returned into nodes. A Send names its node already.
func (r *router) translate(next Next) (Next, error) {
	next = slices.Clone(next)
	for i, target := range next {
		if r.paths == nil || target.Arg != nil {
			continue
		}
		node, known := r.paths[target.Node]
		if !known {
			keys := spec.List(slices.Sorted(maps.Keys(r.paths)))
			return nil, fault.New(fault.InvalidRoute,
				"a router of %q returned %q, which is not among its paths: %s", r.from, target.Node, keys)
		}
		next[i].Node = node
	}
	return next, nil
}

// route runs the node's routers on the state with writes merged, and adds their targets to update.
func (x *execution) route(ctx context.Context, writes []*pb.Write, update *pb.Update) error {
	if len(x.node.routers) == 0 {
		return nil
	}
	if err := x.mergeOwn(writes); err != nil {
		return Permanent(err)
	}
	for _, r := range x.node.routers {
		chosen, err := r.choose(ctx, x)
		if err != nil {
			return fmt.Errorf("its router: %w", err)
		}
		next, err := r.translate(chosen)
		if err != nil {
			return Permanent(err)
		}
		if err := next.addTo(update); err != nil {
			return Permanent(err)
		}
	}
	return nil
}

// mergeOwn applies the task's own writes to the state that it sees.
func (x *execution) mergeOwn(writes []*pb.Write) error {
	own := &superstep.Result{Writes: reduce.Writes(x.task.GetNode(), x.task.ID, writes)}
	merged, err := superstep.Merge(x.graph.spec, x.values, []*superstep.Result{own}, nil)
	if err != nil {
		return err
	}
	for _, need := range merged.Needs {
		var texts [][]byte
		for _, w := range need.Writes {
			texts = append(texts, w.Value.Bytes())
		}
		text, err := x.graph.reducers[need.Channel].apply(need.Channel, need.Old, texts)
		if err != nil {
			return err
		}
		merged.Values[need.Channel] = value.New(text)
	}
	x.values = merged.Values
	return nil
}

package graph

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/seam"
	"github.com/stepmesh/stepmesh/internal/worker/program"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// HostedNode is a node that a worker hosts by name, for graphs that are written as files.
type HostedNode struct{ hostedSlot }

// hostedSlot gives what a worker runs for the node, or what is wrong with it.
type hostedSlot = seam.Slot[func() (program.Function, error)]

// NewNode defines a node for nodeworker.Config.Nodes. S is a struct with the channels that the
// node reads and writes; the graph's file gives their reducers. If a [Send] starts the node, its
// argument is decoded as S. Of the options, only [Pool] applies: the file sets the others.
func NewNode[S any](name string, run func(ctx context.Context, s *S) (Update, error), options ...Option) *HostedNode {
	b := &Builder[S]{}
	b.Node(name, run, options...)
	n := b.nodes[0]
	n.cache, n.retryOn = nil, nil
	state, problems := describeState(reflect.TypeFor[S]())
	if reflect.TypeFor[S]().Kind() == reflect.Map {
		problems = append(problems, "its state must be a struct")
	}
	problems = append(problems, b.problems...)
	h, shell := &HostedNode{}, &Graph{spec: &spec.Graph{}, state: state}
	*seam.Of(h) = func() (program.Function, error) {
		if len(problems) > 0 {
			return program.Function{}, fmt.Errorf("node %q: %s", name, strings.Join(problems, "; "))
		}
		return program.Function{
			Name: name, Kind: pb.TaskKind_TASK_KIND_NODE, Pool: cmp.Or(n.spec.GetPool(), spec.DefaultPool),
			Run: func(ctx context.Context, task *program.Task) *pb.TaskResult {
				return (&execution{task: task, graph: shell, node: n, values: task.Values}).run(ctx)
			},
		}, nil
	}
	return h
}

package graph

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/stepmesh/stepmesh/internal/program"
	"github.com/stepmesh/stepmesh/internal/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// HostedNode is a node that a worker hosts by name, for graphs that are written as files.
type HostedNode struct {
	node  *node
	state *stateType
	// problems are those of its state's type.
	problems []string
}

// NewNode defines a node for nodeworker.Config.Nodes. S is a struct with the channels that the
// node reads and writes; the graph's file gives their reducers. If a [Send] starts the node, its
// argument is decoded as S. Of the options, only [Pool] applies: the file sets the others.
func NewNode[S any](name string, run func(ctx context.Context, s *S) (Update, error), options ...Option) *HostedNode {
	b := &Builder[S]{}
	b.Node(name, run, options...)
	hosted := &HostedNode{node: b.nodes[0]}
	hosted.node.cache, hosted.node.retryOn = nil, nil
	if hosted.state, hosted.problems = describeState(reflect.TypeFor[S]()); reflect.TypeFor[S]().Kind() == reflect.Map {
		hosted.problems = append(hosted.problems, "its state must be a struct")
	}
	hosted.problems = append(hosted.problems, b.problems...)
	return hosted
}

// Program is for the worker runtime, and is not part of the stable API.
func (h *HostedNode) Program() (program.Function, error) {
	f := program.Function{Name: h.node.spec.GetName(), Kind: pb.TaskKind_TASK_KIND_NODE, Pool: cmp.Or(h.node.spec.GetPool(), spec.DefaultPool)}
	if len(h.problems) > 0 {
		return f, fmt.Errorf("node %q: %s", f.Name, strings.Join(h.problems, "; "))
	}
	shell := &Graph{spec: &spec.Graph{}, state: h.state}
	f.Run = func(ctx context.Context, task *program.Task) *pb.TaskResult {
		return (&execution{task: task, graph: shell, node: h.node, values: task.Values}).run(ctx)
	}
	return f, nil
}

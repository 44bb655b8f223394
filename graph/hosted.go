package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// HostedNode is a node that a worker hosts by name, for graphs that are written as files.
type HostedNode struct {
	node *node
	// graph has only the node's state, since the rest of the graph is in a file.
	graph    *Graph
	problems []string
}

// NewNode defines a node for nodeworker.Config.Nodes. S is a struct with the channels that the
// node reads and writes; the graph's file gives their reducers. If a [Send] starts the node, its
// argument is decoded as S. Of the options, only [Pool] applies: the file sets the others.
func NewNode[S any](name string, run func(ctx context.Context, s *S) (Update, error), options ...Option) *HostedNode {
	b := &Builder[S]{}
	b.Node(name, run, options...)
	n := b.nodes[0]
	n.cache = nil
	n.retryOn = nil
	state, problems := describeState(reflect.TypeFor[S]())
	if reflect.TypeFor[S]().Kind() == reflect.Map {
		problems = append(problems, "its state must be a struct")
	}
	problems = append(problems, b.problems...)
	return &HostedNode{node: n, graph: &Graph{spec: &spec.Graph{}, state: state}, problems: problems}
}

// Program returns the node's code, for whatever hosts it, or else what is wrong with the node.
func (h *HostedNode) Program() (program.Function, error) {
	if h.node == nil {
		return program.Function{}, errors.New("a hosted node must come from NewNode")
	}
	name := h.node.spec.GetName()
	if len(h.problems) > 0 {
		return program.Function{}, fmt.Errorf("node %q: %s", name, strings.Join(h.problems, "; "))
	}
	return program.Function{
		Name: name,
		Kind: pb.TaskKind_TASK_KIND_NODE,
		Pool: cmp.Or(h.node.spec.GetPool(), spec.DefaultPool),
		Run: func(ctx context.Context, task *program.Task) *pb.TaskResult {
			return newExecution(task, h.graph, h.node).run(ctx)
		},
	}, nil
}

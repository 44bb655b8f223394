package nodeworker

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/worker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/tool"
)

const defaultToolTimeout = 5 * time.Minute

// catalog gathers all that the worker runs.
func (c Config) catalog(graphs []*graph.Graph) (*worker.Catalog, error) {
	if slices.Contains(graphs, nil) {
		return nil, errors.New("a graph is nil; check the error of Compile")
	}
	isNil := func(task graph.AnyTask) bool { return task == nil || reflect.ValueOf(task).IsZero() }
	if slices.Contains(c.Nodes, nil) || slices.ContainsFunc(c.Tasks, isNil) {
		return nil, errors.New("one of the worker's Nodes or Tasks is nil")
	}
	catalog := &worker.Catalog{Pools: c.Pools}
	for _, g := range withCalled(graphs) {
		if err := catalog.AddGraph(g.Program()); err != nil {
			return nil, err
		}
	}
	for _, task := range c.Tasks {
		catalog.Functions = append(catalog.Functions, task.Program())
	}
	for _, node := range c.Nodes {
		f, err := node.Program()
		if err != nil {
			return nil, err
		}
		catalog.Functions = append(catalog.Functions, f)
	}
	for _, t := range c.Tools {
		if err := t.Check(); err != nil {
			return nil, err
		}
		catalog.Functions = append(catalog.Functions, hostTool(t))
	}
	return catalog, catalog.Check()
}

// withCalled lists the graphs, and after them those that they call and that are not listed yet.
func withCalled(graphs []*graph.Graph) []*graph.Graph {
	all := slices.Clone(graphs)
	for _, g := range graphs {
		for _, called := range g.Called() {
			if !slices.Contains(all, called) {
				all = append(all, called)
			}
		}
	}
	return all
}

func hostTool(t *tool.Tool) program.Function {
	bounded := &tool.Tool{
		Spec:           t.Spec,
		Run:            t.Run,
		Timeout:        cmp.Or(t.Timeout, defaultToolTimeout),
		UnsafeToRepeat: t.UnsafeToRepeat,
	}
	f := graph.NewTask(t.Name, bounded.Call, graph.Pool(cmp.Or(t.Pool, spec.ToolPool))).Program()
	f.Kind = pb.TaskKind_TASK_KIND_TOOL
	f.Slots = t.Concurrency
	f.Tool = &pb.ToolSpec{
		Name:           t.Name,
		Description:    t.Description,
		InputSchema:    t.Schema,
		Pool:           f.Pool,
		UnsafeToRepeat: t.UnsafeToRepeat,
	}
	return f
}

package nodeworker

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/seam"
	"github.com/stepmesh/stepmesh/internal/worker"
	"github.com/stepmesh/stepmesh/internal/worker/program"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/tool"
)

const defaultToolTimeout = 5 * time.Minute

// catalog gathers all that the worker runs.
func (c Config) catalog(graphs []*graph.Graph) (*worker.Catalog, error) {
	if slices.Contains(graphs, nil) {
		return nil, errors.New("a graph is nil; check the error of Compile")
	}
	if slices.Contains(c.Nodes, nil) || slices.ContainsFunc(c.Tasks, func(task graph.AnyTask) bool { return task == nil || reflect.ValueOf(task).IsZero() }) {
		return nil, errors.New("one of the worker's Nodes or Tasks is nil")
	}
	catalog := &worker.Catalog{Pools: c.Pools}
	for _, g := range graphs {
		catalog.Graphs = append(catalog.Graphs, (*seam.Of(g))[0])
	}
	for _, g := range graphs {
		for _, called := range (*seam.Of(g))[1:] {
			if !slices.ContainsFunc(catalog.Graphs, func(known program.Graph) bool { return known.Spec == called.Spec }) {
				catalog.Graphs = append(catalog.Graphs, called)
			}
		}
	}
	for _, task := range c.Tasks {
		catalog.Functions = append(catalog.Functions, *seam.Of(task.(seam.Holder[program.Function])))
	}
	for _, node := range c.Nodes {
		f, err := (*seam.Of(node))()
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

func hostTool(t *tool.Tool) program.Function {
	bounded := &tool.Tool{Spec: t.Spec, Run: t.Run, Timeout: cmp.Or(t.Timeout, defaultToolTimeout), UnsafeToRepeat: t.UnsafeToRepeat}
	f := *seam.Of(graph.NewTask(t.Name, bounded.Call, graph.Pool(cmp.Or(t.Pool, spec.ToolPool))))
	f.Kind, f.Slots = pb.TaskKind_TASK_KIND_TOOL, t.Concurrency
	f.Tool = &pb.ToolSpec{Name: t.Name, Description: t.Description, InputSchema: t.Schema, Pool: f.Pool, UnsafeToRepeat: t.UnsafeToRepeat}
	return f
}

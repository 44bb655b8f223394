package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/program"
	"github.com/stepmesh/stepmesh/internal/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Catalog is the code that a worker hosts.
type Catalog struct {
	Graphs    []program.Graph
	Functions []program.Function
	// Pools limits what is hosted, unless it is empty.
	Pools []string

	announced sync.Map
}

// Registrar is the part of the client API that a worker needs.
type Registrar interface {
	RegisterGraph(context.Context, *pb.RegisterGraphRequest, ...grpc.CallOption) (*pb.RegisterGraphResponse, error)
}

// Check finds mistakes that would leave the worker idle, or unsure which code to run.
func (c *Catalog) Check() error {
	var pools, graphs, functions []string
	for _, g := range c.Graphs {
		if slices.Contains(graphs, g.Spec.Name) {
			return fmt.Errorf("two graphs are named %q", g.Spec.Name)
		}
		graphs, pools = append(graphs, g.Spec.Name), append(pools, g.Spec.Pools()...)
	}
	for _, f := range c.Functions {
		if f.Run == nil || slices.Contains(functions, f.Name) {
			return fmt.Errorf("task %q is a RemoteTask, or is listed twice", f.Name)
		}
		functions, pools = append(functions, f.Name), append(pools, f.Pool)
	}
	if len(pools) == 0 {
		return errors.New("the worker has no graph or task to serve")
	}
	slices.Sort(pools)
	for _, pool := range c.Pools {
		if !slices.Contains(pools, pool) {
			return fmt.Errorf("nothing that the worker serves is in pool %q; the pools are %s", pool, spec.List(slices.Compact(pools)))
		}
	}
	return nil
}

// Register stores the graphs' specs, and lists what the worker hosts.
func (c *Catalog) Register(ctx context.Context, namespace string, api Registrar, log *slog.Logger) ([]*pb.Hosted, error) {
	ctx, cancel := context.WithTimeout(ctx, welcomeWithin)
	defer cancel()
	var hosted []*pb.Hosted
	for _, g := range c.Graphs {
		response, err := api.RegisterGraph(ctx, &pb.RegisterGraphRequest{Namespace: namespace, Spec: g.Spec.Spec})
		if code := fault.Of(err).GetCode(); code == fault.InvalidGraph || code == fault.InvalidArgument || code == fault.LimitExceeded {
			return nil, fmt.Errorf("%w: %s", ErrRefused, fault.Of(err).GetMessage())
		} else if err != nil {
			return nil, fault.From(fault.Of(err))
		}
		if _, again := c.announced.LoadOrStore(g.Spec.Name, true); !again {
			log.Info("serving graph", "graph", g.Spec.Name, "version", response.GetVersion())
			for _, warning := range response.GetWarnings() {
				log.Warn(warning, "graph", g.Spec.Name)
			}
		}
		for _, pool := range g.Spec.Pools() {
			hosted = append(hosted, &pb.Hosted{Pool: pool, Graph: g.Spec.Name, Version: response.GetVersion()})
		}
	}
	for _, f := range c.Functions {
		hosted = append(hosted, &pb.Hosted{Pool: f.Pool, Name: f.Name})
	}
	return slices.DeleteFunc(hosted, func(h *pb.Hosted) bool { return len(c.Pools) > 0 && !slices.Contains(c.Pools, h.GetPool()) }), nil
}

// Run is a program.Handler.
func (c *Catalog) Run(ctx context.Context, task *program.Task) *pb.TaskResult {
	for _, g := range c.Graphs {
		if !task.GetHostedByName() && g.Spec.Name == task.GetGraph() {
			return g.Run(ctx, task)
		}
	}
	for _, f := range c.Functions {
		if task.GetHostedByName() && task.GetKind() == pb.TaskKind_TASK_KIND_CALL && f.Name == task.GetNode() {
			return f.Run(ctx, task)
		}
	}
	return failure(fault.New(fault.NodeFailed, "worker %s does not host it", task.Worker))
}

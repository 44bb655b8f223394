package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Catalog is the code that a worker hosts.
type Catalog struct {
	Graphs    []Graph
	Functions []program.Function
	// Pools limits what is hosted, unless it is empty.
	Pools []string

	announced sync.Map
}

// Graph is a checked graph with its code.
type Graph struct {
	Spec *spec.Graph
	Run  program.Handler
}

// AddGraph checks a graph's spec, and hosts the graph.
func (c *Catalog) AddGraph(g program.Graph) error {
	checked, err := spec.Compile(g.Spec)
	if err != nil {
		return err
	}
	c.Graphs = append(c.Graphs, Graph{Spec: checked, Run: g.Run})
	return nil
}

// Registrar is the part of the client API that a worker needs.
type Registrar interface {
	RegisterGraph(context.Context, *pb.RegisterGraphRequest, ...grpc.CallOption) (*pb.RegisterGraphResponse, error)
	RegisterTools(context.Context, *pb.RegisterToolsRequest, ...grpc.CallOption) (*pb.RegisterToolsResponse, error)
}

// listing is what may be in a catalog only once: a name in a pool, or a tool in any.
type listing struct{ name, pool, tool string }

// callee is all that a task says about which function it is for.
type callee struct {
	kind pb.TaskKind
	name string
}

// Check finds mistakes that would leave the worker idle, or unsure which code to run.
func (c *Catalog) Check() error {
	var pools, graphs []string
	listed := map[listing]bool{}
	served := map[callee]string{}
	for _, g := range c.Graphs {
		if slices.Contains(graphs, g.Spec.Name) {
			return fmt.Errorf("two graphs are named %q", g.Spec.Name)
		}
		graphs = append(graphs, g.Spec.Name)
		pools = append(pools, g.Spec.Pools()...)
	}
	for _, f := range c.Functions {
		key := listing{name: f.Name, pool: f.Pool}
		if f.Tool != nil {
			key = listing{tool: f.Name}
		}
		if f.Run == nil {
			return fmt.Errorf("task %q is a RemoteTask, or has no function", f.Name)
		}
		if listed[key] {
			return fmt.Errorf("%q is listed twice", f.Name)
		}
		listed[key] = true
		pools = append(pools, f.Pool)
		// A task does not say which pool it came from. A gateway's functions have no kind, and all run alike.
		if f.Kind != pb.TaskKind_TASK_KIND_UNSPECIFIED && c.serves(f.Pool) {
			name := callee{f.Kind, f.Name}
			if other, taken := served[name]; taken {
				return fmt.Errorf("%q is in the pools %q and %q; a worker can serve only one of them",
					f.Name, other, f.Pool)
			}
			served[name] = f.Pool
		}
	}
	if len(pools) == 0 {
		return errors.New("the worker has no graph, node, task or tool to serve")
	}
	slices.Sort(pools)
	for _, pool := range c.Pools {
		if !slices.Contains(pools, pool) {
			return fmt.Errorf("nothing that the worker serves is in pool %q; the pools are %s",
				pool, spec.List(slices.Compact(pools)))
		}
	}
	return nil
}

const (
	// toolsPerCall is how many tools one request registers.
	toolsPerCall = 100
	// registerWithin bounds each request, so that a frozen coordinator is given up and any number of graphs fit.
	registerWithin = 3 * time.Second
)

// Register stores the specs of graphs and tools, and lists what the worker hosts.
func (c *Catalog) Register(
	ctx context.Context, namespace string, api Registrar, log *slog.Logger,
) ([]*pb.Hosted, error) {
	versions := map[string]string{}
	for _, g := range c.Graphs {
		call, cancel := context.WithTimeout(ctx, registerWithin)
		response, err := api.RegisterGraph(call, &pb.RegisterGraphRequest{Namespace: namespace, Spec: g.Spec.Spec})
		cancel()
		if err != nil {
			return nil, refusal(err)
		}
		if _, again := c.announced.LoadOrStore(g.Spec.Name, true); !again {
			log.Info("serving graph", "graph", g.Spec.Name, "version", response.GetVersion())
			for _, warning := range response.GetWarnings() {
				log.Warn(warning, "graph", g.Spec.Name)
			}
		}
		versions[g.Spec.Name] = response.GetVersion()
	}
	var tools []*pb.ToolSpec
	for _, f := range c.Functions {
		if f.Tool != nil {
			tools = append(tools, f.Tool)
		}
	}
	for batch := range slices.Chunk(tools, toolsPerCall) {
		call, cancel := context.WithTimeout(ctx, registerWithin)
		_, err := api.RegisterTools(call, &pb.RegisterToolsRequest{Namespace: namespace, Tools: batch})
		cancel()
		if err != nil {
			return nil, refusal(err)
		}
	}
	return c.Hosted(versions), nil
}

// Hosted lists what the worker can run. A graph that is not in versions has the one that its spec gives.
func (c *Catalog) Hosted(versions map[string]string) []*pb.Hosted {
	var hosted []*pb.Hosted
	for _, g := range c.Graphs {
		for _, pool := range g.Spec.Pools() {
			version := cmp.Or(versions[g.Spec.Name], g.Spec.Version)
			hosted = append(hosted, &pb.Hosted{Pool: pool, Graph: g.Spec.Name, Version: version})
		}
	}
	for _, f := range c.Functions {
		if f.Tool == nil {
			hosted = append(hosted, &pb.Hosted{Pool: f.Pool, Name: f.Name})
		} else {
			hosted = append(hosted, &pb.Hosted{Pool: f.Pool, Tool: f.Name, Slots: uint32(f.Slots)})
		}
	}
	return slices.DeleteFunc(hosted, func(h *pb.Hosted) bool { return !c.serves(h.GetPool()) })
}

func (c *Catalog) serves(pool string) bool {
	return len(c.Pools) == 0 || slices.Contains(c.Pools, pool)
}

// refusal wraps ErrRefused around an error that trying again cannot mend.
func refusal(err error) error {
	switch detail := fault.Of(err); detail.GetCode() {
	case fault.InvalidGraph, fault.InvalidArgument, fault.LimitExceeded, fault.Unauthenticated, fault.PermissionDenied:
		return fmt.Errorf("%w: %w", ErrRefused, fault.From(detail))
	default:
		return fault.From(detail)
	}
}

// Run is a program.Handler.
func (c *Catalog) Run(ctx context.Context, task *program.Task) *pb.TaskResult {
	for _, g := range c.Graphs {
		if !task.GetHostedByName() && g.Spec.Name == task.GetGraph() {
			return g.Run(ctx, task)
		}
	}
	for _, f := range c.Functions {
		if task.GetHostedByName() && task.GetKind() == f.Kind && f.Name == task.GetNode() && c.serves(f.Pool) {
			return f.Run(ctx, task)
		}
	}
	return failure(fault.New(fault.NodeFailed, "worker %s does not host it", task.Worker))
}

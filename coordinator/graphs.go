package coordinator

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxSpecBytes = 4 << 20

func (a *api) RegisterGraph(ctx context.Context, request *pb.RegisterGraphRequest) (*pb.RegisterGraphResponse, error) {
	if size := proto.Size(request.GetSpec()); size > maxSpecBytes {
		return nil, fault.New(fault.LimitExceeded, "the graph's spec is %d bytes, over the limit of %d", size, maxSpecBytes)
	}
	g, err := a.graphs.Register(ctx, namespaceOf(request), request.GetSpec(), false)
	if err != nil {
		return nil, err
	}
	return &pb.RegisterGraphResponse{Version: g.Version, Warnings: g.Advice}, nil
}

// withWorkers counts each version's workers. Every worker connects to every coordinator.
func (a *api) withWorkers(ctx context.Context, request namespaced, graph *pb.Graph) *pb.Graph {
	o, namespace := a.c.owner.Load(), namespaceOf(request)
	if o == nil {
		return graph
	}
	for _, v := range graph.GetVersions() {
		var g *spec.Graph
		if !v.GetRetired() {
			g, _ = a.graphs.Version(ctx, namespace, graph.GetName(), v.GetVersion()) // a count is not worth a failure
		}
		v.Workers = o.Workers(namespace, graph.GetName(), v.GetVersion(), g)
	}
	return graph
}

func (a *api) ListGraphs(ctx context.Context, request *pb.ListGraphsRequest) (*pb.ListGraphsResponse, error) {
	graphs, err := a.graphs.List(ctx, namespaceOf(request))
	for _, graph := range graphs {
		a.withWorkers(ctx, request, graph)
	}
	return &pb.ListGraphsResponse{Graphs: graphs}, err
}

func (a *api) GetGraph(ctx context.Context, request *pb.GetGraphRequest) (*pb.GetGraphResponse, error) {
	graph, err := a.graphs.Graph(ctx, namespaceOf(request), request.GetGraph())
	if err != nil {
		return nil, err
	}
	g, err := a.graphs.Version(ctx, namespaceOf(request), graph.GetName(), cmp.Or(request.GetVersion(), graph.GetCurrentVersion()))
	if err != nil {
		return nil, err
	}
	return &pb.GetGraphResponse{Graph: a.withWorkers(ctx, request, graph), Spec: g.Spec}, nil
}

func (a *api) SetCurrentVersion(ctx context.Context, request *pb.SetCurrentVersionRequest) (*pb.SetCurrentVersionResponse, error) {
	graph, err := a.graphs.SetCurrent(ctx, namespaceOf(request), request.GetGraph(), request.GetVersion())
	return &pb.SetCurrentVersionResponse{Graph: a.withWorkers(ctx, request, graph)}, err
}

func (a *api) RetireVersion(ctx context.Context, request *pb.RetireVersionRequest) (*pb.RetireVersionResponse, error) {
	graph, err := a.graphs.Retire(ctx, namespaceOf(request), request.GetGraph(), request.GetVersion())
	return &pb.RetireVersionResponse{Graph: a.withWorkers(ctx, request, graph)}, err
}

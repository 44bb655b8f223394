package coordinator

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxSpecBytes = 4 << 20

func (a *api) RegisterGraph(ctx context.Context, request *pb.RegisterGraphRequest) (*pb.RegisterGraphResponse, error) {
	if size := proto.Size(request.GetSpec()); size > maxSpecBytes {
		return nil, fault.New(fault.LimitExceeded,
			"the graph's spec is %d bytes, over the limit of %d", size, maxSpecBytes)
	}
	g, err := a.graphs.Register(ctx, namespaceOf(request), request.GetSpec(), registry.Deployed)
	if err != nil {
		return nil, err
	}
	return &pb.RegisterGraphResponse{Version: g.Version, Warnings: g.Advice}, nil
}

// countWorkers sets the count of each version's workers. Every worker connects to every coordinator.
func (a *api) countWorkers(ctx context.Context, namespace string, graph *pb.Graph) {
	o := a.c.owner.Load()
	if o == nil {
		return
	}
	for _, v := range graph.GetVersions() {
		var g *spec.Graph
		if !v.GetRetired() {
			// A count is not worth a failure.
			g, _ = a.graphs.Version(ctx, namespace, graph.GetName(), v.GetVersion())
		}
		v.Workers = o.Fleet.GraphWorkers(namespace, graph.GetName(), v.GetVersion(), g)
	}
}

func (a *api) ListGraphs(ctx context.Context, request *pb.ListGraphsRequest) (*pb.ListGraphsResponse, error) {
	graphs, err := a.graphs.List(ctx, namespaceOf(request))
	for _, graph := range graphs {
		a.countWorkers(ctx, namespaceOf(request), graph)
	}
	return &pb.ListGraphsResponse{Graphs: graphs}, err
}

func (a *api) GetGraph(ctx context.Context, request *pb.GetGraphRequest) (*pb.GetGraphResponse, error) {
	graph, err := a.graphs.Graph(ctx, namespaceOf(request), request.GetGraph())
	if err != nil {
		return nil, err
	}
	thread := a.db.Thread(records.AddressOf(namespaceOf(request), request.GetThreadId()))
	g, err := a.graphs.InThread(ctx, thread, graph.GetName(), cmp.Or(request.GetVersion(), graph.GetCurrentVersion()))
	if err != nil {
		return nil, err
	}
	a.countWorkers(ctx, namespaceOf(request), graph)
	response := &pb.GetGraphResponse{Graph: graph, Spec: g.Spec}
	if g.Spec.GetFactory() && !request.GetUnbuilt() {
		response.Spec = cmp.Or(a.defaultShape(ctx, namespaceOf(request), g.Name), g.Spec)
	}
	return response, nil
}

// defaultShapeFor is how long a factory's default shape is kept. The console asks for it every few seconds.
const defaultShapeFor = time.Minute

type graphKey struct{ namespace, graph string }

type defaultShape struct {
	spec    *pb.GraphSpec
	askedAt time.Time
}

// defaultShape is what a factory builds from no settings. It is nil if no worker can say, or if the
// factory needs some.
func (a *api) defaultShape(ctx context.Context, namespace, graph string) *pb.GraphSpec {
	key := graphKey{namespace, graph}
	known := a.defaultShapes.Get(key)
	if time.Since(known.askedAt) < defaultShapeFor || !a.c.hooks.CanDescribe(namespace, graph) {
		return known.spec
	}
	result, err := a.c.hooks.Describe(ctx, namespace, &pb.Describe{Graph: graph})
	// Internal means that the factory failed, which the hub has logged.
	if err == nil || fault.Is(err, fault.Internal) {
		a.defaultShapes.Put(key, defaultShape{result.GetSpec(), time.Now()}, proto.Size(result)+len(graph))
	}
	return result.GetSpec()
}

func (a *api) SetCurrentVersion(
	ctx context.Context, request *pb.SetCurrentVersionRequest,
) (*pb.SetCurrentVersionResponse, error) {
	graph, err := a.graphs.SetCurrent(ctx, namespaceOf(request), request.GetGraph(), request.GetVersion())
	a.countWorkers(ctx, namespaceOf(request), graph)
	return &pb.SetCurrentVersionResponse{Graph: graph}, err
}

func (a *api) RetireVersion(ctx context.Context, request *pb.RetireVersionRequest) (*pb.RetireVersionResponse, error) {
	graph, err := a.graphs.Retire(ctx, namespaceOf(request), request.GetGraph(), request.GetVersion())
	a.countWorkers(ctx, namespaceOf(request), graph)
	return &pb.RetireVersionResponse{Graph: graph}, err
}

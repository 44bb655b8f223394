package coordinator

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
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

// addWorkers brings a graph up to date with its workers, and counts those of each version.
func (a *api) addWorkers(ctx context.Context, namespace string, graph *pb.Graph) {
	o := a.c.owner.Load()
	if o == nil || graph == nil {
		return
	}
	_ = o.Versions.Show(ctx, namespace, graph) // the stored record will do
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
		a.addWorkers(ctx, namespaceOf(request), graph)
	}
	return &pb.ListGraphsResponse{Graphs: graphs}, err
}

func (a *api) GetGraph(ctx context.Context, request *pb.GetGraphRequest) (*pb.GetGraphResponse, error) {
	graph, err := a.graphs.Graph(ctx, namespaceOf(request), request.GetGraph())
	if err != nil {
		return nil, err
	}
	a.addWorkers(ctx, namespaceOf(request), graph)
	thread := a.db.Thread(records.AddressOf(namespaceOf(request), request.GetThreadId()))
	g, err := a.graphs.InThread(ctx, thread, graph.GetName(), cmp.Or(request.GetVersion(), graph.GetCurrentVersion()))
	if err != nil {
		return nil, err
	}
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
	o, err := a.c.current(ctx)
	if err != nil {
		return nil, err
	}
	name := fleet.GraphName{Namespace: namespaceOf(request), Graph: request.GetGraph()}
	var graph *pb.Graph
	if request.GetVersion() == "" {
		graph, err = o.Versions.Unpin(ctx, name)
	} else {
		graph, err = o.Versions.Pin(ctx, name, request.GetVersion())
	}
	a.addWorkers(ctx, name.Namespace, graph)
	return &pb.SetCurrentVersionResponse{Graph: graph}, err
}

func (a *api) RetireVersion(ctx context.Context, request *pb.RetireVersionRequest) (*pb.RetireVersionResponse, error) {
	o, err := a.c.current(ctx)
	if err != nil {
		return nil, err
	}
	name := fleet.GraphName{Namespace: namespaceOf(request), Graph: request.GetGraph()}
	graph, err := o.Versions.Retire(ctx, name, request.GetVersion())
	a.addWorkers(ctx, name.Namespace, graph)
	return &pb.RetireVersionResponse{Graph: graph}, err
}

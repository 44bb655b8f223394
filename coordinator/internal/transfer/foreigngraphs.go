package transfer

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// foreignGraphs compiles the graphs of a foreign thread. It registers none, since the thread may never appear.
type foreignGraphs struct {
	registry *registry.Registry
	table    *records.Thread
	sent     []*pb.ForeignGraph
	compiled map[graphUse]*spec.Graph
	// unregistered lists the specs that the namespace must have before the thread appears.
	unregistered []*pb.GraphSpec
}

// graphUse is one of the graphs that have been sent. An invoked one's version depends on that of the graph around it.
type graphUse struct {
	position uint32
	around   string
}

// InThread finds a version that a staged checkpoint names.
func (f *foreignGraphs) InThread(_ context.Context, _ *records.Thread, name, version string) (*spec.Graph, error) {
	for _, g := range f.compiled {
		if g.Name == name && g.Version == version {
			return g, nil
		}
	}
	return nil, fault.New(fault.Internal, "the import has no version %.40q of graph %.300q", version, name)
}

// at gives a graph that has been sent. around is nil for the thread's own graph.
func (f *foreignGraphs) at(ctx context.Context, position uint32, around *spec.Graph) (*spec.Graph, error) {
	use := graphUse{position: position}
	if around != nil {
		use.around = spec.Registered(around.Version)
	}
	if g := f.compiled[use]; g != nil {
		return g, nil
	}
	if int(position) >= len(f.sent) {
		return nil, fault.New(fault.InvalidArgument, "its graph has not been sent")
	}
	g, err := f.compile(ctx, f.sent[position], around)
	if err != nil {
		return nil, err
	}
	if spec.IsShape(g.Version) {
		f.table.SaveShape(g.Version, g.Spec)
	}
	f.compiled[use] = g
	return g, nil
}

func (f *foreignGraphs) compile(ctx context.Context, sent *pb.ForeignGraph, around *spec.Graph) (*spec.Graph, error) {
	s := sent.GetSpec()
	if s.GetInvoked() != (around != nil) || s.GetFactory() {
		return nil, fault.New(fault.InvalidGraph, "graph %.300q is not of the kind that its place needs", s.GetName())
	}
	if around == nil && sent.GetFactory() == nil {
		return f.registered(ctx, s)
	}
	if around == nil {
		var err error
		around, err = f.registered(ctx, sent.GetFactory())
		if err != nil {
			return nil, err
		}
	}
	if s.GetName() != around.Name {
		return nil, fault.New(fault.InvalidGraph, "graph %.300q must be named %q", s.GetName(), around.Name)
	}
	return f.registry.Shape(f.table.Namespace, s, spec.Registered(around.Version))
}

// registered compiles a graph only if the namespace lacks it, which is so for the first of many threads.
func (f *foreignGraphs) registered(ctx context.Context, s *pb.GraphSpec) (*spec.Graph, error) {
	version, err := spec.Version(s)
	if err != nil {
		return nil, err
	}
	g, err := f.registry.Version(ctx, f.table.Namespace, s.GetName(), version)
	if !fault.Is(err, fault.NotFound) {
		return g, err
	}
	f.unregistered = append(f.unregistered, s)
	return spec.Compile(s)
}

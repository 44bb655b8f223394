// Package registry keeps the specs of tools and graphs, and each graph's list of versions.
package registry

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/base/lru"
	"github.com/stepmesh/stepmesh/internal/engine/route"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	cacheBytes = 16 << 20
	// versionsListed keeps a graph's record small, since every run reads it. The specs of older versions stay.
	versionsListed = 50
)

type graphVersion struct{ namespace, graph, version string }

// Registry is safe for concurrent use.
type Registry struct {
	db *records.DB
	// specs never go out of date, since a version is a hash.
	specs *lru.Cache[graphVersion, *spec.Graph]
}

// New returns a registry.
func New(db *records.DB) *Registry {
	return &Registry{db, lru.New[graphVersion, *spec.Graph](cacheBytes)}
}

// get reads one key of a namespace's GraphTable, giving one entry or none.
func (r *Registry) get(ctx context.Context, namespace, key string) ([]*pb.Entry, error) {
	return r.db.Get(ctx, records.NamespaceShard(namespace), records.GraphTable, key)
}

// scan reads a span of a namespace's GraphTable.
func (r *Registry) scan(ctx context.Context, namespace string, span records.Span) ([]*pb.Entry, error) {
	return r.db.Scan(ctx, records.NamespaceShard(namespace), records.GraphTable, span)
}

func (r *Registry) commit(ctx context.Context, namespace string, commit *pb.Commit) error {
	return r.db.Commit(ctx, records.NamespaceShard(namespace), commit)
}

// Origin says where a spec comes from.
type Origin bool

const (
	// Deployed is the origin of a spec that a worker or a client offers.
	Deployed Origin = false
	// Imported is the origin of a spec that comes with an exported thread.
	Imported Origin = true
)

// Register stores a spec. If it is new, it becomes current; for an import, only if nothing else is.
func (r *Registry) Register(
	ctx context.Context, namespace string, s *pb.GraphSpec, origin Origin,
) (*spec.Graph, error) {
	g, err := spec.Compile(s)
	if err == nil {
		err = route.CheckGraph(s)
	}
	if err != nil {
		return nil, err
	}
	_, err = r.edit(ctx, namespace, g.Name, func(record *recordpb.Graph) error {
		if record.GetInfo() == nil {
			record.Info = &pb.Graph{Name: g.Name}
		}
		info := record.GetInfo()
		if Find(info, g.Version) == nil {
			added := &pb.GraphVersion{Version: g.Version, Revision: s.GetRevision(), RegisteredAt: timestamppb.Now()}
			info.Versions = append(info.Versions, added)
			if origin == Deployed || info.GetCurrentVersion() == "" {
				info.CurrentVersion = g.Version
				info.Pinned = false
			}
		}
		if len(info.GetVersions()) > versionsListed {
			isSpare := func(v *pb.GraphVersion) bool { return v.GetVersion() != info.GetCurrentVersion() }
			oldest := slices.IndexFunc(info.GetVersions(), isSpare)
			info.Versions = slices.Delete(info.GetVersions(), oldest, oldest+1)
		}
		return nil
	}, records.Put(records.GraphTable, records.SpecKey(g.Name, g.Version), records.Encode(s)))
	return g, err
}

// edit changes a graph's record. If that is a change, it commits it together with also.
func (r *Registry) edit(
	ctx context.Context, namespace, name string, change func(*recordpb.Graph) error, also ...*pb.Mutation,
) (*pb.Graph, error) {
	for {
		read, err := r.get(ctx, namespace, records.GraphKey(name))
		stored, err := records.First[recordpb.Graph](read, err)
		if err != nil {
			return nil, err
		}
		record := &recordpb.Graph{}
		proto.Merge(record, stored)
		if err := change(record); err != nil || proto.Equal(record, stored) {
			return record.GetInfo(), err
		}
		guard := records.Guard(records.GraphTable, records.GraphKey(name), read, records.Encode(record))
		err = r.commit(ctx, namespace, &pb.Commit{Guard: guard, Mutations: also})
		if !errors.Is(err, records.ErrRefused) {
			return record.GetInfo(), err
		}
	}
}

// Find returns a version of a graph, or nil.
func Find(graph *pb.Graph, version string) *pb.GraphVersion {
	for _, v := range graph.GetVersions() {
		if v.GetVersion() == version {
			return v
		}
	}
	return nil
}

// List returns a namespace's graphs, by name.
func (r *Registry) List(ctx context.Context, namespace string) ([]*pb.Graph, error) {
	stored, err := records.All[recordpb.Graph](r.scan(ctx, namespace, records.AllGraphs()))
	var graphs []*pb.Graph
	for _, record := range stored {
		if !strings.HasPrefix(record.GetInfo().GetName(), toolGraphPrefix) {
			graphs = append(graphs, record.GetInfo())
		}
	}
	return graphs, err
}

// Graph returns a graph's versions.
func (r *Registry) Graph(ctx context.Context, namespace, name string) (*pb.Graph, error) {
	record, err := records.First[recordpb.Graph](r.get(ctx, namespace, records.GraphKey(name)))
	if record != nil || err != nil {
		return record.GetInfo(), err
	}
	return nil, r.noGraph(ctx, namespace, name)
}

func (r *Registry) noGraph(ctx context.Context, namespace, name string) error {
	graphs, err := r.List(ctx, namespace)
	if err != nil {
		return err
	}
	var names []string
	for _, graph := range graphs {
		names = append(names, graph.GetName())
	}
	return fault.New(fault.NotFound,
		"there is no graph %.300q; start a worker that serves it. Known graphs: %s", name, spec.List(names))
}

// Version returns one version of a graph.
func (r *Registry) Version(ctx context.Context, namespace, name, version string) (*spec.Graph, error) {
	key := graphVersion{namespace, name, version}
	if g := r.specs.Get(key); g != nil {
		return g, nil
	}
	s, err := records.First[pb.GraphSpec](r.get(ctx, namespace, records.SpecKey(name, version)))
	if err != nil {
		return nil, err
	}
	if s == nil {
		return nil, fault.New(fault.NotFound, "graph %.300q has no version %.40q", name, version)
	}
	g, err := spec.Compile(s)
	if err == nil {
		r.specs.Put(key, g, proto.Size(s))
	}
	return g, err
}

// InThread is Version for a version that a thread names, which may be a shape that the thread holds.
func (r *Registry) InThread(ctx context.Context, thread *records.Thread, name, version string) (*spec.Graph, error) {
	if !spec.IsShape(version) {
		return r.Version(ctx, thread.Namespace, name, version)
	}
	if g := r.specs.Get(graphVersion{thread.Namespace, name, version}); g != nil {
		return g, nil
	}
	s, err := thread.Shape(ctx, version)
	if err != nil {
		return nil, err
	}
	if s.GetName() != name {
		return nil, fault.New(fault.NotFound, "the thread has no version %.40q of graph %.300q", version, name)
	}
	return r.Shape(thread.Namespace, s, spec.Registered(version))
}

// Shape checks what a factory has built, or a task has invoked. It stores nothing.
func (r *Registry) Shape(namespace string, s *pb.GraphSpec, factoryVersion string) (*spec.Graph, error) {
	version, err := spec.ShapeVersion(s, factoryVersion)
	if err != nil {
		return nil, err
	}
	if g := r.specs.Get(graphVersion{namespace, s.GetName(), version}); g != nil {
		return g, nil
	}
	g, err := spec.CompileShape(s, factoryVersion)
	if err == nil {
		err = route.CheckGraph(s)
	}
	if err != nil {
		return nil, err
	}
	r.specs.Put(graphVersion{namespace, g.Name, g.Version}, g, proto.Size(s))
	return g, nil
}

// Change applies a change to a graph's list of versions. It may be called again, if another writer came first.
func (r *Registry) Change(
	ctx context.Context, namespace, name string, change func(*recordpb.Graph) error,
) (*pb.Graph, error) {
	return r.edit(ctx, namespace, name, func(record *recordpb.Graph) error {
		if record.GetInfo() == nil {
			return r.noGraph(ctx, namespace, name)
		}
		return change(record)
	})
}

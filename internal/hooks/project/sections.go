package project

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const authSection = "auth"

// sections cuts a project's settings into the parts that are declared apart, so that projects
// which set different things can share a namespace. The names are stored, and are langgraph.json's.
var sections = map[string]func(*pb.Project) *pb.Project{
	authSection: func(p *pb.Project) *pb.Project { return &pb.Project{Auth: p.GetAuth()} },
	"http":      func(p *pb.Project) *pb.Project { return &pb.Project{Web: p.GetWeb()} },
	"store":     func(p *pb.Project) *pb.Project { return &pb.Project{Store: p.GetStore()} },
	"webhooks":  func(p *pb.Project) *pb.Project { return &pb.Project{Webhooks: p.GetWebhooks()} },
	"checkpointer": func(p *pb.Project) *pb.Project {
		return &pb.Project{ThreadTtl: p.GetThreadTtl(), ThreadTrimAfter: p.GetThreadTrimAfter()}
	},
}

// sameProject reports whether two workers are replicas or releases of one application.
func sameProject(a, b *pb.Project) bool {
	if len(a.GetGraphs())+len(b.GetGraphs()) == 0 {
		return true
	}
	return slices.ContainsFunc(a.GetGraphs(), func(name string) bool { return slices.Contains(b.GetGraphs(), name) })
}

// lacksAuth reports whether a worker is of the project that guards the namespace, and yet has no
// auth. Such a worker has no say in the settings, and serves no request.
func lacksAuth(record *recordpb.Project, p *pb.Project) bool {
	guard := record.GetSections()[authSection]
	return guard != nil && !p.GetAuth() && sameProject(guard.GetProject(), p)
}

func startOf(offer *pb.HookOffer) int64 { return offer.GetStartedAt().AsTime().UnixNano() }

// declare lays an offer over the record. Within a project the worker that started last wins. It
// refuses, and changes nothing, if another project that is connected has set a section otherwise.
func declare(record *recordpb.Project, offer *pb.HookOffer, connected []*pb.HookOffer) error {
	p := offer.GetProject()
	if lacksAuth(record, p) {
		return nil
	}
	changes := map[string]*recordpb.Declaration{}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		wins, err := replaces(name, record.GetSections()[name], offer, connected)
		if err != nil {
			return err
		}
		if wins {
			part := sections[name](p)
			part.Graphs = p.GetGraphs()
			changes[name] = &recordpb.Declaration{Project: part, StartedAt: startOf(offer)}
		}
	}
	maps.Copy(record.GetSections(), changes)
	for _, graph := range p.GetGraphs() {
		delete(record.GetLabels(), graph)
	}
	maps.Copy(record.GetLabels(), p.GetLabels())
	return nil
}

// replaces reports whether an offer takes the place of what is stored for one section. A section
// that is taken away stays as an empty declaration, so that an older worker cannot bring it back.
func replaces(
	name string, stored *recordpb.Declaration, offer *pb.HookOffer, connected []*pb.HookOffer,
) (bool, error) {
	offered := sections[name](offer.GetProject())
	held := sections[name](stored.GetProject())
	isHolder := func(other *pb.HookOffer) bool { return sameProject(stored.GetProject(), other.GetProject()) }
	switch {
	case stored != nil && isHolder(offer):
		return startOf(offer) >= stored.GetStartedAt(), nil
	case proto.Size(offered) == 0:
		return false, nil
	case proto.Size(held) == 0 || !slices.ContainsFunc(connected, isHolder):
		return true, nil
	case name != authSection && proto.Equal(offered, held):
		return false, nil
	}
	return false, fault.New(fault.InvalidArgument,
		"the namespace has its %q settings from another project, which serves %s; "+
			"give each a STEPMESH_NAMESPACE of its own",
		name, spec.List(stored.GetProject().GetGraphs()))
}

// redeclare lays all the connected workers' offers over the record, oldest first.
func redeclare(record *recordpb.Project, connected []*pb.HookOffer) {
	byStart := func(a, b *pb.HookOffer) int { return a.GetStartedAt().AsTime().Compare(b.GetStartedAt().AsTime()) }
	for _, offer := range slices.SortedFunc(slices.Values(connected), byStart) {
		_ = declare(record, offer, connected) // it was accepted when it connected, and a refusal changes nothing
	}
}

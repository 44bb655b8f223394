package project

import (
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Settings are those in force in a namespace. They never change, and are safe for concurrent use.
type Settings struct {
	*pb.Project
	// OriginPattern is that of the project's CORS, or nil.
	OriginPattern *regexp.Regexp
	// record is nil if no worker has declared anything.
	record *recordpb.Project
}

func settingsOf(record *recordpb.Project) *Settings {
	merged := &pb.Project{Labels: record.GetLabels()}
	for name, part := range sections {
		proto.Merge(merged, part(record.GetSections()[name].GetProject()))
	}
	pattern, _ := originPattern(merged) // it was checked when it was declared
	return &Settings{Project: merged, OriginPattern: pattern, record: record}
}

func originPattern(p *pb.Project) (*regexp.Regexp, error) {
	pattern := p.GetWeb().GetCors().GetOriginPattern()
	if pattern == "" {
		return nil, nil
	}
	return regexp.Compile("^(?:" + pattern + ")$")
}

// Declared reports whether any worker has ever declared a project here.
func (s *Settings) Declared() bool { return s.record != nil }

// Authenticates reports whether a worker may answer for the namespace's auth.
func (s *Settings) Authenticates(offer *pb.HookOffer) bool {
	guard := s.record.GetSections()[authSection]
	return guard != nil && offer.GetProject().GetAuth() && sameProject(guard.GetProject(), offer.GetProject())
}

// ServesRoutes reports whether a worker has the routes that are in force.
func (s *Settings) ServesRoutes(offer *pb.HookOffer) bool {
	return proto.Equal(offer.GetProject().GetWeb(), s.GetWeb()) && !lacksAuth(s.record, offer.GetProject())
}

// Embeds reports whether a worker has the store's index that is in force.
func (s *Settings) Embeds(offer *pb.HookOffer) bool {
	index := s.GetStore().GetIndex()
	return index != nil && proto.Equal(offer.GetProject().GetStore().GetIndex(), index)
}

// Orphans lists the start times of the workers that declared a section, and are not connected.
func (s *Settings) Orphans(connected []*pb.HookOffer) []int64 {
	var orphans []int64
	for _, declaration := range s.record.GetSections() {
		start := declaration.GetStartedAt()
		declaredIt := func(offer *pb.HookOffer) bool { return startOf(offer) == start }
		if start != 0 && !slices.ContainsFunc(connected, declaredIt) {
			orphans = append(orphans, start)
		}
	}
	return orphans
}

package sidetask

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ShapeSearch looks for the shape in which a run or a state edit goes on.
//
// It first builds from the machine's own settings. If the thread paused in another shape, it builds from the settings
// that the thread paused with, and only the nodes get the new ones. The last resort is the shape of the machine's
// own settings.
type ShapeSearch struct {
	// From is an origin that needs a build.
	From *draft.Origin
	// KeepShape asks for the shape of the origin's checkpoint, if it has one. Otherwise any will do.
	KeepShape bool
	// Own is the machine's settings.
	Own *pb.BuildSettings
	// Found takes the shape, and the settings that it was built from if those are not Own. An error that it returns
	// goes to Fail.
	Found func(shape *spec.Graph, builtFrom *pb.BuildSettings) error
	Fail  func(error)
}

// FindShape starts a search.
func (r *Runner) FindShape(search *ShapeSearch) {
	r.Build(search.factory(), func(own *spec.Graph, err error) {
		switch {
		case err != nil:
			search.Fail(err)
		case search.accepts(own):
			search.finish(own, nil)
		default:
			r.buildFromEarlierSettings(search, own)
		}
	})
}

func (r *Runner) buildFromEarlierSettings(search *ShapeSearch, own *spec.Graph) {
	kept, err := r.draft.SettingsAt(search.From)
	if err != nil {
		search.Fail(err)
		return
	}
	source := search.earlierSource(kept)
	if source == nil {
		search.finish(own, nil)
		return
	}
	r.buildFrom(search.factory(), source, func(earlier *spec.Graph, err error) {
		if err == nil && search.accepts(earlier) {
			search.finish(earlier, source)
		} else {
			search.finish(own, nil)
		}
	})
}

func (s *ShapeSearch) factory() *spec.Graph { return s.From.Top().Graph }

func (s *ShapeSearch) accepts(shape *spec.Graph) bool {
	paused := s.From.Top().Record.GetVersion()
	return !s.KeepShape || !spec.IsShape(paused) || spec.SameShape(shape.Version, paused)
}

func (s *ShapeSearch) finish(shape *spec.Graph, builtFrom *pb.BuildSettings) {
	if err := s.Found(shape, builtFrom); err != nil {
		s.Fail(err)
	}
}

// earlierSource returns what the paused shape was built from, with the user as they are now. That is nil if it was
// another user's, or if building from it would change nothing.
func (s *ShapeSearch) earlierSource(kept *recordpb.Settings) *pb.BuildSettings {
	if len(kept.GetWithheld()) > 0 {
		return nil
	}
	source := kept.GetBuiltFrom()
	if source == nil {
		source = &pb.BuildSettings{Config: kept.GetConfig(), Context: kept.GetContext(), User: kept.GetUser()}
	}
	if draft.IsAnother(s.Own.GetUser(), source.GetUser()) {
		return nil
	}
	source.User = cmp.Or(s.Own.GetUser(), source.GetUser())
	if proto.Equal(source, s.Own) {
		return nil
	}
	return source
}

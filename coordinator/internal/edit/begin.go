package edit

import (
	"cmp"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// begin finds the checkpoint to edit, and its graph.
func (e *Edit) begin() (err error) {
	wanted := draft.Wanted{
		Graph:      e.request.GetGraph(),
		Version:    e.request.GetVersion(),
		Checkpoint: e.request.GetCheckpoint(),
		MayBePast:  true,
	}
	e.from, err = e.draft.Locate(wanted)
	if err != nil {
		return err
	}
	if err := e.inheritSettings(); err != nil {
		return err
	}
	if !e.from.NeedsBuild() {
		return e.migrateThenWrite(wanted)
	}
	e.sideTasks.FindShape(&sidetask.ShapeSearch{
		From:      e.from,
		KeepShape: true,
		Own:       e.settings,
		Fail:      e.fail,
		Found: func(shape *spec.Graph, builtFrom *pb.BuildSettings) (err error) {
			e.builtFrom = builtFrom
			wanted.Chosen = shape
			e.from, err = e.draft.Locate(wanted)
			if err != nil {
				return err
			}
			return e.migrateThenWrite(wanted)
		},
	})
	return nil
}

func (e *Edit) migrateThenWrite(wanted draft.Wanted) error {
	if len(e.from.Migrations) == 0 {
		return e.write()
	}
	return e.sideTasks.Migrate(sidetask.Migration{
		From:   e.from,
		Wanted: wanted,
		Fail:   e.fail,
		Done: func(from *draft.Origin) error {
			e.from = from
			e.draft.SaveMigrated(from)
			return e.write()
		},
	})
}

// inheritSettings gives the edit the settings of the run before it, which its routers and its factory need, and which
// the next run takes from it. On a thread with none, it has its request's.
func (e *Edit) inheritSettings() (err error) {
	e.kept, err = e.draft.SettingsAt(e.from)
	if err != nil {
		return err
	}
	own := e.request.GetBuiltFrom()
	withheld := len(e.kept.GetWithheld()) > 0
	if withheld && own == nil && e.from.NeedsBuild() {
		return draft.ErrWithheld(e.kept.GetWithheld())
	}
	if e.kept == nil {
		e.kept = &recordpb.Settings{Config: own.GetConfig(), Context: own.GetContext(), User: own.GetUser()}
	}
	source := &pb.BuildSettings{Config: e.kept.GetConfig(), Context: e.kept.GetContext(), User: e.kept.GetUser()}
	if withheld || draft.IsAnother(own.GetUser(), e.kept.GetUser()) {
		source = own
	}
	e.settings = &pb.BuildSettings{
		Config:  source.GetConfig(),
		Context: source.GetContext(),
		User:    cmp.Or(own.GetUser(), source.GetUser()),
	}
	return nil
}

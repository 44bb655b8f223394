package draft

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Migrated is a top-level checkpoint after the migrations that it needed.
type Migrated struct {
	State *superstep.Checkpoint
	// oldNames gives the names that renamed nodes had before these migrations, by their new ones.
	oldNames map[string]string
	// changed names the channels that have other values now, or none.
	changed []string
}

// Apply adds what one migration has returned.
func (m *Migrated) Apply(migration *pb.Migration, changes []byte) {
	before := m.State
	m.State = superstep.Migrate(before, changes, migration.GetRenamedNodes())
	for name, v := range before.Values {
		if m.State.Values[name] != v {
			m.changed = append(m.changed, name)
		}
	}
	m.oldNames = traceBack(m.oldNames, inverse(migration.GetRenamedNodes()))
}

func inverse(renamed map[string]string) map[string]string {
	oldNames := map[string]string{}
	for old, name := range renamed {
		oldNames[name] = old
	}
	return oldNames
}

// traceBack joins two renamings, each of which gives old names by new ones.
func traceBack(earlier, later map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, earlier)
	for _, between := range later {
		delete(both, between)
	}
	for name, between := range later {
		both[name] = cmp.Or(earlier[between], between)
	}
	return both
}

func migrationNames(g *spec.Graph) []string {
	var names []string
	for _, m := range g.Spec.GetMigrations() {
		names = append(names, m.GetName())
	}
	return names
}

// migrationsTo lists those that a top-level checkpoint needs before g can go on from it.
func (t *Thread) migrationsTo(g *spec.Graph, record *recordpb.Checkpoint) ([]*pb.Migration, error) {
	if record.GetGraph() != g.Name {
		return nil, nil
	}
	// A factory has the migrations of its shapes.
	old, err := t.Version(g.Name, spec.Registered(record.GetVersion()))
	if err != nil {
		return nil, err
	}
	registered, err := t.Version(g.Name, spec.Registered(g.Version))
	if err != nil {
		return nil, err
	}
	had := migrationNames(old)
	for _, name := range had {
		if !slices.Contains(migrationNames(registered), name) {
			return nil, fault.New(fault.VersionRetired,
				"the thread has had migration %q, which version %s of graph %q lacks, so that would misread its "+
					"state; deploy a version that has it", name, registered.Version, g.Name)
		}
	}
	hasHad := func(m *pb.Migration) bool { return slices.Contains(had, m.GetName()) }
	return slices.DeleteFunc(slices.Clone(registered.Spec.GetMigrations()), hasHad), nil
}

// moveTop prepares an origin's top level for another version than the one that saved it. It either lists the
// migrations that must come first, or checks that the level fits.
func (t *Thread) moveTop(origin *Origin, wanted Wanted) (err error) {
	top := origin.Top()
	if top.Record == nil || top.Record.GetVersion() == top.Graph.Version {
		return nil
	}
	m := move{thread: t, to: top.Graph, continues: !wanted.NewInput}
	if wanted.Migrated == nil {
		origin.Migrations, err = t.migrationsTo(top.Graph, top.Record)
		if err != nil || len(origin.Migrations) > 0 {
			return err
		}
		return m.check(top)
	}
	top.State = superstep.OnlyChannelsOf(top.Graph, wanted.Migrated.State)
	top.Record = proto.CloneOf(top.Record)
	top.Record.FormerNames = traceBack(top.Record.GetFormerNames(), wanted.Migrated.oldNames)
	m.oldNames = wanted.Migrated.oldNames
	m.migrated = wanted.Migrated.changed
	return m.check(top)
}

// MoveInput is for a thread that holds nothing but the input of its first run. Its caller could not know which version
// would serve it, so g takes that as it is, whatever migrations it has or lacks. Only nodes are renamed.
func (t *Thread) MoveInput(g *spec.Graph) error {
	old, err := t.Version(g.Name, spec.Registered(t.head.GetVersion()))
	if err != nil {
		return err
	}
	registered, err := t.Version(g.Name, spec.Registered(g.Version))
	if err != nil {
		return err
	}
	had := migrationNames(old)
	if slices.Equal(had, migrationNames(registered)) {
		_, err := t.Locate(Wanted{Chosen: g})
		return err
	}
	state, err := t.Load(t.head)
	if err != nil {
		return err
	}
	noChanges := []byte("{}")
	moved := &Migrated{State: superstep.Migrate(state, noChanges, nil)}
	for _, migration := range registered.Spec.GetMigrations() {
		if !slices.Contains(had, migration.GetName()) {
			moved.Apply(migration, noChanges)
		}
	}
	origin, err := t.Locate(Wanted{Chosen: g, Migrated: moved})
	if err == nil {
		t.SaveMigrated(origin)
	}
	return err
}

// SaveMigrated gives an origin that was located with Wanted.Migrated a checkpoint of its own, which takes over the
// tasks of the old one. It does nothing if a branch is to start there, since that has one.
func (t *Thread) SaveMigrated(origin *Origin) {
	top := origin.Top()
	old := top.Record
	if old.GetId() != t.head.GetId() {
		return
	}
	t.KeepShape(top.Graph)
	top.Record = t.Save(Checkpoint{Graph: top.Graph, State: top.State, Record: &recordpb.Checkpoint{
		Id:          t.NewID(),
		Parent:      old.GetId(),
		Salt:        old.GetSalt(),
		RunId:       old.GetRunId(),
		Generation:  old.GetGeneration(),
		Stop:        old.GetStop(),
		TasksOf:     records.StepID(old),
		FormerNames: old.GetFormerNames(),
	}})
	t.Touch().Info.Version = top.Graph.Version
}

// afterMigrations gives the checkpoint that has taken over a top-level one's tasks, or else that one.
func (t *Thread) afterMigrations(record *recordpb.Checkpoint) (*recordpb.Checkpoint, error) {
	for {
		successor, err := t.table.Successor(t.ctx, "", record.GetId())
		if err != nil || successor.GetTasksOf() != records.StepID(record) {
			return record, err
		}
		record = successor
	}
}

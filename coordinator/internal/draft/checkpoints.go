package draft

import (
	"cmp"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// newestID asks for whichever checkpoint is the newest.
const newestID = 0

// Newest returns the newest checkpoint of a namespace, or nil.
func (t *Thread) Newest(ns string) (*recordpb.Checkpoint, error) {
	if ns == "" {
		return t.head, nil
	}
	return t.table.Checkpoint(t.ctx, ns, newestID)
}

// Checkpoint returns a namespace's checkpoint, or nil.
func (t *Thread) Checkpoint(ns string, id uint64) (*recordpb.Checkpoint, error) {
	if id == newestID {
		return nil, nil
	}
	return t.table.Checkpoint(t.ctx, ns, id)
}

// Load reads a checkpoint's values. A nil record gives the state of an unused thread.
func (t *Thread) Load(record *recordpb.Checkpoint) (*superstep.Checkpoint, error) {
	return t.table.Loader().Checkpoint(t.ctx, record)
}

// Checkpoint is one that is to be saved.
type Checkpoint struct {
	NS    string
	Graph *spec.Graph
	// Record holds what only the caller knows, such as its parent and its run. Save completes it.
	Record *recordpb.Checkpoint
	State  *superstep.Checkpoint
	// HasShape says that the thread is known to hold the graph, if that is an invoked one.
	HasShape bool
}

// Save writes a checkpoint, and returns its record. One with no id is new, and gets the next.
func (t *Thread) Save(c Checkpoint) *recordpb.Checkpoint {
	record := c.Record
	if record.GetId() == 0 {
		record.Id = t.table.NewID()
		record.Salt = t.config.Random()
	}
	record.Graph = c.Graph.Name
	record.Version = c.Graph.Version
	record.Path = c.Graph.Path
	record.Invoked = c.Graph.Spec.GetInvoked()
	if record.GetInvoked() && !c.HasShape {
		t.table.SaveShape(c.Graph.Version, c.Graph.Spec)
	}
	t.table.SaveCheckpoint(c.NS, record, c.State)
	if c.NS == "" {
		t.head = record
		t.PlanPrune()
	}
	return record
}

// Refer writes those of the selected values that are not stored yet, and refers to them all. written holds the
// channels that have been written; the others have their initial values.
func (t *Thread) Refer(selected []records.Named, written superstep.Values) []*recordpb.Value {
	refs := make([]*recordpb.Value, len(selected))
	for i, v := range selected {
		if written[v.Name] == nil {
			refs[i] = &recordpb.Value{Name: v.Name, Inline: v.Value.Bytes()}
		} else {
			refs[i] = t.table.SaveValue(v.Name, v.Value)
		}
	}
	return refs
}

// RollBack deletes all that a run has stored, but for its own record and its events.
func (t *Thread) RollBack(run *recordpb.Run) error {
	if err := t.table.RollBack(t.ctx, run.GetStartId(), run.GetBaseCheckpoint()); err != nil {
		return err
	}
	head, err := t.table.Checkpoint(t.ctx, "", newestID)
	if err != nil {
		return err
	}
	t.head = head
	settings, err := t.newestSettings()
	if err != nil {
		return err
	}
	record := t.Touch()
	record.SettingsHash = records.SettingsHash(settings)
	record.Info.Graph = cmp.Or(head.GetGraph(), record.GetInfo().GetGraph())
	record.Info.Version = head.GetVersion()
	return nil
}

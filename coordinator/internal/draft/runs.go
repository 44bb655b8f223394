package draft

import (
	"cmp"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// Run reads a run's record, or gives nil.
func (t *Thread) Run(id string) (*recordpb.Run, error) { return t.table.Run(t.ctx, id) }

// SaveRun writes a run's record.
func (t *Thread) SaveRun(record *recordpb.Run) {
	t.table.Put(records.RunKey(record.GetInfo().GetId()), record)
}

// ListRun adds a new run to the thread's list of them.
func (t *Thread) ListRun(record *recordpb.Run) {
	t.table.Insert(records.RunOrderKey(record.GetOrder()), records.RunLink(record.GetInfo().GetId()))
}

// ListRunLast moves a listed run to the end of that list. The caller saves its record.
func (t *Thread) ListRunLast(record *recordpb.Run) {
	t.table.Delete(records.Key(records.RunOrderKey(record.GetOrder())))
	record.Order = t.NewID()
	t.ListRun(record)
}

// DeleteRun deletes the record and the events of a run that has ended.
func (t *Thread) DeleteRun(record *recordpb.Run) error {
	id := record.GetInfo().GetId()
	marks, err := t.table.Get(t.ctx, records.ReplayKey(id))
	if err != nil {
		return err
	}
	t.dropMarkedEvents(marks)
	t.table.Delete(records.Key(records.ReplayKey(id)))
	t.table.Delete(records.Key(records.RunKey(id)))
	t.table.Delete(records.Key(records.RunOrderKey(record.GetOrder())))
	return nil
}

// OldestNeeded is the id of the oldest checkpoint that a run's rollback or its events may need. It is 0 until the run
// has taken effect.
func OldestNeeded(run *recordpb.Run) uint64 { return cmp.Or(run.GetBaseCheckpoint(), run.GetStartId()) }

package records

import (
	"cmp"
	"context"
	"slices"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// RollBack deletes the checkpoints, values and task records that the thread's latest run stored.
// base is the checkpoint that was the newest when the run began, or 0.
func (t *Thread) RollBack(ctx context.Context, startID, base uint64) error {
	own, err := t.Scan(ctx, From(Checkpoints, startID))
	if err != nil {
		return err
	}
	head, err := First[recordpb.Checkpoint](t.Get(ctx, checkpointKey("", base)))
	if err != nil {
		return err
	}
	step := cmp.Or(head.GetTasksOf(), base)
	nested, err := t.Scan(ctx, From(Nested, step))
	if err != nil {
		return err
	}
	for _, entry := range nested {
		if LastID(entry) >= startID {
			own = append(own, entry)
		}
	}
	lasting, err := t.lastingFolders(ctx)
	if err != nil {
		return err
	}
	for _, folder := range lasting {
		entries, err := t.Scan(ctx, From(folder, startID))
		if err != nil {
			return err
		}
		own = append(own, entries...)
	}
	doomed, err := All[recordpb.Checkpoint](own, nil)
	if err != nil {
		return err
	}
	tasks, err := t.Scan(ctx, Span{From(Tasks, step).Start, Below(Tasks, startID).End})
	if err != nil {
		return err
	}

	if head.GetAmendedBy() == startID {
		t.Add(Put(t.table, checkpointKey("", base), t.encodeCheckpoint(head.GetUnamended())))
	}
	t.Delete(From(Checkpoints, startID))
	t.Delete(From(Nested, startID))
	for _, folder := range lasting {
		t.Delete(From(folder, startID))
	}
	t.Delete(From(Tasks, startID))
	t.Delete(From(Blobs, startID))
	t.Delete(From(keptSettings, startID))
	// The run may also have written under checkpoints that are older than it is.
	for _, entry := range slices.Concat(own, tasks) {
		key := string(entry.GetKey())
		if Below(Nested, startID).holds(entry.GetKey()) || isTaskKeyOf(key, startID) {
			t.Delete(Key(key))
		}
	}
	// The run's deltas on older values are at the ends of those values' chains.
	trimmed := map[uint64]bool{}
	for _, record := range append(doomed, head) {
		for _, ref := range references(record) {
			if chain := ref.GetChain(); chain < startID && !trimmed[chain] {
				trimmed[chain] = true
				t.Delete(From(chainPrefix(chain), startID))
			}
		}
	}
	return nil
}

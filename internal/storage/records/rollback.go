package records

import (
	"context"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// RollBack deletes the checkpoints, values and task records that the thread's latest run stored.
// base is the checkpoint that was the newest when the run began, or 0.
func (t *Thread) RollBack(ctx context.Context, stamp, base uint64) error {
	own, err := t.Scan(ctx, From(Checkpoints, stamp))
	if err != nil {
		return err
	}
	nested, err := t.Scan(ctx, From(Nested, base))
	if err != nil {
		return err
	}
	for _, entry := range nested {
		if lastID(entry) >= stamp {
			own = append(own, entry)
		}
	}
	doomed, err := All[recordpb.Checkpoint](own, nil)
	if err != nil {
		return err
	}
	tasks, err := t.Scan(ctx, Below(Tasks, stamp))
	if err != nil {
		return err
	}
	head, err := First[recordpb.Checkpoint](t.Get(ctx, Checkpoints+Hex(base)))
	if err != nil {
		return err
	}

	if head.GetAmendedBy() == stamp {
		t.Put(Checkpoints+Hex(base), head.GetUnamended())
	}
	t.Delete(From(Checkpoints, stamp))
	t.Delete(From(Nested, stamp))
	t.Delete(From(Tasks, stamp))
	t.Delete(From(Blobs, stamp))
	t.Delete(From(keptSettings, stamp))
	for _, entry := range slices.Concat(own, tasks) {
		key := string(entry.GetKey())
		if Below(Nested, stamp).holds(entry.GetKey()) || strings.HasPrefix(key, Tasks) && strings.Contains(key, "/"+Hex(stamp)+"/") {
			t.Delete(Key(key))
		}
	}
	// The run's deltas on older values are at the ends of those values' chains.
	trimmed := map[uint64]bool{}
	for _, record := range append(doomed, head) {
		for _, ref := range references(record) {
			if chain := ref.GetChain(); chain < stamp && !trimmed[chain] {
				trimmed[chain] = true
				t.Delete(From(Blobs+Hex(chain)+"/", stamp))
			}
		}
	}
	return nil
}

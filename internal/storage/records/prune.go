package records

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// prunePage bounds what one commit deletes of each kind.
	prunePage = 500
	// pruneVersions bounds how many versions one commit deletes from one chain.
	pruneVersions = 10 * prunePage
)

// OldestKept returns the id of the oldest of the newest keep checkpoints, or 0 if there are fewer.
func (t *Thread) OldestKept(ctx context.Context, keep int) (uint64, error) {
	newest, err := t.Range(ctx, Prefix(Checkpoints), keep, Descending)
	if err != nil || len(newest) < keep {
		return 0, err
	}
	return LastID(newest[keep-1]), nil
}

// NewestUpTo returns the id of the newest checkpoint whose id is at most last, or 0.
func (t *Thread) NewestUpTo(ctx context.Context, last uint64) (uint64, error) {
	if last == 0 {
		return 0, nil
	}
	newest, err := t.Range(ctx, Below(Checkpoints, last+1), 1, Descending)
	if len(newest) == 0 {
		return 0, err
	}
	return LastID(newest[0]), nil
}

// SafeCut lowers a cut that would part a migration's checkpoint from its tasks.
func (t *Thread) SafeCut(ctx context.Context, cut uint64) (uint64, error) {
	first, err := First[recordpb.Checkpoint](t.Range(ctx, From(Checkpoints, cut), 1, Ascending))
	return min(cut, cmp.Or(first.GetTasksOf(), cut)), err
}

// Prune does a bounded part of deleting the checkpoints before cut, with their runs and values.
// Commit, and call it again, until it reports that it is done. What is left always loads.
func (t *Thread) Prune(ctx context.Context, cut uint64) (done bool, err error) {
	parts := []func(context.Context, uint64) (bool, error){
		t.pruneRuns, t.pruneCheckpoints, t.pruneLasting, t.pruneValues, t.pruneSettings, t.pruneShapes,
	}
	for _, part := range parts {
		done, err = part(ctx, cut)
		if !done {
			break
		}
	}
	return done, err
}

// trim deletes the first page of a span, and reports whether that was all of it.
func (t *Thread) trim(ctx context.Context, span Span) (done bool, err error) {
	if span.Start >= span.End {
		return true, nil
	}
	q := t.Query(span, prunePage, Ascending)
	page, more, err := t.Page(ctx, q)
	if len(page) > 0 {
		t.Delete(Span{span.Start, q.Past(page).Start})
	}
	return !more && err == nil, err
}

func (t *Thread) pruneRuns(ctx context.Context, cut uint64) (bool, error) {
	entries, err := t.Range(ctx, Below(RunOrder, cut), prunePage, Ascending)
	links, err := All[pb.Run](entries, err)
	if err != nil {
		return false, err
	}
	deleted := 0
	for i, link := range links {
		run, err := t.Run(ctx, link.GetId())
		if err != nil {
			return false, err
		}
		if run == nil || run.GetInfo().GetEndedAt() != nil && ParseHex(run.GetInfo().GetCheckpointId()) < cut {
			t.Delete(Key(RunKey(link.GetId())))
			t.Delete(Key(string(entries[i].GetKey())))
			deleted++
		}
	}
	return len(links) < prunePage || deleted == 0, nil
}

func (t *Thread) pruneCheckpoints(ctx context.Context, cut uint64) (bool, error) {
	if done, err := t.trim(ctx, Below(Checkpoints, cut)); !done {
		return false, err
	}
	if done, err := t.trim(ctx, Below(Nested, cut)); !done {
		return false, err
	}
	return t.trim(ctx, Below(Tasks, cut))
}

// survivors lists the checkpoints, nested graphs' included, that a cut leaves.
func (t *Thread) survivors(ctx context.Context, cut uint64) ([]*recordpb.Checkpoint, error) {
	spans, err := t.keptLasting(ctx, cut)
	if err != nil {
		return nil, err
	}
	var all []*recordpb.Checkpoint
	for _, span := range append(spans, From(Checkpoints, cut), From(Nested, cut)) {
		some, err := All[recordpb.Checkpoint](t.Scan(ctx, span))
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

func (t *Thread) pruneValues(ctx context.Context, cut uint64) (bool, error) {
	needed := map[uint64]map[uint64]bool{}
	survivors, err := t.survivors(ctx, cut)
	if err != nil {
		return false, err
	}
	thread, err := t.Info(ctx)
	if err != nil {
		return false, err
	}
	// A foreign thread's values are newer than its checkpoints, so only the survivors say which are needed.
	cut = max(cut, thread.GetForeign().GetValuesBelow())
	for _, record := range survivors {
		for _, ref := range references(record) {
			if needed[ref.GetChain()] == nil {
				needed[ref.GetChain()] = map[uint64]bool{}
			}
			needed[ref.GetChain()][ref.GetVersion()] = true
		}
	}
	unused := Below(Blobs, cut)
	for _, chain := range slices.Sorted(maps.Keys(needed)) {
		if chain >= cut {
			break
		}
		if done, err := t.trim(ctx, Span{unused.Start, chainStart(chain)}); !done {
			return false, err
		}
		if done, err := t.pruneChain(ctx, chain, cut, needed[chain]); !done {
			return false, err
		}
		unused.Start = chainStart(chain + 1)
	}
	return t.trim(ctx, unused)
}

// pruneChain first gives full values to the survivors whose bases are going.
func (t *Thread) pruneChain(ctx context.Context, chain, cut uint64, needed map[uint64]bool) (bool, error) {
	loader := t.Loader()
	if err := loader.read(ctx, chain, chain, math.MaxUint64-1); err != nil {
		return false, err
	}
	stays := func(version uint64) bool { return version >= cut || needed[version] }
	var going []uint64
	for _, version := range slices.Sorted(maps.Keys(loader.blobs)) {
		base := loader.blobs[version].GetBase()
		if !stays(version) {
			going = append(going, version)
		} else if base != 0 && !stays(base) {
			v, err := loader.Value(ctx, &recordpb.Value{Chain: chain, Version: version})
			if err != nil {
				return false, err
			}
			t.Put(blobKey(chain, version), &recordpb.Blob{Full: v.Bytes()})
		}
	}
	// Newest first, so that whatever is left still has its base.
	for _, version := range going[max(0, len(going)-pruneVersions):] {
		t.Delete(Key(blobKey(chain, version)))
	}
	return len(going) <= pruneVersions, nil
}

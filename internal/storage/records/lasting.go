package records

import (
	"context"
	"math"
	"slices"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// A lasting namespace holds the checkpoints of all the invocations of a graph that remembers them. Its newest
// checkpoint with an id below that of any other checkpoint is what the graph remembered there, on that one's branch.

// lastingFolders lists the prefixes of the thread's lasting namespaces.
func (t *Thread) lastingFolders(ctx context.Context) ([]string, error) {
	var folders []string
	rest := Prefix(Lasting)
	for {
		first, err := t.Range(ctx, rest, 1, Ascending)
		if len(first) == 0 {
			return folders, err
		}
		key := string(first[0].GetKey())
		folder := key[:max(len(key)-hexDigits, len(Lasting))]
		folders = append(folders, folder)
		rest.Start = Prefix(folder).End
	}
}

// RewindLasting makes each lasting graph remember what it did at a checkpoint, for a branch that starts there. Those
// in the namespaces except are left alone.
func (t *Thread) RewindLasting(ctx context.Context, checkpoint uint64, except []string, random func() uint64) error {
	folders, err := t.lastingFolders(ctx)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		newest, err := First[recordpb.Checkpoint](t.last(ctx, Prefix(folder)))
		if err != nil {
			return err
		}
		isExcepted := slices.ContainsFunc(except, func(ns string) bool { return checkpointPrefix(ns) == folder })
		if newest.GetId() < checkpoint || isExcepted {
			continue
		}
		then, err := First[recordpb.Checkpoint](t.last(ctx, Below(folder, checkpoint)))
		if err != nil {
			return err
		}
		if then == nil {
			then = &recordpb.Checkpoint{
				Step:    blankStep,
				Invoked: true,
				Graph:   newest.GetGraph(),
				Version: newest.GetVersion(),
			}
		}
		then.Parent = then.GetId()
		then.Id = t.NewID()
		then.Salt = random()
		then.Source = "fork"
		then.Alias = ""
		then.Merged = nil
		t.Add(Insert(t.table, folder+Hex(then.GetId()), t.encodeCheckpoint(then)))
	}
	return nil
}

// blankStep is the step of a thread that has not run.
const blankStep = -2

// IsBlank reports whether a checkpoint only says that a lasting graph has been rewound to before its first invocation.
func IsBlank(record *recordpb.Checkpoint) bool {
	return record.GetInvoked() && record.GetStep() == blankStep
}

// keptLasting gives, for each lasting namespace, the span of what is needed by the checkpoints from cut on.
func (t *Thread) keptLasting(ctx context.Context, cut uint64) ([]Span, error) {
	folders, err := t.lastingFolders(ctx)
	spans := make([]Span, len(folders))
	for i, folder := range folders {
		before, err := t.last(ctx, Below(folder, cut))
		if err != nil {
			return nil, err
		}
		spans[i] = Below(folder, math.MaxUint64)
		if len(before) > 0 {
			spans[i].Start = string(before[0].GetKey())
		}
	}
	return spans, err
}

func (t *Thread) pruneLasting(ctx context.Context, cut uint64) (bool, error) {
	kept, err := t.keptLasting(ctx, cut)
	if err != nil {
		return false, err
	}
	start := Lasting
	for _, span := range kept {
		if done, err := t.trim(ctx, Span{start, span.Start}); !done {
			return false, err
		}
		start = span.End
	}
	return true, nil
}

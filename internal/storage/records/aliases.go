package records

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// A foreign checkpoint's id is the time in its alias, or just after if that is taken. So its alias needs no index.

const (
	// aliasesSearched is how many checkpoints from an alias's time on may be the one that has it.
	aliasesSearched = 8
	// unixEpochTicks is 1970 in the units of a UUID's time, which are 100 ns since 1582.
	unixEpochTicks = 122192928000000000
	tick           = 100 * time.Nanosecond
)

// IDOfAlias gives the time in a UUID of version 6, as LangGraph's ids of checkpoints are. It gives 0 for other text.
func IDOfAlias(alias string) uint64 {
	id, err := uuid.Parse(alias)
	if err != nil || id.Version() != 6 {
		return 0
	}
	// The four bits of the version lie before the last twelve of the time.
	front := binary.BigEndian.Uint64(id[:])
	ticks := front>>16<<12 | front&0xfff
	if ticks <= unixEpochTicks || ticks > 2*unixEpochTicks {
		return 0
	}
	return (ticks - unixEpochTicks) * uint64(tick)
}

// Aliased returns the foreign checkpoint that had an id at its source, or nil.
func (t *Thread) Aliased(ctx context.Context, ns, alias string) (*recordpb.Checkpoint, error) {
	id := IDOfAlias(alias)
	if id == 0 {
		return nil, nil
	}
	near, err := All[recordpb.Checkpoint](t.Range(ctx, From(checkpointPrefix(ns), id), aliasesSearched, Ascending))
	for _, record := range near {
		if Original(record).GetAlias() == alias {
			return record, nil
		}
	}
	return nil, err
}

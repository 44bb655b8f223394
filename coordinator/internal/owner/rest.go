package owner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/internal/storage/records"
)

// CatchUp is for a test's clock. It has all that is due begin, and says what is then ahead.
func (o *Owner) CatchUp(ctx context.Context) (thread.Rest, error) {
	o.sweeper.SweepNow(ctx)
	o.Arbiter.Wake()
	permitIsOnItsWay := o.services.Permits.Wanted() != o.Arbiter.HeldBack()
	all := thread.Rest{Until: o.Arbiter.NextExpiry(), Working: permitIsOnItsWay}
	for _, address := range o.threads.addresses() {
		rest, err := get(ctx, o.threads, to(address), (*thread.State).Rest)
		if err != nil {
			return all, err
		}
		all.Working = all.Working || rest.Working
		all.Until = machine.Earliest(all.Until, rest.Until)
	}
	// The tables are read last, since a thread that has just left memory has its entry there.
	for _, table := range []string{records.TimerTable, records.DueTable} {
		first := records.Query{Shard: records.MeshShard(), Table: table, Span: records.WholeTable(), Limit: 1}
		entries, _, err := o.options.DB.Merged(ctx, first)
		if err != nil {
			return all, err
		}
		for _, entry := range entries {
			all.Until = machine.Earliest(all.Until, time.Unix(0, records.DueAt(string(entry.GetKey()))))
		}
	}
	return all, nil
}

func (t *table) addresses() []records.Address {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.threads))
}

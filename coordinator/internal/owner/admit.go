package owner

import (
	"cmp"
	"context"
	"errors"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// threadShare leaves threads for other namespaces: each may have this many for every one that is free.
const threadShare = 15

// TakesWork reports whether the owner holds its lease, and is not leaving.
func (t *table) TakesWork() bool { return t.services.TakesWork() }

// Trouble is why the store cannot be written to now, or nil.
func (t *table) Trouble() error {
	return cmp.Or(t.services.Status.Trouble(), t.services.Lease.Trouble())
}

// refusal says why no worker is taken now, or gives nil.
func (t *table) refusal() error {
	switch {
	case t.services.Status.Leaving.Load():
		return fault.Leaving()
	case !t.services.Lease.Valid():
		return fleet.ErrIsolated
	}
	return nil
}

// admit says why the owner takes no new work on a thread, or gives nil.
func (t *table) admit(address records.Address) error {
	if trouble := t.services.Status.Trouble(); fault.Is(trouble, fault.StoreFull) {
		return trouble
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.threads[address] != nil {
		return nil
	}
	limit := t.services.Limits.MaxActiveThreads
	free := limit - len(t.threads)
	held := t.byNamespace[address.Namespace]
	if free <= 0 || held > threadShare*free {
		return fault.New(fault.Overloaded, "the coordinator is working on %d threads of this namespace, which is its "+
			"share of the limit of %d; try again later, or add coordinators", held, limit)
	}
	return nil
}

// withRoom has a thread begin new work, once the call's hold covers that. Only the thread knows how much that is, and
// it must not wait. So begin fails with a *thread.NoRoom, and the waiting is done here.
func withRoom(ctx context.Context, begin func() error) error {
	for {
		err := begin()
		lack, lacksRoom := errors.AsType[*thread.NoRoom](err)
		if !lacksRoom {
			return err
		}
		if err := budget.Need(ctx, lack.Bytes); err != nil {
			return err
		}
	}
}

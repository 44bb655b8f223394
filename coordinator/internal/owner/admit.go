package owner

import (
	"cmp"
	"sync"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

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

// admit says why the owner takes no new work on a thread, or gives nil. heldBytes includes that work's.
func (t *table) admit(address records.Address, heldBytes int64) error {
	allowed := t.services.Limits
	if trouble := t.services.Status.Trouble(); fault.Is(trouble, fault.StoreFull) {
		return trouble
	}
	if active := t.count(); active >= allowed.MaxActiveThreads && !t.InMemory(address) {
		return fault.New(fault.Overloaded, "the coordinator is working on %d threads, which is its limit; try again "+
			"later, or add coordinators", active)
	}
	if heldBytes > int64(allowed.MaxActiveBytes) {
		return fault.New(fault.Overloaded, "the coordinator holds more than its limit of %d bytes of requests and "+
			"state; try again later, or add coordinators", allowed.MaxActiveBytes)
	}
	return nil
}

// reserve counts a request's bytes as held, until release is called, which may be done more than once. overloaded is
// what admit says.
func (t *table) reserve(address records.Address, size int) (release func(), overloaded error) {
	held := &t.services.Status.HeldBytes
	total := held.Add(int64(size))
	return sync.OnceFunc(func() { held.Add(-int64(size)) }), t.admit(address, total)
}

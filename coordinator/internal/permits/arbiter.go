package permits

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	reviewEvery = 250 * time.Millisecond
	// commitGrants is how many grants one commit holds.
	commitGrants = 1000
)

var errNotArbiter = fault.New(fault.Unavailable, "this coordinator is not the arbiter of limits")

// ArbiterOf gives the coordinator that is to be the arbiter, or nil if none is known. For a moment two may each take
// themselves for it. The later one's commits then shut the other out.
func ArbiterOf(held *lease.Lease) *pb.Peer {
	if peers := held.UpToDate(); len(peers) > 0 {
		return peers[0]
	}
	return nil
}

// Arbiter gives out the permits of the whole mesh, while it is this coordinator's turn to. It is safe for concurrent
// use.
type Arbiter struct {
	DB      *records.DB
	Catalog *Catalog
	Lease   *lease.Lease
	Fleet   *fleet.Fleet
	// AbandonedFor is how long a task counts after it has lost its owner.
	AbandonedFor time.Duration

	// asked says that a desk has tried to trade.
	asked atomic.Bool
	// term is nil while the coordinator is not the arbiter.
	term atomic.Pointer[term]
}

// term lasts from the reading of the stored permits until another coordinator takes over.
type term struct {
	ctx context.Context
	// changed yields when there may be something to store or to grant.
	changed chan struct{}

	mu     sync.Mutex
	ledger ledger
	// desks holds, by owner, the grants that are on their way.
	desks map[string]*mailbox.Box[*pb.Permit]
}

func (a *Arbiter) hasTurn() bool { return ArbiterOf(a.Lease).GetId() == a.Lease.ID }

// Run serves one term after another, until ctx ends.
func (a *Arbiter) Run(ctx context.Context) {
	for rpc.Sleep(ctx, a.Lease.Interval()/4) {
		isNeeded := a.asked.Load() || len(a.Catalog.current.Load().byNamespace) > 0
		if isNeeded && a.hasTurn() {
			_ = a.serve(ctx) // the desks come back, and the next term starts from the store
		}
	}
}

func (a *Arbiter) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t, stamp, err := a.takeOver(ctx)
	if err != nil {
		return err
	}
	a.term.Store(t)
	defer a.term.Store(nil)
	var demand fleet.Demand
	defer a.Fleet.Count(&demand, nil)
	reviews := time.NewTicker(reviewEvery)
	defer reviews.Stop()
	expiry := time.NewTimer(0)
	defer expiry.Stop()

	for err == nil && a.hasTurn() {
		select {
		case <-ctx.Done():
			return nil
		case <-reviews.C:
			a.Fleet.Count(&demand, a.review(t))
		case <-t.changed:
		case <-expiry.C:
		}
		stamp, err = a.settle(t, stamp)
		if next := a.NextExpiry(); !next.IsZero() {
			expiry.Reset(next.Sub(a.DB.Now()))
		}
	}
	return err
}

// takeOver replaces the stamp before it reads, so that no earlier arbiter can store anything more.
func (a *Arbiter) takeOver(ctx context.Context) (_ *term, stamp []byte, _ error) {
	shard := records.MeshShard()
	read, err := a.DB.Get(ctx, shard, records.PermitTable, records.StampKey)
	if err != nil {
		return nil, nil, err
	}
	stamp = newStamp()
	guard := records.Guard(records.PermitTable, records.StampKey, read, stamp)
	if err := a.DB.Commit(ctx, shard, &pb.Commit{Guard: guard, Urgent: true}); err != nil {
		return nil, nil, err
	}
	held, heldErr := readAll[recordpb.HeldPermit](ctx, a.DB, records.HeldPermits)
	starts, startsErr := readAll[recordpb.Start](ctx, a.DB, records.Starts)
	if err := errors.Join(heldErr, startsErr); err != nil {
		return nil, nil, err
	}
	t := &term{ctx: ctx, changed: make(chan struct{}, 1), desks: map[string]*mailbox.Box[*pb.Permit]{}}
	t.ledger = ledger{limitOf: a.limitOf, slotsOf: a.Fleet.Slots, newID: rand.Uint64, abandonedFor: a.AbandonedFor}
	t.ledger.open()
	t.ledger.restore(held, starts)
	return t, stamp, nil
}

// readAll leaves out damaged records, which must not stop every limit.
func readAll[M any, P records.Message[M]](ctx context.Context, db *records.DB, prefix string) (all []P, _ error) {
	entries, err := db.Scan(ctx, records.MeshShard(), records.PermitTable, records.Prefix(prefix))
	for _, entry := range entries {
		if record, _ := records.Decode[M, P](entry); record != nil {
			all = append(all, record)
		}
	}
	return all, err
}

func (a *Arbiter) limitOf(namespace, name string) *pb.Limit {
	for _, limit := range a.Catalog.Of(namespace) {
		if limit.GetName() == name {
			return limit
		}
	}
	return nil
}

func (a *Arbiter) isAlive(owner string) bool {
	return slices.ContainsFunc(a.Lease.Peers(), func(p *pb.Peer) bool { return p.GetId() == owner })
}

// review returns the tasks that count towards autoscaling.
func (a *Arbiter) review(t *term) (demand []machine.Demand) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := a.DB.Now()
	for owner := range t.desks {
		if !a.isAlive(owner) {
			t.dropDesk(now, owner)
		}
	}
	t.ledger.review(now, a.isAlive)
	for queue, count := range t.ledger.lackingSlots() {
		demand = append(demand, machine.Demand{Queue: queue, Waiting: count})
	}
	return demand
}

// settle grants what there is room for, stores all changes, and then sends the grants. It returns the new stamp.
func (a *Arbiter) settle(t *term, stamp []byte) ([]byte, error) {
	t.mu.Lock()
	t.ledger.forgetStarts(a.DB.Now())
	count := t.ledger.grant(commitGrants)
	writes := t.ledger.writes
	t.ledger.writes = nil
	// A grant goes to the stream that it was made for. A later one lists the permit again.
	sends := map[*mailbox.Box[*pb.Permit]][]*pb.Permit{}
	for owner, grants := range t.ledger.grants {
		sends[t.desks[owner]] = grants
	}
	clear(t.ledger.grants)
	t.mu.Unlock()
	if count == commitGrants {
		t.nudge()
	}
	if len(writes) == 0 && len(sends) == 0 {
		return stamp, nil
	}

	next := newStamp()
	guard := &pb.Guard{Table: records.PermitTable, Key: []byte(records.StampKey), Expect: stamp, Next: next}
	commit := &pb.Commit{Guard: guard, Mutations: writes, Urgent: true}
	err := rpc.Retry(t.ctx, backoff.NewConstantBackOff(reconnectIn), func() error {
		err := a.DB.Commit(t.ctx, records.MeshShard(), commit)
		if fault.Is(err, fault.Unavailable) {
			return err
		}
		return backoff.Permanent(err)
	})
	if err != nil {
		return nil, err
	}
	for desk, grants := range sends {
		for _, grant := range grants {
			desk.Put(grant)
		}
	}
	return next, nil
}

func (t *term) nudge() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// NextExpiry is when a rate next has more room, or zero. It is also zero unless this is the arbiter.
func (a *Arbiter) NextExpiry() time.Time {
	t := a.term.Load()
	if t == nil {
		return time.Time{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if next := t.ledger.nextExpiry(); next != 0 {
		return time.Unix(0, next)
	}
	return time.Time{}
}

// HeldBack counts the wanted permits that there is no room for. It is 0 unless this is the arbiter.
func (a *Arbiter) HeldBack() (count int) {
	t := a.term.Load()
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, waiting := range t.ledger.lanes {
		if !waiting.isOpen() {
			count += waiting.waiting.Len()
		}
	}
	return count
}

// Wake has the arbiter look at the time.
func (a *Arbiter) Wake() {
	if t := a.term.Load(); t != nil {
		t.nudge()
	}
}

// Status lists a namespace's limits. It waits for a term that is about to begin, since only that has the counts.
func (a *Arbiter) Status(ctx context.Context, namespace string) (all []*pb.LimitStatus, _ error) {
	for _, limit := range a.Catalog.Of(namespace) {
		all = append(all, &pb.LimitStatus{Limit: limit})
	}
	if len(all) == 0 {
		return nil, nil
	}
	t := a.term.Load()
	for t == nil {
		isWorthWaiting := a.hasTurn() && rpc.Sleep(ctx, reconnectIn)
		if !isWorthWaiting {
			return nil, errNotArbiter
		}
		t = a.term.Load()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, status := range all {
		status.Running, status.Waiting = t.ledger.tasksUnder(namespace, status.GetLimit().GetName())
	}
	return all, nil
}

package thread

import (
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// triesBeforeNotice is how often a commit fails before the thread's readers are told.
const triesBeforeNotice = 4

// commit stores the cycle's writes under the fence, and makes owner the thread's.
func (t *Thread) commit(owner string) error {
	s := t.state
	if s.table.Gathered() == 0 && s.fence.heldBy(owner) {
		return s.confirm()
	}
	s.listUnder(owner)
	ownWrites := s.draft.TakeWrites()
	s.outbox.addWrites(ownWrites)
	write := s.draft.NewID()
	next := s.nextFence(owner, write)
	commit := &pb.Commit{
		Guard: &pb.Guard{
			Table:  s.table.Table(),
			Key:    []byte(records.FenceKey),
			Expect: s.fence.stored,
			Next:   next.stored,
		},
		Mutations: s.outbox.writes,
		Urgent:    s.deleted() || s.outbox.urgent,
	}

	began := time.Now()
	err := t.services.DB.Commit(t.services.Ctx, t.address.Shard(), commit)
	if err != nil {
		err = t.persist(commit, err)
	}
	if err != nil {
		return err
	}
	metrics.CommitSeconds.Observe(time.Since(began).Seconds())
	t.metrics.StoredBytes.Add(float64(s.table.Gathered()))
	if s.fence.namesAnother(t.services.Lease.ID) {
		metrics.Takeovers.Inc()
	}
	s.fence = next
	return nil
}

// stall is a commit that the store has not taken yet. Nothing moves ahead of it.
type stall struct {
	commit *pb.Commit
	// tries counts those that have failed, and been waited out.
	tries int
	// maybeApplied says that the store may have taken the commit without saying so.
	maybeApplied bool
	// ticketsSpent says that claims have been refused, so their tickets are gone.
	ticketsSpent bool
}

// persist repeats a commit that has failed, until the store takes or refuses it.
func (t *Thread) persist(commit *pb.Commit, first error) error {
	ctx := t.services.Ctx
	stalled := &stall{commit: commit}
	waits := &backoff.ExponentialBackOff{
		InitialInterval: 25 * time.Millisecond,
		Multiplier:      1.5,
		MaxInterval:     500 * time.Millisecond,
	}
	err := rpc.Retry(ctx, waits, func() error {
		failure := first
		if stalled.tries > 0 {
			failure = t.services.DB.Commit(ctx, t.address.Shard(), stalled.commit)
		}
		return t.judge(stalled, failure)
	})
	if stalled.tries > 0 {
		t.services.Status.stalled.Add(-1)
	}
	if stalled.ticketsSpent {
		t.backlog = append(t.backlog, arrival{message: machine.Republish{}})
	}
	return err
}

// judge takes the outcome of one try of a commit. It gives an error that is not permanent if there is to be another.
func (t *Thread) judge(stalled *stall, err error) error {
	t.takeArrivals()
	if fault.Is(err, fault.StoreFull) && !stalled.commit.GetUrgent() && t.holdsUpUrgentWork() {
		// The store may still be reading the first commit, so this is another.
		urgent := &pb.Commit{Guard: stalled.commit.GetGuard(), Mutations: stalled.commit.GetMutations(), Urgent: true}
		stalled.commit = urgent
		err = t.services.DB.Commit(t.services.Ctx, t.address.Shard(), urgent)
	}
	full := fault.Is(err, fault.StoreFull)
	switch {
	case err == nil || errors.Is(err, records.ErrRefused):
		return backoff.Permanent(err)
	case !full && !fault.Is(err, fault.Unavailable):
		return backoff.Permanent(fault.New(fault.Internal, "the store failed a commit: %v", err))
	case full && !stalled.maybeApplied && t.state.fence.heldBy(nobody):
		return backoff.Permanent(err) // nothing is under way, so the caller can simply be refused
	}

	stalled.maybeApplied = stalled.maybeApplied || !full
	stalled.tries++
	t.services.Status.trouble.Store(fault.Of(err))
	if stalled.tries == 1 {
		t.services.Status.stalled.Add(1)
	}
	if stalled.tries == triesBeforeNotice {
		t.state.announceStall(err)
	}
	refused := t.refuseClaims(err)
	stalled.ticketsSpent = stalled.ticketsSpent || refused > 0
	return err
}

// holdsUpUrgentWork reports whether work that frees space waits behind the cycle.
func (t *Thread) holdsUpUrgentWork() bool {
	isUrgent := func(a arrival) bool { return a.request != nil && a.request.isUrgent() }
	return t.state.pruneWaits() || slices.ContainsFunc(t.backlog, isUrgent)
}

// refuseClaims frees the workers' slots that wait behind a stalled commit, and counts them.
func (t *Thread) refuseClaims(cause error) (refused int) {
	var rest []arrival
	for _, a := range t.backlog {
		if _, claims := a.message.(machine.Claim); claims {
			a.refuse(cause)
			refused++
		} else {
			rest = append(rest, a)
		}
	}
	t.backlog = rest
	return refused
}

// announceStall tells readers that the store is failing. Unlike any other event this waits for no commit, since there
// can be none.
func (s *State) announceStall(trouble error) {
	s.services.Log.Warn("a thread is waiting for the store", "thread", s.draft.ID(), "error", trouble)
	s.readers.DeliverToAll([]view.Event{view.Waiting(&pb.Run{
		Id:       s.draft.Record().GetInfo().GetRunId(),
		ThreadId: s.draft.ID(),
		Status:   pb.RunStatus_RUN_STATUS_RUNNING,
		Waiting:  []*pb.Wait{waits.Store(trouble)},
	})})
}

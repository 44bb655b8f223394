package owner

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// unowned is the owner of a thread that has been handed over and not yet taken.
	unowned = "-"
	// A run that only sleeps for longer than parkAfter leaves memory until wakeEarly before its time.
	parkAfter = 5 * time.Second
	wakeEarly = 3 * time.Second
	// Tickets travel during a commit of up to smallCommit bytes. A claim is a job, so it is still
	// answered only afterwards; but it holds a worker's slot meanwhile.
	smallCommit = 64 << 10
)

// commit stores what the turn has gathered, then runs its effects.
func (a *actor) commit() error {
	if a.o.ctx.Err() != nil {
		return errLeaving // a read may have been cut short
	}
	owner, early := a.prepare(), false
	if a.thread.Gathered() > 0 || owner != a.fence.GetOwner() {
		next := &recordpb.Fence{Owner: owner, Epoch: a.fence.GetEpoch(), Write: a.thread.NewID()}
		if was := a.fence.GetOwner(); owner != was {
			next.Epoch++
			if was != "" {
				a.thread.Add(records.Delete(records.ActiveTable, records.Key(a.address.ActiveKey(was))))
			}
			if owner != "" {
				a.thread.Add(records.Insert(records.ActiveTable, a.address.ActiveKey(owner), nil))
			}
		}
		guard := &pb.Guard{Table: a.thread.Table(), Key: []byte(records.FenceKey), Expect: a.fenceRecord}
		if a.info != nil || !a.replaced {
			guard.Next = records.Encode(next)
		}
		size, began := a.thread.Gathered(), time.Now()
		if early = size <= smallCommit && owner == a.o.lease.ID && a.o.stalled.Load() == 0; early {
			a.publishIssued()
		}
		if err := a.persist(guard, a.thread.Take()); err != nil {
			return err
		}
		metrics.CommitSeconds.Observe(time.Since(began).Seconds())
		a.metrics.StoredBytes.Add(float64(size))
		if was := a.fence.GetOwner(); was != "" && was != unowned && was != a.o.lease.ID {
			metrics.Takeovers.Inc()
		}
		a.fence, a.fenceRecord = next, guard.GetNext()
	} else if err := a.confirm(); err != nil {
		return err
	}
	a.crash = nil
	if a.runEffects(nil); !early {
		a.publishIssued()
	}
	a.openIssued()
	return nil
}

// confirm does for a turn with no writes what the guard does for a commit: unless the thread is
// surely this coordinator's, another may have changed it between the turn's reads.
func (a *actor) confirm() error {
	if len(a.effects)+len(a.issued) == 0 || a.fence.GetOwner() == a.o.lease.ID && a.o.lease.Valid() {
		return nil
	}
	read, err := a.thread.Get(a.o.ctx, records.FenceKey)
	if err == nil && !bytes.Equal(records.Guard("", "", read, nil).GetExpect(), a.fenceRecord) {
		return records.ErrRefused
	}
	return err
}

// prepare gathers the records that have changed, and says who should own the thread now.
func (a *actor) prepare() (owner string) {
	var handover *recordpb.Handover
	wakeAt := int64(0)
	r := a.run
	switch {
	case r == nil || r.edit != nil:
		wakeAt = earliest(a.expiresAt(), a.info.GetPruneAt())
	case a.o.leaving.Load():
		owner, handover = unowned, &recordpb.Handover{Claimed: r.claimed()}
	case a.canPark():
		r.report()
		handover, wakeAt = &recordpb.Handover{}, earliest(r.wakesAt()-int64(wakeEarly), a.info.GetPruneAt())
	default:
		owner = a.o.lease.ID
	}
	if r != nil {
		r.flush()
	}
	if a.info != nil && (a.infoChanged || wakeAt != a.info.GetWakeAt() || handover != a.info.GetHandover() && !proto.Equal(handover, a.info.GetHandover())) {
		a.info.WakeAt, a.info.Handover = wakeAt, handover
		a.thread.SaveInfo(a.stored, a.info)
		a.stored, a.infoChanged = proto.CloneOf(a.info), false
	}
	return owner
}

// earliest returns the earlier of two times, where 0 means never.
func earliest(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (a *actor) canPark() bool {
	r := a.run
	return r.engaged == 0 && len(r.sleepers) > 0 && time.Until(time.Unix(0, r.wakesAt())) > parkAfter && !a.watched()
}

// persist repeats a commit until the store takes or refuses it. Nothing moves ahead of it.
func (a *actor) persist(guard *pb.Guard, mutations []*pb.Mutation) error {
	maybeApplied, ticketsSpent, urgent := false, false, a.replaced && a.info == nil
	for tries := 0; ; tries++ {
		err := a.o.DB.Commit(a.o.ctx, a.address.Shard(), &pb.Commit{Guard: guard, Mutations: mutations, Urgent: urgent})
		if err == nil || errors.Is(err, records.ErrRefused) {
			return err
		}
		full := fault.Is(err, fault.StoreFull)
		switch {
		case !full && !fault.Is(err, fault.Unavailable):
			return fault.New(fault.Internal, "the store failed a commit: %v", err)
		case full && !urgent && a.o.urged(a.address):
			urgent, tries = true, tries-1
			continue
		case full && !maybeApplied && a.fence.GetOwner() == "":
			return err // nothing is under way, so the caller can simply be refused
		}
		maybeApplied = maybeApplied || !full
		if a.o.trouble.Store(fault.Of(err)); tries == 0 {
			a.o.stalled.Add(1)
			defer a.o.stalled.Add(-1)
		}
		if a.refuseClaims(err) && !ticketsSpent && a.run != nil {
			ticketsSpent = true
			a.run.republish(true)
		}
		if tries == 3 {
			a.announceStall(err)
		}
		if !rpc.Sleep(a.o.ctx, min(time.Duration(tries+1)*storeRetry/4, 5*storeRetry)) {
			return errLeaving
		}
	}
}

// refuseClaims frees the workers' slots that wait behind a stalled commit, and reports whether any did.
func (a *actor) refuseClaims(cause error) bool {
	a.backlog = append(a.backlog, a.box.Take()...)
	waiting := len(a.backlog)
	a.backlog = slices.DeleteFunc(a.backlog, func(j job) bool {
		if j.claims {
			j.drop(cause)
		}
		return j.claims
	})
	return len(a.backlog) < waiting
}

// touch returns the thread's record for changing, creating the thread if need be.
func (a *actor) touch(threadID string) *pb.Thread {
	now := timestamppb.Now()
	if a.info == nil {
		a.info = &recordpb.Thread{Info: &pb.Thread{Id: threadID, Status: pb.ThreadStatus_THREAD_STATUS_IDLE, CreatedAt: now}}
	}
	a.info.Info.UpdatedAt, a.infoChanged = now, true
	return a.info.GetInfo()
}

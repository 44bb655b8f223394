package thread

import (
	"bytes"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// A fence's owner is a coordinator's id, or one of these.
const (
	// nobody is the owner of a thread that needs none.
	nobody = ""
	// anybody is the owner of a thread that has been handed over and not yet taken.
	anybody = "-"
)

// A run that only sleeps for longer than parkAfter leaves memory until wakeEarly before its time.
const (
	parkAfter = 5 * time.Second
	wakeEarly = 3 * time.Second
)

// fence is the thread's fence as it was last read or written. Each commit replaces it, and is refused unless it finds
// this one.
type fence struct {
	// stored is nil if the thread has no fence. record is nil too if the fence is damaged, which guards just as well.
	stored []byte
	record *recordpb.Fence
}

func (f fence) exists() bool { return f.stored != nil }

func (f fence) owner() string { return f.record.GetOwner() }

func (f fence) heldBy(coordinatorID string) bool { return f.owner() == coordinatorID }

// namesAnother reports whether the fence names a coordinator, and not this one.
func (f fence) namesAnother(ownID string) bool {
	return f.owner() != nobody && f.owner() != anybody && f.owner() != ownID
}

// readFence returns [Moved] if the thread is a live coordinator's.
func (s *State) readFence() error {
	ctx := s.services.Ctx
	read, err := s.table.Get(ctx, records.FenceKey)
	if err != nil || len(read) == 0 {
		return err
	}
	s.fence.stored = read[0].GetValue()
	s.fence.record, _ = records.Decode[recordpb.Fence](read[0])
	s.table.Saw(s.fence.record.GetWrite())
	if !s.fence.namesAnother(s.services.Lease.ID) {
		return nil
	}
	peer, err := s.services.Lease.Find(ctx, s.fence.owner())
	if peer != nil {
		return &Moved{Peer: peer}
	}
	if fault.Is(err, fault.CorruptRecord) {
		return nil
	}
	return err
}

// ownership is who has a thread after a commit.
type ownership struct {
	owner string
	// wakeAt is when a thread with no owner next needs one, in Unix nanoseconds, or 0.
	wakeAt int64
	// handover is nil unless the thread is let go in the middle of a run.
	handover *recordpb.Handover
}

// nextOwner keeps the thread here only while it has a run, or a reader waits for one that is delayed or held.
func (s *State) nextOwner(leaving bool) ownership {
	if s.replaced && s.draft.Record().GetActiveRun() != "" {
		// An imported run is taken up when the sweeper loads its thread.
		return ownership{owner: nobody, wakeAt: s.now().UnixNano(), handover: s.draft.Record().GetHandover()}
	}
	isAwaited := !leaving && s.hasRuns() && s.readers.Any()
	if s.run == nil && !isAwaited {
		return ownership{owner: nobody, wakeAt: s.retentionDueAt()}
	}
	if leaving {
		return ownership{owner: anybody, handover: &recordpb.Handover{Claimed: s.run.Started()}}
	}
	return ownership{owner: s.services.Lease.ID}
}

// canPark reports whether the thread's run can leave memory: it only sleeps, for long, and nobody follows it.
func (s *State) canPark() bool {
	if s.run == nil {
		return false
	}
	until := s.run.SleepsUntil()
	return !until.IsZero() && until.Sub(s.now()) > parkAfter && !s.readers.Any()
}

// park stores why the run waits, and has the sweeper load the thread again just before it wakes.
func (s *State) park() (owner string) {
	wakeAt := s.run.SleepsUntil().Add(-wakeEarly).UnixNano()
	s.step(machine.Park{})
	s.collect()
	s.draft.SaveRecord(records.Earliest(wakeAt, s.draft.Record().GetPruneAt()), &recordpb.Handover{})
	return nobody
}

// listUnder moves the thread's entry in the list of active ones to its next owner.
func (s *State) listUnder(owner string) {
	was := s.fence.owner()
	if owner == was {
		return
	}
	if was != nobody {
		s.table.Add(records.Delete(records.ActiveTable, records.Key(s.address.ActiveKey(was))))
	}
	if owner != nobody {
		s.table.Add(records.Insert(records.ActiveTable, s.address.ActiveKey(owner), nil))
	}
}

// nextFence makes the fence for a commit, whose own id is write.
func (s *State) nextFence(owner string, write uint64) fence {
	next := &recordpb.Fence{Owner: owner, Epoch: s.fence.record.GetEpoch(), Write: write}
	if owner != s.fence.owner() {
		next.Epoch++
	}
	if s.deleted() {
		return fence{record: next}
	}
	return fence{stored: records.Encode(next), record: next}
}

// deleted reports whether the commit is to leave nothing of the thread, not even its fence.
func (s *State) deleted() bool { return s.replaced && s.draft.Record() == nil }

// confirm does for a cycle with no writes what the guard does for a commit: unless the thread is surely this
// coordinator's, another may have changed it between the cycle's reads.
func (s *State) confirm() error {
	held := s.services.Lease
	if !s.outbox.hasNews() || s.fence.heldBy(held.ID) && held.Valid() {
		return nil
	}
	read, err := s.table.Get(s.services.Ctx, records.FenceKey)
	if err != nil {
		return err
	}
	var stored []byte
	if len(read) > 0 {
		stored = read[0].GetValue()
	}
	if !bytes.Equal(stored, s.fence.stored) {
		return records.ErrRefused
	}
	return nil
}

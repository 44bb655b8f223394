package thread

import (
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/readers"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// State is a thread in memory, including the writes that are not committed yet. It is for the thread's goroutine.
type State struct {
	services *Services
	address  records.Address
	table    *records.Thread
	draft    *draft.Thread
	fence    fence
	// damage is why the thread cannot run.
	damage error
	// crash is why the runs that start in this cycle must fail.
	crash error

	// At most one of run and edit is set. That is the thread's machine.
	run  *activeRun
	edit *activeEdit
	// queued holds the runs that wait for the thread, oldest first.
	queued  []queuedRun
	readers readers.Set

	// These are as the machine's latest effects had them.
	demand    fleet.Demand
	heldBytes int64
	wakeAt    time.Time
	// usesPermits says that the desk may have some of the thread's.
	usesPermits bool

	outbox outbox
	// replaced says that the thread was deleted or imported, so this state is of no use after the commit.
	replaced bool
	// undone says that a request was refused after it had made changes. The cycle is thrown away, and the thread is
	// loaded again as it was.
	undone bool
}

// load reads the thread unless it is in memory, and takes its run over unless a live coordinator has it.
func (t *Thread) load() error {
	services := t.services
	if services.Ctx.Err() != nil {
		return fault.Leaving()
	}
	if t.state != nil {
		return nil
	}
	if services.Status.Leaving.Load() {
		return fault.Leaving()
	}
	s := &State{services: services, address: t.address, table: services.DB.Thread(t.address), crash: t.crash}
	// The fence is read first, so that a commit is refused if anything that is read later has changed.
	if err := s.readFence(); err != nil {
		return err
	}
	if err := s.read(); err != nil {
		return err
	}
	// Until now a failed read was the caller's to hear of, since nothing was under way.
	s.table.Repeat = patiently
	t.state = s
	if s.draft.Record().GetActiveRun() != "" {
		s.takeOver()
	}
	return nil
}

// read reads the thread's record, its newest checkpoint and its queue.
func (s *State) read() error {
	ctx := s.services.Ctx
	var record *recordpb.Thread
	var head *recordpb.Checkpoint
	if s.fence.exists() {
		pages, err := s.services.DB.Read(ctx,
			s.table.Query(records.Key(records.ThreadKey), 1, records.Ascending),
			s.table.Query(records.Prefix(records.Checkpoints), 1, records.Descending),
			s.table.Query(records.Prefix(records.RunQueue), 1, records.Ascending))
		if err != nil {
			return err
		}
		record, s.damage = records.First[recordpb.Thread](pages[0].GetEntries(), nil)
		if s.damage == nil {
			head, s.damage = records.First[recordpb.Checkpoint](pages[1].GetEntries(), nil)
			if len(pages[2].GetEntries()) > 0 {
				err = s.readQueue()
			}
		}
		if err != nil {
			return err
		}
	}
	s.draft = draft.New(ctx, &s.services.Drafts, s.table, record, head)
	s.draft.SetTime(s.now())
	return nil
}

// worthKeeping reports whether the thread has work in hand that this state is good for.
func (s *State) worthKeeping() bool {
	editing := s.edit != nil && !s.services.Status.Leaving.Load()
	return !s.replaced && (editing || s.fence.heldBy(s.services.Lease.ID))
}

// close lets go of all that the state holds, and tells whoever waits on it to look again.
func (s *State) close(reason error) {
	if m := s.machine(); m != nil {
		for _, handle := range m.Abandon() {
			redirect(handle, reason)
		}
	}
	if s.edit != nil {
		s.edit.reply(nil, reason)
	}
	if s.usesPermits {
		s.services.Permits.Abandon(s.address)
	}
	s.outbox.fail(reason)
	s.readers.CutOffAll()
	s.count(machine.Effects{})
}

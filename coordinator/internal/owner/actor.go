package owner

import (
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// actor is the one writer of a thread in this process.
type actor struct {
	o       *Owner
	address records.Address
	box     *mailbox.Box[job]
	metrics *metrics.Namespace
	// backlog holds jobs that were taken from the box and have not run.
	backlog []job
	// crash is a fault of our own, for which the active run is failed instead of being tried again.
	crash   error
	alarm   *time.Timer
	alarmAt time.Time
	// memory is nil between turns unless the thread is held.
	*memory
}

// memory is what an actor knows of its thread, including writes that are not committed yet.
type memory struct {
	thread      *records.Thread
	fence       *recordpb.Fence
	fenceRecord []byte
	// info is nil if the thread does not exist. stored is what the store has.
	info, stored *recordpb.Thread
	infoChanged  bool
	// head is the newest top-level checkpoint.
	head *recordpb.Checkpoint
	// damage is why the thread cannot run.
	damage error

	run   *run
	queue []queuedRun
	// postponed jobs wait for a state update that needs a worker.
	postponed   []job
	subscribers map[string][]*subscriber
	// listeners are all subscribers, including those of a run whose end is not committed yet.
	listeners []*subscriber
	timers    timers
	// effects run after the next commit, with nil; or with the reason why there will be none.
	effects []func(error)
	// issued holds the tasks whose tickets go out with the next commit.
	issued []*task
	// replaced says that the thread was deleted or imported, so this memory is of no further use.
	replaced bool
	// undone says that a job has asked for the turn to be thrown away.
	undone bool
}

func (a *actor) after(effect func(error)) { a.effects = append(a.effects, effect) }

// afterCommit is after for an effect that a failed commit makes pointless.
func (a *actor) afterCommit(effect func()) {
	a.after(func(err error) {
		if err == nil {
			effect()
		}
	})
}

func (a *actor) loop() {
	defer a.setAlarm(time.Time{})
	for {
		takenAt := time.Now()
		if a.backlog == nil {
			a.backlog = a.box.Take()
		} else {
			a.backlog = append(a.backlog, a.box.Take()...)
		}
		again := false
		if err := a.turn(takenAt); err != nil {
			again = a.abandon(err)
		} else if !a.holding() {
			a.unload(errAgain)
		}
		switch {
		case again || len(a.backlog) > 0:
			continue
		case a.memory == nil:
			if a.o.retire(a) {
				return
			}
			continue
		}
		a.setAlarm(a.timers.next())
		<-a.box.Ready() // an owner that stops gives every actor a job
	}
}

// setAlarm has the actor woken at a time, unless that is zero.
func (a *actor) setAlarm(at time.Time) {
	if at.Equal(a.alarmAt) {
		return
	}
	if a.alarmAt = at; a.alarm != nil {
		a.alarm.Stop()
	}
	if !at.IsZero() {
		rang := func() { a.setAlarm(time.Time{}) }
		a.alarm = time.AfterFunc(time.Until(at), func() { a.box.Put(job{run: func(*actor) { rang() }, drop: func(error) { rang() }}) })
	}
}

// holding reports whether the actor has work in hand that its memory is good for.
func (a *actor) holding() bool {
	editing := a.run != nil && a.run.edit != nil && !a.o.leaving.Load()
	return !a.replaced && (editing || a.fence.GetOwner() == a.o.lease.ID)
}

// turn handles what was ready at takenAt, and commits it.
func (a *actor) turn(takenAt time.Time) (err error) {
	var current job
	defer func() {
		if p := recover(); p != nil {
			a.o.Log.Error("a thread's actor panicked", "thread", a.address.Key, "panic", p, "trace", string(debug.Stack()))
			if err = fault.New(fault.Internal, "the coordinator failed on this thread: %v", p); current.drop != nil {
				current.drop(err)
			}
		}
	}()
	if a.o.ctx.Err() != nil || a.memory == nil && a.o.leaving.Load() {
		return errLeaving
	}
	if a.memory == nil {
		if err := a.load(); err != nil {
			return err
		}
	}
	if a.crash == nil {
		a.prune()
	}
	for len(a.backlog) > 0 && a.thread.Gathered() < rpc.BatchBytes && !a.replaced {
		current, a.backlog[0], a.backlog = a.backlog[0], job{}, a.backlog[1:]
		if current.run(a); a.undone {
			return errAgain
		}
	}
	current = job{}
	// Jobs come first: one of them may be the sign of life that a timer is waiting for.
	if len(a.backlog) == 0 {
		a.backlog = nil
		a.timers.fire(takenAt)
	}
	a.settle()
	return a.commit()
}

// settle moves runs on as far as they go without anything from outside.
func (a *actor) settle() {
	for {
		switch r := a.run; {
		case r == nil && len(a.queue) > 0:
			a.startQueued()
		case r == nil:
			return
		case len(r.stirred) > 0:
			f := r.stirred[0]
			r.stirred = r.stirred[1:]
			f.advance()
		default:
			r.dispatch()
			return
		}
	}
}

// abandon gives up on the turn, and reports whether to load the thread again.
func (a *actor) abandon(err error) (again bool) {
	refused := errors.Is(err, records.ErrRefused)
	held := a.memory != nil && a.fence.GetOwner() == a.o.lease.ID
	switch {
	case refused || errors.Is(err, errAgain):
		if held && refused {
			a.o.Log.Warn("a write to a thread was refused: it has a new owner, or the store lost writes", "thread", a.info.GetInfo().GetId())
		}
		a.unload(errAgain)
		return held
	case a.o.ctx.Err() != nil:
		err = errLeaving
	case a.memory != nil && a.crash == nil && fault.Is(err, fault.Internal):
		a.crash, again = err, true
	}
	a.unload(err)
	for _, j := range a.backlog {
		if j.drop != nil {
			j.drop(err)
		}
	}
	a.backlog = nil
	return again
}

// unload forgets the thread, and tells whoever depends on this actor to look again.
func (a *actor) unload(reason error) {
	if a.memory == nil {
		return
	}
	if a.run != nil {
		a.run.forget(reason)
	}
	a.runEffects(reason)
	for _, subscribers := range a.subscribers {
		for _, s := range subscribers {
			s.cutOff()
		}
	}
	a.backlog, a.memory = slices.Concat(a.postponed, a.backlog), nil
}

func (a *actor) runEffects(err error) {
	effects := a.effects
	a.effects = nil
	for _, effect := range effects {
		effect(err)
	}
}

// load reads the thread, and takes its run over unless a live coordinator has it.
func (a *actor) load() error {
	ctx := a.o.ctx
	m := &memory{thread: a.o.DB.Thread(a.address), subscribers: map[string][]*subscriber{}}
	// The fence is read first, so that a commit is refused if anything read later has changed.
	read, err := m.thread.Get(ctx, records.FenceKey)
	if err != nil {
		return err
	}
	if len(read) > 0 {
		m.fenceRecord = read[0].GetValue()
		m.fence, _ = records.Decode[recordpb.Fence](read[0]) // a damaged one guards just as well
		m.thread.Saw(m.fence.GetWrite())
		if owner := m.fence.GetOwner(); owner != "" && owner != unowned && owner != a.o.lease.ID {
			if peer, err := a.o.lease.Find(ctx, owner); peer != nil {
				return &Moved{peer}
			} else if err != nil && !fault.Is(err, fault.CorruptRecord) {
				return err
			}
		}
		if err := m.readThread(a.o); err != nil {
			return err
		}
	}
	a.memory = m
	m.thread.Retry = a.waitForStore
	if a.info.GetActiveRun() != "" {
		a.restoreRun()
	}
	return nil
}

func (m *memory) readThread(o *Owner) error {
	outcomes, err := o.DB.Read(o.ctx,
		m.thread.Query(records.Key(records.ThreadKey), 1, false),
		m.thread.Query(records.Prefix(records.Checkpoints), 1, true),
		m.thread.Query(records.Prefix(records.RunQueue), 1, false))
	if err != nil {
		return err
	}
	if m.stored, m.damage = records.Decode[recordpb.Thread](first(outcomes[0])); m.damage != nil {
		return nil
	}
	m.info = proto.CloneOf(m.stored)
	m.head, m.damage = records.Decode[recordpb.Checkpoint](first(outcomes[1]))
	if first(outcomes[2]) == nil {
		return nil
	}
	entries, err := m.thread.Scan(o.ctx, records.Prefix(records.RunQueue))
	for _, entry := range entries {
		link, _ := records.Decode[pb.Run](entry) // a damaged one finds no run, and is skipped
		m.queue = append(m.queue, queuedRun{string(entry.GetKey()), link.GetId()})
	}
	return err
}

func first(outcome *pb.Outcome) *pb.Entry {
	if entries := outcome.GetEntries(); len(entries) > 0 {
		return entries[0]
	}
	return nil
}

const storeRetry = 100 * time.Millisecond

// waitForStore says whether to repeat a read. One that gives up ends the turn, so that no outage
// is ever recorded as a run's failure.
func (a *actor) waitForStore(err error) bool {
	return fault.Is(err, fault.Unavailable) && rpc.Sleep(a.o.ctx, storeRetry)
}

// patiently repeats a read of another table while the store is away.
func patiently[T any](a *actor, read func() (T, error)) (T, error) {
	for {
		if value, err := read(); err == nil || !a.waitForStore(err) {
			return value, err
		}
	}
}

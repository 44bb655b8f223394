package permits

import (
	"container/heap"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ledger is what the arbiter knows: the permits that are held and wanted, and the recent starts. It reads no clock and
// sends nothing. turns.go decides who is next.
//
// It cannot tell who owns a thread. Two coordinators may report the same task, in either order, and the later one may
// be about to lose the thread. So each has an entry of its own, and none can end an entry that another still stands by.
type ledger struct {
	// limitOf gives nil for a limit that does not exist.
	limitOf      func(namespace, name string) *pb.Limit
	slotsOf      func(namespace, pool string) int
	newID        func() uint64
	abandonedFor time.Duration

	// entries is by the permits' ids, with one for each owner. held has those of them that do not wait.
	entries  map[string][]*entry
	held     map[*entry]bool
	counters map[subject]*counter
	lanes    map[string]*lane
	starts   ordered[start]
	// turns counts up, to put things in order.
	turns uint64

	// writes must be stored before grants, which is by owner, may be sent.
	writes []*pb.Mutation
	grants map[string][]*pb.Permit
}

// entry is one permit.
type entry struct {
	permit *pb.Permit
	owner  string
	gates  []gate
	// lane is nil once the permit is held. Until then, turn is when it was asked for and index its place there.
	lane  *lane
	turn  uint64
	index int
	// hasStarted says that its start has been counted, and isCalling that its calls have.
	hasStarted, isCalling bool
	// unlisted says that its owner has opened a new stream, and has not named it there yet.
	unlisted bool
	// isTakenOver says that another owner has reported the task running, since this one last reported it.
	isTakenOver bool
	// endsAt is zero unless its owner has gone, or has let go of it.
	endsAt time.Time
}

// start counts against a rate until a time.
type start struct {
	counter *counter
	until   int64
}

func (l *ledger) open() {
	l.entries = map[string][]*entry{}
	l.held = map[*entry]bool{}
	l.counters = map[subject]*counter{}
	l.lanes = map[string]*lane{}
	l.starts.before = func(a, b start) bool { return a.until < b.until }
	l.grants = map[string][]*pb.Permit{}
}

// restore takes what an earlier arbiter has stored. It cannot know which tasks have started since, so each counts as
// one that is about to.
func (l *ledger) restore(held []*recordpb.HeldPermit, starts []*recordpb.Start) {
	for _, record := range held {
		l.hold(l.add(record.GetOwner(), record.GetPermit()))
	}
	for _, record := range starts {
		s := subject{record.GetNamespace(), record.GetLimit(), record.Key != nil, record.GetKey()}
		l.countStart(l.counterOf(s), record.GetUntil())
	}
	l.writes = nil
}

func (l *ledger) nextTurn() uint64 {
	l.turns++
	return l.turns
}

func (l *ledger) counterOf(s subject) *counter {
	c := l.counters[s]
	if c == nil {
		c = &counter{subject: s, turn: l.nextTurn()}
		l.counters[s] = c
		l.define(c)
	}
	return c
}

// define brings a counter up to date with its limit, and with the slots of that one's pool.
func (l *ledger) define(c *counter) {
	limit := l.limitOf(c.namespace, c.limit)
	c.allowance = limit.GetPerKey()
	c.slotsAllow = 0
	if c.perKey {
		return
	}
	c.allowance = limit.GetTotal()
	if limit.GetPool() != "" && c.allowance.GetConcurrency() == 0 {
		c.slotsAllow = allowedBySlots(l.slotsOf(c.namespace, limit.GetPool()))
	}
}

func (l *ledger) forgetIfEmpty(c *counter) {
	if c.isEmpty() {
		delete(l.counters, c.subject)
	}
}

// find gives nil if the owner has no such permit.
func (l *ledger) find(id, owner string) *entry {
	for _, e := range l.entries[id] {
		if e.owner == owner {
			return e
		}
	}
	return nil
}

// apply takes a change that an owner has reported.
func (l *ledger) apply(now time.Time, owner string, change *pb.Permit) {
	e := l.find(change.GetId(), owner)
	isSame := e != nil && e.permit.GetSerial() == change.GetSerial()
	phase := change.GetPhase()
	if phase == ended || phase == abandoned {
		if isSame && phase == abandoned && e.lane == nil {
			e.unlisted = false
			l.release(now, e)
		} else if isSame {
			l.end(now, e)
		}
		return
	}

	if !isSame {
		// A permit that is new and has started is for a task whose worker has attached.
		countedAlready := phase == started &&
			slices.ContainsFunc(l.entries[change.GetId()], func(earlier *entry) bool { return earlier.hasStarted })
		if e != nil {
			l.end(now, e)
		}
		e = l.add(owner, change)
		e.hasStarted = countedAlready
		l.enqueue(e)
	}
	e.unlisted = false
	e.isTakenOver = false
	e.endsAt = time.Time{}
	switch {
	case phase == wanted && e.lane == nil:
		l.noteGrant(e) // the first was lost with a stream
	case phase != wanted && e.lane != nil:
		l.dequeue(e)
		l.hold(e)
	}
	if phase == started {
		l.begin(now, e)
		l.count(e, -1)
		e.isCalling = change.GetCalling()
		l.count(e, +1)
		l.takeOver(now, e)
	}
}

// takeOver has a running task count under one entry, from the moment when its other owners have let go of it.
func (l *ledger) takeOver(now time.Time, running *entry) {
	for _, e := range slices.Clone(l.entries[running.permit.GetId()]) {
		e.isTakenOver = e != running
		if e.isTakenOver && !e.endsAt.IsZero() {
			l.end(now, e)
		}
	}
}

func (l *ledger) add(owner string, permit *pb.Permit) *entry {
	e := &entry{permit: permit, owner: owner}
	for _, use := range permit.GetUses() {
		total := subject{namespace: permit.GetNamespace(), limit: use.GetLimit()}
		own := subject{namespace: permit.GetNamespace(), limit: use.GetLimit(), perKey: true, key: use.GetKey()}
		e.gates = append(
			e.gates,
			gate{l.counterOf(total), use.GetBorrowed()},
			gate{l.counterOf(own), use.GetBorrowed()},
		)
	}
	l.entries[permit.GetId()] = append(l.entries[permit.GetId()], e)
	return e
}

// count adds a held permit to its counters, or takes it out of them.
func (l *ledger) count(e *entry, direction int) {
	for _, g := range e.gates {
		g.held += direction
		if g.isBorrowed {
			g.borrowed += direction
		} else if e.isCalling {
			g.calling += direction
		}
		if !e.hasStarted {
			g.unstarted += direction
		}
	}
}

func (l *ledger) hold(e *entry) {
	l.held[e] = true
	l.count(e, +1)
	l.passTurn(e)
	record := records.Encode(&recordpb.HeldPermit{Permit: e.permit, Owner: e.owner})
	l.writes = append(l.writes, records.Put(records.PermitTable, e.key(), record))
}

func (e *entry) key() string { return records.HeldPermitKey(e.permit.GetId(), e.owner) }

func (l *ledger) passTurn(e *entry) {
	for _, g := range e.gates {
		g.turn = l.nextTurn()
	}
}

func (l *ledger) noteGrant(e *entry) {
	l.grants[e.owner] = append(l.grants[e.owner], &pb.Permit{Id: e.permit.GetId(), Serial: e.permit.GetSerial()})
}

// begin counts a task's start against each of its rates, once. The start was no later than now.
func (l *ledger) begin(now time.Time, e *entry) {
	if e.hasStarted {
		return
	}
	l.count(e, -1)
	e.hasStarted = true
	l.count(e, +1)
	for _, g := range e.gates {
		if g.allowance.GetRate() == 0 {
			continue
		}
		record := &recordpb.Start{
			Namespace: g.namespace, Limit: g.limit, Until: records.Later(now, g.allowance.GetPer().AsDuration()),
		}
		if g.perKey {
			record.Key = new(g.key)
		}
		l.countStart(g.counter, record.GetUntil())
		key := records.StartKey(record.GetUntil(), l.newID())
		l.writes = append(l.writes, records.Insert(records.PermitTable, key, records.Encode(record)))
	}
}

func (l *ledger) countStart(c *counter, until int64) {
	c.starts++
	heap.Push(&l.starts, start{counter: c, until: until})
}

// end forgets a permit. One that was held counts as a start, since its owner may not have lived to report that.
func (l *ledger) end(now time.Time, e *entry) {
	id := e.permit.GetId()
	if e.lane != nil {
		l.dequeue(e)
	} else {
		l.begin(now, e)
		l.count(e, -1)
		l.passTurn(e)
		delete(l.held, e)
		l.writes = append(l.writes, records.Delete(records.PermitTable, records.Key(e.key())))
	}
	l.entries[id] = slices.DeleteFunc(l.entries[id], func(other *entry) bool { return other == e })
	if len(l.entries[id]) == 0 {
		delete(l.entries, id)
	}
	for _, g := range e.gates {
		l.forgetIfEmpty(g.counter)
	}
}

// release is for a held permit whose owner has gone, or has let go of it. The task's next owner gets the time to find
// out whether it is still running.
func (l *ledger) release(now time.Time, e *entry) {
	if e.isTakenOver {
		l.end(now, e)
		return
	}
	if e.endsAt.IsZero() {
		e.endsAt = now.Add(l.abandonedFor)
	}
	// Its owner may be one whose takeover has failed, and which was only heard last.
	for _, other := range l.entries[e.permit.GetId()] {
		other.isTakenOver = false
	}
}

// expectList is for an owner whose stream has closed, or which has opened a new one.
func (l *ledger) expectList(now time.Time, owner string) {
	for id := range l.entries {
		e := l.find(id, owner)
		if e != nil && e.lane != nil {
			l.end(now, e)
		} else if e != nil {
			e.unlisted = true
		}
	}
	delete(l.grants, owner)
}

// endUnlisted is for an owner that has listed all its permits.
func (l *ledger) endUnlisted(now time.Time, owner string) {
	for e := range l.held {
		if e.owner == owner && e.unlisted {
			l.end(now, e)
		}
	}
}

// review takes in changes of the limits and the workers, and ends the permits of owners that have been gone for long.
func (l *ledger) review(now time.Time, isAlive func(owner string) bool) {
	for _, c := range l.counters {
		l.define(c)
	}
	for e := range l.held {
		if !e.endsAt.IsZero() && !e.endsAt.After(now) {
			l.end(now, e)
		} else if !isAlive(e.owner) {
			l.release(now, e)
		}
	}
}

// tasksUnder counts a task once, though its last owner's entry may still take up room beside its next owner's.
func (l *ledger) tasksUnder(namespace, limit string) (running, waiting uint64) {
	c := l.counters[subject{namespace: namespace, limit: limit}]
	if c == nil {
		return 0, 0
	}
	for e := range l.held {
		if !e.isTakenOver && slices.Contains(e.gates, gate{counter: c}) {
			running++
		}
	}
	return running, uint64(c.waiting)
}

// forgetStarts lets go of those that no longer count.
func (l *ledger) forgetStarts(now time.Time) {
	if next := l.nextExpiry(); next == 0 || next > now.UnixNano() {
		return
	}
	for l.starts.Len() > 0 && l.starts.items[0].until <= now.UnixNano() {
		oldest := heap.Pop(&l.starts).(start)
		oldest.counter.starts--
		l.forgetIfEmpty(oldest.counter)
	}
	expired := records.Below(records.Starts, uint64(now.UnixNano())+1)
	l.writes = append(l.writes, records.Delete(records.PermitTable, expired))
}

// nextExpiry is when the next start ceases to count, in Unix nanoseconds, or 0.
func (l *ledger) nextExpiry() int64 {
	if l.starts.Len() == 0 {
		return 0
	}
	return l.starts.items[0].until
}

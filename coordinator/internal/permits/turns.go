package permits

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
)

// Of the permits that all their limits have room for, the next to be granted is the one with the highest priority.
// Among equals it is one of the key that has the fewest tasks running, then of the key that has waited longest for its
// turn, and then the oldest.

// lane holds the wanted permits that meet the same gates, so that one look decides for them all.
type lane struct {
	name    string
	gates   []gate
	waiting ordered[*entry]
	// share counts the tasks of the lane's key.
	share *counter
}

func laneName(e *entry) string {
	var name strings.Builder
	fmt.Fprintf(&name, "%s %q", e.permit.GetNamespace(), e.permit.GetPool())
	for _, use := range e.permit.GetUses() {
		fmt.Fprintf(&name, " %s %q %t", use.GetLimit(), use.GetKey(), use.GetBorrowed())
	}
	return name.String()
}

func newLane(name string, gates []gate) *lane {
	made := &lane{name: name, gates: gates, share: &counter{}}
	if keyed := slices.IndexFunc(gates, func(g gate) bool { return g.key != "" }); keyed >= 0 {
		made.share = gates[keyed].counter
	} else if len(gates) > 0 {
		made.share = gates[1].counter
	}
	made.waiting.before = func(a, b *entry) bool {
		return cmp.Or(cmp.Compare(b.permit.GetPriority(), a.permit.GetPriority()), cmp.Compare(a.turn, b.turn)) < 0
	}
	made.waiting.moved = func(e *entry, index int) { e.index = index }
	return made
}

func (l *ledger) enqueue(e *entry) {
	name := laneName(e)
	if l.lanes[name] == nil {
		l.lanes[name] = newLane(name, e.gates)
	}
	e.lane = l.lanes[name]
	e.turn = l.nextTurn()
	heap.Push(&e.lane.waiting, e)
	for _, g := range e.gates {
		g.waiting++
	}
}

func (l *ledger) dequeue(e *entry) {
	heap.Remove(&e.lane.waiting, e.index)
	if e.lane.waiting.Len() == 0 {
		delete(l.lanes, e.lane.name)
	}
	e.lane = nil
	for _, g := range e.gates {
		g.waiting--
	}
}

func (l *lane) isOpen() bool {
	return l.waiting.Len() > 0 && !slices.ContainsFunc(l.gates, gate.isShut)
}

// rank is where a lane stood when it was last looked at.
type rank struct {
	lane               *lane
	priority           int32
	running            int
	keyTurn, firstTurn uint64
}

func (l *lane) rank() rank {
	first := l.waiting.items[0]
	return rank{l, first.permit.GetPriority(), l.share.running(), l.share.turn, first.turn}
}

func (a rank) isBefore(b rank) bool {
	return cmp.Or(
		cmp.Compare(b.priority, a.priority),
		cmp.Compare(a.running, b.running),
		cmp.Compare(a.keyTurn, b.keyTurn),
		cmp.Compare(a.firstTurn, b.firstTurn),
	) < 0
}

// grant gives out permits until there is room for no more, or it has given out the most.
func (l *ledger) grant(most int) (count int) {
	open := ordered[rank]{before: rank.isBefore}
	for _, candidate := range l.lanes {
		if candidate.isOpen() {
			open.items = append(open.items, candidate.rank())
		}
	}
	heap.Init(&open)
	for open.Len() > 0 && count < most {
		best := heap.Pop(&open).(rank)
		if !best.lane.isOpen() {
			continue
		}
		// A grant in another lane of the same key puts this one back.
		if best == best.lane.rank() {
			e := best.lane.waiting.items[0]
			l.dequeue(e)
			l.hold(e)
			l.noteGrant(e)
			count++
		}
		if slices.ContainsFunc(best.lane.gates, func(g gate) bool { return !g.perKey && g.isShut() }) {
			open.items = slices.DeleteFunc(open.items, func(r rank) bool { return !r.lane.isOpen() })
			heap.Init(&open)
		} else if best.lane.isOpen() {
			heap.Push(&open, best.lane.rank())
		}
	}
	return count
}

// lackingSlots counts, by pool, the wanted permits that more workers would make room for. Unlike the others, they
// count towards autoscaling.
func (l *ledger) lackingSlots() map[queues.Queue]int {
	byPool := map[queues.Queue]int{}
	promised := map[*counter]int{}
	for _, candidate := range l.lanes {
		if !slices.ContainsFunc(candidate.gates, gate.lacksSlots) {
			continue
		}
		count := candidate.waiting.Len()
		for _, g := range candidate.gates {
			count = max(0, min(count, g.room()-promised[g.counter]))
		}
		for _, g := range candidate.gates {
			promised[g.counter] += count
		}
		first := candidate.waiting.items[0].permit
		byPool[queues.Queue{Namespace: first.GetNamespace(), Pool: first.GetPool()}] += count
	}
	return byPool
}

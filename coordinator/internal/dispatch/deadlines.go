package dispatch

import (
	"container/heap"
	"time"
)

// deadline is an entry's place among the deadlines.
type deadline struct {
	// at is zero if the entry has none.
	at    time.Time
	index int
}

// deadlines is a heap of the entries that have one, earliest first.
type deadlines struct{ entries []*entry }

func (d *deadlines) set(e *entry, at time.Time) {
	d.clear(e)
	e.deadline.at = at
	heap.Push(d, e)
}

func (d *deadlines) clear(e *entry) {
	if !e.deadline.at.IsZero() {
		heap.Remove(d, e.deadline.index)
		e.deadline = deadline{}
	}
}

// next is the earliest deadline, or zero.
func (d *deadlines) next() time.Time {
	if len(d.entries) == 0 {
		return time.Time{}
	}
	return d.entries[0].deadline.at
}

// takeDue clears the earliest deadline and returns its entry. It gives nil if none is due by through.
func (d *deadlines) takeDue(through time.Time) *entry {
	if len(d.entries) == 0 || d.next().After(through) {
		return nil
	}
	e := d.entries[0]
	d.clear(e)
	return e
}

// The rest is heap.Interface.

func (d *deadlines) Len() int { return len(d.entries) }

func (d *deadlines) Less(i, j int) bool {
	return d.entries[i].deadline.at.Before(d.entries[j].deadline.at)
}

func (d *deadlines) Swap(i, j int) {
	d.entries[i], d.entries[j] = d.entries[j], d.entries[i]
	d.entries[i].deadline.index = i
	d.entries[j].deadline.index = j
}

func (d *deadlines) Push(item any) {
	e := item.(*entry)
	e.deadline.index = len(d.entries)
	d.entries = append(d.entries, e)
}

func (d *deadlines) Pop() any {
	last := len(d.entries) - 1
	e := d.entries[last]
	d.entries[last] = nil
	d.entries = d.entries[:last]
	return e
}

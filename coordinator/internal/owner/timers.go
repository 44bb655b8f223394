package owner

import (
	"container/heap"
	"time"
)

// timers are an actor's. Those that must outlive it are also in its records.
type timers []*timer

type timer struct {
	at  time.Time
	run func()
	// index is the timer's place in the heap, or -1.
	index int
}

func (ts *timers) at(when time.Time, run func()) *timer {
	t := &timer{at: when, run: run}
	heap.Push(ts, t)
	return t
}

func (ts *timers) in(d time.Duration, run func()) *timer { return ts.at(time.Now().Add(d), run) }

// cancel accepts nil, and timers that have fired.
func (ts *timers) cancel(t *timer) {
	if t != nil && t.index >= 0 {
		heap.Remove(ts, t.index)
	}
}

func (ts *timers) next() time.Time {
	if len(*ts) == 0 {
		return time.Time{}
	}
	return (*ts)[0].at
}

func (ts *timers) fire(through time.Time) {
	for len(*ts) > 0 && !ts.next().After(through) {
		heap.Pop(ts).(*timer).run()
	}
}

func (ts *timers) Len() int           { return len(*ts) }
func (ts *timers) Less(i, j int) bool { return (*ts)[i].at.Before((*ts)[j].at) }

func (ts *timers) Swap(i, j int) {
	all := *ts
	all[i], all[j] = all[j], all[i]
	all[i].index, all[j].index = i, j
}

func (ts *timers) Push(item any) {
	t := item.(*timer)
	t.index, *ts = len(*ts), append(*ts, t)
}

func (ts *timers) Pop() any {
	last := len(*ts) - 1
	t := (*ts)[last]
	t.index, (*ts)[last], *ts = -1, nil, (*ts)[:last]
	return t
}

package run

import (
	"maps"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
)

// A task that sleeps leaves its worker, and later runs from the top and repeats its calls. In a loop that would cost
// the square of their number. So a task that has made many calls sleeps in place: it keeps its execution, which takes
// no slot, and its call is answered when the time has come. Its sleep is stored all the same.
const (
	// callsWorthRepeating is how many calls a task repeats after a sleep however short that is.
	callsWorthRepeating = 16
	// waitPerCall is how long a sleep in place may be for each further call that it saves.
	waitPerCall = time.Second
)

// sleepInPlace is the work of such a sleep, whose record has ended already.
type sleepInPlace struct{ *callTask }

// sleepsInPlace reports whether a call is a sleep that its caller should wait for where it is.
func (r *Run) sleepsInPlace(caller *task, t *callTask) bool {
	left := attempt.WakeAt(t.record).Sub(r.env.Now)
	longest := time.Duration(caller.calls.asked-callsWorthRepeating) * waitPerCall
	return t.call.GetSleep() != nil && left > 0 && left <= longest
}

func (r *Run) startSleepInPlace(caller *task, requestID uint64, t *callTask) {
	r.openCall(caller, t.id)
	caller.calls.await(t.id, requestID)
	// The caller would have had a new execution after any other sleep.
	r.dispatcher.RestartTimeout(caller.id, attempt.WakeAt(t.record))
	r.schedule(sleepInPlace{t})
}

// start follows the sleep.
func (w sleepInPlace) start(r *Run) {
	delete(r.active, w.id)
	w.reportEnd(r)
}

func (w sleepInPlace) stop(*Run) {}

// endSleepsInPlace tells a caller to leave its worker after all, so that a question does not wait for its sleeps.
func (r *Run) endSleepsInPlace(caller *task) {
	for _, id := range slices.Sorted(maps.Keys(caller.calls.open)) {
		if w, isSleep := r.active[id].(sleepInPlace); isSleep {
			r.dispatcher.Remove(id, nil)
			w.start(r)
		}
	}
}

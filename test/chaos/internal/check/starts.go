package check

import (
	"fmt"
	"slices"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/chaos/internal/faults"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
)

// aftermath is how long a worker may take to notice that its fault is over.
const aftermath = time.Second

type taskKey struct{ thread, task string }

// frameKey names a graph or a subgraph within a thread.
type frameKey struct{ thread, ns string }

// history is what was known before some start.
type history struct {
	handouts map[taskKey]time.Time
	starts   map[taskKey][]ledger.Execution
	// furthest is the highest superstep that has begun.
	furthest map[frameKey]int
	// silences are the faults that kept a worker from being heard, by process.
	silences map[int][]faults.Inflicted
}

func (r *Report) checkStarts(evidence Evidence) {
	h := history{
		handouts: firstHandouts(evidence), starts: map[taskKey][]ledger.Execution{},
		furthest: map[frameKey]int{}, silences: map[int][]faults.Inflicted{},
	}
	isReleased := map[int]bool{}
	for _, start := range evidence.Ledger.Executions {
		isReleased[start.PID] = start.IsOfRelease()
	}
	for _, fault := range evidence.Faults {
		// A draining worker finishes what it has, so SIGTERM excuses nothing. The last one of the released commit
		// cannot, since it takes none of the calls that its tasks wait for.
		isLastOfRelease := isReleased[fault.PID] && fault.Index == mesh.Workers-1 && fault.Action.IsDeploy()
		if (fault.Role == faults.Worker || fault.Role == faults.PythonWorker) && !fault.Action.IsClean() ||
			isLastOfRelease {
			h.silences[fault.PID] = append(h.silences[fault.PID], fault)
		}
	}
	byTime := func(a, b ledger.Execution) int { return a.Started.Compare(b.Started) }
	for _, start := range slices.SortedStableFunc(slices.Values(evidence.Ledger.Executions), byTime) {
		r.checkStart(&h, start)
		task := taskKey{start.Thread, start.Task}
		frame := frameKey{start.Thread, start.NS}
		h.starts[task] = append(h.starts[task], start)
		h.furthest[frame] = max(h.furthest[frame], start.Step)
	}
}

func (r *Report) checkStart(h *history, start ledger.Execution) {
	proof := h.proofOfAcceptance(start)
	previous, repeats := h.repeated(start)
	switch {
	case proof == "" && !repeats:
	case h.grantedBeforeFreeze(start):
		r.Excused++
	case proof != "":
		r.add(Rerun, start.Thread, "task %s of %q started %s, after %s", start.Task, start.Node, describe(start), proof)
	case h.silenced(previous, start.Started):
		r.Excused++
	default:
		r.add(SecondStart, start.Thread, "task %s of %q started %s, and again %s", start.Task, start.Node,
			describe(previous), describe(start))
	}
}

func describe(start ledger.Execution) string {
	return fmt.Sprintf("at %s on pid %d", start.Started.Format("15:04:05.000"), start.PID)
}

// firstHandouts finds when a caller or a stream was first given each task's result.
func firstHandouts(evidence Evidence) map[taskKey]time.Time {
	first := map[taskKey]time.Time{}
	note := func(task taskKey, at time.Time) {
		if known, ok := first[task]; !ok || at.Before(known) {
			first[task] = at
		}
	}
	for _, handout := range evidence.Ledger.Handouts {
		note(taskKey{handout.Thread, handout.Task}, handout.At)
	}
	for _, thread := range evidence.Threads {
		for _, run := range thread.Told {
			for _, event := range run.Events {
				if event.GetKind() == pb.EventKind_EVENT_KIND_DATA &&
					event.GetMode() == pb.StreamMode_STREAM_MODE_UPDATES {
					note(taskKey{thread.ID, event.GetTaskId()}, event.Received)
				}
			}
		}
	}
	return first
}

// proofOfAcceptance says how the mesh had shown, before this start, that it held the task's result.
func (h *history) proofOfAcceptance(start ledger.Execution) string {
	task := taskKey{start.Thread, start.Task}
	if at, ok := h.handouts[task]; ok && at.Before(start.Started) {
		return "its result was handed out"
	}
	if h.furthest[frameKey{start.Thread, start.NS}] > start.Step {
		return "a later superstep began"
	}
	doneEarlier := func(e ledger.Execution) bool { return e.Run != start.Run && e.Outcome == ledger.Done }
	if slices.ContainsFunc(h.starts[task], doneEarlier) {
		return "it finished in an earlier run"
	}
	return ""
}

// repeated returns the start that this one repeats. A resume is another run and a retry is another
// attempt, so neither is a repeat; nor is waking from a sleep.
func (h *history) repeated(start ledger.Execution) (previous ledger.Execution, found bool) {
	for _, earlier := range slices.Backward(h.starts[taskKey{start.Thread, start.Task}]) {
		if earlier.Run == start.Run && earlier.Attempt == start.Attempt {
			return earlier, earlier.Outcome != ledger.Slept
		}
	}
	return previous, false
}

// silenced reports whether a start's worker was killed, frozen or cut off between then and until.
func (h *history) silenced(start ledger.Execution, until time.Time) bool {
	return slices.ContainsFunc(h.silences[start.PID], func(fault faults.Inflicted) bool {
		return fault.From.Before(until) && start.Started.Before(fault.To.Add(aftermath))
	})
}

// grantedBeforeFreeze recognises a first execution that is only recorded late: its worker froze
// between the grant and the node's first line, and the task went to another in the meantime.
func (h *history) grantedBeforeFreeze(start ledger.Execution) bool {
	return slices.ContainsFunc(h.silences[start.PID], func(fault faults.Inflicted) bool {
		thawing := fault.Action == faults.Freeze && start.Started.After(fault.From) &&
			start.Started.Before(fault.To.Add(aftermath))
		startedElsewhere := func(other ledger.Execution) bool {
			return other.PID != start.PID && other.Started.After(fault.From)
		}
		return thawing && slices.ContainsFunc(h.starts[taskKey{start.Thread, start.Task}], startedElsewhere)
	})
}

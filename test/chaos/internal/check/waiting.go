package check

import (
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/test/chaos/internal/faults"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
	"github.com/stepmesh/stepmesh/test/chaos/internal/waiting"
)

// startLag is how long a task may take from its grant to its first line, on a busy machine.
const startLag = 500 * time.Millisecond

func (r *Report) checkWaiting(evidence Evidence) {
	seen := evidence.Waiting
	for _, failure := range seen.Failures {
		r.Findings[LostRun] = append(r.Findings[LostRun], failure.Error())
	}
	for anomaly, logs := range map[Anomaly][]waiting.Log{WrongEvents: seen.Inboxes, WrongOutcome: seen.Races} {
		for _, log := range logs {
			if !slices.Equal(log.Got, log.Want) {
				r.add(anomaly, log.Thread, "its log is %q, and should be %q", log.Got, log.Want)
			}
		}
	}
	for _, ticks := range seen.Schedules {
		r.checkTicks(ticks)
	}
	for run, deliveries := range seen.Webhooks {
		if len(deliveries) != 1 {
			r.add(WrongWebhook, "of run "+run, "%d deliveries told of the run", len(deliveries))
		}
	}
	r.checkLimits(evidence)
}

func (r *Report) checkTicks(ticks waiting.Ticks) {
	var want []time.Time
	for tick := ticks.First; !tick.After(ticks.End); tick = tick.Add(waiting.TickEvery) {
		want = append(want, tick)
	}
	got := slices.SortedFunc(slices.Values(ticks.Runs), time.Time.Compare)
	if !slices.EqualFunc(got, want, time.Time.Equal) {
		r.add(WrongTick, ticks.Schedule, "it has runs for the ticks %v, and should have them for %v", got, want)
	}
}

// checkLimits leaves out the executions that their worker's own fault has touched, as the manual does.
func (r *Report) checkLimits(evidence Evidence) {
	byNode := map[string][]ledger.Execution{}
	for _, start := range evidence.Limited.Executions {
		wasSilent := slices.ContainsFunc(evidence.Faults, func(fault faults.Inflicted) bool {
			overlaps := start.Ended.IsZero() || fault.From.Before(start.Ended)
			return fault.PID == start.PID && fault.Action == faults.Freeze && overlaps &&
				start.Started.Before(fault.To.Add(aftermath))
		})
		if !wasSilent {
			byNode[start.Node] = append(byNode[start.Node], start)
		}
	}
	r.checkConcurrency(byNode[waiting.Crowded])
	r.checkConcurrency(byNode[waiting.Tooled])
	r.checkRate(byNode[waiting.Metered])
}

func byStart(a, b ledger.Execution) int { return a.Started.Compare(b.Started) }

func (r *Report) checkConcurrency(executions []ledger.Execution) {
	var running []ledger.Execution
	for _, start := range slices.SortedFunc(slices.Values(executions), byStart) {
		// An execution whose process was killed has no end, and so counts only at its start.
		running = slices.DeleteFunc(running, func(e ledger.Execution) bool { return !e.Ended.After(start.Started) })
		running = append(running, start)
		r.MostAtOnce = max(r.MostAtOnce, len(running))
		isOthers := func(e ledger.Execution) bool { return e.Thread != start.Thread }
		own := slices.DeleteFunc(slices.Clone(running), isOthers)
		if len(running) > waiting.Concurrency || len(own) > waiting.ThreadConcurrency {
			r.add(PastLimit, start.Thread, "%d tasks ran %s, and %d of them were its own",
				len(running), describe(start), len(own))
		}
	}
}

func (r *Report) checkRate(executions []ledger.Execution) {
	starts := slices.SortedFunc(slices.Values(executions), byStart)
	for i := waiting.Rate; i < len(starts); i++ {
		if took := starts[i].Started.Sub(starts[i-waiting.Rate].Started); took < waiting.Period-startLag {
			r.add(PastLimit, starts[i].Thread, "%d tasks started within %v, the last %s",
				waiting.Rate+1, took, describe(starts[i]))
		}
	}
}

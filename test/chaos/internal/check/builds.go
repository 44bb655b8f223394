package check

import (
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/test/chaos/internal/faults"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
)

// goWorker is one process.
type goWorker struct {
	build string
	// firstStart is when it was first seen at work.
	firstStart time.Time
	faults     []faults.Inflicted
}

// wasSound reports whether the worker was at work, and suffered nothing, from one time to another.
func (w *goWorker) wasSound(from, to time.Time) bool {
	spoils := func(fault faults.Inflicted) bool {
		return fault.From.Before(to) && (fault.Action.EndsProcess() || fault.To.Add(aftermath).After(from))
	}
	return !w.firstStart.After(from) && !slices.ContainsFunc(w.faults, spoils)
}

// checkBuilds finds the runs whose tasks, those of called graphs included, went to another build without need.
func (r *Report) checkBuilds(evidence Evidence) {
	// Workers of the released commit name no build, so nothing ties their called graphs to them.
	lacksBuild := func(e ledger.Execution) bool { return e.Build == "" }
	starts := slices.DeleteFunc(slices.Clone(evidence.Ledger.Executions), lacksBuild)
	slices.SortStableFunc(starts, func(a, b ledger.Execution) int { return a.Started.Compare(b.Started) })
	workers := map[int]*goWorker{}
	for _, start := range starts {
		if workers[start.PID] == nil {
			workers[start.PID] = &goWorker{build: start.Build, firstStart: start.Started}
		}
	}
	for _, fault := range evidence.Faults {
		if w := workers[fault.PID]; w != nil {
			w.faults = append(w.faults, fault)
		}
	}
	latest := map[string]ledger.Execution{}
	for _, start := range starts {
		previous, hasBegun := latest[start.Run]
		latest[start.Run] = start
		if hasBegun && previous.Build != start.Build {
			r.checkMove(workers, previous, start)
		}
	}
}

func (r *Report) checkMove(workers map[int]*goWorker, previous, next ledger.Execution) {
	for pid, w := range workers {
		if w.build == previous.Build && w.wasSound(previous.Started, next.Started) {
			r.add(MixedRun, next.Thread, "%q started %s in build %q, and %q %s in build %q, although pid %d was sound",
				previous.Node, describe(previous), previous.Build, next.Node, describe(next), next.Build, pid)
			return
		}
	}
	r.Moved++
}

package check

import (
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/test/chaos/internal/faults"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
)

func TestARunMayLeaveOnlyABuildWithNoSoundWorker(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	starts := []ledger.Execution{
		{Run: "other", Build: "old", PID: 1, Started: at(1)},
		{Run: "moves", Build: "old", PID: 2, Started: at(10)},
		{Run: "moves", Build: "new", PID: 3, Started: at(20)},
	}
	suffered := func(pid int, action faults.Action, from, to int) faults.Inflicted {
		return faults.Inflicted{Fault: faults.Fault{Action: action}, PID: pid, From: at(from), To: at(to)}
	}
	replaced := suffered(2, faults.Rollout, 11, 12)
	for name, c := range map[string]struct {
		other faults.Inflicted
		mixed int
	}{
		"replaced before":      {suffered(1, faults.Undo, 2, 3), 0},
		"frozen meanwhile":     {suffered(1, faults.Freeze, 12, 18), 0},
		"thawed long before":   {suffered(1, faults.Freeze, 2, 3), 1},
		"killed only after it": {suffered(1, faults.Kill, 21, 22), 1},
	} {
		report := &Report{Findings: map[Anomaly][]string{}}
		report.checkBuilds(
			Evidence{Ledger: ledger.Contents{Executions: starts}, Faults: []faults.Inflicted{replaced, c.other}},
		)
		if mixed := len(report.Findings[MixedRun]); mixed != c.mixed || report.Moved != 1-c.mixed {
			t.Errorf("with the other worker %s, %d runs are mixed and %d have moved", name, mixed, report.Moved)
		}
	}
}

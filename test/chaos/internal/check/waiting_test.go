package check

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/test/chaos/internal/faults"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
	"github.com/stepmesh/stepmesh/test/chaos/internal/waiting"
)

func TestEachBrokenPromiseOfWaitingIsFound(t *testing.T) {
	began := time.Unix(1_000_000, 0)
	ticks := func(periods ...int) Evidence {
		schedule := waiting.Ticks{First: began, End: began.Add(waiting.TickEvery)}
		for _, period := range periods {
			schedule.Runs = append(schedule.Runs, began.Add(time.Duration(period)*waiting.TickEvery))
		}
		return Evidence{Waiting: waiting.Evidence{Schedules: []waiting.Ticks{schedule}}}
	}
	together := func(node string, threads ...string) (e Evidence) {
		for pid, thread := range threads {
			start := ledger.Execution{
				Node:    node,
				Thread:  thread,
				PID:     pid,
				Started: began,
				Ended:   began.Add(time.Second),
			}
			e.Limited.Executions = append(e.Limited.Executions, start)
		}
		return e
	}
	frozen := together(waiting.Crowded, "a", "b", "c", "d", "e")
	frozen.Faults = []faults.Inflicted{{Fault: faults.Fault{Action: faults.Freeze}, From: began, To: began}}
	doubled := []waiting.Log{{Want: []string{"a"}, Got: []string{"a", "a"}}}

	for name, c := range map[string]struct {
		evidence Evidence
		want     []Anomaly
	}{
		"all ticks":          {ticks(1, 0), nil},
		"a lost tick":        {ticks(0), []Anomaly{WrongTick}},
		"a doubled tick":     {ticks(0, 0, 1), []Anomaly{WrongTick}},
		"a doubled event":    {Evidence{Waiting: waiting.Evidence{Inboxes: doubled}}, []Anomaly{WrongEvents}},
		"two outcomes":       {Evidence{Waiting: waiting.Evidence{Races: doubled}}, []Anomaly{WrongOutcome}},
		"a full limit":       {together(waiting.Crowded, "a", "a", "b", "b"), nil},
		"one too many":       {together(waiting.Crowded, "a", "b", "c", "d", "e"), []Anomaly{PastLimit}},
		"too many for a key": {together(waiting.Crowded, "a", "a", "a"), []Anomaly{PastLimit}},
		"a silent worker":    {frozen, nil},
		"a full rate":        {together(waiting.Metered, make([]string, waiting.Rate)...), nil},
		"too fast":           {together(waiting.Metered, make([]string, waiting.Rate+1)...), []Anomaly{PastLimit}},
		"a lost webhook": {
			Evidence{Waiting: waiting.Evidence{Webhooks: map[string]map[string]bool{"run": nil}}},
			[]Anomaly{WrongWebhook},
		},
	} {
		if got := slices.Collect(maps.Keys(Check(c.evidence).Findings)); !slices.Equal(got, c.want) {
			t.Errorf("%s: found %v, want %v", name, got, c.want)
		}
	}
}

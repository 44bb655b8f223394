package check

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/internal/testkit/eventcheck"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

// streamProblem describes the first flaw in a streamed run's events.
func streamProblem(run, quiet workload.Run, stored Stored) string {
	events := numbered(received(run))
	if err := eventcheck.IDs(events); err != nil {
		return err.Error()
	}
	if problem := tickProblem(events); problem != "" {
		return problem
	}
	if problem := tallyProblem(events, numbered(received(quiet))); problem != "" {
		return problem
	}
	if err := eventcheck.Replay(events, numbered(stored.Replays[run.Run.GetId()])); err != nil {
		return err.Error()
	}
	return ""
}

func received(run workload.Run) []*pb.Event {
	events := make([]*pb.Event, len(run.Events))
	for i, event := range run.Events {
		events[i] = event.Event
	}
	return events
}

// numbered leaves out the events that belong to a connection and not to the run.
func numbered(events []*pb.Event) []*pb.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e *pb.Event) bool {
		return e.GetKind() == pb.EventKind_EVENT_KIND_RUN || e.GetKind() == pb.EventKind_EVENT_KIND_WAITING
	})
}

func isTick(e *pb.Event) bool {
	return e.GetMode() == pb.StreamMode_STREAM_MODE_CUSTOM && !eventcheck.IsMarker(e)
}

// tickProblem wants each execution's ticks in order, and complete unless a marker ends them.
func tickProblem(events []*pb.Event) string {
	latest := map[eventcheck.Execution]workload.Tick{}
	marked := map[eventcheck.Execution]bool{}
	for _, event := range events {
		from := eventcheck.ExecutionOf(event)
		if eventcheck.IsMarker(event) {
			marked[from] = true
		}
		if !isTick(event) {
			continue
		}
		var tick workload.Tick
		switch err := json.Unmarshal(event.GetData(), &tick); {
		case err != nil:
			return fmt.Sprintf("event %d is no tick: %v", event.GetId(), err)
		case marked[from]:
			return fmt.Sprintf("execution %v emitted tick %d after its marker", from, tick.N)
		case tick.N != latest[from].N+1:
			return fmt.Sprintf("execution %v emitted tick %d after tick %d", from, tick.N, latest[from].N)
		}
		latest[from] = tick
	}
	for from, tick := range latest {
		if tick.N != tick.Of && !marked[from] {
			return fmt.Sprintf("execution %v stopped at tick %d of %d with no marker", from, tick.N, tick.Of)
		}
	}
	return ""
}

// tally counts the events that stand, by what does not depend on timing or on ids. The number of an execution's ticks
// does, so they count as one.
func tally(events []*pb.Event) map[string]int {
	uncounted := eventcheck.Marked(events)
	counts := map[string]int{}
	for _, e := range events {
		if eventcheck.IsMarker(e) || isTick(e) && uncounted[eventcheck.ExecutionOf(e)] {
			continue
		}
		if isTick(e) {
			uncounted[eventcheck.ExecutionOf(e)] = true
		}
		what := fmt.Sprintf("%v %v of node %q at depth %d, step %d",
			e.GetKind(), e.GetMode(), e.GetNode(), len(e.GetPath()), e.GetStep())
		counts[what]++
	}
	return counts
}

func tallyProblem(events, quiet []*pb.Event) string {
	got := tally(events)
	want := tally(quiet)
	for _, what := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		if got[what] != want[what] {
			return fmt.Sprintf("%s came %d times, not %d", what, got[what], want[what])
		}
	}
	return ""
}

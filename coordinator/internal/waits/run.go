package waits

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The waits in this file go in Run.waiting, which is stored and announced whenever it changes. So
// their text must stay the same while the wait lasts: it holds no elapsed time, and names come sorted.

// Store says that the store cannot be written to.
func Store(trouble error) *pb.Wait {
	detail := "waiting for the store: " + fault.Of(trouble).GetMessage()
	return &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_STORE, Detail: detail}
}

// OfRun sums up a run's tasks: the pools that lack workers, its stragglers, limits, events and sleeps.
// Stragglers are the nodes that are still running after others of their superstep have finished.
func OfRun(run *pb.Run, tasks []Task, stragglers []string) []*pb.Wait {
	var waits []*pb.Wait
	names := unserved(tasks)
	for _, pool := range slices.Sorted(maps.Keys(names)) {
		waits = append(waits, noWorker(run, pool, names[pool]))
	}
	if len(stragglers) > 0 {
		detail := fmt.Sprintf("waiting for %s to finish the superstep", spec.List(stragglers))
		waits = append(waits, &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_TASKS, Detail: detail})
	}
	waits = append(waits, outside(tasks)...)
	var wakeTimes []time.Time
	for _, t := range tasks {
		if t.Sleeps() {
			wakeTimes = append(wakeTimes, t.Since)
		}
	}
	if len(wakeTimes) > 0 {
		waits = append(waits, asleep(slices.MinFunc(wakeTimes, time.Time.Compare)))
	}
	return waits
}

// UnservedPools lists, sorted, the pools in which no worker hosts one of the tasks.
func UnservedPools(tasks []Task) []string { return slices.Sorted(maps.Keys(unserved(tasks))) }

// unserved gives, by pool, the names of the tasks that no worker hosts.
func unserved(tasks []Task) map[string]map[string]bool {
	names := map[string]map[string]bool{}
	for _, t := range tasks {
		if !t.LacksWorkers() {
			continue
		}
		if names[t.Pool] == nil {
			names[t.Pool] = map[string]bool{}
		}
		names[t.Pool][t.Name] = true
	}
	return names
}

func noWorker(run *pb.Run, pool string, names map[string]bool) *pb.Wait {
	detail := fmt.Sprintf("waiting for a worker in pool %q to run %s (graph %q, version %s)",
		pool, spec.List(slices.Sorted(maps.Keys(names))), run.GetGraph(), run.GetVersion())
	return &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_POOL, Pool: pool, Detail: detail}
}

// asleep says when the first of a run's sleeping tasks wakes.
func asleep(until time.Time) *pb.Wait {
	detail := fmt.Sprintf("waiting until %s for a sleep or a retry", until.UTC().Format(time.RFC3339))
	return &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_TIMER, Detail: detail}
}

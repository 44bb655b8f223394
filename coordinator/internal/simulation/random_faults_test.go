package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

var (
	seeds   = flag.Uint64("seeds", 30, "how many seeds TestRandomFaults plays")
	oneSeed = flag.Uint64("seed", 0, "the only seed that TestRandomFaults plays")
)

const (
	faultsBeginWithin = 15 * time.Second
	longestFault      = 3 * grace
	mostFaults        = 8
)

func TestRandomFaults(t *testing.T) {
	quiet := map[*workload]outcome{}
	for _, load := range workloads {
		quiet[load] = quietOutcome(t, load)
	}
	first := uint64(1)
	last := *seeds
	if *oneSeed != 0 {
		first = *oneSeed
		last = *oneSeed
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			t.Cleanup(func() {
				if t.Failed() {
					const command = "go test ./coordinator/internal/simulation -run RandomFaults"
					t.Logf("rerun with: %s -seed %d -count 20", command, seed)
				}
			})
			simulate(t, seed, func(w *world) { playRandomFaults(w, seed, quiet) })
		})
	}
}

func playRandomFaults(w *world, seed uint64, quiet map[*workload]outcome) {
	// The plan has a source of its own, so that it does not depend on how goroutines interleave.
	// A change to the order of its draws changes what every seed plays.
	plan := rand.New(rand.NewPCG(seed, 0))
	within := func(d time.Duration) time.Duration { return time.Duration(plan.Int64N(int64(d))) }
	var hosted []*workload
	for _, i := range plan.Perm(len(workloads))[:3] {
		hosted = append(hosted, workloads[i])
	}
	coordinators := 1 + plan.IntN(3)
	workers := 1 + plan.IntN(3)
	w.startMesh(coordinators, workers, hosted)

	n := noise{
		tickets: 0.1 * float64(plan.IntN(3)),
		commits: 0.02 * float64(plan.IntN(3)),
		jitter:  within(20 * time.Millisecond),
	}
	w.notef("noise: %+v", n)
	w.setNoise(n)
	w.after(faultsBeginWithin+longestFault, func() { w.setNoise(noise{}) })
	for range 1 + plan.IntN(mostFaults) {
		inject := injections[plan.IntN(len(injections))]
		d := within(longestFault)
		w.after(within(faultsBeginWithin), func() { inject(w, hosted, d) })
	}

	var clients sync.WaitGroup
	for i := range 2 * len(hosted) {
		load := hosted[i%len(hosted)]
		wait := within(faultsBeginWithin)
		c := client{w: w, thread: fmt.Sprint(load.graph.Name(), "-", i), load: load, detached: plan.IntN(2) == 0}
		clients.Go(func() {
			time.Sleep(wait)
			c.finishLike(quiet[load])
		})
	}
	clients.Wait()
	w.requireIdle()
}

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
	// Faults begin within stormFor, and each lasts up to longestFault.
	stormFor     = 15 * time.Second
	longestFault = 3 * grace
	mostBlows    = 8
)

func TestRandomFaults(t *testing.T) {
	quiet := map[*workload]outcome{}
	for _, load := range workloads {
		quiet[load] = quietOutcome(t, load)
	}
	first, last := uint64(1), *seeds
	if *oneSeed != 0 {
		first, last = *oneSeed, *oneSeed
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("rerun with: go test ./coordinator/internal/simulation -run RandomFaults -seed %d -count 20", seed)
				}
			})
			simulate(t, seed, func(w *world) { storm(w, seed, quiet) })
		})
	}
}

func storm(w *world, seed uint64, quiet map[*workload]outcome) {
	// The plan has a source of its own, so that it does not depend on how goroutines interleave.
	plan := rand.New(rand.NewPCG(seed, 0))
	within := func(d time.Duration) time.Duration { return time.Duration(plan.Int64N(int64(d))) }
	var hosted []*workload
	for _, i := range plan.Perm(len(workloads))[:3] {
		hosted = append(hosted, workloads[i])
	}
	w.startMesh(1+plan.IntN(3), 1+plan.IntN(3), hosted)

	n := noise{tickets: 0.1 * float64(plan.IntN(3)), commits: 0.02 * float64(plan.IntN(3)), jitter: within(20 * time.Millisecond)}
	w.notef("noise: %+v", n)
	w.setNoise(n)
	w.after(stormFor+longestFault, func() { w.setNoise(noise{}) })
	for range 1 + plan.IntN(mostBlows) {
		strike, d := blows[plan.IntN(len(blows))], within(longestFault)
		w.after(within(stormFor), func() { strike(w, hosted, d) })
	}

	var clients sync.WaitGroup
	for i := range 2 * len(hosted) {
		load, wait := hosted[i%len(hosted)], within(stormFor)
		c := client{w: w, thread: fmt.Sprint(load.graph.Name(), "-", i), load: load, detached: plan.IntN(2) == 0}
		clients.Go(func() {
			time.Sleep(wait)
			c.finishLike(quiet[load])
		})
	}
	clients.Wait()
	w.requireRest()
}

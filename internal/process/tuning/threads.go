package tuning

import (
	"context"
	"os"
	"runtime"
	"time"
)

// Go wakes a thread for each core whenever there is a little work. Where several services share the cores, that takes
// time from the others. So a service starts with threads for half of them, and takes all once it has used those up.
const (
	sampleEvery = 100 * time.Millisecond
	// These are shares of the time that half the cores have.
	usedUp = 0.9
	ample  = 0.6
	// calmSamples is how many in a row must be ample before the further threads are given back.
	calmSamples = 50
)

// governor decides from a process's use of CPU whether it needs all its cores.
type governor struct {
	half     int
	needsAll bool
	calm     int
}

// observe takes how many cores the process has kept busy since the last sample.
func (g *governor) observe(busyCores float64) {
	share := busyCores / float64(g.half)
	g.calm++
	if share > ample {
		g.calm = 0
	}
	g.needsAll = share > usedUp || g.needsAll && g.calm < calmSamples
}

// Threads fits the number of threads to the load until ctx ends, unless GOMAXPROCS is set.
func Threads(ctx context.Context) {
	used, isKnown := cpuTime()
	if os.Getenv("GOMAXPROCS") != "" || !isKnown {
		return
	}
	defer runtime.SetDefaultGOMAXPROCS()
	g := governor{half: (runtime.GOMAXPROCS(0) + 1) / 2}
	runtime.GOMAXPROCS(g.half)
	samples := time.NewTicker(sampleEvery)
	defer samples.Stop()
	for at := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-samples.C:
		}
		usedNow, _ := cpuTime()
		hadAll := g.needsAll
		g.observe(float64(usedNow-used) / float64(time.Since(at)))
		used = usedNow
		at = time.Now()
		if g.needsAll && !hadAll {
			runtime.SetDefaultGOMAXPROCS()
		} else if hadAll && !g.needsAll {
			runtime.GOMAXPROCS(g.half)
		}
	}
}

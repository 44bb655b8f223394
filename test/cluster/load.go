//go:build linux

package main

import (
	"errors"
	"sync"
	"sync/atomic"
)

// callers is how many runs a load has in flight.
const callers = 3

// underLoad makes a change while runs follow one another, from before it until after it. Every
// run must succeed. It returns the releases of each run's nodes.
func (m *mesh) underLoad(change func()) (runs [][]string) {
	var (
		done            atomic.Bool
		warm, finishing sync.WaitGroup
		mu              sync.Mutex
		failures        []error
	)
	once := func() bool {
		var releases []string
		err := attempt(func() { releases = m.stamp() })
		mu.Lock()
		defer mu.Unlock()
		runs = append(runs, releases)
		failures = append(failures, err)
		return err == nil
	}
	warm.Add(callers)
	for range callers {
		finishing.Go(func() {
			healthy := once()
			warm.Done()
			for last := false; healthy && !last; {
				last = done.Load()
				healthy = once()
			}
		})
	}
	warm.Wait()
	err := attempt(change)
	done.Store(true)
	finishing.Wait()
	check(errors.Join(append(failures, err)...))
	return runs
}

package simulation

import (
	"sync/atomic"
	"testing"
)

// crashPoint is one side of a thread's nth write.
type crashPoint struct {
	write   int32
	applied bool
	// withWorkers crashes every worker too, so that only the store remembers which tasks are done.
	withWorkers bool
}

func TestCrashAroundEveryWrite(t *testing.T) {
	for _, load := range workloads {
		t.Run(load.graph.Name(), func(t *testing.T) {
			t.Parallel()
			quiet := quietOutcome(t, load)
			writes := int32(0)
			for reached := true; reached && !t.Failed(); writes++ {
				reached = false
				for _, point := range []crashPoint{
					{write: writes + 1},
					{write: writes + 1, applied: true},
					{write: writes + 1, applied: true, withWorkers: true},
				} {
					crashed := crashAt(t, load, quiet, point)
					reached = reached || crashed
				}
			}
			if tasks := len(quiet.Starts); int(writes) <= tasks && !t.Failed() {
				t.Errorf("only %d writes were seen for %d nodes, so the crashes miss some", writes, tasks)
			}
		})
	}
}

// crashAt reports whether the workload made enough writes to reach the point.
func crashAt(t *testing.T, load *workload, quiet outcome, point crashPoint) bool {
	var writes atomic.Int32
	simulate(t, uint64(point.write), func(w *world) {
		w.notef("the crash is at %+v; rerun with: go test ./coordinator/internal/simulation -run '%s'", point, t.Name())
		hosted := []*workload{load}
		w.aroundWrite = func(writer *coordinator, applied bool) {
			if applied != point.applied {
				return
			}
			count := writes.Add(1)
			if count != point.write {
				return
			}
			w.notef("FAULT: %s crashes", writer.address)
			writer.crash()
			if point.withWorkers {
				for n := pick(w, &w.workers); n != nil; n = pick(w, &w.workers) {
					w.crashWorker(n)
				}
				w.startWorker(hosted)
			}
		}
		w.startMesh(2, 2, hosted)
		client{w: w, thread: "thread", load: load, detached: point.withWorkers}.finishLike(quiet)
		w.requireIdle()
	})
	return writes.Load() >= point.write
}

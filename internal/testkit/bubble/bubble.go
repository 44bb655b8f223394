// Package bubble runs tests on a fake clock, in a way that the race detector survives.
package bubble

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

var oneThread sync.Mutex

// Test is synctest.Test, but on one thread under the race detector. Calls must not nest.
//
// In Go 1.26 a bubble's timers share one detector context, and a timer that is already due fires on
// the thread that sets or reads it. Two at once corrupt the context and crash the process (see also
// go.dev/issue/78156). The detector goes by synchronisation, so it finds races on one thread too.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if raceDetector {
		oneThread.Lock()
		defer oneThread.Unlock()
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	synctest.Test(t, test)
}

// Package bubble runs tests on a fake clock, in a way that the race detector survives.
package bubble

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var oneThread sync.Mutex

// startCompressor has it make its channel. One that was made in a bubble could not be used in the next.
var startCompressor = sync.OnceFunc(func() { records.EncodePacked(&pb.Event{Data: make([]byte, 10_000)}, nil) })

// Test is synctest.Test, but on one thread under the race detector. Calls must not nest.
//
// In Go 1.26 a bubble's timers share one detector context, and a timer that is already due fires on
// the thread that sets or reads it. Two at once corrupt the context and crash the process (see also
// go.dev/issue/78156). The detector goes by synchronisation, so it finds races on one thread too.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	startCompressor()
	if raceDetector {
		oneThread.Lock()
		defer oneThread.Unlock()
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	synctest.Test(t, test)
}

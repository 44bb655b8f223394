// Package tuning holds process-wide settings, which only a program's main function may apply.
package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// headroom is the least garbage that a collection waits for. A service's live heap is small, so
// by default it would collect dozens of times a second under load.
const headroom = 48 << 20

// mostHeadroom is the most garbage that it waits for, unless that is less than leastPercent of the heap. A large heap
// is mostly users' text, which the collector need not scan.
const (
	mostHeadroom = 192 << 20
	leastPercent = 25
)

// Buffers must come before any use of gRPC.
func Buffers() {
	// gRPC clears a whole buffer before each use, and has no size between 32 KiB and 1 MiB.
	const kiB = 1 << 10
	sizes := []int{
		256, kiB, 2 * kiB, 4 * kiB, 8 * kiB, 16 * kiB, 32 * kiB, 64 * kiB,
		128 * kiB, 256 * kiB, 512 * kiB, 1024 * kiB,
	}
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(sizes...))
}

// Collector makes collections rarer while the heap is small, and more frequent while it is large, unless GOGC is set.
func Collector() {
	if os.Getenv("GOGC") == "" {
		keepHeadroom(struct{}{})
	}
}

// keepHeadroom sets the pace of the next collection, and runs again after it.
func keepHeadroom(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	// The runtime scales its own minimum heap of 4 MiB by the same percentage.
	live := max(samples[0].Value.Uint64()+samples[1].Value.Uint64(), 4<<20)
	garbage := min(max(live, headroom), mostHeadroom)
	debug.SetGCPercent(int(max(leastPercent, 100*garbage/live)))
	runtime.AddCleanup(new([32]byte), keepHeadroom, struct{}{})
}

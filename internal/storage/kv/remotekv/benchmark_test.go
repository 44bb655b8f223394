package remotekv_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// BenchmarkCommit sends the commit of a typical superstep through a service in this process to
// Redis with an append-only file. Each caller has a thread of its own.
func BenchmarkCommit(b *testing.B) {
	checkpoint := strings.Repeat("c", 400)
	event := strings.Repeat("e", 150)
	for _, callers := range []int{1, 200} {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			address := testenv.Address(b)
			serve(b, address, checkpointsvc.Config{Redis: testenv.Redis(b, "--auto-aof-rewrite-percentage", "0").URL})
			sandbox := dial(b, address)
			sandbox.Apply(kvtest.Guard("warm", "f", "", "1"))
			var started atomic.Int64
			var group sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for caller := range callers {
				group.Go(func() {
					s := sandbox.In(uint32(caller % kv.Partitions))
					table := fmt.Sprint("thread.", caller)
					fence := ""
					for step := 0; started.Add(1) <= int64(b.N); step++ {
						next := fmt.Sprintf("%040d", step)
						op := s.Commit(kvtest.Guard(table, "f", fence, next),
							kvtest.Insert(table, "c"+next[32:], checkpoint), kvtest.Insert(table, "e"+next[32:], event))
						if err := s.Try(b.Context(), op); err != nil {
							b.Error(err)
							return
						}
						fence = next
					}
				})
			}
			group.Wait()
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
		})
	}
}

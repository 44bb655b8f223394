package simulation

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Tickets travel during their commit, so their claims can be left waiting when it fails.
func TestThreadsThatCannotCommitHoldNoSlots(t *testing.T) {
	const outage = 30 * time.Second
	b := newTrail("brief")
	b.Node("a", step(0))
	b.Edge(graph.Start, "a")
	load := &workload{graph: b.MustCompile()}
	simulate(t, 1, func(w *world) {
		back := time.Now().Add(outage)
		healthy := records.AddressOf(namespace, "healthy").Table()
		w.unreachable = func(op *pb.Operation) bool {
			return writesThread(op) && op.GetCommit().GetGuard().GetTable() != healthy && time.Now().Before(back)
		}
		w.startMesh(1, 1, []*workload{load})
		var stalled sync.WaitGroup
		for i := range 10 * slots {
			stalled.Go(func() { client{w: w, thread: fmt.Sprint("stalled-", i), load: load}.play() })
		}
		time.Sleep(time.Second)
		client{w: w, thread: "healthy", load: load}.play()
		if time.Now().After(back) {
			t.Error("a thread that could commit waited for those that could not")
		}
		stalled.Wait()
		if time.Since(back) > time.Second {
			t.Errorf("the others ended %v after the store was back", time.Since(back))
		}
	})
}

// A slow store must not be taken for busy workers, which would narrow the run's window.
func TestAFanOutKeepsItsPaceOnASlowStore(t *testing.T) {
	const sends, commitTime = 90, 100 * time.Millisecond
	b := newTrail("wide")
	graph.SendNode(b, "item", func(context.Context, int) (graph.Update, error) { return nil, nil })
	b.Route(graph.Start, func(context.Context, *trail) (graph.Next, error) {
		return slices.Repeat(graph.Next{graph.Send("item", 0)}, sends), nil
	}, nil)
	load := &workload{graph: b.MustCompile()}
	simulate(t, 1, func(w *world) {
		var commits atomic.Int32
		w.aroundWrite = func(_ *coordinator, applied bool) {
			if applied {
				commits.Add(1)
				time.Sleep(commitTime)
			}
		}
		w.startMesh(1, sends/slots, []*workload{load})
		client{w: w, thread: "thread", load: load}.play()
		if commits.Load() > sends/4 {
			t.Errorf("%d Sends took %d commits", sends, commits.Load())
		}
	})
}

package waits

import (
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The waits in this file go in Run.waiting, which is stored and announced whenever it changes. So
// their text must stay the same while the wait lasts: it holds no elapsed time, and names come sorted.

// Store says that the store cannot be written to.
func Store(trouble error) *pb.Wait {
	detail := "waiting for the store: " + fault.Of(trouble).GetMessage()
	return &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_STORE, Detail: detail}
}

// NoWorker says that no worker of a pool hosts the named tasks of a run.
func NoWorker(run *pb.Run, pool string, names []string) *pb.Wait {
	detail := fmt.Sprintf("waiting for a worker in pool %q to run %s (graph %q, version %s)",
		pool, spec.List(names), run.GetGraph(), run.GetVersion())
	return &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_POOL, Pool: pool, Detail: detail}
}

// SlowTasks names the tasks that are still running after others of their superstep have finished.
func SlowTasks(names []string) *pb.Wait {
	detail := fmt.Sprintf("waiting for %s to finish the superstep", spec.List(names))
	return &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_TASKS, Detail: detail}
}

// Asleep says when the first of a run's sleeping tasks wakes.
func Asleep(until time.Time) *pb.Wait {
	detail := fmt.Sprintf("waiting until %s for a sleep or a retry", until.UTC().Format(time.RFC3339))
	return &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_TIMER, Detail: detail}
}

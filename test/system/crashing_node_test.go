package system

import (
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestNodeThatKillsItsWorkersFailsAlone(t *testing.T) {
	t.Parallel()
	const lostWorkers = 6
	m := startMesh(t, layout{coordinatorFlags: []string{"--grace", "1s"}})
	worker := m.workers[0]
	// The neighbour takes the longer, so it would die with every worker that the two shared.
	neighbour := m.start("chain", "neighbour", trail{Hold: "b", Linger: 1500 * time.Millisecond})
	m.awaitStarts("neighbour", "b", 1)
	m.openGate("killer")
	killer := m.start("chain", "killer", trail{Hold: "b", Linger: 300 * time.Millisecond, Crash: true})
	for death := 1; death <= lostWorkers; death++ {
		select {
		case <-worker.Exited():
		case <-m.ctx.Done():
			t.Fatalf("worker %d never died", death)
		}
		m.openGate("neighbour")
		m.must(worker.Restart())
	}

	_, err := client.Join[trail](m.ctx, m.client, "killer", killer.GetId())
	m.requireCode(err, pb.ErrorCode_ERROR_CODE_WORKER_LOST)
	if text := err.Error(); !strings.Contains(text, `node "b"`) || !strings.Contains(text, "6 workers died") {
		t.Errorf("the error does not give the cause: %s", text)
	}
	result, err := client.Invoke[trail](m.ctx, m.client, client.Request{
		Thread: "killer",
		Input:  map[string]bool{"crash": false},
		IfBusy: client.Reject,
	})
	m.requireLog(result, err, "a", "a", "b", "c")
	if got := len(m.starts("killer", "b")); got != lostWorkers+1 {
		t.Errorf("b started %d times, want %d that crashed and one that did not", got, lostWorkers)
	}

	m.finish(neighbour, "a", "b", "c")
	starts := m.starts("neighbour", "b")
	if len(starts) < 2 || starts[0].Task != starts[len(starts)-1].Task {
		t.Errorf("the neighbour's node should have started again under its first task id: %v", starts)
	}
}

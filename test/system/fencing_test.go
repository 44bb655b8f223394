package system

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestFrozenOwnerCannotWriteAfterATakeover(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	m := newMesh(t, layout{redisURL: redis.URL, natsURL: testenv.NATS(t).URL})
	m.redis = redis
	oldStore := m.addStore()
	newStore := m.addStore()
	oldOwner := m.addCoordinator(oldStore)
	newOwner := m.addCoordinator(newStore)
	m.addWorker()
	m.awaitReady(m.services()...)
	m.client = m.clientOf(oldOwner)
	run := m.startHeld("thread")

	// Freezing its checkpointsvc first leaves the old owner's next commit in flight, so that the
	// commit reaches Redis however soon the thawed owner learns that its lease is gone.
	m.must(oldStore.Signal(syscall.SIGSTOP))
	m.openGate("thread")
	time.Sleep(500 * time.Millisecond)
	m.must(oldOwner.Signal(syscall.SIGSTOP))
	m.awaitLog(newOwner, "took over a run")
	m.client = m.clientOf(newOwner)
	m.finish(run, "a", "b", "c")
	finished := m.recordsOf("thread")

	m.must(oldStore.Signal(syscall.SIGCONT))
	m.awaitReady(oldStore)
	m.must(oldOwner.Signal(syscall.SIGCONT))
	m.awaitLog(oldOwner, "other coordinators have taken this one's threads")
	m.client = m.clientOf(oldOwner)
	m.runChain("after the thaw")

	if !slices.Equal(m.recordsOf("thread"), finished) {
		t.Error("the old owner changed the thread")
	}
	if got := len(m.history("thread")); got != chainCheckpoints {
		t.Errorf("the thread has %d checkpoints, want %d", got, chainCheckpoints)
	}
	m.requireNoTaskStartedTwice()
}

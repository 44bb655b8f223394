package system

import (
	"slices"
	"testing"
	"time"
)

// longerThanEveryTimer outlasts five leases, the grace, and NATS's wait for an ack.
const longerThanEveryTimer = 6 * shortLease

func TestLongNodeStartsOnce(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{workers: 2, coordinatorFlags: shortTimes})
	m.finish(m.start("chain", "thread", trail{Hold: "b", Linger: longerThanEveryTimer}), "a", "b", "c")
	m.requireNoTaskStartedTwice()
}

func TestLongNodeStartsOnceWhileItsWorkerDrains(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{workers: 2, coordinatorFlags: shortTimes})
	run := m.start("chain", "thread", trail{Hold: "b", Linger: longerThanEveryTimer})
	pid := m.awaitStarts("thread", "b", 1)[0].PID
	m.openGate("thread")
	busy := slices.IndexFunc(m.workers, func(w *service) bool { return w.PID() == pid })
	m.must(m.workers[busy].Stop(time.Minute))

	m.finish(run, "a", "b", "c")
	m.requireNoTaskStartedTwice()
	if m.starts("thread", "c")[0].PID == pid {
		t.Error("the draining worker took a new task")
	}
}

func TestLongNodeOutlivesCoordinatorsAndNATS(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{coordinators: 2, workers: 2, coordinatorFlags: shortTimes})
	endsMeanwhile := m.startHeld("ends meanwhile")
	stillRunning := m.startHeld("still running")
	for _, c := range m.coordinators {
		c.Kill()
	}
	m.must(m.nats.Wipe())
	m.openGate("ends meanwhile")
	time.Sleep(shortLease + shortGrace)

	m.must(m.nats.Restart())
	m.restart(m.coordinators...)
	m.finish(endsMeanwhile, "a", "b", "c")
	// By now a worker that had not reported back would have lost its task.
	time.Sleep(shortLease + shortGrace)
	m.finish(stillRunning, "a", "b", "c")
	m.requireNoTaskStartedTwice()
}

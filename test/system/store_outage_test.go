package system

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestFullRedisStallsARun(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{})
	run := m.startHeld("thread")
	m.requireStall(run, "maxmemory", func() { m.must(m.redis.Do(m.ctx, "CONFIG", "SET", "maxmemory", "1").Err()) })
	stalled, err := m.client.Run(m.ctx, "thread", run.GetId())
	m.must(err)
	if storeWait(stalled) == nil {
		t.Errorf("the run does not say that it waits for the store: %v", stalled)
	}
	_, err = m.client.Start(m.ctx, client.Request{Graph: "chain", Thread: "refused", Input: trail{}})
	m.requireCode(err, pb.ErrorCode_ERROR_CODE_STORE_FULL)

	m.must(m.redis.Do(m.ctx, "CONFIG", "SET", "maxmemory", "0").Err())
	m.finish(run, "a", "b", "c")
	m.runChain("refused")
	m.requireNoTaskStartedTwice()
}

func TestUnreachableRedisStallsARun(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t, "--appendfsync", "always")
	m := startMesh(t, layout{redisURL: redis.URL, coordinators: 2, workers: 2, coordinatorFlags: shortTimes})
	impatient, err := client.New(client.Config{Address: m.coordinators[0].address, Patience: 2 * time.Second})
	m.must(err)
	defer impatient.Close()
	run := m.startHeld("thread")
	stillRunning := m.startHeld("still running")
	m.requireStall(run, "", redis.Kill)
	m.awaitHealth(healthpb.HealthCheckResponse_NOT_SERVING, slices.Concat(m.stores, m.coordinators)...)
	briefly, cancel := context.WithTimeout(m.ctx, 20*time.Second)
	defer cancel()
	_, err = impatient.Start(briefly, client.Request{Graph: "chain", Thread: "refused", Input: trail{}})
	m.requireCode(err, pb.ErrorCode_ERROR_CODE_UNAVAILABLE)
	// The grace must not run out while the store is away.
	time.Sleep(shortLease + shortGrace)

	m.must(redis.Restart())
	m.finish(run, "a", "b", "c")
	m.finish(stillRunning, "a", "b", "c")
	m.requireNoTaskStartedTwice()
}

func storeWait(run *pb.Run) *pb.Wait {
	for _, wait := range run.GetWaiting() {
		if wait.GetKind() == pb.WaitKind_WAIT_KIND_STORE {
			return wait
		}
	}
	return nil
}

// requireStall breaks the store under a held run and opens its gate. The run's stream must then
// say that it waits for the store, with a reason that mentions cause, and nothing may move ahead.
func (m *mesh) requireStall(run *pb.Run, cause string, breakStore func()) {
	m.t.Helper()
	thread := run.GetThreadId()
	options := client.WatchOptions{Modes: []client.Mode{client.Tasks}}
	for event, err := range m.client.Watch(m.ctx, thread, run.GetId(), options) {
		m.must(err)
		if event.GetKind() == pb.EventKind_EVENT_KIND_TASK_STARTED && event.GetNode() == "b" {
			breakStore()
			m.openGate(thread)
		}
		if wait := storeWait(event.GetRun()); wait != nil {
			if !strings.Contains(wait.GetDetail(), cause) {
				m.t.Errorf("the reason %q does not mention %q", wait.GetDetail(), cause)
			}
			if len(m.starts(thread, "c")) > 0 {
				m.t.Error("c started before b's superstep was committed")
			}
			return
		}
	}
	m.t.Fatal("the run ended without waiting for the store")
}

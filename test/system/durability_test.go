package system

import (
	"syscall"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestCommitsWaitForAReplica(t *testing.T) {
	t.Parallel()
	primary := testenv.Redis(t)
	replica := testenv.RedisReplica(t, primary)
	m := startMesh(t, layout{redisURL: primary.URL, storeFlags: []string{"--wait-replicas", "1"}})
	run := m.startHeld("thread")
	m.requireStall(run, "replica", func() { m.must(replica.Signal(syscall.SIGSTOP)) })

	m.must(replica.Signal(syscall.SIGCONT))
	m.finish(run, "a", "b", "c")
	m.requireNoTaskStartedTwice()
}

func TestCommitsWaitForTheDisk(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t, "--appendfsync", "always")
	m := startMesh(t, layout{redisURL: redis.URL, storeFlags: []string{"--wait-fsync"}})
	run := m.startHeld("thread")
	m.requireStall(run, "", func() { m.must(redis.Do(m.ctx, "CONFIG", "SET", "appendfsync", "no").Err()) })

	m.must(redis.Do(m.ctx, "CONFIG", "SET", "appendfsync", "always").Err())
	m.finish(run, "a", "b", "c")
	m.must(redis.Restart())
	if got := len(m.history("thread")); got != chainCheckpoints {
		t.Errorf("%d checkpoints outlived Redis's crash, want %d", got, chainCheckpoints)
	}
	m.requireNoTaskStartedTwice()
}

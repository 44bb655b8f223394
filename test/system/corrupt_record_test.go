package system

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestCorruptRecordFailsItsOwnThreadAlone(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{})
	prefixes := map[string]string{
		"bad thread record": records.ThreadKey,
		"bad checkpoint":    records.Checkpoints,
		"bad task record":   records.Tasks,
	}
	m.pause("paused neighbour")
	for thread := range prefixes {
		m.pause(thread)
	}
	running := m.startHeld("bad active run")
	neighbour := m.startHeld("running neighbour")
	// A coordinator reads an active thread's records only when it takes the thread over.
	m.coordinators[0].Kill()
	m.corrupt("bad active run", records.Checkpoints)
	for thread, prefix := range prefixes {
		m.corrupt(thread, prefix)
	}
	m.restart(m.coordinators[0])

	_, err := client.Join[trail](m.ctx, m.client, "bad active run", running.GetId())
	m.requireCode(err, pb.ErrorCode_ERROR_CODE_CORRUPT_RECORD)
	for thread := range prefixes {
		_, err := client.Invoke[trail](m.ctx, m.client, client.Request{Thread: thread, Resume: "yes"})
		m.requireCode(err, pb.ErrorCode_ERROR_CODE_CORRUPT_RECORD)
	}
	m.finish(neighbour, "a", "b", "c")
	m.resume("paused neighbour")
	for _, err := range m.client.Threads(m.ctx, client.ThreadFilter{}) {
		m.must(err)
	}

	for _, thread := range append(slices.Sorted(maps.Keys(prefixes)), "bad active run") {
		m.must(m.client.DeleteThread(m.ctx, thread))
		m.awaitNoTraceOf(thread, m.redis)
		m.runChain(thread)
	}
}

// corrupt flips a bit in the last of a thread's records under a prefix.
func (m *mesh) corrupt(thread, prefix string) {
	m.t.Helper()
	for _, member := range slices.Backward(m.recordsOf(thread)) {
		if strings.HasPrefix(member, prefix) {
			damaged := []byte(member)
			damaged[len(damaged)-1] ^= 1
			m.must(m.redis.Do(m.ctx, "ZREM", redisKeyOf(thread), member).Err())
			m.must(m.redis.Do(m.ctx, "ZADD", redisKeyOf(thread), 0, damaged).Err())
			return
		}
	}
	m.t.Fatalf("thread %q has no record under %q", thread, prefix)
}

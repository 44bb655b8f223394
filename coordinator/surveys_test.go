package coordinator_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/storage/kv/rediskv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// earlierRelease writes to a Redis as a coordinator does that has no index of threads by their last change.
type earlierRelease struct {
	t  *testing.T
	db *records.DB
}

func earlierReleaseOn(t *testing.T, redis *testenv.RedisServer) earlierRelease {
	store := ok(rediskv.Open(rediskv.Config{URL: redis.URL}))
	t.Cleanup(func() { _ = store.Close() })
	return earlierRelease{t, records.NewDB(store)}
}

func (e earlierRelease) commit(shard records.Shard, mutations ...*pb.Mutation) {
	equal(e.t, "the commit's error", e.db.Commit(e.t.Context(), shard, &pb.Commit{Mutations: mutations}), nil)
}

func (e earlierRelease) join() {
	lease := records.Encode(&recordpb.Lease{Address: testenv.Address(e.t), Duration: int64(time.Hour)})
	e.commit(records.MeshShard(), records.Put(records.LeaseTable, "zzz", lease))
}

func (e earlierRelease) leave() {
	e.commit(records.MeshShard(), records.Delete(records.LeaseTable, records.Key("zzz")))
}

// touch creates a thread, or changes it.
func (e earlierRelease) touch(id string) {
	thread := e.db.Thread(records.AddressOf("default", id))
	stored := ok(thread.Info(e.t.Context()))
	next := proto.CloneOf(stored)
	if next == nil {
		info := &pb.Thread{Id: id, Status: pb.ThreadStatus_THREAD_STATUS_IDLE, CreatedAt: timestamppb.Now()}
		next = &recordpb.Thread{Info: info}
	}
	next.Info.UpdatedAt = timestamppb.Now()
	thread.SaveInfo(stored, next)
	thread.Put(records.FenceKey, &recordpb.Fence{Write: uint64(time.Now().UnixNano())})
	isByChange := func(m *pb.Mutation) bool { return m.GetTable() == "threads" && m.GetKey()[0] == 'u' }
	e.commit(thread.Shard(), slices.DeleteFunc(thread.Take(), isByChange)...)
}

func (e earlierRelease) awaitIndexed(want bool) {
	e.t.Helper()
	eventually(e.t, "the index's mark", func() bool { return ok(e.db.IsIndexed(e.t.Context(), "default")) == want })
}

func (m smallMesh) lastChanged() (ids []string) {
	order := client.ThreadOrder{ByUpdate: true}
	for _, thread := range collect(m.SortedThreads(m.t.Context(), client.ThreadFilter{}, order)) {
		ids = append(ids, thread.GetId())
	}
	return ids
}

func TestThreadsAreListedThroughARollingUpgrade(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	old := earlierReleaseOn(t, redis)
	old.touch("a")
	old.touch("b")
	m := startOn(t, redis, coordinator.Config{})
	ok(m.PutThread(t.Context(), "c", client.ThreadSettings{}))
	old.awaitIndexed(true)
	equal(t, "after the upgrade", m.lastChanged(), []string{"c", "b", "a"})

	old.join()
	old.awaitIndexed(false)
	old.touch("d")
	old.touch("a")
	ok(m.PutThread(t.Context(), "b", client.ThreadSettings{}))
	equal(t, "beside the earlier release", m.lastChanged(), []string{"b", "a", "d", "c"})
	equal(t, "the count", ok(m.CountThreads(t.Context(), client.ThreadFilter{})), 4)

	old.leave()
	old.awaitIndexed(true)
	equal(t, "once it has left", m.lastChanged(), []string{"b", "a", "d", "c"})
	equal(t, "entries", ok(old.db.Count(t.Context(), "default", "threads", records.Prefix("uall/"))), 4)
}

func TestThreadsThatAnEarlierReleaseWroteUnseenAreListed(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	old := earlierReleaseOn(t, redis)
	t.Run("before the rollback", func(t *testing.T) {
		m := startOn(t, redis, coordinator.Config{})
		ok(m.PutThread(t.Context(), "a", client.ThreadSettings{}))
		old.awaitIndexed(true)
	})
	old.touch("b")
	old.touch("a")
	m := startOn(t, redis, coordinator.Config{})
	eventually(t, "the list", func() bool { return slices.Equal(m.lastChanged(), []string{"a", "b"}) })
}

func TestADefaultReachesIdleThreadsOnceAllCoordinatorsHaveIt(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	old := earlierReleaseOn(t, redis)
	old.touch("idle")
	old.join()
	m := startOn(t, redis, coordinator.Config{ThreadTTL: time.Millisecond})
	// A survey would have come before the third look at the namespaces, each of which stores one that is new.
	for _, namespace := range []string{"first", "second", "third"} {
		other := ok(client.New(client.Config{Address: m.Address, Namespace: namespace}))
		defer other.Close()
		lasting := &pb.Retention{Ttl: &durationpb.Duration{}}
		ok(other.PutThread(t.Context(), "t", client.ThreadSettings{Retention: lasting}))
		eventually(t, "the namespace to be known", func() bool {
			isIt := func(n records.NamespaceState) bool { return n.Name == namespace }
			return slices.ContainsFunc(ok(old.db.Namespaces(t.Context())), isIt)
		})
	}
	equal(t, "threads while they disagree", m.lastChanged(), []string{"idle"})
	old.leave()
	eventually(t, "the thread to expire", func() bool { return len(m.lastChanged()) == 0 })
}

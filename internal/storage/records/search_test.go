package records_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	idle     = pb.ThreadStatus_THREAD_STATUS_IDLE
	paused   = pb.ThreadStatus_THREAD_STATUS_PAUSED
	byUpdate = pb.ThreadOrder_THREAD_ORDER_UPDATED
)

func succeeds(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// randomThread is one in ten times paused, and has one of four graphs, two versions and twenty owners.
func randomThread(random *rand.Rand, id string) *recordpb.Thread {
	created := time.Unix(1_700_000_000, random.Int64N(int64(1000*time.Hour)))
	info := &pb.Thread{
		Id:        id,
		Status:    idle,
		Graph:     fmt.Sprint("g", random.IntN(4)),
		Version:   fmt.Sprint("v", random.IntN(2)),
		Metadata:  fmt.Appendf(nil, `{"owner":"o%d"}`, random.IntN(20)),
		CreatedAt: timestamppb.New(created),
		UpdatedAt: timestamppb.New(created.Add(time.Duration(random.Int64N(int64(1000 * time.Hour))))),
	}
	if random.IntN(10) == 0 {
		info.Status = paused
	}
	return &recordpb.Thread{Info: info}
}

// threadModel writes threads to a store, and keeps them in a map too.
type threadModel struct {
	t       *testing.T
	db      *records.DB
	threads map[string]*recordpb.Thread
}

// save deletes the thread if next is nil. An earlier release leaves the index by the last change as it was.
func (m *threadModel) save(id string, next *recordpb.Thread, byEarlierRelease bool) {
	thread := m.db.Thread(records.AddressOf("default", id))
	thread.SaveInfo(m.threads[id], next)
	m.threads[id] = next
	if next == nil {
		thread.Add(records.Drop(thread.Table()))
		delete(m.threads, id)
	}
	mutations := slices.DeleteFunc(thread.Take(), func(mutation *pb.Mutation) bool {
		return byEarlierRelease && mutation.GetTable() == "threads" && mutation.GetKey()[0] == 'u'
	})
	succeeds(m.t, m.db.Commit(m.t.Context(), thread.Shard(), &pb.Commit{Mutations: mutations}))
}

func (m *threadModel) churn(random *rand.Rand, writes int, byEarlierRelease bool) {
	for range writes {
		id := fmt.Sprint("t", random.IntN(900))
		next := randomThread(random, id)
		if random.IntN(8) == 0 {
			next = nil
		}
		m.save(id, next, byEarlierRelease)
	}
}

func (m *threadModel) want(request *pb.SearchThreadsRequest) (ids []string) {
	var found []*pb.Thread
	for _, record := range m.threads {
		info := record.GetInfo()
		matches := (request.GetStatus() == 0 || request.GetStatus() == info.GetStatus()) &&
			strings.HasPrefix(info.GetGraph(), request.GetGraph()) &&
			strings.HasPrefix(info.GetVersion(), request.GetVersion()) &&
			strings.HasPrefix(string(info.GetMetadata()), string(request.GetMetadata())) &&
			strings.Contains(info.GetId(), request.GetIdContains())
		if matches {
			found = append(found, info)
		}
	}
	timeOf := (*pb.Thread).GetCreatedAt
	if request.GetOrder() == byUpdate {
		timeOf = (*pb.Thread).GetUpdatedAt
	}
	slices.SortFunc(found, func(a, b *pb.Thread) int { return timeOf(a).AsTime().Compare(timeOf(b).AsTime()) })
	if !request.GetOldestFirst() {
		slices.Reverse(found)
	}
	for _, info := range found[min(len(found), int(request.GetOffset())):] {
		ids = append(ids, info.GetId())
	}
	return ids
}

func (m *threadModel) search(request *pb.SearchThreadsRequest) (ids []string) {
	request = proto.CloneOf(request)
	for {
		page, err := m.db.SearchThreads(m.t.Context(), "default", request)
		succeeds(m.t, err)
		if len(page.GetThreads()) > int(request.GetLimit()) {
			m.t.Fatalf("%v gave %d threads", request, len(page.GetThreads()))
		}
		for _, thread := range page.GetThreads() {
			ids = append(ids, thread.GetId())
		}
		if page.GetNextPageToken() == "" {
			return ids
		}
		request.PageToken = page.GetNextPageToken()
		request.Offset = 0
	}
}

// check compares every kind of search and count with the map.
func (m *threadModel) check(when string) {
	owner := []byte(`{"owner":"o3"}`)
	for _, filter := range []*pb.SearchThreadsRequest{
		{}, {Status: idle}, {Status: paused}, {Graph: "g1"}, {Version: "v1"}, {Metadata: owner}, {Graph: "none"},
		{Graph: "g2", Version: "v0", Status: idle}, {Status: paused, Metadata: owner}, {IdContains: "7"},
	} {
		count, err := m.db.CountThreads(m.t.Context(), "default", &pb.CountThreadsRequest{
			Status: filter.GetStatus(), Graph: filter.GetGraph(), Version: filter.GetVersion(),
			Metadata: filter.GetMetadata(),
		})
		succeeds(m.t, err)
		if want := len(m.want(filter)); filter.GetIdContains() == "" && int(count) != want {
			m.t.Errorf("%s, {%v} counts %d threads, want %d", when, filter, count, want)
		}
		for _, order := range []*pb.SearchThreadsRequest{
			{}, {OldestFirst: true}, {Order: byUpdate}, {Order: byUpdate, OldestFirst: true},
		} {
			for _, page := range []*pb.SearchThreadsRequest{
				{Limit: 90}, {Limit: 200, Offset: 3}, {Limit: 40, Offset: 600}, {Limit: 5, Offset: 5000},
			} {
				request := proto.CloneOf(filter)
				proto.Merge(request, order)
				proto.Merge(request, page)
				got := m.search(request)
				if want := m.want(request); !slices.Equal(got, want) {
					m.t.Fatalf("%s, {%v} gave\n%v, want\n%v", when, request, got, want)
				}
			}
		}
	}
}

func (m *threadModel) reindex() {
	for partition := range uint32(kv.Partitions) {
		succeeds(m.t, m.db.Reindex(m.t.Context(), records.Shard{Namespace: "default", Partition: partition}))
	}
	succeeds(m.t, m.db.MarkIndexed(m.t.Context(), "default"))
}

// uncounting is a store that cannot count, as the checkpointsvc of an earlier release cannot.
type uncounting struct{ kv.Store }

func (u uncounting) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	for _, op := range ops {
		if op.GetRead().GetCount() {
			op.GetRead().Count = false
			op.GetRead().Limit = 7 // so that a count takes several pages
		}
	}
	return u.Store.Do(ctx, ops...)
}

func TestSearchesAndCountsMatchAModelThroughAnUpgrade(t *testing.T) {
	for name, store := range map[string]kv.Store{
		"a store that counts": kvtest.NewMemory(),
		"one that does not":   uncounting{kvtest.NewMemory()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, 0))
			m := &threadModel{t: t, db: records.NewDB(store), threads: map[string]*recordpb.Thread{}}
			for range 3 {
				m.churn(random, 500, true)
				m.churn(random, 300, false)
			}
			m.check("while two releases write")
			m.reindex()
			m.check("once the index is filled")
			m.churn(random, 500, false)
			m.check("after more writes")

			for id := range m.threads {
				m.save(id, nil, random.IntN(2) == 0)
			}
			m.reindex()
			left, err := m.db.Count(t.Context(), "default", "threads", records.WholeTable())
			if left != 0 || err != nil {
				t.Errorf("with no threads, the index has %d entries, and %v", left, err)
			}
		})
	}
}

// interfering calls write just before the first commit that is guarded by a thread's record.
type interfering struct {
	kv.Store
	write func()
}

func (i *interfering) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	if write := i.write; write != nil && ops[0].GetCommit().GetGuard() != nil {
		i.write = nil
		write()
	}
	return i.Store.Do(ctx, ops...)
}

func TestAThreadThatChangesWhileItIsIndexedIsListedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for wantEntries, next := range map[uint64]*recordpb.Thread{0: nil, 4: randomThread(random, "t")} {
		store := &interfering{Store: kvtest.NewMemory()}
		m := &threadModel{t: t, db: records.NewDB(store), threads: map[string]*recordpb.Thread{}}
		m.save("t", randomThread(random, "t"), true)
		store.write = func() { m.save("t", next, false) }
		m.reindex()
		entries, err := m.db.Count(t.Context(), "default", "threads", records.Prefix("u"))
		if entries != wantEntries || err != nil || store.write != nil {
			t.Errorf("the thread has %d entries by its last change, and %v; want %d", entries, err, wantEntries)
		}
	}
}

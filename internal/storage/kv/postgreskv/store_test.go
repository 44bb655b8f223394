package postgreskv

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, url string) kvtest.Sandbox {
	t.Helper()
	store, err := Open(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return kvtest.NewSandbox(t, store)
}

// admin runs statements that must succeed, and returns the last value.
func admin(t *testing.T, server *testenv.PostgresServer, sql string) string {
	t.Helper()
	value, err := server.Query(t.Context(), sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return value
}

func awaitValue(t *testing.T, server *testenv.PostgresServer, sql, want string) {
	t.Helper()
	testenv.Eventually(t, func(ctx context.Context) error {
		got, err := server.Query(ctx, sql)
		if err == nil && got != want {
			err = fmt.Errorf("%s gives %s, want %s", sql, got, want)
		}
		return err
	})
}

// applyEventually repeats a commit for as long as it is UNAVAILABLE.
func applyEventually(s kvtest.Sandbox, op *pb.Operation) {
	s.TB.Helper()
	testenv.Eventually(s.TB, func(ctx context.Context) error {
		err := s.Try(ctx, op)
		if err != nil && !fault.Is(err, fault.Unavailable) {
			s.TB.Fatal(err)
		}
		return err
	})
}

func TestContract(t *testing.T) {
	t.Parallel()
	kvtest.Run(t, open(t, testenv.Postgres(t).URL).Store)
}

func TestContractBehindPgBouncer(t *testing.T) {
	t.Parallel()
	kvtest.Run(t, open(t, testenv.PgBouncer(t, testenv.Postgres(t)).URL).Store)
}

func TestKeysThatDifferOnlyPastTheIndexMatchTheModel(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.Postgres(t).URL)
	model := kvtest.NewMemory()
	random := rand.New(rand.NewPCG(1, 2))
	// Random bytes, since an index takes a long key that it can compress.
	noise := make([]byte, kv.MaxKeyBytes)
	for i := range noise {
		noise[i] = byte(random.UintN(256))
	}
	stems := []string{string(noise), strings.Repeat("\xff", kv.MaxKeyBytes)}
	key := func() string {
		length := []int{1022, 1023, 1024, 1025, 3000, kv.MaxKeyBytes - 2}[random.IntN(6)]
		return stems[random.IntN(2)][:length] + []string{"", "\x00", "a", "b", "\xff", "a\x00"}[random.IntN(6)]
	}
	bound := func() string { return []string{key(), key(), key(), ""}[random.IntN(4)] }
	longest := strings.Repeat("t", kv.MaxTableName)
	for round := range 200 {
		value := strconv.Itoa(round)
		count := s.Read(longest, bound(), bound(), 1)
		count.GetRead().Count = true
		for _, op := range []*pb.Operation{
			count,
			s.Commit(nil, kvtest.Put(longest, key(), value), kvtest.Put(longest, key(), value)),
			s.Commit(kvtest.Guard(longest, key(), "", value), kvtest.Delete(longest, key())),
			s.Read(longest, bound(), bound(), 1+random.Uint32N(8)),
			s.ReadBackward(longest, bound(), bound(), 1+random.Uint32N(8)),
			s.Commit(kvtest.Guard(longest, key(), value, ""), kvtest.DeleteRange(longest, bound(), bound())),
		} {
			want := model.Do(t.Context(), op)[0]
			got := s.Must(op)
			if !proto.Equal(got, want) {
				t.Fatalf("round %d: got %d entries, refused %v; want %d, refused %v", round,
					len(got.GetEntries()), got.GetRefused(), len(want.GetEntries()), want.GetRefused())
			}
		}
	}
}

func TestABatchIsOneTransactionWhoseCommitsAreRefusedAlone(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	var ops []*pb.Operation
	for i := range 3000 {
		table := fmt.Sprint("t", i)
		expect := []string{"", "stale"}[i%2]
		ops = append(ops, s.In(uint32(i%kv.Partitions)).Commit(
			kvtest.Guard(table, "f", expect, "1"), kvtest.Put(table, "k", ""), kvtest.Put(table+".e", "k", "")))
	}
	for i, outcome := range s.Store.Do(t.Context(), ops...) {
		if outcome.GetError() != nil || outcome.GetRefused() != (i%2 == 1) {
			t.Fatalf("commit %d gave {%v}", i, outcome)
		}
	}
	got := admin(t, server, "SELECT count(*) || ' by ' || count(DISTINCT xmin::text) FROM stepmesh.entries")
	if got != "4500 by 1" {
		t.Errorf("got %s transactions, want 4500 entries by 1", got)
	}
}

// Each replica starts on an empty database, and counts up all the counters in every batch, in an order of its own.
func TestReplicasNeitherLoseUpdatesNorDeadlock(t *testing.T) {
	t.Parallel()
	const replicas, counters, rounds = 6, 8, 25
	server := testenv.Postgres(t, "default_transaction_isolation=serializable")
	urls := []string{server.URL, testenv.PgBouncer(t, server).URL}
	var wins [replicas][counters]int
	var group sync.WaitGroup
	for replica := range replicas {
		s := open(t, urls[replica%2])
		s.Namespace = "shared"
		group.Go(func() {
			for range rounds {
				order := rand.Perm(counters)
				for i, won := range countUp(s, order) {
					if won {
						wins[replica][order[i]]++
					}
				}
			}
		})
	}
	group.Wait()
	s := open(t, server.URL)
	s.Namespace = "shared"
	for counter := range counters {
		total := 0
		for replica := range replicas {
			total += wins[replica][counter]
		}
		entries := s.Must(s.Read(fmt.Sprint("c", counter), "", "", 1)).GetEntries()
		count, _, _ := strings.Cut(string(entries[0].GetValue()), " ")
		if count != strconv.Itoa(total) || total < rounds {
			t.Errorf("counter %d is at %s after %d commits", counter, count, total)
		}
	}
}

// countUp reads some counters, tries to raise each, and reports which commits were applied.
func countUp(s kvtest.Sandbox, counters []int) (won []bool) {
	var reads, commits []*pb.Operation
	for _, counter := range counters {
		reads = append(reads, s.Read(fmt.Sprint("c", counter), "", "", 1))
	}
	for i, outcome := range s.Store.Do(s.TB.Context(), reads...) {
		if outcome.GetError() != nil {
			s.TB.Errorf("read: %v", outcome.GetError())
		}
		held := ""
		for _, entry := range outcome.GetEntries() {
			held = string(entry.GetValue())
		}
		count := 0
		_, _ = fmt.Sscan(held, &count) // an absent counter is at 0
		table := reads[i].GetRead().GetTable()
		guard := kvtest.Guard(table, "n", held, fmt.Sprint(count+1, rand.Uint64()))
		commits = append(commits, s.Commit(guard, kvtest.Put("_index", table, ""), kvtest.Drop("_index")))
	}
	for _, outcome := range s.Store.Do(s.TB.Context(), commits...) {
		if outcome.GetError() != nil {
			s.TB.Errorf("commit: %v", outcome.GetError())
		}
		won = append(won, !outcome.GetRefused())
	}
	return won
}

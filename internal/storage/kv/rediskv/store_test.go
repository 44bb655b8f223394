package rediskv

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestMain(m *testing.M) {
	// A closed pool's redial loop ends after a sleep of up to a second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

func open(t *testing.T, config Config) kvtest.Sandbox {
	t.Helper()
	store, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return kvtest.NewSandbox(t, store)
}

// admin runs a command that must succeed.
func admin(t *testing.T, server *testenv.RedisServer, words ...any) string {
	t.Helper()
	reply, err := server.Do(t.Context(), words...).Result()
	if err != nil {
		t.Fatalf("%v: %v", words, err)
	}
	return fmt.Sprint(reply)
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

func TestContractOnRedis(t *testing.T) {
	kvtest.Run(t, open(t, Config{URL: testenv.Patient(testenv.Redis(t).URL)}).Store)
}

func TestStorageFormat(t *testing.T) {
	server := testenv.Redis(t)
	s := open(t, Config{URL: server.URL})
	s.Namespace = "prod"
	s.Apply(nil, kvtest.Put("t.1", "a\x00\x01\x02", "v\x00"), kvtest.Put("_leases", "k", ""))
	for key, want := range map[string]string{
		"stepmesh:prod:{7}:t.1":  "[a\x01\x01\x01\x02\x02\x00v\x00 0]",
		"stepmesh:_:{7}:_leases": "[k\x00 0]",
	} {
		if got := admin(t, server, "ZRANGE", key, 0, -1, "WITHSCORES"); got != want {
			t.Errorf("%s holds %q, want %q", key, got, want)
		}
	}
}

func TestUsualCommitTakesTwoCommands(t *testing.T) {
	server := testenv.Redis(t)
	s := open(t, Config{URL: server.URL})
	s.Apply(kvtest.Guard("t", "f", "", "1"))
	admin(t, server, "CONFIG", "RESETSTAT")
	s.Apply(kvtest.Guard("t", "f", "1", "2"), kvtest.Insert("t", "c1", "x"), kvtest.Insert("t", "e1", "y"))
	got := regexp.MustCompile(`(eval|z)\w*:calls=\d+`).FindAllString(admin(t, server, "INFO", "commandstats"), -1)
	slices.Sort(got)
	if want := []string{"evalsha:calls=1", "zadd:calls=1", "zrem:calls=1"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestLongReadTransfersLittleMoreThanItReturns(t *testing.T) {
	server := testenv.Redis(t, "--appendonly", "no")
	s := open(t, Config{URL: server.URL})
	for i := range 30 {
		s.Apply(nil, kvtest.Insert("t", fmt.Sprint(i), strings.Repeat("v", 1<<20)))
	}
	admin(t, server, "CONFIG", "RESETSTAT")
	outcome := s.Must(s.Read("t", "", "", 1000))
	var sent int
	_, counter, _ := strings.Cut(admin(t, server, "INFO", "stats"), "total_net_output_bytes:")
	_, err := fmt.Sscan(counter, &sent)
	if err != nil || sent > 9<<20 || len(outcome.GetEntries()) != 8 || !outcome.GetMore() {
		t.Fatalf("Redis sent %d bytes (%v) for %d entries, more %v", sent, err, len(outcome.GetEntries()),
			outcome.GetMore())
	}
}

func TestForeignDataIsCorruptAndNothingIsHalfWritten(t *testing.T) {
	server := testenv.Redis(t)
	s := open(t, Config{URL: server.URL})
	s.Apply(kvtest.Guard("t", "f", "", "1"))
	admin(t, server, "SET", redisKey(s.Commit(nil), "text"), "x")
	s.WantCode(fault.CorruptRecord,
		s.Commit(kvtest.Guard("t", "f", "1", "2"), kvtest.Put("t", "a", ""), kvtest.Put("text", "k", "")))
	s.WantCode(fault.CorruptRecord, s.Commit(nil, kvtest.Drop("t"), kvtest.Put("text", "k", "")))
	s.WantCode(fault.CorruptRecord, s.Read("text", "", "", 1))
	s.WantCode(fault.CorruptRecord, s.Read("text", "", "", 100))
	s.WantTable("t", "f=1")
	for i, member := range []string{"no terminator", "\x00no key", "cut\x01\x00", "bad\x01\x03\x00"} {
		table := fmt.Sprint("set", i)
		admin(t, server, "ZADD", redisKey(s.Commit(nil), table), 0, member)
		s.WantCode(fault.CorruptRecord, s.Read(table, "", "", 1))
	}
}

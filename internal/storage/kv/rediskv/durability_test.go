package rediskv

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// WAITAOF is tested on Valkey because every Valkey has it, and Redis 7.0 does not.

func TestCommitsAndTheirRepeatsWaitForAReplica(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start func(testing.TB, ...string) *testenv.RedisServer
		fsync bool
	}{"WAIT": {testenv.Redis, false}, "WAITAOF": {testenv.Valkey, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := c.start(t, "--appendfsync", "always")
			replica := testenv.RedisReplica(t, primary, "--appendfsync", "always")
			config := Config{URL: primary.URL, WaitReplicas: 1, WaitFsync: c.fsync}
			s := open(t, config)
			applyEventually(s,
				s.Commit(kvtest.Guard("t", "f", "", "1"), kvtest.Put("u", "k", ""), kvtest.Put("v", "f", "1")))
			onReplica := s
			onReplica.Store = open(t, Config{URL: replica.URL}).Store
			onReplica.WantTable("t", "f=1")
			kvtest.WantCheck(s, "redis replicas", levelOK, "1 connected")

			commits := []*pb.Operation{
				s.Commit(kvtest.Guard("t", "f", "1", "2")),
				s.Commit(kvtest.Guard("v", "f", "1", "")),
				s.Commit(nil, kvtest.Delete("u", "k")),
			}
			// Each repeat gets a connection that has written nothing, so that WAIT alone would pass.
			var fresh []kvtest.Sandbox
			for range commits {
				other := open(t, config)
				other.WantTable("t")
				fresh = append(fresh, other)
			}
			signal(t, replica, syscall.SIGSTOP)
			outcomes := s.Store.Do(t.Context(),
				append(commits, s.Read("u", "", "", 1), s.Commit(kvtest.Guard("t", "f", "0", "9")))...)
			for i, outcome := range outcomes {
				short := strings.Contains(outcome.GetError().GetMessage(), "0 of 1 replicas")
				if short != (i < len(commits)) {
					t.Errorf("operation %d gave {%v}", i, outcome)
				}
			}
			var repeats sync.WaitGroup
			for i, op := range commits {
				repeats.Go(func() {
					if err := fresh[i].Try(t.Context(), op); !fault.Is(err, fault.Unavailable) {
						t.Errorf("the repeat of commit %d gave %v", i, err)
					}
				})
			}
			repeats.Wait()

			signal(t, replica, syscall.SIGCONT)
			for _, op := range commits {
				applyEventually(s, op)
			}
			onReplica.WantTable("t", "f=2")
			onReplica.WantTable("u")
			onReplica.WantTable("v")
		})
	}
}

func TestCommitsWaitForFsync(t *testing.T) {
	t.Parallel()
	server := testenv.Valkey(t, "--appendfsync", "no")
	s := open(t, Config{URL: server.URL, WaitFsync: true})
	commit := s.Commit(kvtest.Guard("t", "f", "", "1"))
	if message := s.WantCode(fault.Unavailable, commit); !strings.Contains(message, "primary's disk") {
		t.Errorf("got %q", message)
	}
	kvtest.WantCheck(s, "redis persistence", levelFailed, "appendfsync is no")

	admin(t, server, "CONFIG", "SET", "appendfsync", "everysec")
	applyEventually(s, commit)

	admin(t, server, "CONFIG", "SET", "appendonly", "no")
	s.WantCode(fault.Unavailable, commit)
	kvtest.WantCheck(s, "redis persistence", levelFailed, "appendonly yes")
}

func TestEveryShardWaitsForItsOwnReplicas(t *testing.T) {
	t.Parallel()
	cluster := testenv.RedisCluster(t)
	s := open(t, Config{URL: cluster.URL, WaitReplicas: 1})
	var commits []*pb.Operation
	for _, node := range cluster.Nodes {
		on := partitionOn(t, s, node)
		commits = append(commits, on.Commit(nil, kvtest.Put("t", "k", "")))
		// With the script cached, one round trip is enough.
		on.Store = open(t, Config{URL: cluster.URL}).Store
		on.Apply(nil, kvtest.Drop("t"))
	}
	for i, outcome := range s.Store.Do(t.Context(), commits...) {
		if !strings.Contains(outcome.GetError().GetMessage(), "0 of 1 replicas") {
			t.Errorf("shard %d gave {%v}", i, outcome)
		}
		stats := admin(t, cluster.Nodes[i], "INFO", "commandstats")
		if !strings.Contains(stats, "cmdstat_wait:calls=1,") {
			t.Errorf("shard %d did not get one WAIT:\n%s", i, stats)
		}
	}
	kvtest.WantCheck(s, "redis replicas", levelFailed, "0 connected")
}

package rediskv

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

func TestFullServer(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, ...string) *testenv.RedisServer{
		"Redis":  testenv.Redis,
		"Valkey": testenv.Valkey,
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			s := open(t, Config{URL: server.URL})
			first := kvtest.Guard("t", "f", "", "1")
			s.Apply(first, kvtest.Insert("junk", "k", "v"))
			admin(t, server, "CONFIG", "SET", "maxmemory", 1)

			s.WantCode(fault.StoreFull, s.Commit(kvtest.Guard("t", "f", "1", "2"), kvtest.Insert("t", "a", "")))
			s.WantCode(fault.StoreFull, s.Commit(kvtest.Guard("t", "f", "1", "1"), kvtest.Insert("t", "a", "")))
			s.WantCode(fault.StoreFull, s.Commit(nil, kvtest.Insert("t", "a", "")))
			s.Apply(first, kvtest.Insert("junk", "k", "v"))
			s.WantTable("t", "f=1")

			urgent := s.Commit(kvtest.Guard("t", "f", "1", "2"), kvtest.Drop("junk"), kvtest.Put("t", "lease", "alive"))
			urgent.GetCommit().Urgent = true
			s.Must(urgent)
			s.WantTable("t", "f=2", "lease=alive")
			s.WantTable("junk")

			admin(t, server, "CONFIG", "SET", "maxmemory", 0)
			s.Apply(kvtest.Guard("t", "f", "2", "3"))
		})
	}
}

func TestRestart(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t, "--appendfsync", "always")
	s := open(t, Config{URL: server.URL})
	s.Apply(kvtest.Guard("t", "f", "", "1"), kvtest.Insert("t", "a", "kept"))

	server.Kill()
	advance := s.Commit(kvtest.Guard("t", "f", "1", "2"))
	s.WantCode(fault.Unavailable, advance)
	s.WantCode(fault.Unavailable, s.Read("t", "", "", 1))
	kvtest.WantCheck(s, "redis", levelFailed, "cannot reach")

	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	applyEventually(s, advance)
	s.WantTable("t", "a=kept", "f=2")
}

func TestScriptFlushRunsEachCommitOnce(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	s := open(t, Config{URL: server.URL})
	s.Apply(nil, kvtest.Put("u", "k", "moved"))
	admin(t, server, "SCRIPT", "FLUSH")
	// One script is cached again and two are not. Running the first commit twice would empty t.
	s.Apply(nil, kvtest.Put("v", "k", ""))
	urgent := s.Commit(nil, kvtest.Put("w", "k", ""))
	urgent.GetCommit().Urgent = true
	outcomes := s.Store.Do(t.Context(), s.Commit(nil, kvtest.Replace("t", "u")), urgent,
		s.Read("v", "", "", 100))
	if outcomes[0].GetError() != nil || outcomes[1].GetError() != nil || len(outcomes[2].GetEntries()) != 1 {
		t.Fatalf("got %v", outcomes)
	}
	s.WantTable("t", "k=moved")
	s.WantTable("w", "k=")
}

func TestFrozenServerIsUnavailableAndTheRepeatSucceeds(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	s := open(t, Config{URL: server.URL})
	s.Apply(kvtest.Guard("t", "f", "", "1"), kvtest.Put("u", "k", "moved"))
	advance := s.Commit(kvtest.Guard("t", "f", "1", "2"), kvtest.Replace("v", "u"))

	signal(t, server, syscall.SIGSTOP)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := s.Try(ctx, advance); !fault.Is(err, fault.Unavailable) {
		t.Fatalf("got %v", err)
	}
	signal(t, server, syscall.SIGCONT)
	applyEventually(s, advance)
	s.WantTable("v", "k=moved")
}

func TestReplicaIsUnavailableForCommits(t *testing.T) {
	t.Parallel()
	s := open(t, Config{URL: testenv.RedisReplica(t, testenv.Redis(t)).URL})
	message := s.WantCode(fault.Unavailable, s.Commit(nil, kvtest.Put("t", "k", "")))
	if !strings.Contains(message, "READONLY") {
		t.Errorf("got %q", message)
	}
	kvtest.WantCheck(s, "redis", levelFailed, "replica")
}

func signal(t *testing.T, server *testenv.RedisServer, signal syscall.Signal) {
	t.Helper()
	if err := server.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

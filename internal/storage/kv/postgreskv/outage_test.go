package postgreskv

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// link is the commit with a number in a chain. It is refused unless the one before it has been applied.
func link(s kvtest.Sandbox, number int) *pb.Operation {
	expect := ""
	if number > 0 {
		expect = strconv.Itoa(number - 1)
	}
	return s.Commit(kvtest.Guard("t", "f", expect, strconv.Itoa(number)), kvtest.Insert("u", fmt.Sprint(number), ""))
}

func TestAcknowledgedCommitsSurviveACrash(t *testing.T) {
	t.Parallel()
	const writers, crashes, between = 4, 3, 20
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	var acknowledged [writers]int
	for range crashes {
		var busy, stopped sync.WaitGroup
		for writer := range writers {
			own := s.In(uint32(writer))
			busy.Add(1)
			stopped.Go(func() {
				isBusy := sync.OnceFunc(busy.Done)
				defer isBusy()
				for count := 0; ; count++ {
					if count == between {
						isBusy()
					}
					err := own.Try(t.Context(), link(own, acknowledged[writer]))
					if err != nil {
						if !fault.Is(err, fault.Unavailable) {
							t.Errorf("got %v, want UNAVAILABLE", err)
						}
						return
					}
					acknowledged[writer]++
				}
			})
		}
		busy.Wait()
		server.Kill()
		stopped.Wait()
		s.WantCode(fault.Unavailable, s.Read("t", "", "", 1))
		kvtest.WantCheck(s, "postgres", levelFailed, "cannot use")

		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
		// The commit whose outcome was unknown is applied once, whether or not it had been.
		for writer := range writers {
			own := s.In(uint32(writer))
			applyEventually(own, link(own, acknowledged[writer]))
			acknowledged[writer]++
			entries := own.Must(own.Read("u", "", "", kv.MaxReadLimit)).GetEntries()
			if len(entries) != min(acknowledged[writer], kv.MaxReadLimit) || len(entries) < between {
				t.Fatalf("%d commits were acknowledged, and %d are there", acknowledged[writer], len(entries))
			}
		}
	}
}

// holdUp keeps commits waiting until release is called. It returns once one that start has begun is waiting.
func holdUp(t *testing.T, server *testenv.PostgresServer, start func()) (release func()) {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	// A commit waits for a lock only so long, so it waits in a trigger that has no such limit.
	err = conn.Exec(t.Context(), `
		CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
		AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE TRIGGER wait BEFORE INSERT ON stepmesh.entries EXECUTE FUNCTION wait();
		SELECT pg_advisory_lock(1)`).Close()
	if err != nil {
		t.Fatal(err)
	}
	go start()
	awaitValue(t, server, "SELECT count(*) FROM pg_locks WHERE NOT granted", "1")
	return func() { _ = conn.Close(t.Context()) }
}

func TestASlowCommitOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	s.Must(link(s, 0))
	ctx, giveUp := context.WithCancel(t.Context())
	result := make(chan error)
	release := holdUp(t, server, func() { result <- s.Try(ctx, link(s, 1)) })
	giveUp()
	if err := <-result; !fault.Is(err, fault.Unavailable) {
		t.Fatalf("got %v, want UNAVAILABLE", err)
	}
	s.WantTable("u", "0=")
	release()
	awaitValue(t, server, "SELECT count(*) FROM stepmesh.entries", "3")
	s.WantTable("u", "0=", "1=")
}

func TestCloseInterruptsACommit(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	s.Must(link(s, 0))
	result := make(chan error, 1)
	release := holdUp(t, server, func() { result <- s.Try(t.Context(), link(s, 1)) })
	defer release()
	_ = s.Store.Close()
	if err := <-result; !fault.Is(err, fault.Unavailable) {
		t.Fatalf("got %v, want UNAVAILABLE", err)
	}
	s.WantCode(fault.Unavailable, s.Read("t", "", "", 1))
}

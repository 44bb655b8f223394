package coordinator_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/storage/kv/rediskv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// addLease makes a store look as if a coordinator that reads up to some format were running on it.
func addLease(t *testing.T, redisURL string, format uint32) *records.DB {
	t.Helper()
	store := ok(rediskv.Open(rediskv.Config{URL: redisURL}))
	t.Cleanup(func() { _ = store.Close() })
	db := records.NewDB(store)
	lease := records.Encode(&recordpb.Lease{Address: testenv.Address(t), Duration: int64(time.Hour), Format: format})
	put := &pb.Commit{Mutations: []*pb.Mutation{records.Put(records.LeaseTable, "zzz", lease)}}
	equal(t, "error", db.Commit(t.Context(), records.MeshShard(), put), nil)
	return db
}

func TestWhatACoordinatorOfFormatOneWouldIgnoreIsRefusedBesideIt(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	addLease(t, redis.URL, 0)
	g := chain("g", "log", logsContext).MustCompile()
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Redis: redis.URL}, g)
	conn := ok(rpc.Dial(mesh.Address))
	defer conn.Close()
	api := pb.NewCoordinatorServiceClient(conn)
	run := &pb.RunRequest{Graph: "g", Input: []byte("{}"), Delay: durationpb.New(time.Hour)}

	_, delay := api.StartRun(t.Context(), &pb.StartRunRequest{Run: run})
	_, schedule := api.CreateSchedule(t.Context(),
		&pb.CreateScheduleRequest{Schedule: &pb.Schedule{Expression: "@daily", Run: run}})
	_, event := api.SendEvent(t.Context(), &pb.SendEventRequest{ThreadId: "t", Event: &pb.SentEvent{Name: "paid"}})
	_, limit := api.PutLimit(t.Context(), &pb.PutLimitRequest{Limit: &pb.Limit{Name: "fair"}})
	for _, err := range []error{delay, schedule, event, limit} {
		if !strings.Contains(fmt.Sprint(err), "until every coordinator has been upgraded") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOnlyFormatOneIsStoredBesideACoordinatorThatReadsNoOther(t *testing.T) {
	t.Parallel()
	g := graph.New[reading]("g")
	g.Node("read", func(ctx context.Context, s *reading) (graph.Update, error) {
		for range 50 {
			if err := graph.Emit(ctx, s.Document); err != nil {
				return nil, err
			}
		}
		return readDocument(ctx, s)
	})
	g.Route(graph.Start, func(_ context.Context, s *reading) (next graph.Next, _ error) {
		for range 10 {
			next = append(next, graph.Send("read", s))
		}
		return next, nil
	}, graph.Among("read"))

	for format, want := range map[uint32]byte{0: 1, records.NewestFormat: 2} {
		redis := testenv.Redis(t)
		db := addLease(t, redis.URL, format)
		mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Redis: redis.URL}, g.MustCompile())
		input := reading{Document: strings.Repeat("text ", 1000)}
		run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: input}))
		equal(t, "read", ok(client.Join[reading](t.Context(), mesh.Client, "t", run.GetId())).Output.Read, 50_000)

		var newest byte
		thread := db.Thread(records.AddressOf("default", "t"))
		for _, table := range []string{thread.Table(), thread.EventTable(run.GetId())} {
			for _, entry := range ok(db.Scan(t.Context(), thread.Shard(), table, records.WholeTable())) {
				newest = max(newest, entry.GetValue()[0])
			}
		}
		equal(t, "the newest format that is stored", newest, want)
	}
}

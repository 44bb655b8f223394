package coordinator_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/rediskv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// overtakenStore lets a number of calls through, and has something happen before the next.
type overtakenStore struct {
	kv.Store
	left     int
	overtake func()
}

func (s *overtakenStore) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	s.left--
	if s.left == -1 {
		s.overtake()
	}
	return s.Store.Do(ctx, ops...)
}

func TestAReadThatADeletionOvertakesReportsNoDamage(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	long := says(strings.Repeat("long enough to be stored apart ", 9))
	g := chain("g", "a", long, "b", long, "c", long).MustCompile()
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Redis: redis.URL}, g)
	store := ok(rediskv.Open(rediskv.Config{URL: redis.URL}))
	defer store.Close()
	conn := ok(rpc.Dial(mesh.Address))
	defer conn.Close()
	ctx := t.Context()

	deletions := map[string]func(thread string){
		"delete": func(thread string) { equal(t, "error", mesh.DeleteThread(ctx, thread), nil) },
		"trim": func(thread string) {
			ok(pb.NewCoordinatorServiceClient(conn).PutThread(ctx, &pb.PutThreadRequest{ThreadId: thread, Trim: true}))
			eventually(t, "the trim", func() bool {
				return len(collect(mesh.History(ctx, thread, client.HistoryOptions{}))) == 1
			})
		},
	}
	reader := func(db *records.DB, run *pb.Run) *view.Reader {
		return view.NewReader(db, registry.New(db), "default", run.GetThreadId())
	}
	reads := map[string]func(*records.DB, *pb.Run) error{
		"state": func(db *records.DB, run *pb.Run) error {
			_, err := reader(db, run).State(ctx, nil, true)
			return err
		},
		"history": func(db *records.DB, run *pb.Run) error {
			_, err := reader(db, run).History(ctx, &pb.ListHistoryRequest{})
			return err
		},
		"events": func(db *records.DB, run *pb.Run) error {
			feed := view.Feed{
				Thread: db.Thread(records.AddressOf("default", run.GetThreadId())),
				RunID:  run.GetId(),
				Modes:  view.ModesOf(client.Values),
				Send:   func([]*pb.Event) error { return nil },
			}
			err := feed.Replay(ctx, 3)
			if fault.Is(err, fault.EventsExpired) {
				return nil
			}
			return err
		},
	}
	for deletion, remove := range deletions {
		for name, read := range reads {
			// Each call that the read makes to the store is overtaken in turn.
			for calls := 0; ; calls++ {
				thread := fmt.Sprint(deletion, " after ", calls, " calls for ", name)
				request := client.Request{Graph: "g", Thread: thread, Input: state{}}
				request.Modes = []client.Mode{client.Values}
				run := ok(mesh.Start(ctx, request))
				ok(join(t, mesh, run))
				overtaken := &overtakenStore{Store: store, left: calls, overtake: func() { remove(thread) }}
				if err := read(records.NewDB(overtaken), run); err != nil {
					t.Errorf("%s: %v", thread, err)
				}
				if overtaken.left >= 0 {
					break
				}
			}
		}
	}
}

package owner_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type noQueues struct{}

func (noQueues) Publish(string, *pb.Ticket)                           {}
func (noQueues) Ensure(context.Context, []queues.Queue) (bool, error) { return false, nil }
func (noQueues) Reconnected() <-chan struct{}                         { return nil }

// overtaken calls a function before each read of a run's record.
type overtaken struct {
	kv.Store
	before func()
}

func (s overtaken) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	if len(ops) > 0 && bytes.HasPrefix(ops[0].GetRead().GetStart(), []byte(records.Runs)) {
		s.before()
	}
	return s.Store.Do(ctx, ops...)
}

func startOwner(t *testing.T, store kv.Store, address string) *owner.Owner {
	db := records.NewDB(store)
	held := lease.New(db, "host", address, time.Second)
	if err := held.Renew(t.Context()); err != nil {
		t.Fatal(err)
	}
	o := owner.New(owner.Options{
		DB: db, Graphs: registry.New(db), Tickets: noQueues{}, Log: slog.New(slog.DiscardHandler),
		Limits: limits.Limits{Grace: time.Second, MaxBytes: 1 << 20, MaxActiveThreads: 10},
		Memory: budget.New(1 << 20), Catalog: permits.NewCatalog(db),
	}, held)
	done := make(chan error)
	go func() { done <- o.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return o
}

func TestAStartThatAnotherCoordinatorOvertakesIsSentThere(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		start := func(o *owner.Owner, key string, input []byte) error {
			request := &pb.RunRequest{Graph: "g", ThreadId: "t", Input: input, IdempotencyKey: key}
			return o.Start(t.Context(), "default", request, &view.Feed{Send: func([]*pb.Event) error { return nil }})
		}
		store := kvtest.NewMemory()
		first := startOwner(t, store, "first")
		_, err := registry.New(records.NewDB(store)).Register(t.Context(), "default", &pb.GraphSpec{
			Name:            "g",
			InterruptBefore: []string{"a"},
			Nodes:           []*pb.NodeSpec{{Name: "__start__", Edges: []string{"a"}}, {Name: "a"}},
		}, registry.Deployed)
		err = errors.Join(err, start(first, "pause", []byte("{}")))
		if err != nil {
			t.Fatal(err)
		}
		// The second has read the thread as idle by the time the first starts the same run.
		second := startOwner(t, overtaken{store, sync.OnceFunc(func() {
			if err := start(first, "go on", nil); err != nil {
				t.Error(err)
			}
		})}, "second")
		err = start(second, "go on", nil)
		if moved, ok := errors.AsType[*thread.Moved](err); !ok || moved.Peer.GetAddress() != "first" {
			t.Errorf("got %v, want to be sent to the first coordinator", err)
		}
	})
}

func TestAQueueIsForgottenWithItsLastRun(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		store := kvtest.NewMemory()
		o := startOwner(t, store, "only")
		_, err := registry.New(records.NewDB(store)).Register(t.Context(), "default", &pb.GraphSpec{
			Name:  "g",
			Nodes: []*pb.NodeSpec{{Name: "__start__", Edges: []string{"a"}}, {Name: "a"}},
		}, registry.Deployed)
		runs := map[string]string{}
		for _, thread := range []string{"one", "two"} {
			feed := &view.Feed{Send: func([]*pb.Event) error { return nil }}
			request := &pb.RunRequest{Graph: "g", ThreadId: thread, Input: []byte("{}"), IdempotencyKey: "k"}
			err = errors.Join(err, o.Start(t.Context(), "default", request, feed))
			runs[thread] = feed.RunID
		}
		for thread, run := range runs {
			if got := o.Fleet.QueueCount(); got != 1 || err != nil {
				t.Fatalf("waiting runs have %d queues: %v", got, err)
			}
			_, err = o.Cancel(t.Context(), "default", &pb.CancelRunRequest{ThreadId: thread, RunId: run})
		}
		if got := o.Fleet.QueueCount(); got != 0 || err != nil {
			t.Errorf("%d queues are left: %v", got, err)
		}
	})
}

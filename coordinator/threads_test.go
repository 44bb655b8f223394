package coordinator_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/store"
)

func TestSearchingThreads(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("asks", "a", l.asks("?")).MustCompile(),
		chain("logs", "a", l.logs).MustCompile())
	const total = 130
	for i := range total {
		id := fmt.Sprint(i)
		ok(mesh.PutThread(t.Context(), id, client.ThreadSettings{
			Metadata: map[string]any{"even": i%2 == 0, "by": map[string]int{"three": i % 3}},
		}))
		if i%10 == 0 {
			invoke(t, mesh, client.Request{Graph: []string{"asks", "logs"}[i/10%2], Thread: id, Input: state{}})
		}
	}
	invoke(t, mesh, client.Request{Graph: "logs", Input: state{}}) // a temporary thread is not listed
	ok(mesh.PutThread(t.Context(), "6", client.ThreadSettings{Metadata: map[string]any{"even": nil}}))
	ok(0, mesh.DeleteThread(t.Context(), "12"))
	for name, search := range map[string]struct {
		filter client.ThreadFilter
		wants  func(int) bool
	}{
		"all": {client.ThreadFilter{}, func(int) bool { return true }},
		"status": {
			client.ThreadFilter{Status: pb.ThreadStatus_THREAD_STATUS_PAUSED},
			func(i int) bool { return i%20 == 0 },
		},
		"graph": {client.ThreadFilter{Graph: "logs"}, func(i int) bool { return i%20 == 10 }},
		"metadata": {
			client.ThreadFilter{Metadata: map[string]any{"even": true, "by": map[string]int{"three": 0}}},
			func(i int) bool { return i%6 == 0 && i != 6 },
		},
		"both": {
			client.ThreadFilter{Status: pb.ThreadStatus_THREAD_STATUS_IDLE, Metadata: map[string]any{"even": true}},
			func(i int) bool { return i%2 == 0 && i%20 != 0 && i != 6 },
		},
	} {
		var got, want []string
		for _, thread := range collect(mesh.Threads(t.Context(), search.filter)) {
			got = append(got, thread.GetId())
		}
		for i := total - 1; i >= 0; i-- {
			if search.wants(i) && i != 12 {
				want = append(want, fmt.Sprint(i))
			}
		}
		equal(t, name, got, want)
	}
}

func TestACopyOwnsItsHistory(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t,
		chain("g", "a", l.logs, "sub", chain("inner", "b", l.logs, "ask", l.asks("?")).MustCompile()).MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: wide(5000)})
	ok(mesh.CopyThread(t.Context(), "t", "copy"))
	_, err := mesh.CopyThread(t.Context(), "t", "copy")
	refused(t, err, fault.AlreadyExists, "copy")
	_, err = mesh.CopyThread(t.Context(), "ghost", "other")
	refused(t, err, fault.NotFound, "ghost")
	equal(t, "history", shape(t, mesh, "copy", ""), shape(t, mesh, "t", ""))
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Resume: "1"}).Output.Log, []string{"a", "a", "b", "1"})
	ok(0, mesh.DeleteThread(t.Context(), "t"))
	request := client.Request{Thread: "copy", Resume: "2"}
	equal(t, "output", invoke(t, mesh, request).Output, state{Note: wide(5000).Note, Log: []string{"a", "a", "b", "2"}})
	equal(t, "runs", len(collect(mesh.Runs(t.Context(), "copy"))), 2)
	equal(t, "the deleted thread's history", shape(t, mesh, "t", ""), nil)
}

func TestTheLongTermStore(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "a", func(ctx context.Context, s *state) (graph.Update, error) {
		var seen string
		if _, err := store.From(ctx).Get(ctx, []string{"notes"}, "last", &seen); err != nil {
			return nil, err
		}
		return logged(seen), store.From(ctx).Put(ctx, []string{"notes"}, "last", s.Note, 0)
	}).MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Input: state{Note: "from another thread"}})
	request := client.Request{Graph: "g", Input: state{}}
	equal(t, "log", invoke(t, mesh, request).Output.Log, []string{"from another thread"})

	ctx := t.Context()
	items := mesh.Store()
	for i := range 250 {
		ok(0, items.Put(ctx, []string{"users", fmt.Sprint("u", i%2)}, fmt.Sprintf("%03d", i),
			map[string]any{"n": i, "tag": map[string]bool{"ten": i%10 == 0}}, 0))
	}
	ok(0, items.Put(ctx, []string{"users\x02u0"}, "lookalike", 1, 0))
	ok(0, items.Put(ctx, []string{"users2"}, "brief", 1, 100*time.Millisecond))
	ok(0, items.Delete(ctx, []string{"users", "u0"}, "020"))
	keys := func(prefix []string, filter store.Filter) (keys []string) {
		for _, item := range collect(items.Search(ctx, prefix, filter)) {
			keys = append(keys, item.Key)
		}
		return keys
	}
	equal(t, "under a prefix", len(keys([]string{"users"}, nil)), 249)
	equal(t, "filtered", keys([]string{"users"}, store.Filter{
		"n":   store.Filter{"$gte": 10, "$lt": 41.5},
		"tag": store.Filter{"ten": true},
	}), []string{"010", "030", "040"})
	equal(t, "everywhere", keys(nil, store.Filter{"n": 249.0}), []string{"249"})
	eventually(t, "an item to expire", func() bool { return !slices.Contains(keys(nil, nil), "brief") })
	equal(t, "paths", collect(items.Paths(ctx, nil, 0)), [][]string{
		{"notes"},
		{"users", "u0"},
		{"users", "u1"},
		{"users\x02u0"},
	})
	equal(t, "short paths", collect(items.Paths(ctx, []string{"users"}, 1)), [][]string{{"users"}})
	refused(t, items.Put(ctx, nil, "k", 1, 0), fault.InvalidArgument, "path")
	for _, err := range items.Search(ctx, nil, store.Filter{"n": store.Filter{"$in": 1}}) {
		refused(t, err, fault.InvalidArgument, "$in", "$gte")
	}
}

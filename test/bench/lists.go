package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

const (
	fewThreads, manyThreads = 10_000, 100_000
	// One thread in pausedOneIn is paused. The others share listOwners owners.
	pausedOneIn   = 100
	listOwners    = 10
	pageOfThreads = 10
)

// listing is a request that gives a page of threads, or their count.
type listing struct {
	name, route, body string
	// countsOneIn is 0 for a search.
	countsOneIn int
}

var listings = []listing{
	{"count", "count", `{}`, 1},
	{"count_status", "count", `{"status":"interrupted"}`, pausedOneIn},
	{"count_owner", "count", `{"metadata":{"owner":"user-1"}}`, listOwners},
	{"newest", "search", `{}`, 0},
	{"last_changed", "search", `{"sort_by":"updated_at"}`, 0},
	{"offset", "search", `{"sort_by":"updated_at","offset":5000}`, 0},
	{"graph", "search", `{"metadata":{"graph_id":"ask"},"sort_by":"updated_at"}`, 0},
	{"status", "search", `{"status":"interrupted","sort_by":"updated_at"}`, 0},
	{"owner", "search", `{"metadata":{"owner":"user-1"},"sort_by":"updated_at"}`, 0},
}

func compareLists(ctx context.Context) error {
	measure := func(store, url string) error {
		m, err := startMesh(url, nil)
		defer m.stop()
		if err != nil {
			return err
		}
		return m.timeLists(ctx, store)
	}
	if err := measure("redis", onRedis); err != nil {
		return err
	}
	return withPostgres(func(server *testenv.PostgresServer) error { return measure("postgres", server.URL) })
}

func (m *mesh) timeLists(ctx context.Context, store string) error {
	few := map[string]float64{}
	stored := 0
	for _, total := range []int{fewThreads, manyThreads} {
		if err := m.addThreads(ctx, stored, total); err != nil {
			return err
		}
		stored = total
		for _, l := range listings {
			samples, err := timed(31, func() error { return m.list(ctx, l, total) })
			if err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
			median, _ := spread(samples, "%.1f")
			if total == fewThreads {
				few[l.name] = median
				continue
			}
			ratio(fmt.Sprintf("lists_%s_%s", store, l.name), median/few[l.name], atMost, 3)
			report("  ms among 10,000; among 100,000", fmt.Sprintf("%.1f; %.1f", few[l.name], median))
		}
	}
	return nil
}

func (m *mesh) addThreads(ctx context.Context, from, to int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callers)
	for i := from; i < to; i++ {
		id := fmt.Sprint("thread-", i)
		metadata := map[string]any{"owner": fmt.Sprint("user-", i%listOwners), "graph_id": "chat"}
		pauses := i%pausedOneIn == 0
		if pauses {
			metadata["graph_id"] = "ask"
		}
		group.Go(func() error {
			_, err := m.client.PutThread(ctx, id, client.ThreadSettings{Metadata: metadata})
			if err == nil && pauses {
				_, err = client.Invoke[counter](
					ctx,
					m.client,
					client.Request{Graph: "ask", Thread: id, Input: counter{}},
				)
			}
			return err
		})
	}
	return group.Wait()
}

func (m *mesh) list(ctx context.Context, l listing, total int) error {
	var reply any
	err := postAndDecode(ctx, "http://"+m.coordinator.http+"/threads/"+l.route, json.RawMessage(l.body), &reply)
	page, _ := reply.([]any)
	switch {
	case err != nil:
		return err
	case l.countsOneIn == 0 && len(page) != pageOfThreads:
		return fmt.Errorf("%d threads were listed", len(page))
	case l.countsOneIn != 0 && reply != float64(total/l.countsOneIn):
		return fmt.Errorf("the count is %v", reply)
	}
	return nil
}

// idleStreams measures a mesh at rest, with no streams of threads open and then with many.
func idleStreams(ctx context.Context, m *mesh) error {
	const streams = 2000
	if err := m.addThreads(ctx, 0, streams); err != nil {
		return err
	}
	m.reportRest(ctx, 0)
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for i := range streams {
		url := fmt.Sprintf("http://%s/threads/thread-%d/stream/events", m.coordinator.http, i)
		// hangUp closes the reply.
		if _, err := post(ctx, url, json.RawMessage(`{"channels":["values"]}`)); err != nil {
			return err
		}
	}
	m.reportRest(ctx, streams)
	return nil
}

func (m *mesh) reportRest(ctx context.Context, streams int) {
	const settle, seconds = 3 * time.Second, 60
	used := func() (total float64) {
		for _, s := range m.processes {
			total += cpuSeconds(s.PID())
		}
		return total
	}
	time.Sleep(settle)
	cpu := used()
	commands := m.redisCommands(ctx)
	time.Sleep(seconds * time.Second)
	report(fmt.Sprintf("%d idle streams: cores; Redis commands a second", streams),
		fmt.Sprintf("%.3f; %.0f", (used()-cpu)/seconds, (m.redisCommands(ctx)-commands)/seconds))
}

package formats

import (
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var writeWaitingTo = flag.String("write-waiting", "", "a folder to write the fixtures of what waits to")

// Events, deadlines, delays, schedules, webhooks and limits began under format 2. Nothing in the fixtures is due for
// decades, so that the day on which a test runs makes no difference.
const (
	waitingFixtures = "testdata/2"
	decades         = 60 * 365 * 24 * time.Hour
)

type trail struct {
	Steps []string `json:"steps,omitzero" reducer:"append"`
}

func waitingGraph() *graph.Graph {
	g := graph.New[trail]("waiting")
	for _, name := range []string{"first", "second"} {
		g.Node(name, func(ctx context.Context, s *trail) (graph.Update, error) {
			data, err := graph.WaitForEvent[string](ctx, graph.Event{Name: name, Key: graph.Info(ctx).ThreadID})
			return graph.Update{graph.Append(&s.Steps, data)}, err
		})
	}
	g.Node("ask", func(ctx context.Context, s *trail) (graph.Update, error) {
		answer, err := graph.Interrupt[string](ctx, "ok?", graph.Deadline{After: decades, Default: "lapsed"})
		return graph.Update{graph.Append(&s.Steps, answer)}, err
	})
	g.Edge(graph.Start, "first", "second", "ask", graph.End)
	return g.MustCompile()
}

func startWaitingMesh(t *testing.T, data string) mesh {
	m := startMesh(t, data, "", "new")
	config := nodeworker.Config{Address: m.services.Address, DrainTimeout: time.Millisecond}
	worker := must(nodeworker.New(config, waitingGraph()))
	stopped := make(chan error)
	go func() { stopped <- worker.Run(t.Context()) }()
	t.Cleanup(func() { <-stopped })
	<-worker.Ready()
	return m
}

func (m mesh) skip(t *testing.T, d time.Duration) {
	ok(t, m.services.Coordinator.SkipAhead(t.Context(), d))
}

func writeWaitingFixtures(t *testing.T, dir string) {
	ctx := t.Context()
	data := t.TempDir()
	m := startWaitingMesh(t, data)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusGone)
	}))
	defer receiver.Close()
	wanted := map[string][]string{"awaiting": {"first"}, "asking": {"first", "second"}, "delayed": {"first", "second"}}
	for thread, names := range wanted {
		for _, name := range names {
			must(m.SendEvent(ctx, client.Event{Thread: thread, Name: name, ID: name, Data: name}))
		}
	}
	must(m.Start(ctx, client.Request{Graph: "waiting", Thread: "awaiting", Input: trail{}}))
	must(m.Start(ctx, client.Request{Graph: "waiting", Thread: "asking", Input: trail{}}))
	must(m.Start(ctx, client.Request{Graph: "waiting", Thread: "delayed", Input: trail{}, Delay: decades}))
	run := client.Request{Graph: "waiting", Thread: "ticked", Input: trail{}}
	must(
		m.CreateSchedule(
			ctx,
			client.Schedule{ID: "yearly", Cron: "0 0 1 1 *", TimeZone: "Asia/Tokyo", Paused: true, Run: run},
		),
	)
	ok(t, m.SetLimit(ctx, client.Limit{Name: "fair", Pool: "default", Key: "user"}))
	m.skip(t, time.Second)

	var archive bytes.Buffer
	options := client.ExportOptions{Shared: true, Secrets: true}
	must(m.Export(ctx, &archive, []string{"awaiting", "asking", "delayed"}, options))
	saveFixture(t, filepath.Join(dir, "waiting.gz"), archive.Bytes())

	// A delivery is kept for a week, so this one is made shortly before all the rest is due.
	m.skip(t, decades-24*time.Hour)
	reported := must(
		m.Start(ctx, client.Request{Graph: "waiting", Thread: "reported", Input: trail{}, Webhook: receiver.URL}),
	)
	must(m.Cancel(ctx, "reported", reported.GetId()))
	m.skip(t, time.Second)
	ok(t, m.services.Stop())
	saveFixture(t, filepath.Join(dir, "waiting.db.gz"), must(os.ReadFile(filepath.Join(data, "stepmesh.db"))))
}

func TestWhatWaitedGoesOn(t *testing.T) {
	if *writeWaitingTo != "" {
		writeWaitingFixtures(t, *writeWaitingTo)
	}
	unpack := func(name string) []byte {
		return must(
			io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Join(waitingFixtures, name))))))),
		)
	}
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		data := t.TempDir()
		ok(t, os.WriteFile(filepath.Join(data, "stepmesh.db"), unpack("waiting.db.gz"), 0o600))
		m := startWaitingMesh(t, data)
		var statuses []pb.DeliveryStatus
		for delivery, err := range m.Deliveries(t.Context(), client.DeliveryQuery{Thread: "reported"}) {
			statuses = append(statuses, must(delivery, err).GetStatus())
		}
		expect(t, "the count of deliveries", len(statuses), 1)
		expect(t, "the delivery's status", statuses[0], pb.DeliveryStatus_DELIVERY_STATUS_FAILED)
		checkWaiting(t, m)
	})
	t.Run("export", func(t *testing.T) {
		t.Parallel()
		m := startWaitingMesh(t, t.TempDir())
		archive := unpack("waiting.gz")
		must(m.Import(t.Context(), bytes.NewReader(archive), int64(len(archive)), client.ImportOptions{Restore: true}))
		checkWaiting(t, m)
	})
}

func checkWaiting(t *testing.T, m mesh) {
	ctx := t.Context()
	expect(t, "the limit's key", must(m.Limits(ctx))[0].GetLimit().GetKey(), "user")
	resumed := must(m.UpdateSchedule(ctx, client.Schedule{ID: "yearly"}, "paused"))
	expect(t, "the next tick", resumed.GetNextTickAt().AsTime().Format("01-02 15:04"), "12-31 15:00")
	ok(t, m.DeleteSchedule(ctx, "yearly"))

	repeat := must(m.SendEvent(ctx, client.Event{Thread: "awaiting", Name: "first", ID: "first"}))
	expect(t, "a known id", repeat[0].GetRepeat(), true)
	receipts := must(m.SendEvent(ctx, client.Event{Name: "second", Key: "awaiting", Data: "second"}))
	expect(t, "the count of threads that wait", len(receipts), 1)
	m.skip(t, 2*decades+24*time.Hour)
	for _, thread := range []string{"awaiting", "asking", "delayed"} {
		values := must(client.Decode[trail](must(m.State(ctx, thread, client.StateOptions{})).GetValues()))
		expect(t, thread, strings.Join(values.Steps, " "), "first second lapsed")
	}
}

package formats

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/internal/storage/kv/rediskv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type mesh struct {
	*client.Client
	services *devmesh.Mesh
}

func startMesh(t *testing.T, data, redis, era string) mesh {
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	services := must(devmesh.Start(devmesh.Config{
		DataDir:     data,
		Logger:      log,
		Store:       checkpointsvc.Config{Redis: redis},
		Coordinator: coordinator.Config{Grace: 2 * time.Second},
	}))
	m := mesh{must(client.New(client.Config{Address: services.Address})), services}
	config := nodeworker.Config{Address: services.Address, Name: "fixture", DrainTimeout: time.Millisecond, Logger: log}
	worker := must(nodeworker.New(config, fixtureGraph(era), fanGraph(era)))
	var working sync.WaitGroup
	working.Go(func() { _ = worker.Run(t.Context()) }) // if it fails, nothing runs
	t.Cleanup(func() {
		working.Wait()
		_ = m.Close()
		ok(t, services.Stop())
	})
	<-worker.Ready()
	return m
}

func TestEveryFormatOpensAndRunsOn(t *testing.T) {
	if *writeTo != "" {
		writeFixtures(t, *writeTo)
	}
	folders := must(filepath.Glob("testdata/*"))
	if len(folders) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, folder := range folders {
		unpack := func(name string) []byte {
			packed := must(os.ReadFile(filepath.Join(folder, name)))
			return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))))
		}
		format := must(strconv.Atoi(filepath.Base(folder)))
		t.Run(folder+"/embedded", func(t *testing.T) {
			t.Parallel()
			data := t.TempDir()
			ok(t, os.WriteFile(filepath.Join(data, "stepmesh.db"), unpack("stepmesh.db.gz"), 0o600))
			checkStore(t, startMesh(t, data, "", "new").Client, format)
		})
		t.Run(folder+"/redis", func(t *testing.T) {
			t.Parallel()
			redis := testenv.Redis(t)
			for key, members := range must(client.Decode[map[string][][]byte](unpack("redis.json.gz"))) {
				for _, member := range members {
					ok(t, redis.Do(t.Context(), "ZADD", key, 0, member).Err())
				}
			}
			m := startMesh(t, t.TempDir(), redis.URL, "new")
			store := must(rediskv.Open(rediskv.Config{URL: redis.URL}))
			defer store.Close()
			testenv.Eventually(t, func(ctx context.Context) error {
				if indexed, err := records.NewDB(store).IsIndexed(ctx, "default"); !indexed {
					return errors.Join(errors.New("the threads are not indexed yet"), err)
				}
				return nil
			})
			checkStore(t, m.Client, format)
		})
		t.Run(folder+"/export", func(t *testing.T) {
			t.Parallel()
			m := startMesh(t, t.TempDir(), "", "new")
			archive := unpack("export.gz")
			must(m.Import(t.Context(), bytes.NewReader(archive), int64(len(archive)), client.ImportOptions{}))
			checkThreads(t, m.Client, format)
		})
	}
}

const (
	allOld = "quick old, call old, slow old"
	// A half-run step keeps its finished task, and the call that its other task had made.
	halfRun = "stall: quick old, call old, slow new; Hel new"
)

// summary gives the mode, the trail, and how each message starts.
func summary(s state) string {
	var starts []string
	for _, message := range s.Messages {
		starts = append(starts, message.Content[:3])
	}
	return fmt.Sprintf("%s: %s; %s", s.Mode, strings.Join(s.Trail, ", "), strings.Join(starts, " "))
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func checkThreads(t *testing.T, c *client.Client, format int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for thread, checkpoints := range map[string]int{"finished": 10, "paused": 3, "forked": 6, "cancelled": 2} {
		expect(t, "the length of the history of "+thread, len(history(t, c, thread)), checkpoints)
	}
	expect(t, "the old branch", summary(must(client.Decode[state](history(t, c, "forked")[1].GetValues()))),
		": "+allOld+"; Hel old")
	var found []string
	for thread, err := range c.Threads(ctx, client.ThreadFilter{Metadata: map[string]any{"owner": "艾达"}}) {
		ok(t, err)
		found = append(found, thread.GetId())
	}
	expect(t, "the search", fmt.Sprint(found), "[finished]")
	checkLists(t, c)
	threeTurns := ": " + allOld + ", " + allOld + ", quick new, call new, slow new; Hel old Hel old new"
	for want, request := range map[string]client.Request{
		threeTurns:                         {Thread: "finished", Input: state{}},
		"ask yes: " + allOld + "; Hel new": {Thread: "paused", Resume: " yes"},
		"edited: " + allOld + "; Hel new":  {Thread: "forked"},
		halfRun:                            {Thread: "cancelled"},
	} {
		result := must(client.Invoke[state](ctx, c, request))
		expect(t, request.Thread, summary(result.Output), want)
	}
	// The oldest checkpoint but one is followed by the first turn's `quick` and `slow`.
	finished := history(t, c, "finished")
	quick := finished[len(finished)-2].GetTasks()[0]
	if format == 1 {
		expect(t, "the count of a task's attempts", len(quick.GetAttempts()), 0)
		return
	}
	expect(t, "a past task's result", string(quick.GetResult()), `{"trail":["quick old"]}`)
	expect(t, "a past task's worker", strings.HasPrefix(quick.GetAttempts()[0].GetWorker(), "fixture"), true)
	fanned := must(client.Invoke[reading](ctx, c, client.Request{Thread: "fanned", Resume: "yes"}))
	expect(t, "fanned", fmt.Sprint(fanned.Output.Read), "[quick old 3000 asker new 3000]")
}

// checkLists counts and sorts threads that may have been stored with no index by their last change.
func checkLists(t *testing.T, c *client.Client) {
	list := func(filter client.ThreadFilter, order client.ThreadOrder) (ids []string) {
		for thread, err := range c.SortedThreads(t.Context(), filter, order) {
			ok(t, err)
			if thread.GetId() != "running" { // it changes meanwhile
				ids = append(ids, thread.GetId())
			}
		}
		return ids
	}
	want := list(client.ThreadFilter{}, client.ThreadOrder{})
	changed := func(id string) time.Time { return must(c.Thread(t.Context(), id)).GetUpdatedAt().AsTime() }
	slices.SortFunc(want, func(a, b string) int { return changed(b).Compare(changed(a)) })
	expect(t, "whether the threads are listed", len(want) >= 4, true)
	byUpdate := client.ThreadOrder{ByUpdate: true}
	expect(t, "the list by the last change", fmt.Sprint(list(client.ThreadFilter{}, byUpdate)), fmt.Sprint(want))
	owned := client.ThreadFilter{Metadata: map[string]any{"owner": "艾达"}}
	expect(t, "an owner's list", fmt.Sprint(list(owned, byUpdate)), "[finished]")
	expect(t, "an owner's count", must(c.CountThreads(t.Context(), owned)), 1)
}

func checkStore(t *testing.T, c *client.Client, format int) {
	checkThreads(t, c, format)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	runID := must(c.Thread(ctx, "running")).GetRunId()
	result := must(client.Join[state](ctx, c, "running", runID))
	expect(t, "running", summary(result.Output), halfRun)
	tokens := map[string]int{}
	for event, err := range c.Watch(ctx, "running", runID, client.WatchOptions{Modes: []client.Mode{client.Custom}}) {
		ok(t, err)
		era, _, _ := strings.Cut(string(event.GetData()), " token ")
		tokens[era]++
	}
	oldTokens := tokensEach
	if format == 1 {
		oldTokens = 0
	}
	expect(t, "the count of stored tokens", tokens[`"old`], oldTokens)
	expect(t, "the count of new tokens", tokens[`"new`], tokensEach)
	var item json.RawMessage
	must(c.Store().Get(ctx, []string{"users"}, "ada", &item))
	expect(t, "the item", string(item), `{"id":9007199254740993}`)
}

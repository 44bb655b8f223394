package formats

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var writeTo = flag.String("write", "", "a new folder to write fixtures of today's format to")

func saveFixture(t *testing.T, path string, content []byte) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(packer.Write(content))
	ok(t, packer.Close())
	ok(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

// writeFixtures leaves the embedded store as a shutdown does, and Redis as a crash does.
func writeFixtures(t *testing.T, dir string) {
	ok(t, os.MkdirAll(dir, 0o750))
	save := func(name string, content []byte) { saveFixture(t, filepath.Join(dir, name), content) }
	data := t.TempDir()
	m := startMesh(t, data, "", "old")
	fill(t, m.Client)
	var archive bytes.Buffer
	threads := []string{"finished", "paused", "forked", "cancelled", "fanned"}
	must(m.Export(t.Context(), &archive, threads, client.ExportOptions{}))
	save("export.gz", archive.Bytes())
	ok(t, m.services.Stop())
	save("stepmesh.db.gz", must(os.ReadFile(filepath.Join(data, "stepmesh.db"))))

	redis := testenv.Redis(t)
	fill(t, startMesh(t, t.TempDir(), redis.URL, "old").Client)
	sets := map[string][][]byte{}
	for _, key := range must(redis.Do(t.Context(), "KEYS", "*").StringSlice()) {
		for _, member := range must(redis.Do(t.Context(), "ZRANGE", key, 0, -1).StringSlice()) {
			sets[key] = append(sets[key], []byte(member))
		}
	}
	save("redis.json.gz", must(json.Marshal(sets)))
}

var stalled = make(chan struct{}, 1)

func fill(t *testing.T, c *client.Client) {
	ctx := t.Context()
	turn := func(thread, mode string) client.Request {
		return client.Request{
			Graph:  "fixture",
			Thread: thread,
			Input:  state{Mode: mode, Messages: []graph.Message{{Role: "user", Content: "Hello"}}},
		}
	}
	for _, request := range []client.Request{
		turn("finished", ""), turn("finished", ""), turn("paused", "ask"), turn("forked", ""),
	} {
		must(client.Invoke[state](ctx, c, request))
	}
	document := reading{Document: strings.Repeat("0123456789", 300)}
	must(client.Invoke[reading](ctx, c, client.Request{Graph: "fan", Thread: "fanned", Input: document}))
	must(c.PutThread(ctx, "finished", client.ThreadSettings{Metadata: map[string]any{"owner": "艾达"}}))
	must(c.UpdateState(ctx, "forked", client.Edit{
		Checkpoint: history(t, c, "forked")[1].GetCheckpoint(),
		AsNode:     "inner",
		Values:     state{Mode: "edited"},
	}))
	ok(t, c.Store().Put(ctx, []string{"users"}, "ada", json.RawMessage(`{"id":9007199254740993}`), 0))
	for _, thread := range []string{"cancelled", "running"} {
		run := must(c.Start(ctx, turn(thread, "stall")))
		<-stalled
		testenv.Eventually(t, func(ctx context.Context) error {
			if now := must(c.State(ctx, thread, client.StateOptions{})); len(now.GetNext()) != 1 {
				return errors.New("quick has not finished")
			}
			return nil
		})
		if thread == "cancelled" {
			must(c.Cancel(ctx, thread, run.GetId()))
		}
	}
}

func history(t *testing.T, c *client.Client, thread string) (states []*pb.State) {
	for state, err := range c.History(t.Context(), thread, client.HistoryOptions{}) {
		ok(t, err)
		states = append(states, state)
	}
	return states
}

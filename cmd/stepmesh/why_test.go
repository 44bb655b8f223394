package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func oneNode(name string, run func(context.Context) error, options ...graph.Option) *graph.Graph {
	b := graph.New[gated](name)
	b.Node("act", func(ctx context.Context, _ *gated) (graph.Update, error) { return nil, run(ctx) }, options...)
	b.Edge(graph.Start, "act")
	return b.MustCompile()
}

func (s shell) awaitReason(thread, kind string, texts ...string) {
	s.t.Helper()
	testenv.Eventually(s.t, func(context.Context) error {
		if got := s.json("0.waits.0.kind", "why", thread).Str; got != kind {
			return fmt.Errorf("thread %s waits for %q, not %q", thread, got, kind)
		}
		return nil
	})
	s.ok("why", thread).prints(texts...)
}

func TestWhySaysWhatAThreadWaitsFor(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	m := startDev(t, "--redis", redis.URL)
	begun := make(chan struct{}, 10)
	release := make(chan struct{})
	broken := func(context.Context) error { return errors.New("the bank is closed") }
	serve(t, nodeworker.Config{Address: m.address, Pools: []string{"default"}},
		oneNode("done", func(context.Context) error { return nil }), oneNode("gpu", broken, graph.Pool("gpu")),
		oneNode("failing", broken),
		oneNode("retrying", broken, graph.Retry(graph.RetryPolicy{InitialInterval: time.Minute})),
		oneNode("sleeping", func(ctx context.Context) error { return graph.Sleep(ctx, time.Hour) }),
		oneNode("asking", func(ctx context.Context) error {
			_, err := graph.Interrupt[bool](ctx, "Send it?")
			return err
		}))
	serve(t, nodeworker.Config{Address: m.address, Slots: 1}, gatedGraph("slow", begun, release, graph.Pool("one")))
	for _, name := range []string{"gpu", "failing", "retrying", "sleeping", "asking", "slow"} {
		m.ok("run", name, "{}", "--thread", name, "--detach")
	}
	<-begun
	m.ok("run", "slow", "{}", "--thread=behind", "--detach")
	m.ok("run", "done", "{}", "--thread=done")

	m.awaitReason("gpu", "pool", `pool "gpu"`, `Start a worker for version`)
	m.awaitReason("failing", "failure", "the bank is closed", "resume failing")
	m.awaitReason("retrying", "retry", `attempt 2 of "act"`, "the bank is closed")
	m.awaitReason("sleeping", "timer", "sleeps until")
	m.awaitReason("asking", "person", "Send it?")
	m.awaitReason("slow", "tasks", "on worker tester-")
	m.awaitReason("behind", "backlog", `free slot in pool "one"`)
	m.ok("why", "done").prints("nothing left to do")
	m.exits(exitNotFound, "why", "none")

	expect(t, m.json(`0.pools.#(name=="one")`, "workers"),
		`{"name":"one","workers":1,"waiting_tasks":1,"running_tasks":1,"slots":1}`)
	m.ok("workers").prints("gpu      0        0      1        0", "slow@")

	// A full store holds up only the threads that have something to commit.
	if err := redis.Do(t.Context(), "CONFIG", "SET", "maxmemory", "1").Err(); err != nil {
		t.Fatal(err)
	}
	close(release)
	m.awaitReason("slow", "store", "Thread slow is busy")
	m.awaitReason("asking", "person")
	m.exits(exitNotFound, "why", "none")

	redis.Kill()
	m.awaitReason("asking", "store", "doctor")
}

func TestCountsCoverAllCoordinators(t *testing.T) {
	t.Parallel()
	m := startApart(t)
	var addresses, webs []string
	for range 2 {
		address := testenv.Address(t)
		web := testenv.Address(t)
		addresses = append(addresses, address)
		webs = append(webs, "http://"+web)
		testenv.Run(t, testenv.Command{
			Path: binary,
			Args: []string{
				"coordinator", "--listen", address, "--http", web, "--checkpoints", m.store, "--nats", m.nats.URL,
			},
			Ready: healthIs(web, http.StatusOK),
		})
	}
	begun := make(chan struct{}, 10)
	b := graph.New[struct {
		Messages []graph.Message `json:"messages" reducer:"messages"`
	}]("chat")
	b.Node("model", func(_ context.Context, s *struct {
		Messages []graph.Message `json:"messages" reducer:"messages"`
	},
	) (graph.Update, error) {
		var reply graph.Message
		err := reply.UnmarshalJSON([]byte(
			`{"role":"assistant","content":"Hi","usage_metadata":{"input_tokens":7,"output_tokens":2}}`))
		return graph.Update{graph.Set(&s.Messages, append(s.Messages, reply))}, err
	})
	b.Edge(graph.Start, "model")
	serve(t, nodeworker.Config{Address: addresses[0]}, gatedGraph("slow", begun, nil), b.MustCompile())
	s := shell{t: t}
	for i, address := range addresses {
		s.ok("--address", address, "run", "slow", "{}", "--detach", "--thread", fmt.Sprint(i))
		<-begun
	}
	for _, web := range webs {
		testenv.Eventually(t, func(context.Context) error {
			_, body := get(t, http.DefaultClient, web+"/pools/default/default", "")
			if !strings.Contains(body, `"tasks":2`) {
				return errors.New(body)
			}
			return nil
		})
	}
	expect(t, s.json("0.workers.#.running_tasks", "--address", addresses[1], "workers"), "[2]")
	s.ok("--address", addresses[1], "why", "0").prints("has been running")

	// The second turn writes the first reply again, which must not count twice.
	for range 2 {
		s.ok("--address", addresses[0], "run", "chat", `{"messages":"Hello"}`, "--thread=chat")
	}
	_, metrics := get(t, http.DefaultClient, webs[0]+"/metrics", "")
	for _, line := range []string{
		`stepmesh_model_tokens_total{direction="input",mesh_namespace="default"} 14`,
		`stepmesh_model_tokens_total{direction="output",mesh_namespace="default"} 4`,
		`stepmesh_runs_total{mesh_namespace="default",status="succeeded"} 2`,
		`stepmesh_pool_tasks{mesh_namespace="default",pool="default",state="running"} 1`,
		`stepmesh_queue_wait_seconds_count{mesh_namespace="default",pool="default"} 3`,
		`stepmesh_task_seconds_count{mesh_namespace="default",pool="default"} 2`,
		"stepmesh_ready 1",
	} {
		if !strings.Contains(metrics, line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func TestTheSettingsPageIsCurrent(t *testing.T) {
	t.Parallel()
	if page, _ := os.ReadFile("../../docs/settings.md"); string(page) != (shell{t: t}).ok("settings").stdout.String() {
		t.Error("docs/settings.md is out of date; run `make generate`")
	}
}

package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func startWaiting(t *testing.T) *mesh {
	t.Helper()
	m := startDev(t)
	serve(t, nodeworker.Config{Address: m.address},
		oneNode("done", func(context.Context) error { return nil }),
		oneNode("paying", func(ctx context.Context) error {
			cents, err := graph.WaitForEvent[int](ctx, graph.Event{Name: "paid", Key: "7"})
			if err == nil && cents != 5 {
				return fmt.Errorf("got %d cents", cents)
			}
			return err
		}),
		oneNode("escalating", func(ctx context.Context) error {
			_, err := graph.Interrupt[bool](ctx, "Send it?", graph.Deadline{After: 50 * time.Millisecond})
			if errors.Is(err, graph.ErrDeadlinePassed) {
				_, err = graph.Interrupt[bool](ctx, "Anyone?")
			}
			return err
		}),
		oneNode("asking", func(ctx context.Context) error {
			_, err := graph.Interrupt[bool](ctx, "Send it?")
			return err
		}))
	return m
}

// awaitJSON waits until a command's lines have some text at a path.
func (s shell) awaitJSON(path, want string, args ...string) {
	s.t.Helper()
	testenv.Eventually(s.t, func(context.Context) error {
		if got := s.json(path, args...).String(); got != want {
			return fmt.Errorf("%v has %q at %s, not %q", args, got, path, want)
		}
		return nil
	})
}

func TestSendSaysWhoGotAnEvent(t *testing.T) {
	t.Parallel()
	m := startWaiting(t)
	m.exits(2, "send", "paid").says("--thread or --key")
	m.exits(4, "send", "paid", "5", "--key", "7").says("nobody got it")
	m.ok("send", "note", "--thread", "t", "--id", "n").prints("Thread t was not waiting")
	m.ok("send", "note", "--thread", "t", "--id", "n").prints("dropped this repeat")
	m.ok("state", "t").prints("kept events")
	m.ok("run", "paying", "{}", "--thread", "t", "--detach", "--timeout", "1h")
	m.awaitReason("t", "event", "stepmesh send")
	m.ok("state", "t").prints(`the event "paid" with the key "7" in act`)
	m.ok("threads", "get", "t").prints("awaits", "kept events")
	m.ok("runs", "get", "t").prints("deadline", `waiting for the event "paid"`)
	m.ok("send", "paid", "5", "--key", "7").prints("Thread t was waiting")
	m.ok("runs", "join", "t")
}

func TestARunHasADelayAndDeadlines(t *testing.T) {
	t.Parallel()
	m := startWaiting(t)
	m.ok("run", "done", "{}", "--thread", "later", "--delay", "1h", "--detach").prints("delayed until")
	m.ok("threads", "get", "later").prints("delayed until")
	m.ok("runs", "later").prints("queued")
	m.exits(1, "run", "paying", "--timeout", "50ms").says("passed its timeout")
	m.exits(2, "run", "asking", "--default-answer", "true").says("needs --question-timeout")
	m.exits(3, "run", "asking", "--question-timeout", "1h", "--default-answer", "false").
		says("it lapses at", "with the answer false", "--answer=").paste().ends(0)

	m.exits(3, "run", "asking", "{}", "--thread", "t", "--question-timeout", "50ms", "--default-answer", "true")
	m.awaitJSON("0.status", "idle", "threads", "get", "t")

	m.exits(3, "run", "escalating", "{}", "--thread", "e")
	m.awaitJSON("0.interrupts.0.value", "Anyone?", "state", "e")
	m.awaitJSON("0.status", "paused", "threads", "get", "e")
	// This question has no deadline, but a bare answer could be meant for the one that has lapsed.
	m.exits(1, "resume", "e", "true").says("passed its deadline", "--answer=")
	m.ok("state", "e").paste().ends(0)
}

func TestSchedulesCommand(t *testing.T) {
	t.Parallel()
	m := startWaiting(t)
	m.ok("schedules").says("There are no schedules.")
	m.exits(
		2,
		"schedules",
		"create",
		"done",
		"--cron",
		"@daily",
		"--ends-at",
		"2001-01-01T00:00:00Z",
	).says(
		"has passed",
	)
	m.ok("schedules", "create", "done", "--cron", "@yearly", "--id", "on a thread", "--thread", "reports")
	expect(t, m.json("0.run.input", "schedules", "get", "on a thread"), "{}")
	m.ok("schedules", "delete", "on a thread")
	m.exits(2, "schedules", "create", "done", "--cron", "@daily", "--time-zone", "Mars").says("Mars")
	m.ok("schedules", "create", "done", "--cron", "0 9 * * *", "--id", "s", "--time-zone", "Asia/Tokyo",
		"--keep-threads", "--ends-at", "2100-01-01T00:00:00Z", "--priority", "3", "--paused").
		prints("Asia/Tokyo", "paused", "ends")
	m.exits(2, "schedules", "update", "s").says("say what to change")
	m.ok("schedules", "update", "s", "--cron", "* * * * * *", "--timeout", "1m", "--clear", "ends-at",
		"--token-budget", "500")
	expect(
		t,
		m.json("0.[time_zone,ends_at,run.timeout,run.priority,run.token_budget,keep_threads]", "schedules", "get", "s"),
		`["Asia/Tokyo","1m0s",3,500,true]`,
	)
	m.ok("schedules", "resume", "s")
	m.awaitJSON("0.status", "idle", "threads", "--oldest-first")
	m.ok("schedules", "pause", "s").prints("last run")
	m.ok("schedules").prints("* * * * * *", "paused")
	m.ok("schedules", "delete", "s")
	m.exits(4, "schedules", "delete", "s")
}

func TestWebhooksCommand(t *testing.T) {
	t.Parallel()
	m := startWaiting(t)
	ids := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		ids <- r.Header.Get("Webhook-Id")
	}))
	defer receiver.Close()
	m.ok("run", "done", "{}", "--thread", "t", "--webhook", receiver.URL)
	id := <-ids
	m.awaitJSON("0.id", id, "webhooks", "--thread", "t", "--status", "delivered")
	m.ok("webhooks").prints(id, receiver.URL)
	m.ok("webhooks", "--status", "failed").says("There are no such deliveries.")
	m.ok("webhooks", "resend", id)
	if again := <-ids; again != id {
		t.Errorf("it was sent again as %q, not %q", again, id)
	}

	first := m.json("0.secret", "webhooks", "secret").Str
	rotated := m.json("0.secret", "webhooks", "secret", "--rotate").Str
	if rotated == first || !strings.HasPrefix(rotated, "whsec_") {
		t.Errorf("%q was rotated to %q", first, rotated)
	}
	own := "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
	m.ok("webhooks", "secret", "--from-file", writeFile(t, "secret", "\ufeff"+own+"\r\n"))
	m.ok("webhooks", "secret").prints(own)
	m.with(first).ok("webhooks", "secret", "--from-file", "-")
	m.with("short").exits(2, "webhooks", "secret", "--from-file", "-").says("whsec_")
	m.ok("webhooks", "secret").prints(first)
}

func TestLimitsCommand(t *testing.T) {
	t.Parallel()
	m := startWaiting(t)
	m.exits(2, "limits", "set", "slow", "--node", "act", "--rate", "60").says("such as 60/1m")
	m.exits(2, "limits", "set", "slow", "--rate", "60/1m").says("--node")
	m.ok("limits", "set", "slow", "--node", "act", "--rate", "1/1h", "--key", "thread", "--key-concurrency", "2")
	m.ok("run", "done")
	m.ok("run", "done", "{}", "--thread", "t", "--detach", "--priority=-1")
	m.awaitReason("t", "limit", " limits")
	m.awaitJSON("0.waiting", "1", "limits")
	m.ok("limits").prints("node act", "1/1h", "2 at once")
	m.ok("limits", "delete", "slow")
	m.ok("runs", "join", "t")
	m.exits(4, "limits", "delete", "slow")
}

func TestChatDoesNotGiveALateAnswerToTheNextQuestion(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	b := graph.New[agent.State]("asker")
	b.Node("ask", func(ctx context.Context, s *agent.State) (graph.Update, error) {
		first, err := graph.Interrupt[string](ctx, "Now?", graph.Deadline{After: 5 * time.Second, Default: "none"})
		if err != nil {
			return nil, err
		}
		second, err := graph.Interrupt[string](ctx, "Later?")
		return graph.Update{graph.Append(&s.Messages, agent.Assistant(first+" and "+second))}, err
	})
	b.Edge(graph.Start, "ask", graph.End)
	serve(t, nodeworker.Config{Address: m.address}, b.MustCompile())
	chat, keys := m.typing("chat", "asker", "--thread", "t")
	fmt.Fprintln(keys, "hello")
	chat.await("This question lapses at")
	m.awaitJSON("0.interrupts.0.value", "Later?", "state", "t")
	m.awaitJSON("0.status", "paused", "threads", "get", "t")
	fmt.Fprintln(keys, "late")
	chat.await("passed its deadline").await("Later?")
	fmt.Fprintln(keys, "second")
	keys.Close()
	chat.ends(0).prints("none and second")
}

func TestBulkCommandsSeeADelayedRun(t *testing.T) {
	t.Parallel()
	m := startWaiting(t)
	m.ok("run", "done", "{}", "--thread", "t", "--delay", "1h", "--detach")
	m.ok("state", "t")
	m.ok("bulk", "delete", "--status", "idle").says("0 of 0")
	m.ok("bulk", "cancel", "--graph", "done").prints("t: cancelled")
	m.ok("bulk", "delete", "--status", "idle").prints("t: deleted")
}

package system

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const keptCheckpoints = 10

func TestTrimmedChatLevelsOff(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{
		coordinatorFlags: []string{"--keep-checkpoints", fmt.Sprint(keptCheckpoints), "--replay-window", "1s"},
	})
	m.chat("chat", 0, 100)
	early := m.sizeOncePruned("chat")
	m.chat("chat", 100, 1000)
	late := m.sizeOncePruned("chat")
	if late > early*5/4 {
		t.Errorf("Redis holds %d bytes after 100 turns, and %d after 1000", early, late)
	}

	// Each turn saves three checkpoints: before its input, with it, and with the reply.
	for age, state := range m.history("chat") {
		values, err := client.Decode[chat](state.GetValues())
		m.must(err)
		want := []string{"re: " + said(999-age/3), said(999 - age/3), "re: " + said(998-age/3)}[age%3]
		if n := len(values.Messages); n < keptMessages || values.Messages[n-1].Content != want {
			t.Errorf("the checkpoint of step %d holds %s", state.GetStep(), state.GetValues())
		}
	}
}

func TestExpiredAndDeletedThreadsLeaveNoKey(t *testing.T) {
	t.Parallel()
	// The replay window stays long, so that it is not what removes their events.
	m := startMesh(t, layout{})
	for _, thread := range []string{"thread that expires", "thread that is deleted", "thread that stays"} {
		_, err := m.client.PutThread(m.ctx, thread, client.ThreadSettings{Metadata: map[string]any{"team": "support"}})
		m.must(err)
		m.chat(thread, 0, 5)
		m.pause(thread)
		if traces := m.contentsOf(m.redis).tracesOf(thread); len(traces) < 3 {
			t.Fatalf("%q should have a table, events and index entries, and has %q", thread, traces)
		}
	}
	_, err := m.client.PutThread(m.ctx, "thread that expires", client.ThreadSettings{
		Retention: &pb.Retention{Ttl: durationpb.New(time.Second)},
	})
	m.must(err)
	m.must(m.client.DeleteThread(m.ctx, "thread that is deleted"))

	m.awaitNoTraceOf("thread that expires", m.redis)
	m.awaitNoTraceOf("thread that is deleted", m.redis)
	m.resume("thread that stays")
}

func said(turn int) string { return fmt.Sprintf("%04d %s", turn, strings.Repeat("words ", 30)) }

func (m *mesh) chat(thread string, from, to int) {
	m.t.Helper()
	for turn := from; turn < to; turn++ {
		_, err := client.Invoke[chat](m.ctx, m.client, client.Request{
			Graph:  "chat",
			Thread: thread,
			Input:  chat{[]graph.Message{{Role: "user", Content: said(turn)}}},
			Modes:  []client.Mode{client.Values},
		})
		m.must(err)
	}
}

func (m *mesh) sizeOncePruned(thread string) int {
	m.t.Helper()
	// Pruning takes several commits, and keeps a job in the schedule until the last.
	testenv.Eventually(m.t, func(ctx context.Context) error {
		schedules, err := m.redis.Do(ctx, "KEYS", "stepmesh:*:"+records.DueTable).StringSlice()
		if len(schedules) > 0 {
			return fmt.Errorf("jobs are still due in %q", schedules)
		}
		return err
	})
	if got := len(m.history(thread)); got != keptCheckpoints {
		m.t.Fatalf("the thread has %d checkpoints, want %d", got, keptCheckpoints)
	}
	return m.contentsOf(m.redis).bytes()
}

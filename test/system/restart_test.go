package system

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestDevFinishesARunAfterSIGKILL(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		killWorker bool
		partStarts int
	}{
		"the worker lives":    {false, 4},
		"the worker dies too": {true, 8},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMesh(t, layout{})
			dev := m.serve("dev", append([]string{"--data", t.TempDir(), "--http", testenv.Address(t)}, shortTimes...))
			m.coordinators = []*service{dev}
			m.client = m.clientOf(dev)
			worker := m.addWorker()
			m.awaitReady(dev, worker)
			run := m.start("spread", "thread", trail{Hold: "part"})
			m.awaitStarts("thread", "part", 4)
			m.awaitResultOf("thread", "quick")

			dev.Kill()
			if test.killWorker {
				m.must(worker.Restart())
			}
			m.restart(dev)
			m.finish(run, spreadLog...)
			for node, want := range map[string]int{"quick": 1, "part": test.partStarts, "join": 1} {
				if got := len(m.starts("thread", node)); got != want {
					t.Errorf("%s started %d times, want %d", node, got, want)
				}
			}
		})
	}
}

// awaitResultOf returns once a node's result is stored, while its siblings still run.
func (m *mesh) awaitResultOf(thread, node string) {
	m.t.Helper()
	testenv.Eventually(m.t, func(ctx context.Context) error {
		state, err := m.client.State(ctx, thread, client.StateOptions{})
		m.must(err)
		for _, task := range state.GetTasks() {
			if task.GetNode() == node && task.GetResult() != nil {
				return nil
			}
		}
		return fmt.Errorf("%s has no result among %v", node, state.GetTasks())
	})
}

func TestPausedThreadResumesAfterEveryProcessRestarts(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{})
	question := m.pause("thread")
	for _, s := range m.services() {
		s.Kill()
	}
	m.must(m.nats.Wipe())
	m.must(m.redis.Stop(10 * time.Second))
	m.must(m.redis.Restart())
	m.must(m.nats.Restart())
	m.restart(m.services()...)

	result, err := client.Invoke[trail](m.ctx, m.clientOf(m.coordinators...), client.Request{
		Thread:  "thread",
		Answers: map[string]any{question.GetId(): "yes"},
	})
	m.requireLog(result, err, "draft", "yes", "send")
	m.requireNoTaskStartedTwice()
}

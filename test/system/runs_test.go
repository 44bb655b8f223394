package system

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (m *mesh) start(graph, thread string, input any) *pb.Run {
	m.t.Helper()
	run, err := m.client.Start(m.ctx, client.Request{Graph: graph, Thread: thread, Input: input})
	m.must(err)
	return run
}

// startHeld returns once a run of the chain is inside "b", where it waits for its gate.
func (m *mesh) startHeld(thread string) *pb.Run {
	m.t.Helper()
	run := m.start("chain", thread, trail{Hold: "b"})
	m.awaitStarts(thread, "b", 1)
	return run
}

func (m *mesh) openGate(thread string) {
	m.t.Helper()
	m.must(os.WriteFile(m.ledger.gate(thread), nil, 0o600))
}

func (m *mesh) starts(thread, node string) []start {
	m.t.Helper()
	all, err := m.ledger.read()
	m.must(err)
	return slices.DeleteFunc(all, func(s start) bool { return s.Thread != thread || s.Node != node })
}

func (m *mesh) awaitStarts(thread, node string, count int) (starts []start) {
	m.t.Helper()
	// Not testenv.Eventually: a NATS cluster's elections can outlast its patience.
	for starts = m.starts(thread, node); len(starts) < count; starts = m.starts(thread, node) {
		if !rpc.Sleep(m.ctx, 25*time.Millisecond) {
			m.t.Fatalf("%s of thread %q has started %d times, want %d", node, thread, len(starts), count)
		}
	}
	return starts
}

// awaitTicks returns once a run of the ticker has moved on from where it is now.
func (m *mesh) awaitTicks(thread string) {
	m.t.Helper()
	m.awaitStarts(thread, "tick", len(m.starts(thread, "tick"))+3)
}

func (m *mesh) requireNoTaskStartedTwice() {
	m.t.Helper()
	all, err := m.ledger.read()
	m.must(err)
	if len(all) == 0 {
		m.t.Error("the ledger is empty")
	}
	seen := map[string]bool{}
	for _, s := range all {
		if seen[s.Task] {
			m.t.Errorf("%s of thread %q started again (task %s)", s.Node, s.Thread, s.Task)
		}
		seen[s.Task] = true
	}
}

func (m *mesh) requireLog(result client.Result[trail], err error, want ...string) {
	m.t.Helper()
	m.must(err)
	if result.Paused() || !slices.Equal(result.Output.Log, want) {
		m.t.Fatalf("got %q from run %v, want %q", result.Output.Log, result.Run, want)
	}
}

// finish opens a run's gate, and requires the run to end with this log.
func (m *mesh) finish(run *pb.Run, want ...string) {
	m.t.Helper()
	m.openGate(run.GetThreadId())
	result, err := client.Join[trail](m.ctx, m.client, run.GetThreadId(), run.GetId())
	m.requireLog(result, err, want...)
}

// finishTicker opens a ticker's gate, and requires that no tick was lost or merged twice.
func (m *mesh) finishTicker(run *pb.Run) {
	m.t.Helper()
	m.openGate(run.GetThreadId())
	m.must(checkTicks(client.Join[ticker](m.ctx, m.client, run.GetThreadId(), run.GetId())))
}

func checkTicks(result client.Result[ticker], err error) error {
	if err != nil {
		return err
	}
	ticks := result.Output.Ticks
	limit := result.Output.Limit
	whole := len(ticks) > 0 && (limit == 0 || len(ticks) == limit)
	for i, tick := range ticks {
		whole = whole && tick == i
	}
	if !whole {
		return fmt.Errorf("thread %q ticked %v with a limit of %d", result.Run.GetThreadId(), ticks, limit)
	}
	return nil
}

func (m *mesh) runChain(thread string) {
	m.t.Helper()
	m.finish(m.start("chain", thread, trail{}), "a", "b", "c")
}

// pause takes a thread of "approval" to its question.
func (m *mesh) pause(thread string) *pb.Interrupt {
	m.t.Helper()
	result, err := client.Invoke[trail](m.ctx, m.client, client.Request{
		Graph:  "approval",
		Thread: thread,
		Input:  trail{},
	})
	m.must(err)
	if len(result.Run.GetInterrupts()) != 1 {
		m.t.Fatalf("got %v, want a run with one question", result.Run)
	}
	return result.Run.GetInterrupts()[0]
}

func (m *mesh) resume(thread string) {
	m.t.Helper()
	result, err := client.Invoke[trail](m.ctx, m.client, client.Request{Thread: thread, Resume: "yes"})
	m.requireLog(result, err, "draft", "yes", "send")
}

// history requires a thread's checkpoints to be one line, and returns them, newest first.
func (m *mesh) history(thread string) (states []*pb.State) {
	m.t.Helper()
	for state, err := range m.client.History(m.ctx, thread, client.HistoryOptions{}) {
		m.must(err)
		if len(states) > 0 && states[len(states)-1].GetParent().GetId() != state.GetCheckpoint().GetId() {
			m.t.Fatalf("the history of %q branches after step %d", thread, state.GetStep())
		}
		states = append(states, state)
	}
	return states
}

func (m *mesh) requireCode(err error, want pb.ErrorCode) {
	m.t.Helper()
	if got := client.Code(err); got != want {
		m.t.Fatalf("got %v (%v), want %v", got, err, want)
	}
}

// exercise uses each kind of record: runs, pauses, history, listings, copies and deletion.
func (m *mesh) exercise() {
	m.t.Helper()
	m.runChain("chain")
	m.finish(m.start("spread", "spread", trail{}), spreadLog...)
	m.pause("paused")
	_, err := m.client.CopyThread(m.ctx, "paused", "copy")
	m.must(err)
	m.must(m.client.DeleteThread(m.ctx, "paused"))
	m.resume("copy")
	var threads []string
	for thread, err := range m.client.Threads(m.ctx, client.ThreadFilter{}) {
		m.must(err)
		threads = append(threads, thread.GetId())
	}
	slices.Sort(threads)
	if !slices.Equal(threads, []string{"chain", "copy", "spread"}) {
		m.t.Errorf("the threads are %q", threads)
	}
	if got := len(m.history("chain")); got != chainCheckpoints {
		m.t.Errorf("the chain has %d checkpoints, want %d", got, chainCheckpoints)
	}
	m.requireNoTaskStartedTwice()
}

// A run of the chain saves its input, its start, and one checkpoint for each node.
const chainCheckpoints = 5

var spreadLog = []string{"quick", "part", "part", "part", "part", "join"}

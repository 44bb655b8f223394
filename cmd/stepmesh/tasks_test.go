package main

import (
	"context"
	"testing"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func TestHistoryShowsPastTasks(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.exits(exitFailed, "run", "fail", `{"name":"panic"}`, "--thread", "t")
	m.exits(exitFailed, "run", "fail", ada, "--thread", "t")
	m.ok("history", "t", "--tasks").
		prints(`{"log":["hello panic"]}`, "attempt  1 at ", "out of cheese", "graphs_test.go", "no luck for Ada")
	expect(t, m.json("#(step==1).tasks.0.[node,attempts.#.number]", "history", "t"), `["second",[1]]`)

	m.exits(exitPaused, "run", "nested", ada, "--thread", "asked")
	ns := m.json("0.tasks.0.checkpoint_ns", "state", "asked").Str
	m.ok("state", "asked", "--tasks", "--subgraphs").prints(`asked    "What now, Ada?"`)
	m.ok("resume", "asked", `"tea"`)
	m.ok("history", "asked", "--subgraph", ns, "--tasks").prints(`asked    "What now, Ada?"`, `answer   "tea"`)
	expect(t, m.json("#(step==1).tasks.0.questions.0.[interrupt.value,answer]", "history", "asked", "--subgraph", ns),
		`["What now, Ada?","tea"]`)
}

func TestFormsOfEdit(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.ok("update", "t", ada, "--graph", "ask-twice", "--as-node", "__input__").paste().ends(exitPaused)
	m.exits(exitBadInput, "update", "t", "--beside", "right").says("--beside", "NODE=JSON")
	m.exits(exitBadInput, "update", "t", "--send", "right=Bob").says("--send", "not JSON")
	m.ok("update", "t", `{"log":["l"]}`, "--as-node", "left", "--beside", `right={"log":["r=1,2"]}`,
		"--goto", "left", "--send", `right={"name":"Bob"}`)
	expect(t, m.json("0.[values.log,next]", "state", "t"), `[["l","r=1,2"],["left","right"]]`)
	m.exits(exitPaused, "resume", "t").says("What now, Ada?", "What now, Bob?")
	asking := m.json("0.checkpoint.id", "state", "t").Str
	m.ok("update", "t", "--as-node", "__end__")
	expect(t, m.json("0.next", "state", "t"), `[]`)
	m.ok("update", "t", "--as-node", "__copy__", "--checkpoint", asking)
	expect(t, m.json("0.[source,next]", "state", "t"), `["fork",["left","right"]]`)
}

func TestDrain(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	entered := make(chan struct{}, 1)
	open := make(chan struct{})
	slow := func(ctx context.Context, s *state) (graph.Update, error) {
		entered <- struct{}{}
		select {
		case <-open:
		case <-ctx.Done():
		}
		return logged(s, "slow"), nil
	}
	serve(t, nodeworker.Config{Address: m.address}, chain("slow", slow, note("bye")).MustCompile())
	m.ok("run", "slow", ada, "--thread", "t", "--detach")
	<-entered
	m.exits(exitBadInput, "cancel", "t", "--drain", "--rollback").says("--drain")
	m.ok("cancel", "t", "--drain").prints("will pause")
	close(open)
	m.exits(exitPaused, "runs", "join", "t").says("paused by a drain (requested); next is second").
		paste().ends(0).gives("log", `["slow","bye Ada"]`)
}

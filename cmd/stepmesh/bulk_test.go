package main

import "testing"

func TestABulkCommandNeedsAFilterOrAll(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.exits(exitPaused, "run", "ask", ada, "--thread", "t")
	for _, action := range []string{"cancel", "resume", "delete"} {
		m.exits(exitBadInput, "bulk", action).says("--all")
		m.exits(exitBadInput, "bulk", action, "--graph=", "--older-than", "1ns").says("--graph is empty")
		m.exits(exitBadInput, "bulk", action, "--metadata", "{}").says("every thread")
		m.exits(exitBadInput, "bulk", action, "--older-than", "0s").says("--older-than")
		m.exits(exitBadInput, "bulk", action, "--all", "--graph", "ask").says("exclude")
		m.ok("bulk", action, "--all", "--dry-run").says("Nothing has changed")
	}
	m.ok("bulk", "delete", "--older-than", "1h").says("0 of 0")
	expect(t, m.json("#.status", "threads"), `["paused"]`)
}

func TestBulkResumeCancelAndDelete(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	for thread, graph := range map[string]string{"a": "ask", "b": "ask", "two": "ask-twice"} {
		m.exits(exitPaused, "run", graph, ada, "--thread", thread)
	}
	for range 2 {
		m.ok("run", "stuck", ada, "--thread", "busy", "--detach")
	}
	expect(t, m.json("#.graph", "bulk", "resume", "--graph", "ask", "--dry-run"), `["ask","ask"]`)
	m.ok("bulk", "resume", "--all").says("3 of 3: 0 resumed, 3 skipped")
	m.exits(exitFailed, "bulk", "resume", "--graph", "ask", "--value", "7").prints("a: failed", "string")
	answered := m.ok("bulk", "resume", "--all", "--value", `"yes"`)
	answered.says("2 resumed, 1 skipped").prints("two: skipped", "2 questions")
	for _, thread := range []string{"a", "b"} {
		m.ok("runs", "join", thread).gives("log.1", `"yes"`)
	}

	expect(t, m.json("#.[thread,outcome]", "bulk", "cancel", "--all"), `[["busy","cancelled"]]`)
	expect(t, m.json("#.status", "runs", "busy"), `["cancelled","cancelled"]`)

	m.ok("bulk", "delete", "--status", "idle", "--graph", "ask").says("2 of 2: 2 deleted")
	expect(t, m.json("#.id", "threads"), `["busy","two"]`)
}

func TestBulkCancelFindsTemporaryThreadsAndDelayedRuns(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.ok("run", "stuck", ada, "--temporary", "--detach")
	m.ok("run", "hello", ada, "--temporary", "--detach", "--delay", "1h")
	m.ok("run", "stuck", ada, "--thread", "both", "--detach")
	m.ok("run", "stuck", ada, "--thread", "both", "--detach", "--delay", "1h")
	m.ok("run", "hello", ada, "--thread", "ended")

	m.ok("bulk", "cancel", "--metadata", `{"team":"none"}`).says("0 of 0")
	m.ok("bulk", "cancel", "--status", "failed").says("0 of 0")
	m.ok("bulk", "cancel", "--graph", "stuck").says("2 of 2: 2 cancelled")
	expect(t, m.json("#.status", "runs", "both"), `["cancelled","cancelled"]`)
	m.ok("bulk", "cancel", "--graph", "hello").says("1 of 1: 1 cancelled")
	m.ok("bulk", "cancel", "--all").says("0 of 0")
}

func TestCancelFindsRunsThatWaitForAPauseToEnd(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.exits(exitPaused, "run", "ask", ada, "--thread", "t")
	hold := []string{"run", "ask", ada, "--thread", "t", "--keep-pause", "--detach"}
	m.ok(hold...)
	m.ok("cancel", "t")
	m.ok(hold...)
	m.ok(hold...)
	m.exits(exitBadInput, "cancel", "t").says("2 queued runs")
	m.ok("bulk", "cancel", "--status", "paused", "--rollback").says("1 of 1: 1 rolled back")
	m.ok("bulk", "cancel", "--all").says("0 of 0")
	m.exits(exitNotFound, "cancel", "t")
	expect(t, m.json("#.status", "threads"), `["paused"]`)
}

package main

import (
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/nodeworker"
)

func TestPrintedResumeCommandRunsVerbatim(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	serve(t, nodeworker.Config{Address: m.address, Namespace: "team-a"}, testGraphs()...)
	m.env = append(m.env, "STEPMESH_NAMESPACE=team-a")
	for _, thread := range []string{
		"it's a \"thread\" $(exit 9) `x` ; * ~ #!", "--thread=x", "-", "@file", "a.b.>{c}:* 会話",
		"tab\t'\\n\x1b[31m%s!\nend\n\n",
	} {
		m.exits(exitPaused, "run", "ask", ada, "--thread="+thread, "--context", `"'s"`).
			says(`second asks "What now, Ada?"`).
			paste().ends(0).gives("log", `["hello Ada","text's"]`)
		got := m.json("0.[id,status]", "threads", "get", "--", thread)
		if got.Get("0").Str != thread || got.Get("1").Str != "idle" {
			t.Errorf("thread %q is %s", thread, got)
		}
	}
	m.exits(exitPaused, "run", "ask-twice", ada).paste().ends(0).gives("log", `["text","text"]`)
	m.exits(exitPaused, "run", "hello", ada, "--interrupt-before", "*").says("breakpoint; next is first").
		paste().ends(exitPaused).paste().ends(0).gives("log.#", "2")
}

func TestResume(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.exits(exitPaused, "run", "ask-twice", ada, "--thread", "t")
	ids := m.json("0.interrupts.#.id", "state", "t").Array()
	if len(ids) != 2 {
		t.Fatalf("the interrupts are %v, want two", ids)
	}
	left := ids[0].Str
	right := ids[1].Str
	before := m.ok("state", "t").prints(left, right, "What now, Ada?").stdout.String()

	m.exits(exitBadInput, "resume", "t", `"yes"`).says(left, right)
	m.exits(exitBadInput, "resume", "t", "--answer", `nope="yes"`).says("nope", left)
	m.exits(exitBadInput, "resume", "t", "--answer", left+"=7").says("string")
	m.exits(exitBadInput, "resume", "t", "--answer", left).says("ID=JSON")
	m.exits(exitBadInput, "resume", "t", "yes").says("not JSON", `'"text"'`)
	m.exits(exitBadInput, "update", "t", `{"name":"Bob"}`, "--as-node", "middle").says("middle", "left", "right")
	m.exits(exitBadInput, "update", "t", `{"messages":[{"role":"remove","id":"gone"}]}`, "--as-node", "left").
		says("messages", "gone")
	m.exits(exitNotFound, "fork", "t", "no-such-checkpoint").says("no-such-checkpoint")
	m.exits(exitNotFound, "state", "t", "--checkpoint", "no-such-checkpoint").says("no-such-checkpoint")
	for _, args := range [][]string{
		{"resume", "typo"},
		{"state", "typo"},
		{"history", "typo"},
		{"update", "typo", ada},
		{"fork", "typo", "c"},
	} {
		m.exits(exitNotFound, args...).says(`"typo"`)
	}
	if after := m.ok("state", "t").stdout.String(); after != before {
		t.Errorf("refused calls changed the thread from\n%s\nto\n%s", before, after)
	}

	m.exits(exitPaused, "resume", "t").says("left asks", "right asks")
	m.exits(exitPaused, "resume", "t", "--answer", left+`="a=b,c"`).says("right asks")
	m.with(`"piped"`).ok("resume", "t", "-").gives("log", `["a=b,c","piped"]`)
	m.ok("resume", "t", "--update", `{"count":2}`, "--goto", "left", "--detach")
	m.exits(exitPaused, "runs", "join", "t").gives("count", "2")
	m.ok("resume", "t", "--value", `"again"`).gives("log.2", `"again"`)
}

func TestUpdateHistoryAndFork(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.exits(exitPaused, "run", "hello", ada, "--thread", "t", "--interrupt-after", "first")
	m.ok("update", "t", `{"name":"Bob"}`).prints("Saved checkpoint").paste().ends(0).
		gives("log", `["hello Ada","bye Bob"]`)
	expect(t, m.json("#.source", "history", "t"), `["loop","update","loop","loop","input"]`)

	afterFirst := m.json("#(step==1).checkpoint.id", "history", "t").Str
	m.ok("history", "t", "--values", "--limit", "3").prints(afterFirst, `"name":"Ada"`).says("--limit 0")
	expect(t, m.json("#.step", "history", "t", "--before", afterFirst), `[0,-1]`)
	expect(t, m.json("0.[values.name,next]", "state", "t", "--checkpoint", afterFirst), `["Ada",["second"]]`)
	m.ok("fork", "t", afterFirst).gives("log", `["hello Ada","bye Ada"]`)
	m.ok("fork", "t", afterFirst, `{"name":"Cy"}`).gives("log", `["hello Ada","bye Cy"]`)
	m.ok("fork", "t", afterFirst, "--as-node", "second").gives("log", `["hello Ada"]`)
	m.ok("update", "new", ada, "--graph", "hello").paste().ends(0).gives("log.#", "2")
}

func TestForkInsideASubgraph(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.exits(exitPaused, "run", "nested", ada, "--thread", "t", "--subgraphs").says("inner > first  done")
	ns := m.json("0.tasks.0.checkpoint_ns", "state", "t").Str
	m.ok("state", "t", "--subgraphs").prints(ns, "inside Ada")
	m.ok("resume", "t", `"one"`).gives("log", `["inside Ada","one"]`)

	m.ok("history", "t").prints(ns)
	inside := m.json("#(step==1).checkpoint.id", "history", "t", "--subgraph", ns).Str
	m.exits(exitPaused, "fork", "t", inside, `{"name":"Bob"}`, "--subgraph", ns).says("What now, Bob?").
		paste().ends(0).gives("[name,log]", `["Bob",["inside Ada","text"]]`)
}

func TestThreads(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.ok("threads").says("no such threads")
	m.ok("run", "hello", ada, "--thread", "done")
	m.exits(exitPaused, "run", "ask", ada, "--thread", "asking")
	m.ok("threads", "set", "done", "--metadata", `{"team":"a","old":1}`, "--keep-checkpoints", "50")
	m.ok("threads", "set", "done", "--metadata", `{"old":null}`, "--ttl", "720h").prints("50 checkpoints", "720h")
	expect(t, m.json("0.[metadata,retention]", "threads", "get", "done"),
		`[{"team":"a"},{"keep_checkpoints":50,"ttl":"720h0m0s"}]`)
	expect(t, m.json("0.retention.ttl", "threads", "set", "done", "--default-retention"), "")

	m.ok("threads").prints("asking", "paused", `{"team":"a"}`)
	expect(t, m.json("#.id", "threads", "--status", "paused"), `["asking"]`)
	expect(t, m.json("#.id", "threads", "--graph", "hello"), `["done"]`)
	expect(t, m.json("#.id", "threads", "search", "--metadata", `{"team":"a"}`), `["done"]`)
	expect(t, m.json("#.id", "threads", "--version", m.json("0.version", "state", "asking").Str), `["asking"]`)
	m.exits(exitBadInput, "threads", "--metadata", `"team"`).says("--metadata", "object")

	m.ok("threads", "copy", "asking", "twin").prints("twin")
	m.exits(exitFailed, "threads", "copy", "asking", "done").says("done")
	m.exits(exitNotFound, "threads", "delete", "asking", "typo")
	m.ok("threads", "delete", "asking", "done").prints("Deleted thread asking")
	expect(t, m.json("#.id", "threads"), `["twin"]`)
	m.ok("resume", "twin", `"yes"`).gives("log", `["hello Ada","yes"]`)
}

func TestGraphVersionsAndDrawings(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	m.ok("graphs").says("no graphs")
	var versions []string
	for _, revision := range []string{"one", "two"} {
		b := chain("ask", note(revision), ask)
		b.Revision(revision)
		g := b.MustCompile()
		versions = append(versions, g.Version())
		serve(t, nodeworker.Config{Address: m.address}, g)
		m.exits(exitPaused, "run", "ask", ada, "--thread", revision)
	}
	m.ok("graphs").prints(versions[0]+"  old", versions[1]+"  current")
	expect(t, m.json("0.versions.#.workers", "graphs"), "[1,1]")
	expect(t, m.json("#.id", "graphs", "threads", "ask", versions[0]), `["one"]`)
	m.exits(exitNotFound, "graphs", "threads", "ask", "typo").says("typo")

	m.ok("graphs", "repoint", "ask", versions[0]).prints(versions[0] + "  current")
	m.exits(exitPaused, "run", "ask", ada).gives("log.0", `"one Ada"`)
	m.ok("graphs", "retire", "ask", versions[1]).prints(versions[1] + "  retired")
	expect(t, m.json("@reverse.0.run.version", "resume", "two", `"yes"`), `"`+versions[0]+`"`)

	m.ok("draw", "ask").prints("first\n  └──▶ second")
	m.ok("draw", "ask", "--format", "mermaid").prints("flowchart TD")
	expect(t, m.json("0.spec.revision", "draw", "ask", "--version", versions[1]), `"two"`)
	m.exits(exitNotFound, "draw", "typo").says("typo")
}

func TestStore(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	m.ok("store", "put", "users/1", "profile", `{"age":36}`)
	m.with(`{"age":9}`).ok("store", "put", `users/a\/b`, "profile", "-", "--ttl", "1h")
	m.ok("store", "get", "users/1", "profile").gives("age", "36")
	expect(t, m.json("0.value", "store", "get", `users/a\/b`, "profile"), `{"age":9}`)
	m.ok("store", "search").prints("users/1", `users/a\/b`)

	young := m.json("@this", "store", "search", "users", "--filter", `{"age":{"$lt":18}}`)
	expect(t, young.Get("#.path"), `[["users","a/b"]]`)
	if !strings.HasSuffix(young.Get("0.expires_at").Str, "Z") {
		t.Errorf("the item has no expiry: %s", young)
	}
	m.exits(exitBadInput, "store", "search", "--filter", `{"age":{"$near":1}}`).says("$near")
	m.ok("store", "delete", "users/1", "profile")
	m.exits(exitNotFound, "store", "get", "users/1", "profile").says("profile")
}

func TestThreadsAreSortedAndCounted(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	for _, id := range []string{"a", "b", "c"} {
		m.ok("threads", "set", id)
	}
	m.ok("threads", "set", "b", "--metadata", `{"team":"x"}`)
	expect(t, m.json("#.id", "threads", "--oldest-first"), `["a","b","c"]`)
	expect(t, m.json("#.id", "threads", "--sort", "updated"), `["b","c","a"]`)
	expect(t, m.json("#.id", "threads", "--sort", "updated", "--oldest-first"), `["a","c","b"]`)
	m.ok("threads", "count").prints("3\n")
	expect(t, m.json("0.count", "threads", "count", "--metadata", `{"team":"x"}`), `1`)
}

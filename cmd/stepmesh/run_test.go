package main

import (
	"os"
	"strings"
	"testing"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

const ada = `{"name":"Ada"}`

func TestRunShowsProgressAndResult(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.ok("run", "hello", ada).gives("log", `["hello Ada","bye Ada"]`).
		says("step 1  first  started on tester-", "step 2  second  done on tester-", `{"log":["bye Ada"]}`)
	m.ok("run", "hello").gives("log", `["hello ","bye "]`)
	m.ok("run", "talk", "--input", ada).
		says("assistant: Good day, Ada\n", `emitted {"for":"Ada"}`, "warning: ", "misspelt")
	m.ok("run", "hello", ada, "--stream", "values,checkpoints,debug,updates").
		says(`state {"name":"Ada"`, "checkpoint ", "debug {", "done on tester-")

	events := m.json("@this", "run", "hello", `{"name":"Ada","count":9007199254740993}`, "--thread", "t", "--metadata",
		`{"by":"cron"}`)
	expect(t, events.Get("0.kind"), `"run"`)
	expect(t, events.Get(`#(mode=="updates")#.data.log.0`), `["hello Ada","bye Ada"]`)
	expect(t, events.Get("@reverse.0.[kind,run.status,run.metadata,data.count]"),
		`["end","succeeded",{"by":"cron"},9007199254740993]`)

	for range 2 {
		m.ok("run", "hello", ada, "--thread", "once", "--idempotency-key", "k").gives("log.#", "2")
	}
	m.exits(exitFailed, "run", "hello", ada, "--recursion-limit", "1").says("limit")
	m.exits(exitPaused, "run", "ask", ada, "--temporary").says("cannot be resumed")
	serial := m.exits(exitPaused, "run", "ask-twice", ada,
		"--max-concurrency", "1", "--stream", "tasks", "--json").lines()
	expect(t, serial.Get(`#(mode=="tasks")#.kind`), `["task_started","task_ended","task_started","task_ended"]`)
}

func TestInputAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	const text, want = "{\r\n  \"name\": \"Zoë 李 🙂\"\r\n}\r\n", `"Zoë 李 🙂"`
	saved := []string{text, "\ufeff" + text}
	for _, order := range []xunicode.Endianness{xunicode.LittleEndian, xunicode.BigEndian} {
		encoded, err := xunicode.UTF16(order, xunicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		saved = append(saved, encoded)
	}
	for _, file := range saved {
		m.ok("run", "hello", "@"+writeFile(t, "input.json", file)).gives("name", want)
		m.with(file).ok("run", "hello", "-").gives("name", want)
	}
	m.exits(exitBadInput, "run", "hello", "@"+writeFile(t, "latin1.json", "{\"name\":\"Zo\xeb\"}")).
		says("latin1.json", "UTF-8")
	m.exits(exitBadInput, "run", "hello", "@"+writeFile(t, "broken.json", "{\n\"name\": Ada\n}")).
		says("broken.json", "line 2")
}

func TestBadRunsGiveShortErrors(t *testing.T) {
	t.Parallel()
	m := startServed(t, "--max-bytes", "16KiB")
	nobody := testenv.Address(t)
	for _, bad := range []struct {
		code int
		args []string
		says []string
	}{
		{exitBadInput, []string{"hello", "{name: Ada}"}, []string{"the input is not JSON"}},
		{exitBadInput, []string{"hello", "@missing.json"}, []string{"missing.json"}},
		{exitBadInput, []string{"hello", "-"}, []string{"standard input is empty"}},
		{exitBadInput, []string{"hello", `{"name":7}`, "--thread", "t"}, []string{`"name"`}},
		{exitBadInput, []string{"hello", `[1]`}, []string{"object"}},
		{exitBadInput, []string{"hello", ada, "--input", ada}, []string{"--input"}},
		{exitBadInput, []string{"hello", ada, "--thread", ""}, []string{"--thread must not be empty"}},
		{exitBadInput, []string{"hello", ada, "--thread", "\xff"}, []string{"UTF-8"}},
		{exitBadInput, []string{"hello", ada, "--thread", "t", "--temporary"}, []string{"--temporary"}},
		{exitBadInput, []string{"hello", ada, "--idempotency-key", "k"}, []string{"needs --thread"}},
		{exitBadInput, []string{"hello", ada, "--stream", "all"}, []string{"--stream", "values"}},
		{exitBadInput, []string{"hello", ada, "--interrupt-before", "third"}, []string{`"third"`}},
		{exitBadInput, []string{"hello", ada, "--namespace", "No Such"}, []string{"namespace"}},
		{exitBadInput, []string{"hello", "--thread", "unused"}, []string{"input"}},
		{exitNotFound, []string{"helo", ada}, []string{`"helo"`}},
		{exitFailed, []string{"hello", `{"name":"` + strings.Repeat("a", 20000) + `"}`}, []string{"16384"}},
		{exitFailed, []string{"conflict", ada, "--thread", "t"}, []string{`"name"`, "reducer"}},
		{exitFailed, []string{"fail", ada, "--thread", "t"}, []string{`"second"`, "no luck for Ada"}},
		{exitFailed, []string{"fail", `{"name":"panic"}`, "--thread", "t"}, []string{`"second"`, "out of cheese"}},
		{exitTryLater, []string{"hello", ada, "--address", nobody}, []string{"no coordinator answers at " + nobody}},
	} {
		p := m.exits(bad.code, append([]string{"run"}, bad.args...)...).says(bad.says...)
		_, message, found := strings.Cut(p.stderr.String(), "stepmesh: ")
		if !found || len(message) > 400 || p.stdout.String() != "" {
			t.Errorf("want one short error and no result from %s", p)
		}
	}
	m.ok("runs", "get", "t").prints("failed", "trace", "graphs_test.go")
	m.ok("run", "hello", ada, "--thread", "t").gives("log|@reverse|0", `"bye Ada"`)
	m.exits(exitNotFound, "run", "helo", ada, "--json").says(`{"error":{"code":"not_found","message":`)
}

func TestRunSaysWhichPoolItWaitsFor(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	run := m.start("run", "gpu", ada, "--thread", "t").await("waiting: ").says(`pool "gpu"`)
	m.ok("runs", "t").prints("running", `pool "gpu"`)
	m.ok("doctor").prints("POOL", "gpu")
	serve(t, nodeworker.Config{Address: m.address, Pools: []string{"gpu"}}, gpuGraph())
	run.ends(0).gives("log.1", `"render Ada"`)
}

func TestCtrlCLeavesTheRunGoing(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	run := m.start("run", "stuck", ada, "--thread", "t").await("second  started")
	if err := run.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	run.ends(exitInterrupted).says("The run goes on", " watch t ", " cancel t ")
	watch := m.start("watch", "t").await("second  started").says("first  done")
	m.exits(exitTryLater, "run", "hello", ada, "--thread", "t", "--if-busy", "reject").says(`"t"`)

	run.paste().ends(0).prints("is cancelled")
	watch.ends(exitFailed).says("cancelled")
	expect(t, m.json("0.values.log", "state", "t"), `["hello Ada"]`)
	m.exits(exitNotFound, "cancel", "t").says("no active run")

	run = m.start("run", "stuck", `{"name":"Bob"}`, "--thread", "t").await("second  started")
	m.ok("cancel", "t", "--rollback").prints("rolled back")
	run.ends(exitFailed)
	expect(t, m.json("0.values.log", "state", "t"), `["hello Ada"]`)

	run = m.start("run", "stuck", `{"name":"Cy"}`, "--thread", "t").await("second  started")
	m.ok("run", "hello", `{"name":"Di"}`, "--thread", "t", "--if-busy", "interrupt").
		gives("log", `["hello Ada","hello Cy","hello Di","bye Di"]`)
	run.ends(exitFailed)
	expect(t, m.json("#.status", "runs", "list", "t"), `["succeeded","cancelled","rolled_back","cancelled"]`)
	ended := m.json("0.id", "runs", "get", "t").Str
	m.exits(exitFailed, "cancel", "t", ended).prints("already ended")
	m.exits(exitBadInput, "cancel", "t", ended, "--rollback")
}

func TestDetachJoinAndWatch(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	id := m.json("0.id", "run", "hello", ada, "--thread", "t", "--detach").Str
	m.ok("runs", "join", "t", id).gives("log.#", "2")
	expect(t, m.json("0.[run.status,output.name]", "runs", "join", "t"), `["succeeded","Ada"]`)
	m.ok("watch", "t").says("first  done on tester-").gives("log.#", "2")

	updates := m.json(`#(kind=="data")#`, "watch", "t", id, "--stream", "updates")
	expect(t, updates.Get("#.node"), `["first","second"]`)
	expect(t, m.json(`#(kind=="data")#.node`, "watch", "t", "--stream", "updates", "--after", updates.Get("0.id").Raw),
		`["second"]`)
	m.exits(exitNotFound, "watch", "t", "no-such-run").says("no-such-run")
	m.exits(exitNotFound, "runs", "join", "nobody").says("nobody")
}

func TestUsersTextCannotReachTheTerminal(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	const thread, input = "a\x1b[2J\u009b\u202e\rb", `{"name":"\u001b[2J` + "\u009b\u202e\x7f" + `\r"}`
	for _, args := range [][]string{
		{"run", "talk", input, "--thread", thread},
		{"run", "fail", input, "--thread", thread},
		{"runs", thread},
		{"runs", "get", thread},
		{"run", "ask", input, "--thread", thread},
		{"state", thread},
		{"history", thread, "--values"},
		{"threads"},
		{"threads", "set", thread, "--metadata", input},
		{"store", "put", thread, thread, input},
		{"store", "search"},
		{"--" + thread},
		{"run", "hello", "@" + thread},
	} {
		for _, format := range []string{"--json=false", "--json"} {
			p := m.start(append(args, format)...)
			_ = p.cmd.Wait() // some of these fail on purpose
			text := p.stdout.String() + p.stderr.String()
			if !strings.Contains(text, "[2J") ||
				strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }) {
				t.Errorf("want the text in escaped form from %q", p)
			}
		}
	}
	if got := m.json("0.id", "threads").Str; got != thread {
		t.Errorf("--json changed the id to %q", got)
	}
}

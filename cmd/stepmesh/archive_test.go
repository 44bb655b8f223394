package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func TestExportAndImportBetweenStores(t *testing.T) {
	t.Parallel()
	embedded := startServed(t)
	redis := startDev(t, "--redis", testenv.Redis(t).URL)
	embedded.with(`{"name":"`+strings.Repeat("large ", 200_000)+`"}`).ok("run", "hello", "-", "--thread", "done")
	embedded.exits(exitPaused, "run", "nested", ada, "--thread", "asking")
	embedded.ok("threads", "set", "asking", "--metadata", `{"team":"a"}`)
	busy := embedded.start("run", "stuck", ada, "--thread", "busy").await("second  started")

	path := writeFile(t, "threads.stepmesh", "an earlier export")
	embedded.exits(exitTryLater, "export", path).says(`"busy"`, "--skip-busy")
	embedded.exits(exitNotFound, "export", path, "done", "typo").says(`"typo"`)
	kept, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || string(kept) != "an earlier export" {
		t.Errorf("a failed export left the files %v, and %d bytes in the old one", files, len(kept))
	}
	embedded.ok("export", path, "--skip-busy").prints("Exported 2 of 3").says("skipped: ", "exported 1 of 3")
	embedded.ok("cancel", "busy")
	busy.ends(exitFailed)

	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	redis.exits(exitBadInput, "import", writeFile(t, "cut", string(whole[:len(whole)-100]))).says("truncated")
	redis.with(string(whole[:len(whole)/2])).exits(exitBadInput, "import", "-").says("truncated")
	whole[len(whole)-100] ^= 1
	redis.exits(exitBadInput, "import", writeFile(t, "flipped", string(whole))).says("checksum")
	redis.exits(exitBadInput, "import", writeFile(t, "other", ada)).says("not a Stepmesh archive")
	redis.exits(exitBadInput, "import", t.TempDir()).says("is a folder")
	redis.ok("threads", "set", "done")
	redis.exits(exitFailed, "import", path).says(`"done" already exists`, "--skip-existing")
	expect(t, redis.json("#.id", "threads"), `["done"]`)
	expect(t, redis.json("#", "graphs"), "0")

	redis.ok("import", path, "--skip-existing").prints("Imported 1 of 2")
	redis.ok("threads", "delete", "done")
	expect(t, redis.json("0.[threads,skipped]", "import", path, "--skip-existing"), "[1,1]")
	for _, thread := range []string{"done", "asking"} {
		for _, command := range []string{"history", "runs"} {
			if embedded.json("@this", command, thread).Raw != redis.json("@this", command, thread).Raw {
				t.Errorf("the %s of thread %s changed on the way", command, thread)
			}
		}
	}

	back := redis.ok("export", "-", "--status", "paused", "--metadata", `{"team":"a"}`).
		says("Exported 1 of 1").stdout.String()
	embedded.ok("threads", "delete", "asking")
	embedded.with(back).ok("import", "-").prints("Imported 1 of 1")
	serve(t, nodeworker.Config{Address: redis.address}, testGraphs()...)
	for _, m := range []*mesh{embedded, redis} {
		m.ok("resume", "asking", `"yes"`).gives("log", `["inside Ada","yes"]`)
	}
}

func TestANamespaceMovesToPostgres(t *testing.T) {
	t.Parallel()
	embedded := startServed(t)
	postgres := startDev(t, "--postgres", testenv.Postgres(t).URL)
	postgres.ok("doctor").prints("postgres durability", "synchronous_commit is on")
	embedded.exits(exitPaused, "run", "nested", ada, "--thread", "asking", "--context", `"sk-secret"`)
	embedded.ok("store", "put", "users", "ada", `{"likes":"tea"}`)

	for _, picking := range [][]string{{"--threads-only"}, {"asking"}, {"--status", "paused"}} {
		archive := embedded.ok(append([]string{"export", "-"}, picking...)...).stdout.String()
		if strings.Contains(archive, "likes") || strings.Contains(archive, "sk-secret") {
			t.Errorf("an export with %v holds the store or a context", picking)
		}
	}
	whole := embedded.ok(
		"export",
		"-",
		"--secrets",
	).says(
		"graphs, tools, assistants, items, schedules and limits",
	).stdout.String()
	postgres.with(whole).ok("import", "-", "--restore").prints("Imported 1 of 1", "schedules and limits")
	postgres.ok("store", "get", "users", "ada").prints("tea")
	serve(t, nodeworker.Config{Address: postgres.address}, testGraphs()...)
	// The node adds its run's context to the answer.
	postgres.ok("resume", "asking", `"yes"`).gives("log", `["inside Ada","yessk-secret"]`)
}

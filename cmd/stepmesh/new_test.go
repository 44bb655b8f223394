package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// Each SDK's own tests run the project of its language.
func TestANewGoProjectPassesItsTestAndServes(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "My Agent")
	shell{t: t}.ok("new", dir, "--language", "go").says("go mod tidy", "go run .")
	for _, args := range [][]string{{"mod", "tidy"}, {"test", "-vet=off"}, {"build", "-o", "worker"}} {
		step := exec.CommandContext(t.Context(), "go", args...)
		step.Dir = dir
		if output, err := step.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, output)
		}
	}
	m := startDev(t)
	testenv.Run(t, testenv.Command{Path: filepath.Join(dir, "worker"), Env: m.env, ReadyText: "worker is ready"})
	m.exits(exitPaused, "run", "hello", `{"name":"Ada"}`, "--thread=t1").says("How shall I greet Ada?")
	m.ok("resume", "t1", `"Hello"`).gives("lines", `["Hello, Ada!","Goodbye."]`)
}

func TestNewLosesNothing(t *testing.T) {
	t.Parallel()
	sh := shell{t: t}
	mine := writeFile(t, "hello.py", "mine")
	sh.exits(exitBadInput, "new", filepath.Dir(mine)).says("is not empty, since it has hello.py")
	sh.exits(exitBadInput, "new", mine).says("not a directory")
	if text, _ := os.ReadFile(mine); string(text) != "mine" {
		t.Errorf("the file now has %q", text)
	}

	dir := filepath.Join(t.TempDir(), "new")
	sh.exits(exitBadInput, "new", dir, "--language", "cobol").says("python")
	sh.exits(exitBadInput, "new", dir, "--language", "go", "--clone", t.TempDir()).says("is not a clone of Stepmesh")
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refused command has left its folder")
	}
}

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestReadmeProgramRunsFromItsOwnModule(t *testing.T) {
	t.Parallel()
	root, err := testenv.Root()
	if err != nil {
		t.Fatal(err)
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	program := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(read("README.md"))
	usage := regexp.MustCompile(`(?s)\$ stepmesh run (\S+) '(.*?)'\n.*?\n(\{\n.*?\n\}\n)`).
		FindStringSubmatch(read("README.md"))
	if program == nil || usage == nil {
		t.Fatal("the README lacks its program, or a run of it with the result")
	}

	module := filepath.Dir(writeFile(t, "main.go", program[1]))
	// With the checkout's sums, the build needs no network.
	if err := os.WriteFile(filepath.Join(module, "go.sum"), []byte(read("go.sum")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"mod", "init", "hello"},
		{
			"mod",
			"edit",
			"-require=github.com/stepmesh/stepmesh@v0.0.0",
			"-replace=github.com/stepmesh/stepmesh=" + root,
		},
		{"build", "-mod=mod", "-o", "hello"},
	} {
		build := exec.CommandContext(t.Context(), "go", args...)
		build.Dir = module
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, output)
		}
	}

	m := startDev(t)
	testenv.Run(t, testenv.Command{Path: filepath.Join(module, "hello"), Env: m.env, ReadyText: "worker is ready"})
	if p := m.ok("run", usage[1], usage[2]); p.stdout.String() != usage[3] {
		t.Errorf("the README promises\n%s\nbut got %s", usage[3], p)
	}
}

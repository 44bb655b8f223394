package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

// start runs `stepmesh dev` and the three workers, all with env, and applies the graph. The
// processes come in the order in which to stop them.
func start(t *testing.T, env ...string) (*client.Client, []*testenv.Process) {
	python, err := testenv.Python()
	must(t, err)
	if built, _ := filepath.Glob("dist/worker.js"); built == nil {
		t.Fatal("the TypeScript worker is not built; run `make polyglot`")
	}
	dir := t.TempDir()
	address := testenv.Address(t)
	stepmesh := filepath.Join(dir, "stepmesh")
	must(t, testenv.Build("../../cmd/stepmesh", stepmesh))
	must(t, testenv.Build(".", filepath.Join(dir, "polyglot")))
	dev := testenv.Run(t, testenv.Command{
		Path: stepmesh,
		Args: []string{"dev", "--listen", address, "--http=", "--no-sync", "--data", t.TempDir()},
		Env:  env,
	})
	c, err := client.New(client.Config{Address: address})
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	testenv.Eventually(t, func(ctx context.Context) error {
		_, err := c.Graphs(ctx)
		return err
	})
	run(t, stepmesh, "apply", "--address", address, "graph.yaml")

	var processes []*testenv.Process
	for language, command := range map[string]testenv.Command{
		"go": {Path: filepath.Join(dir, "polyglot"), ReadyText: "worker is ready"},
		"python": {
			Path:      python,
			Args:      []string{"-m", "stepmesh", "serve", "worker.py:worker"},
			ReadyText: " serves ",
		},
		"typescript": {Path: "node", Args: []string{"dist/worker.js"}, ReadyText: "worker is ready"},
	} {
		command.Env = append([]string{"STEPMESH_ADDRESS=" + address, "STEPMESH_WORKER_NAME=" + language}, env...)
		processes = append(processes, testenv.Run(t, command))
	}
	return c, append(processes, dev)
}

type output struct{ Report string }

func TestEachNodeRunsInItsLanguage(t *testing.T) {
	c, processes := start(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for text, want := range map[string]struct{ report, starts string }{
		"Go splits. Python scores every single sentence! Who reports?": {
			"Sentences: 3. Words: 9. Longest: Python scores every single sentence!",
			"split:go score:python score:python score:python report:typescript",
		},
		" ": {"The text is empty.", "split:go report:typescript"},
	} {
		var starts []string
		var got output
		for event, err := range c.Stream(ctx, client.Request{
			Graph: "polyglot",
			Input: map[string]string{"text": text},
			Modes: []client.Mode{client.Tasks},
		}) {
			must(t, err)
			switch event.GetKind() {
			case pb.EventKind_EVENT_KIND_TASK_STARTED:
				language, _, _ := strings.Cut(event.GetWorker(), "-")
				starts = append(starts, event.GetNode()+":"+language)
			case pb.EventKind_EVENT_KIND_END:
				got, err = client.Decode[output](event.GetData())
				must(t, err)
			}
		}
		if got.Report != want.report || strings.Join(starts, " ") != want.starts {
			t.Errorf("%q gave %q after %v, want %+v", text, got.Report, starts, want)
		}
	}
	for _, process := range processes {
		if err := process.Stop(time.Minute); err != nil {
			t.Errorf("%v\n%s", err, process.LogTail())
		}
	}
}

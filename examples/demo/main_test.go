package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestDemoLeavesNothingBehind(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "demo")
	if output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, interrupt := range map[string]bool{"finished": false, "interrupted": true} {
		t.Run(name, func(t *testing.T) {
			scratch := t.TempDir()
			process := exec.CommandContext(t.Context(), binary)
			process.Env = append(os.Environ(), "TMPDIR="+scratch)
			process.Stderr = t.Output()
			stdout, err := process.StdoutPipe()
			err = errors.Join(err, process.Start())
			if err != nil {
				t.Fatal(err)
			}
			var workers []int
			var last string
			for lines := bufio.NewScanner(stdout); lines.Scan(); {
				last = lines.Text()
				var pid int
				if _, err := fmt.Sscanf(last, "Worker %s is process %d", new(string), &pid); err == nil {
					workers = append(workers, pid)
				}
				if interrupt && strings.HasPrefix(last, "step") {
					_ = process.Process.Signal(os.Interrupt) // the exit status shows whether it arrived
				}
			}
			if err := process.Wait(); (err != nil) != interrupt || !interrupt && last != "Published: "+expected {
				t.Errorf("the demo ended with %v after printing %q", err, last)
			}
			if len(workers) != 2 {
				t.Errorf("the demo started the workers %v, want two", workers)
			}
			for _, pid := range workers {
				if worker, err := os.FindProcess(pid); err == nil && worker.Signal(syscall.Signal(0)) == nil {
					t.Errorf("worker %d outlived the demo", pid)
				}
			}
			if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
				t.Errorf("the demo left %v behind (%v)", left, err)
			}
		})
	}
}

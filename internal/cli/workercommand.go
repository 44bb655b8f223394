package cli

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// afterDashes gives the command that follows `--`.
func afterDashes(words []string) []string {
	if len(words) > 0 && words[0] == "--" {
		return words[1:]
	}
	return words
}

// otherMeshVariables start the names of those that describe the mesh which this shell is set up for.
var otherMeshVariables = []string{"STEPMESH_TLS", "STEPMESH_TOKEN", "STEPMESH_NATS", "STEPMESH_POOLS"}

// workerCommand prepares the process of a worker for a check's own mesh. It gets SIGTERM when ctx ends.
func workerCommand(ctx context.Context, words []string, address string, output io.Writer) *exec.Cmd {
	worker := exec.CommandContext(ctx, words[0], words[1:]...)
	worker.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		starts := func(start string) bool { return strings.HasPrefix(setting, start) }
		return slices.ContainsFunc(otherMeshVariables, starts)
	})
	worker.Env = append(worker.Env, "STEPMESH_GATEWAY="+address, "STEPMESH_ADDRESS="+address)
	worker.Stdout = output
	worker.Stderr = output
	worker.WaitDelay = 2 * time.Second
	worker.Cancel = func() error { return worker.Process.Signal(syscall.SIGTERM) }
	return worker
}

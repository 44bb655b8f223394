package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/nodeworker"
)

// startWorker runs this program again as a worker, and returns once that is taking tasks.
func startWorker(ctx context.Context, name, address string) (pid int, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	process := exec.CommandContext(ctx, self, "worker", name, address)
	// Settings that are meant for another mesh must not reach this one.
	process.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "STEPMESH_")
	})
	process.Stderr = os.Stderr
	process.WaitDelay = 5 * time.Second
	lifeline, inErr := process.StdinPipe()
	output, outErr := process.StdoutPipe()
	process.Cancel = func() error { return lifeline.Close() }
	err = cmp.Or(inErr, outErr)
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		cancel()
		return 0, nil, fmt.Errorf("starting worker %s: %w", name, err)
	}
	stop = func() {
		cancel()
		_ = process.Wait()
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		stop()
		return 0, nil, fmt.Errorf("worker %s ended before it was ready", name)
	}
	return process.Process.Pid, stop, nil
}

// work serves the graph until standard input closes, so a worker never outlives the demo.
func work(ctx context.Context, name, address string, log *slog.Logger) error {
	worker, err := nodeworker.New(nodeworker.Config{
		Address: address, Namespace: namespace, Name: name, Slots: 1, DrainTimeout: time.Millisecond, Logger: log,
	}, build())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	go func() {
		<-worker.Ready()
		fmt.Println("ready")
	}()
	return worker.Run(ctx)
}

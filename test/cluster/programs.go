//go:build linux

package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// output runs a command to its end. A failure includes all that it printed.
func output(cmd *exec.Cmd) string {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	cmd.WaitDelay = 5 * time.Second
	printed, err := cmd.Output()
	expect(err == nil, "%s: %w\n%s%s", strings.Join(cmd.Args, " "), err, printed, complaints.String())
	return string(printed)
}

func run(program string, args ...string) string {
	return feed("", program, args...)
}

func feed(input, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}

// build runs a program outside the namespaces, and ends its children too if ctx ends.
func build(ctx context.Context, program string, args ...string) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output(cmd)
}

// serve starts a program that runs until stop is called or the namespaces end.
func serve(name string, cmd *exec.Cmd) (stop func()) {
	file := must(os.Create(filepath.Join(logs, name+".log")))
	defer file.Close()
	cmd.Stdout = file
	cmd.Stderr = file
	check(cmd.Start())
	expected, dismiss := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := cmd.Wait()
		if expected.Err() == nil {
			log.Printf("%s has ended (%v); see %s", name, err, file.Name())
		}
	}()
	return func() {
		dismiss()
		_ = cmd.Process.Kill()
		<-ended
	}
}

func write(path, text string) string {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func read(path string) string {
	return string(must(os.ReadFile(path)))
}

func absolute(path string) string {
	return must(filepath.Abs(path))
}

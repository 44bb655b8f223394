package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// devEnvironment has both `langgraph dev` and Stepmesh's library. `make bench-dev` installs it.
const devEnvironment = ".tools/dev-peer"

// offline keeps `langgraph dev` from calling its makers.
var offline = []string{"LANGGRAPH_CLI_NO_ANALYTICS=1", "LANGGRAPH_NO_VERSION_CHECK=true"}

// devServer is one of the two commands, with the seconds that each of its rounds took.
type devServer struct {
	name  string
	words []string

	ready, firstTurn []float64
}

// compareDev starts the two commands in turns, on the benchmark's agent with an empty data folder.
func compareDev(ctx context.Context) error {
	environment, err := filepath.Abs(devEnvironment)
	if err != nil {
		return err
	}
	if err := installed(environment + "/bin/langgraph"); err != nil {
		report("langgraph dev", "missing; run `make bench-dev`")
		return nil
	}
	command, err := filepath.Abs(*binary)
	if err != nil {
		return err
	}
	ours := &devServer{
		name:  "stepmesh dev",
		words: []string{command, "dev", "--listen=127.0.0.1:0", "--python", environment + "/bin/python"},
	}
	theirs := &devServer{name: "langgraph dev", words: []string{environment + "/bin/langgraph", "dev"}}
	// The first round only fills the caches of the disk and of Python.
	for range 1 + roundsOr(7) {
		for _, server := range []*devServer{ours, theirs} {
			if err := server.round(ctx); err != nil {
				return fmt.Errorf("%s: %w", server.name, err)
			}
		}
	}
	ourReady := ours.print()
	theirReady := theirs.print()
	ratio("dev_ready_vs_langgraph", ourReady/theirReady, atMost, 1)
	return nil
}

// print returns the median time until it is ready.
func (s *devServer) print() float64 {
	ready, text := spread(s.ready[1:], "%.2f")
	report(s.name+": s until it lists the graphs", text)
	_, text = spread(s.firstTurn[1:], "%.2f")
	report(s.name+": s until the first turn has ended", text)
	return ready
}

func (s *devServer) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "stepmesh-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	address, err := testenv.FreeAddress()
	if err != nil {
		return err
	}
	cmd, err := s.prepare(ctx, dir, address)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() {
		cancel()
		_ = cmd.Wait() // it has been told to stop
	}()

	if err := awaitDev(ctx, func() error { return listsGraphs(ctx, address) }); err != nil {
		return err
	}
	s.ready = append(s.ready, time.Since(began).Seconds())
	chat, err := newConversation(ctx, address, "agent")
	if err == nil {
		_, err = chat.turn(ctx)
	}
	if err != nil {
		return err
	}
	s.firstTurn = append(s.firstTurn, time.Since(began).Seconds())
	return nil
}

// prepare writes the project, and gives the command that serves it.
func (s *devServer) prepare(ctx context.Context, dir, address string) (*exec.Cmd, error) {
	const project = `{"dependencies": ["."], "graphs": {"agent": "./graphs.py:agent"}}`
	agent, readErr := os.ReadFile(filepath.Join(agentProject, "graphs.py"))
	library, pathErr := filepath.Abs("sdk/python/src")
	err := errors.Join(readErr, pathErr,
		os.WriteFile(filepath.Join(dir, "graphs.py"), agent, 0o600),
		os.WriteFile(filepath.Join(dir, "langgraph.json"), []byte(project), 0o600))
	_, port, _ := net.SplitHostPort(address) // it is well formed
	cmd := exec.CommandContext(ctx, s.words[0], slices.Concat(s.words[1:], []string{"--no-browser", "--port", port})...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(os.Environ(), noTracing, offline, []string{"PYTHONPATH=" + library})
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	return cmd, err
}

// awaitDev asks seldom enough to leave the processors to the server.
func awaitDev(ctx context.Context, ask func() error) error {
	for {
		err := ask()
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(25 * time.Millisecond)
	}
}

func listsGraphs(ctx context.Context, address string) error {
	var assistants []struct{}
	err := postAndDecode(ctx, "http://"+address+"/assistants/search", struct{}{}, &assistants)
	if err == nil && len(assistants) != 1 {
		return fmt.Errorf("it lists %d assistants, want 1", len(assistants))
	}
	return err
}

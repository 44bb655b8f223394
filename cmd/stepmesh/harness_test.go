package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

const (
	exitFailed = iota + 1
	exitBadInput
	exitPaused
	exitNotFound
	exitTryLater
	exitRefused
	exitInterrupted = 130
)

// binary is a link to the test binary, which acts as the command when it is started by that name.
// So the race detector watches the command too.
var binary string

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "stepmesh" {
		main()
	}
	if filepath.Base(os.Args[0]) == newBuildName {
		serveNewBuild()
		return
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "STEPMESH_") {
			os.Unsetenv(name)
		}
	}
	self, selfErr := os.Executable()
	dir, dirErr := os.MkdirTemp("", "stepmesh-bin-")
	binary = filepath.Join(dir, "stepmesh")
	err := errors.Join(selfErr, dirErr, os.Symlink(self, binary),
		os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1"))
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// shell runs commands as a user would.
type shell struct {
	t     *testing.T
	env   []string
	stdin string
}

func (s shell) with(stdin string) shell {
	s.stdin = stdin
	return s
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
}

func (s shell) spawn(program string, args ...string) *process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	p := &process{t: s.t, cmd: exec.CommandContext(ctx, program, args...)}
	p.cmd.Env = append(os.Environ(), s.env...)
	p.cmd.Stdin = strings.NewReader(s.stdin)
	p.cmd.Stdout = &p.stdout
	p.cmd.Stderr = &p.stderr
	p.cmd.WaitDelay = time.Second
	if err := p.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	return p
}

func (s shell) start(args ...string) *process {
	s.t.Helper()
	return s.spawn(binary, args...)
}

func (s shell) ok(args ...string) *process {
	s.t.Helper()
	return s.exits(0, args...)
}

func (s shell) exits(code int, args ...string) *process {
	s.t.Helper()
	return s.start(args...).ends(code)
}

// json runs a command that succeeds, and picks a path from the array of its lines.
func (s shell) json(path string, args ...string) gjson.Result {
	s.t.Helper()
	return s.ok(append([]string{"--json"}, args...)...).lines().Get(path)
}

func (p *process) String() string {
	return fmt.Sprintf("%q\nstdout:\n%s\nstderr:\n%s", p.cmd.Args[1:], &p.stdout, &p.stderr)
}

func (p *process) ends(code int) *process {
	p.t.Helper()
	_ = p.cmd.Wait() // the exit code says it all
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("exit code %d, want %d, from %s", got, code, p)
	}
	return p
}

// await waits for text on standard error.
func (p *process) await(text string) *process {
	p.t.Helper()
	testenv.Eventually(p.t, func(context.Context) error {
		if !strings.Contains(p.stderr.String(), text) {
			return fmt.Errorf("no %q from %s", text, p)
		}
		return nil
	})
	return p
}

func (p *process) has(stream *output, texts []string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(stream.String(), text) {
			p.t.Errorf("no %q from %s", text, p)
		}
	}
	return p
}

func (p *process) prints(texts ...string) *process {
	p.t.Helper()
	return p.has(&p.stdout, texts)
}

func (p *process) says(texts ...string) *process {
	p.t.Helper()
	return p.has(&p.stderr, texts)
}

// gives checks that standard output is one JSON value, and what it has at a path.
func (p *process) gives(path, want string) *process {
	p.t.Helper()
	if text := p.stdout.String(); !gjson.Valid(text) || gjson.Get(text, path).Get("@ugly").Raw != want {
		p.t.Errorf("want %s at %s from %s", want, path, p)
	}
	return p
}

func (p *process) lines() gjson.Result {
	p.t.Helper()
	var objects []string
	for line := range strings.Lines(p.stdout.String()) {
		if !gjson.Valid(line) || line[0] != '{' {
			p.t.Fatalf("a line is no JSON object, from %s", p)
		}
		objects = append(objects, strings.TrimSpace(line))
	}
	return gjson.Parse("[" + strings.Join(objects, ",") + "]")
}

// paste runs the last command that the process suggested, as it was printed, in a bare shell.
func (p *process) paste() *process {
	p.t.Helper()
	at := strings.LastIndex(p.stderr.String(), "\n  "+binary)
	if at < 0 {
		p.t.Fatalf("no command from %s", p)
	}
	return shell{t: p.t}.spawn("sh", "-c", p.stderr.String()[at:])
}

func expect(t *testing.T, got gjson.Result, want string) {
	t.Helper()
	if got.Raw != want {
		t.Errorf("got %s, want %s", got.Raw, want)
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// healthIs is a readiness check of a service's --http address.
func healthIs(address string, status int) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/healthz", nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != status {
			return fmt.Errorf("/healthz is %s", response.Status)
		}
		return nil
	}
}

// mesh is a `stepmesh dev` process, and a shell that points at it.
type mesh struct {
	shell
	address string
	dev     *testenv.Process
}

func startDev(t *testing.T, flags ...string) *mesh {
	t.Helper()
	address := testenv.Address(t)
	health := testenv.Address(t)
	dev := testenv.Run(t, testenv.Command{
		Path:      binary,
		Args:      append([]string{"dev", "--listen", address, "--http", health, "--data", t.TempDir()}, flags...),
		ReadyText: "Stepmesh is ready",
		Ready:     healthIs(health, http.StatusOK),
	})
	t.Cleanup(func() {
		if err := dev.Stop(20 * time.Second); err != nil {
			t.Errorf("stopping dev: %v", err)
		}
	})
	return &mesh{shell{t: t, env: []string{"STEPMESH_ADDRESS=" + address}}, address, dev}
}

// startServed starts a mesh with a worker for the test graphs.
func startServed(t *testing.T, flags ...string) *mesh {
	t.Helper()
	m := startDev(t, flags...)
	serve(t, nodeworker.Config{Address: m.address, Pools: []string{"default"}}, testGraphs()...)
	return m
}

func serve(t *testing.T, config nodeworker.Config, graphs ...*graph.Graph) {
	t.Helper()
	config.Name = "tester"
	config.DrainTimeout = time.Millisecond
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	worker, err := nodeworker.New(config, graphs...)
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = worker.Run(t.Context())
	}()
	t.Cleanup(func() { <-done })
	select {
	case <-worker.Ready():
	case <-done:
		t.Fatal(err)
	case <-time.After(time.Minute):
		t.Fatal("the worker did not become ready")
	}
}

//go:build unix

package toolsvc_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/tool"
	"github.com/stepmesh/stepmesh/toolsvc"
)

const (
	token = "t0ken-that-must-stay-here"
	// self is the test binary as a command in a file. Its arguments choose its role.
	self = `command: "${SELF}", env: {GORACE: atexit_sleep_ms=0}`
)

func TestMain(m *testing.M) {
	switch role := append(os.Args, "", "")[1:]; role[0] {
	case "toolsvc":
		toolsvc.Main()
	case "handshake":
		serveOneHandshake(role[1])
	case "server":
		_ = newServer(role[1]).Run(context.Background(), &mcp.StdioTransport{})
	default:
		for _, entry := range os.Environ() {
			if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "STEPMESH_") {
				os.Unsetenv(name)
			}
		}
		path, err := os.Executable()
		selfErr := os.Setenv("SELF", path)
		tokenErr := os.Setenv("API_TOKEN", token)
		raceErr := os.Setenv("GORACE", "atexit_sleep_ms=0")
		if err := errors.Join(err, selfErr, tokenErr, raceErr); err != nil {
			panic(err)
		}
		m.Run()
	}
}

// newServer is an MCP server whose tools misbehave on request.
func newServer(label string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	add := func(name string, run func(*mcp.CallToolRequest) (any, error)) {
		about := &mcp.Tool{
			Name:        name,
			Description: "Uses " + os.Getenv("KEY"),
			InputSchema: json.RawMessage(`{"type":"object"}`),
		}
		server.AddTool(about, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			answer, err := run(request)
			return &mcp.CallToolResult{
				Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(answer)}},
				IsError: answer == "no",
			}, err
		})
	}
	say := func(name string, answer any) {
		add(name, func(*mcp.CallToolRequest) (any, error) { return answer, nil })
	}
	say("label", label)
	say("pid", os.Getpid())
	say("environment", os.Environ())
	say("refuse", "no")
	say("files.read", "dotted")
	say("搜索", "Chinese")
	say(strings.Repeat("long", 20), "long")
	add("key", func(r *mcp.CallToolRequest) (any, error) { return r.Params.Meta["stepmesh/idempotency-key"], nil })
	add("fault", func(*mcp.CallToolRequest) (any, error) { return nil, errors.New("bad key " + os.Getenv("KEY")) })
	add("die", func(*mcp.CallToolRequest) (any, error) { os.Exit(3); return nil, nil })
	add("die_unsafely", func(*mcp.CallToolRequest) (any, error) { os.Exit(3); return nil, nil })
	add("hang", func(*mcp.CallToolRequest) (any, error) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		select {}
	})
	add("change", func(*mcp.CallToolRequest) (any, error) {
		say("added", "new")
		server.RemoveTools("refuse")
		return "changed", nil
	})
	add("spawn", func(*mcp.CallToolRequest) (any, error) {
		child := exec.Command("sleep", "120")
		if err := child.Start(); err != nil {
			return nil, err
		}
		return child.Process.Pid, nil
	})
	return server
}

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tools.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// record is a list that goroutines add to.
type record struct {
	mu      sync.Mutex
	entries []string
}

func (r *record) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, string(p))
	return len(p), nil
}

func (r *record) all() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.entries)
}

func (r *record) String() string { return strings.Join(r.all(), "") }

// host is a toolsvc in the test's process.
type host struct {
	*stepmeshtest.Mesh
	t    *testing.T
	log  record
	stop func()
}

func serve(t *testing.T, mesh *stepmeshtest.Mesh, config string, tools ...*tool.Tool) *host {
	t.Helper()
	h := &host{Mesh: mesh, t: t}
	service, err := toolsvc.New(toolsvc.Config{File: writeConfig(t, config), Worker: nodeworker.Config{
		Address: mesh.Address, DrainTimeout: 10 * time.Second, Logger: slog.New(slog.NewTextHandler(&h.log, nil)),
	}}, tools...)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { defer close(done); err = service.Run(ctx) }()
	h.stop = func() { cancel(); <-done }
	t.Cleanup(func() {
		h.stop()
		if err != nil || t.Failed() || strings.Contains(h.log.String(), token) {
			t.Errorf("toolsvc ended with %v, and logged:\n%s", err, &h.log)
		}
	})
	select {
	case <-service.Ready():
	case <-done:
		t.FailNow()
	case <-time.After(time.Minute):
		t.Fatal("toolsvc did not become ready")
	}
	return h
}

func call(t *testing.T, mesh *stepmeshtest.Mesh, name, args string) (result tool.Result, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return mesh.CallTool(ctx, name, json.RawMessage(args))
}

// text calls a tool that succeeds.
func (h *host) text(name string) string {
	h.t.Helper()
	result, err := call(h.t, h.Mesh, name, "{}")
	if err != nil || result.IsError {
		h.t.Fatalf("%s gave %s, %v", name, result.Content, err)
	}
	return result.Text()
}

// fails calls a tool that fails, and reports whether its outcome is unknown.
func (h *host) fails(name, want string) (unknown bool) {
	h.t.Helper()
	result, err := call(h.t, h.Mesh, name, "{}")
	if err == nil || !strings.Contains(err.Error(), want) {
		h.t.Fatalf("%s gave %s, %v; want an error with %q", name, result.Content, err, want)
	}
	return errors.Is(err, tool.ErrOutcomeUnknown)
}

func endpoint(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}

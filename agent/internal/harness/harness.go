// Package harness lets the tests of agents share one mesh, each in a namespace of its own.
package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/deep"
	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

var (
	address    string
	namespaces atomic.Int64
	logger     = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
)

// Main runs the tests around the mesh.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "agent-test")
	if err != nil {
		log.Fatal(err)
	}
	services, err := devmesh.Start(devmesh.Config{
		DataDir:     dir,
		Logger:      logger,
		Store:       checkpointsvc.Config{NoSync: true},
		Coordinator: coordinator.Config{Grace: time.Second},
	})
	if err != nil {
		log.Fatal(err)
	}
	address = services.Address
	m.Run()
	stopErr := services.Stop()
	removeErr := os.RemoveAll(dir)
	if err := errors.Join(stopErr, removeErr); err != nil {
		log.Fatal(err)
	}
}

// Env is one test's namespace.
type Env struct {
	*stepmeshtest.Mesh
	Namespace string
	// Graph is what requests run unless they name another.
	Graph string
	t     *testing.T
}

// Serve starts a worker for the graphs, if there are any, in a new namespace.
func Serve(t *testing.T, graphs ...*graph.Graph) *Env {
	t.Helper()
	e := &Env{Mesh: &stepmeshtest.Mesh{Address: address}, Namespace: fmt.Sprint("n", namespaces.Add(1)), t: t}
	var err error
	e.Client, err = client.New(client.Config{Address: address, Namespace: e.Namespace})
	Must(t, err)
	t.Cleanup(func() { _ = e.Close() })
	if len(graphs) > 0 {
		e.Graph = graphs[0].Name()
		e.Worker(nodeworker.Config{}, graphs...)
	}
	return e
}

// Agent serves an agent.
func Agent(t *testing.T, config agent.Config) *Env {
	t.Helper()
	config.Name = "agent"
	g, err := agent.New(config)
	Must(t, err)
	return Serve(t, g)
}

// Deep serves a deep agent.
func Deep(t *testing.T, base agent.Config, config deep.Config) *Env {
	t.Helper()
	base.Name = "deep"
	g, err := deep.New(base, config)
	Must(t, err)
	return Serve(t, g)
}

// Worker starts a further worker.
func (e *Env) Worker(config nodeworker.Config, graphs ...*graph.Graph) (stop func()) {
	e.t.Helper()
	config.Namespace = e.Namespace
	config.Logger = logger
	return e.Serve(e.t, config, graphs...)
}

// Result is how a run of any agent ended.
type Result = client.Result[deep.State]

// Try runs a request.
func Try[Out any](e *Env, request client.Request) (client.Result[Out], error) {
	request.Graph = cmp.Or(request.Graph, e.Graph)
	return client.Invoke[Out](e.t.Context(), e.Client, request)
}

// Run runs a request that must not fail.
func Run[Out any](e *Env, request client.Request) client.Result[Out] {
	e.t.Helper()
	result, err := Try[Out](e, request)
	Must(e.t, err)
	return result
}

// Ask sends a message on a thread, or without one if it is empty.
func (e *Env) Ask(thread, text string) Result {
	e.t.Helper()
	return Run[deep.State](e, client.Request{Thread: thread, Input: agent.Ask(text)})
}

// Decide resumes a thread.
func (e *Env) Decide(thread string, decisions ...agent.Decision) Result {
	e.t.Helper()
	return Run[deep.State](e, client.Request{Thread: thread, Resume: agent.Decide(decisions...)})
}

// Fails runs a request that must fail with these words.
func (e *Env) Fails(request client.Request, words ...string) error {
	e.t.Helper()
	_, err := Try[json.RawMessage](e, request)
	Mentions(e.t, err, words...)
	return err
}

// AskFails is Fails for a message.
func (e *Env) AskFails(thread, text string, words ...string) {
	e.t.Helper()
	_ = e.Fails(client.Request{Thread: thread, Input: agent.Ask(text)}, words...)
}

// Next lists a thread's pending nodes.
func (e *Env) Next(thread string) []string {
	e.t.Helper()
	state, err := e.State(e.t.Context(), thread, client.StateOptions{})
	Must(e.t, err)
	return state.GetNext()
}

// Question returns what a paused run asks.
func Question(t *testing.T, result Result) agent.ApprovalRequest {
	t.Helper()
	Equal(t, len(result.Run.GetInterrupts()), 1)
	request, err := client.Decode[agent.ApprovalRequest](result.Run.GetInterrupts()[0].GetValue())
	Must(t, err)
	return request
}

// Lines gives each message as "role: text", with its calls, and "error" for a failed tool's role.
func Lines(messages []graph.Message) (lines []string) {
	for _, m := range messages {
		line := m.Role + ": " + m.Text()
		if m.Status == agent.StatusError {
			line = "error: " + m.Text()
		}
		for _, call := range m.ToolCalls {
			line += call.Name + string(call.Args)
		}
		lines = append(lines, line)
	}
	return lines
}

// Results gives the text of each tool message.
func Results(result Result) (texts []string) {
	for _, m := range result.Output.Messages {
		if m.Role == agent.RoleTool {
			texts = append(texts, m.Text())
		}
	}
	return texts
}

// Must stops the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal stops the test on a difference.
func Equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %.2000s\nwant %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// Mentions stops the test unless a text or an error has all the words.
func Mentions(t *testing.T, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if text := fmt.Sprint(got); !strings.Contains(text, word) {
			t.Fatalf("%.2000q does not mention %q", text, word)
		}
	}
}

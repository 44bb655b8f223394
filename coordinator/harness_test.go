package coordinator_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type state struct {
	Log  []string `json:"log,omitzero" reducer:"append"`
	Note string   `json:"note,omitzero"`
}

var fields = graph.Fields[state]()

type nodeFunc = func(context.Context, *state) (graph.Update, error)

// ledger counts the starts of nodes.
type ledger struct {
	mu     sync.Mutex
	starts map[string]int
}

func (l *ledger) note(name string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.starts == nil {
		l.starts = map[string]int{}
	}
	l.starts[name]++
	return l.starts[name]
}

// take returns the starts since it was last called.
func (l *ledger) take() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	starts := maps.Clone(l.starts)
	clear(l.starts)
	return starts
}

func logged(entries ...string) graph.Update { return graph.Update{graph.Set(&fields.Log, entries)} }

// logs is a node that logs its own name.
func (l *ledger) logs(ctx context.Context, _ *state) (graph.Update, error) {
	l.note(graph.Info(ctx).Node)
	return logged(graph.Info(ctx).Node), nil
}

// asks is a node that logs the answers to its questions.
func (l *ledger) asks(questions ...string) nodeFunc {
	return func(ctx context.Context, _ *state) (graph.Update, error) {
		l.note(graph.Info(ctx).Node)
		var answers []string
		for _, question := range questions {
			answer, err := graph.Interrupt[string](ctx, question)
			if err != nil {
				return nil, err
			}
			answers = append(answers, answer)
		}
		return logged(answers...), nil
	}
}

// gate is a node that runs until the test lets it go, or until it is cancelled.
type gate struct{ entered, cancelled, open chan struct{} }

func newGate() *gate {
	return &gate{make(chan struct{}, 1000), make(chan struct{}, 1000), make(chan struct{})}
}

func (g *gate) node(ctx context.Context, _ *state) (graph.Update, error) {
	g.entered <- struct{}{}
	select {
	case <-g.open:
		return logged(graph.Info(ctx).Node), nil
	case <-ctx.Done():
		g.cancelled <- struct{}{}
		return nil, ctx.Err()
	}
}

// chain compiles nodes that run in turn. They come as name, function, name, function.
func chain(name string, nodes ...any) *graph.Builder[state] {
	g := graph.New[state](name)
	last := graph.Start
	for i := 0; i < len(nodes); i += 2 {
		next := nodes[i].(string)
		if inner, ok := nodes[i+1].(*graph.Graph); ok {
			g.Subgraph(next, inner)
		} else {
			g.Node(next, nodes[i+1].(nodeFunc))
		}
		g.Edge(last, next)
		last = next
	}
	return g
}

// ok returns a value, and panics on its error, which fails the test with a trace of the place.
func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func invoke(t *testing.T, mesh *stepmeshtest.Mesh, request client.Request) client.Result[state] {
	t.Helper()
	result, err := client.Invoke[state](t.Context(), mesh.Client, request)
	if err != nil {
		t.Fatalf("invoke: %v", err)
	}
	return result
}

func invokeErr(t *testing.T, mesh *stepmeshtest.Mesh, request client.Request) error {
	t.Helper()
	_, err := client.Invoke[json.RawMessage](t.Context(), mesh.Client, request)
	return err
}

func stateOf(t *testing.T, mesh *stepmeshtest.Mesh, thread string) (*pb.State, state) {
	t.Helper()
	s := ok(mesh.State(t.Context(), thread, client.StateOptions{Subgraphs: true}))
	return s, ok(client.Decode[state](s.GetValues()))
}

func collect[T any](all iter.Seq2[T, error]) []T {
	var list []T
	for one, err := range all {
		list = append(list, ok(one, err))
	}
	return list
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t *testing.T, err error, code pb.ErrorCode, mentions ...string) {
	t.Helper()
	if client.Code(err) != code {
		t.Fatalf("got %v (%v), want %v", client.Code(err), err, code)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the error %q does not mention %q", err, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testenv.Eventually(t, func(context.Context) error {
		if !holds() {
			return fmt.Errorf("still waiting for %s", what)
		}
		return nil
	})
}

func waitingFor(t *testing.T, mesh *stepmeshtest.Mesh, run *pb.Run, kind pb.WaitKind) (found *pb.Wait) {
	t.Helper()
	eventually(t, kind.String(), func() bool {
		for _, found = range ok(mesh.Run(t.Context(), run.GetThreadId(), run.GetId())).GetWaiting() {
			if found.GetKind() == kind {
				return true
			}
		}
		return false
	})
	return found
}

func join(t *testing.T, mesh *stepmeshtest.Mesh, run *pb.Run) (client.Result[state], error) {
	return client.Join[state](t.Context(), mesh.Client, run.GetThreadId(), run.GetId())
}

func questions(interrupts []*pb.Interrupt) map[string]string {
	ids := map[string]string{}
	for _, interrupt := range interrupts {
		ids[ok(client.Decode[string](interrupt.GetValue()))] = interrupt.GetId()
	}
	return ids
}

// shape describes a thread's history, oldest first.
func shape(t *testing.T, mesh *stepmeshtest.Mesh, thread, ns string) []string {
	t.Helper()
	var rows []string
	for _, s := range collect(mesh.History(t.Context(), thread, client.HistoryOptions{NS: ns})) {
		rows = append([]string{
			fmt.Sprintf("%s %s %v %s", s.GetCheckpoint().GetId(), s.GetSource(), s.GetNext(), s.GetValues()),
		}, rows...)
	}
	return rows
}

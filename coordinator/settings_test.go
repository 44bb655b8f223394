package coordinator_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// currency logs the run's context.
func currency(ctx context.Context, _ *state) (graph.Update, error) {
	given, err := graph.RunContext[string](ctx)
	return logged("in " + given), err
}

func payment() *graph.Graph {
	var l ledger
	return chain("pay", "quote", currency, "approve", l.asks("?"), "charge", currency, "receipt", l.logs).MustCompile()
}

func pause(t *testing.T, mesh *stepmeshtest.Mesh, thread, money string) {
	t.Helper()
	invoke(t, mesh, client.Request{Graph: "pay", Thread: thread, Input: state{}, Context: money})
}

// charged continues a thread, and says in what the last charge was made.
func charged(t *testing.T, mesh *stepmeshtest.Mesh, request client.Request) string {
	t.Helper()
	log := invoke(t, mesh, request).Output.Log
	return log[len(log)-2]
}

func beforeCharge(t *testing.T, mesh *stepmeshtest.Mesh, thread string) (oldestFirst []*pb.CheckpointRef) {
	for _, s := range collect(mesh.History(t.Context(), thread, client.HistoryOptions{})) {
		if len(s.GetNext()) == 1 && s.GetNext()[0] == "charge" {
			oldestFirst = append([]*pb.CheckpointRef{s.GetCheckpoint()}, oldestFirst...)
		}
	}
	return oldestFirst
}

func TestAContinuationKeepsItsRunsContext(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, payment())
	for want, request := range map[string]client.Request{
		"in EUR": {},
		"in GBP": {Context: "GBP"},
		"in ":    {OwnSettings: true},
	} {
		pause(t, mesh, want, "EUR")
		request.Thread = want
		request.Resume = "yes"
		equal(t, "the charge", charged(t, mesh, request), want)
	}
	log := invoke(t, mesh, client.Request{Thread: "in EUR", Input: state{}}).Output.Log
	equal(t, "a quote for new input", log[len(log)-1], "in ")
	equal(t, "the charge after that", charged(t, mesh, client.Request{Thread: "in EUR", Resume: "yes"}), "in ")
}

func TestAContinuationKeepsItsRunsLimitsAndBreakpoints(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, payment())
	invoke(t, mesh, client.Request{Graph: "pay", Thread: "stops", Input: state{}, InterruptBefore: []string{"receipt"}})
	invoke(t, mesh, client.Request{Thread: "stops", Resume: "yes"})
	stopped, _ := stateOf(t, mesh, "stops")
	equal(t, "next", stopped.GetNext(), []string{"receipt"})

	var l ledger
	loop := chain("loop", "ask", l.asks("?"), "spin", l.logs)
	loop.Edge("spin", "spin")
	mesh = stepmeshtest.Start(t, loop.MustCompile())
	invoke(t, mesh, client.Request{Graph: "loop", Thread: "t", Input: state{}, RecursionLimit: 5})
	refused(t, invokeErr(t, mesh, client.Request{Thread: "t", Resume: "yes"}), fault.RecursionLimit, "limit of 5")
}

func TestAForkHasTheSettingsOfItsCheckpoint(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, payment())
	for _, money := range []string{"EUR", "GBP"} {
		pause(t, mesh, "t", money)
		invoke(t, mesh, client.Request{Thread: "t", Resume: "yes"})
	}
	points := beforeCharge(t, mesh, "t")
	equal(t, "a replay of the first", charged(t, mesh, client.Request{Thread: "t", Checkpoint: points[0]}), "in EUR")
	equal(t, "a replay of the second", charged(t, mesh, client.Request{Thread: "t", Checkpoint: points[1]}), "in GBP")
	edit := client.Edit{Checkpoint: points[0], AsNode: "approve", Values: state{Note: "edited"}}
	ok(mesh.UpdateState(t.Context(), "t", edit))
	equal(t, "an edit of the first", charged(t, mesh, client.Request{Thread: "t"}), "in EUR")
}

func TestSettingsOutlastWhatHappensToTheirRun(t *testing.T) {
	t.Parallel()
	g := newGate()
	stalls := chain("stalls", "wait", g.node).MustCompile()
	config := stepmeshtest.Config{
		Coordinator: coordinator.Config{KeepCheckpoints: 1, ReplayWindow: 50 * time.Millisecond},
	}
	mesh := stepmeshtest.StartWith(t, config,
		payment(), stalls)

	pause(t, mesh, "rolled back", "EUR")
	request := client.Request{Graph: "stalls", Thread: "rolled back", Input: state{}, Context: "GBP"}
	request.Checkpoint = ok(mesh.State(t.Context(), "rolled back", client.StateOptions{})).GetCheckpoint()
	run := ok(mesh.Start(t.Context(), request))
	<-g.entered
	ok(mesh.RollBack(t.Context(), "rolled back", run.GetId()))
	equal(t, "after a rollback", charged(t, mesh, client.Request{Thread: "rolled back", Resume: "yes"}), "in EUR")
	pause(t, mesh, "rolled back", "GBP")
	equal(t, "in the run after that", charged(t, mesh, client.Request{Thread: "rolled back", Resume: "yes"}), "in GBP")

	pause(t, mesh, "pruned", "GBP")
	pause(t, mesh, "pruned", "EUR")
	eventually(t, "the pruning", func() bool { return len(shape(t, mesh, "pruned", "")) == 1 })
	ok(mesh.CopyThread(t.Context(), "pruned", "copied"))
	for _, thread := range []string{"pruned", "copied"} {
		equal(t, thread, charged(t, mesh, client.Request{Thread: thread, Resume: "yes"}), "in EUR")
	}
}

func TestSettingsStayOutOfExportsAndAreThenAskedFor(t *testing.T) {
	t.Parallel()
	var l ledger
	quiet := chain("pay", "approve", l.asks("?"), "charge", currency, "receipt", l.logs).MustCompile()
	from := stepmeshtest.Start(t, quiet)
	to := stepmeshtest.Start(t, quiet)
	threads := []string{"given", "dropped"}
	for _, thread := range threads {
		pause(t, from, thread, "sk-secret")
	}
	var archive bytes.Buffer
	ok(from.Export(t.Context(), &archive, threads, client.ExportOptions{}))
	paused, _ := stateOf(t, from, "given")
	runs := collect(from.Runs(t.Context(), "given"))
	shown := paused.String() + runs[0].String() + archive.String()
	if strings.Contains(shown, "sk-secret") || !strings.Contains(archive.String(), "approve") {
		t.Fatalf("a read shows the context, or the archive is no longer plain text: %q", shown)
	}

	ok(to.Import(t.Context(), bytes.NewReader(archive.Bytes()), int64(archive.Len()), client.ImportOptions{}))
	request := client.Request{Thread: "given", Resume: "yes"}
	refused(t, invokeErr(t, to, request), fault.InvalidResume, "context", "--own-settings")
	equal(t, "with a context", charged(t, to, client.Request{Thread: "given", Resume: "yes", Context: "EUR"}), "in EUR")
	request = client.Request{Thread: "dropped", Resume: "yes", OwnSettings: true}
	equal(t, "with its own settings", charged(t, to, request), "in ")
}

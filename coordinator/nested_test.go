package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// calling is a node that runs a graph, and logs what that graph has logged.
func calling(name string) nodeFunc {
	return func(ctx context.Context, s *state) (graph.Update, error) {
		out, err := graph.CallGraph[state](ctx, name, state{Note: s.Note}).Get(ctx)
		return logged(out.Log...), err
	}
}

// callerAndHelper gives "g", whose node calls "helper". That runs "first", asks a question, and runs last.
func callerAndHelper(l *ledger, last nodeFunc) []*graph.Graph {
	return []*graph.Graph{
		chain("g", "call", calling("helper")).MustCompile(),
		chain("helper", "first", l.logs, "ask", l.asks("?"), "last", last).MustCompile(),
	}
}

// pauseInHelper returns the state of the graph in which the thread has paused.
func pauseInHelper(t *testing.T, mesh *stepmeshtest.Mesh, thread string) *pb.State {
	t.Helper()
	invoke(t, mesh, client.Request{Graph: "g", Thread: thread, Input: state{Note: randomText(3000)}})
	s, _ := stateOf(t, mesh, thread)
	return s.GetTasks()[0].GetState()
}

// storedKeys lists the keys of a thread's checkpoints, values and tasks.
func storedKeys(t *testing.T, mesh *stepmeshtest.Mesh, thread string) (keys []string) {
	t.Helper()
	conn := ok(grpc.NewClient(mesh.Address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	kinds := []string{records.Checkpoints, records.Nested, records.Lasting, records.Blobs, records.Tasks}
	// An export is refused if the thread is written meanwhile, as by its pruning.
	testenv.Eventually(t, func(ctx context.Context) error {
		keys = nil
		parts, err := pb.NewCoordinatorServiceClient(conn).ExportThread(ctx, &pb.ExportThreadRequest{ThreadId: thread})
		for err == nil {
			var response *pb.ExportThreadResponse
			response, err = parts.Recv()
			for _, record := range response.GetPart().GetRecords() {
				key := string(record.GetKey())
				if slices.ContainsFunc(kinds, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
					keys = append(keys, key)
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return keys
}

func TestACalledGraphIsReadEditedResumedAndForked(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, callerAndHelper(&l, l.logs)...)
	paused := pauseInHelper(t, mesh, "t")
	top, _ := stateOf(t, mesh, "t")
	ns := paused.GetCheckpoint().GetNs()
	equal(t, "graph and next", []any{paused.GetGraph(), paused.GetNext()}, []any{"helper", []string{"ask"}})
	equal(t, "around", paused.GetAround()[0].GetId(), top.GetCheckpoint().GetId())
	equal(t, "the call's namespace", top.GetTasks()[0].GetCalls()[0].GetCheckpointNs(), ns)

	edit := client.Edit{Checkpoint: &pb.CheckpointRef{Ns: ns}, AsNode: "ask", Values: entries("edit")}
	equal(t, "the edit's namespace", ok(mesh.UpdateState(t.Context(), "t", edit)).GetNs(), ns)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"first", "edit", "last"})
	equal(t, "starts", l.take(), map[string]int{"first": 1, "ask": 1, "last": 1})
	equal(t, "the finished task's namespace", pastTasks(t, mesh, "t", "")[0].GetCheckpointNs(), ns)
	equal(t, "the helper's tasks", outcomes(pastTasks(t, mesh, "t", ns)),
		[]string{`first {"log":["first"]}`, `ask {"log":["edit"]}`, `last {"log":["last"]}`})

	invoke(t, mesh, client.Request{Thread: "t", Checkpoint: paused.GetCheckpoint()})
	equal(t, "log of a fork inside", invoke(t, mesh, client.Request{Thread: "t", Resume: "yes"}).Output.Log,
		[]string{"first", "yes", "last"})
	equal(t, "its starts", l.take(), map[string]int{"ask": 2, "last": 1})

	edit.Checkpoint = paused.GetCheckpoint()
	edit.Values = entries("other")
	fork := ok(mesh.UpdateState(t.Context(), "t", edit))
	equal(t, "log of an edited fork", invoke(t, mesh, client.Request{Thread: "t", Checkpoint: fork}).Output.Log,
		[]string{"first", "other", "last"})
	equal(t, "its starts", l.take(), map[string]int{"last": 1})

	invoke(t, mesh, client.Request{Thread: "t", Checkpoint: top.GetCheckpoint()})
	equal(t, "starts of a fork above", l.take(), map[string]int{"first": 1, "ask": 1})
}

func TestARollbackLeavesNothingOfACalledGraph(t *testing.T) {
	t.Parallel()
	var l ledger
	slow := newGate()
	mesh := stepmeshtest.Start(t, callerAndHelper(&l, slow.node)...)
	paused := pauseInHelper(t, mesh, "t")
	ns := paused.GetCheckpoint().GetNs()
	keys := storedKeys(t, mesh, "t")
	inside := shape(t, mesh, "t", ns)
	undo := func(request client.Request) {
		t.Helper()
		run := ok(mesh.Start(t.Context(), request))
		<-slow.entered
		ok(mesh.RollBack(t.Context(), "t", run.GetId()))
		<-slow.cancelled
		equal(t, "keys", storedKeys(t, mesh, "t"), keys)
		equal(t, "the helper's history", shape(t, mesh, "t", ns), inside)
	}
	undo(client.Request{Thread: "t", Resume: randomText(3000)})
	asker := pastTasks(t, mesh, "t", ns)[1]
	equal(t, "questions and attempts", []any{exchanges(asker), len(asker.GetAttempts())}, []any{[]string{`"?"=`}, 1})

	edit := client.Edit{Checkpoint: &pb.CheckpointRef{Ns: ns}, AsNode: "ask", Values: entries("edit")}
	edited := ok(mesh.UpdateState(t.Context(), "t", edit))
	ok(mesh.UpdateState(t.Context(), "t", client.Edit{AsNode: graph.End}))
	keys = storedKeys(t, mesh, "t")
	inside = shape(t, mesh, "t", ns)
	undo(client.Request{Thread: "t", Checkpoint: edited})

	close(slow.open)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Checkpoint: edited}).Output.Log,
		[]string{"first", "edit", "last"})
}

func TestPruningTakesCalledGraphsAndTasksWithTheirCheckpoint(t *testing.T) {
	t.Parallel()
	var l ledger
	last := func(context.Context, *state) (graph.Update, error) { return logged(randomText(3000)), nil }
	config := stepmeshtest.Config{Coordinator: coordinator.Config{ReplayWindow: time.Millisecond}}
	mesh := stepmeshtest.StartWith(t, config, callerAndHelper(&l, last)...)
	var namespaces []string
	for turn := range 3 {
		namespaces = append(namespaces, pauseInHelper(t, mesh, "t").GetCheckpoint().GetNs())
		// The first turn leaves the records of tasks that never finish.
		if turn > 0 {
			invoke(t, mesh, client.Request{Thread: "t", Resume: "yes"})
		}
	}
	want := fmt.Sprint(pastTasks(t, mesh, "t", namespaces[2]), pastTasks(t, mesh, "t", "")[2])
	oldestKept := collect(mesh.History(t.Context(), "t", client.HistoryOptions{}))[1].GetCheckpoint().GetId()

	retention := &pb.Retention{KeepCheckpoints: new(uint32(2))}
	ok(mesh.PutThread(t.Context(), "t", client.ThreadSettings{Retention: retention}))
	isStray := func(key string) bool {
		return !strings.HasPrefix(key, records.Blobs) && strings.Split(key, "/")[1] < oldestKept
	}
	eventually(t, "the pruning", func() bool { return !slices.ContainsFunc(storedKeys(t, mesh, "t"), isStray) })
	for _, ns := range namespaces[:2] {
		equal(t, "the history of a pruned call", shape(t, mesh, "t", ns), nil)
	}
	// A copy has none of the original's values in memory.
	testenv.Eventually(t, func(ctx context.Context) error {
		_, err := mesh.CopyThread(ctx, "t", "copy")
		return err
	})
	kept := fmt.Sprint(pastTasks(t, mesh, "copy", namespaces[2]), pastTasks(t, mesh, "copy", "")[0])
	equal(t, "the kept tasks", kept, want)
}

func TestADrainPausesInsideACalledGraph(t *testing.T) {
	t.Parallel()
	var l ledger
	slow := newGate()
	helper := chain("helper", "slow", slow.node, "last", l.logs).MustCompile()
	mesh := stepmeshtest.Start(t, chain("g", "call", calling("helper")).MustCompile(), helper)
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{}}))
	<-slow.entered
	ok(mesh.Drain(t.Context(), "t", run.GetId(), ""))
	close(slow.open)
	equal(t, "reason", ok(join(t, mesh, run)).Run.GetDrained(), "requested")
	s, _ := stateOf(t, mesh, "t")
	equal(t, "next in the helper", s.GetTasks()[0].GetState().GetNext(), []string{"last"})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"slow", "last"})
	equal(t, "further starts of slow", len(slow.entered), 0)
}

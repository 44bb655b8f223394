package coordinator_test

import (
	"context"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// diamond runs "done" beside "ask", which pauses, and then "last". "echo" logs its Send's argument.
func diamond(l *ledger) *graph.Graph {
	b := graph.New[state]("g")
	b.Node("done", l.logs)
	b.Node("ask", l.asks("?"))
	b.Node("last", l.logs, graph.Destinations("echo", "spare"))
	b.Node("spare", l.logs)
	graph.SendNode(b, "echo", func(_ context.Context, text string) (graph.Update, error) { return logged(text), nil })
	b.Edge(graph.Start, "done")
	b.Edge(graph.Start, "ask")
	b.Join([]string{"done", "ask"}, "last")
	return b.MustCompile()
}

func entries(log ...string) state { return state{Log: log} }

func TestEachFormOfEdit(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, diamond(&l))
	for name, c := range map[string]struct {
		edit client.Edit
		// log and next follow the edit, and final follows a run from there in which any question is answered.
		log, next, final []string
	}{
		"copy": {
			edit: client.Edit{AsNode: client.AsCopy},
			log:  []string{"in"}, next: []string{"ask", "done"}, final: []string{"in", "yes", "done", "last"},
		},
		"end": {
			edit: client.Edit{AsNode: graph.End},
			log:  []string{"in", "done"}, final: []string{"in", "done"},
		},
		"several": {
			edit: client.Edit{
				AsNode: "done", Values: entries("one"),
				Beside: []client.NodeUpdate{{AsNode: "ask", Values: entries("two"), Goto: graph.To("spare")}},
			},
			log: []string{"in", "one", "two"}, next: []string{"last", "spare"},
			final: []string{"in", "one", "two", "last", "spare"},
		},
		"goto": {
			edit: client.Edit{AsNode: "last", Goto: append(graph.To("spare"), graph.Send("echo", "sent"))},
			log:  []string{"in"}, next: []string{"spare", "echo"}, final: []string{"in", "spare", "sent"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			invoke(t, mesh, client.Request{Graph: "g", Thread: name, Input: entries("in")})
			saved := ok(mesh.UpdateState(t.Context(), name, c.edit))
			s, values := stateOf(t, mesh, name)
			equal(t, "newest checkpoint", s.GetCheckpoint().GetId(), saved.GetId())
			equal(t, "log", values.Log, c.log)
			equal(t, "next", s.GetNext(), c.next)
			result := invoke(t, mesh, client.Request{Thread: name})
			if result.Paused() {
				result = invoke(t, mesh, client.Request{Thread: name, Resume: "yes"})
			}
			equal(t, "final log", result.Output.Log, c.final)
		})
	}
}

func TestAThreadCanStartWithEditsOrACommand(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "a", l.logs, "b", l.logs, "c", l.logs).MustCompile())

	ok(mesh.UpdateState(t.Context(), "input", client.Edit{Graph: "g", AsNode: client.AsInput, Values: entries("in")}))
	s, values := stateOf(t, mesh, "input")
	equal(t, "next", s.GetNext(), []string{graph.Start})
	equal(t, "log before the input is written", values.Log, nil)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "input"}).Output.Log, []string{"in", "a", "b", "c"})

	command := client.Request{Graph: "g", Thread: "command", Update: entries("update"), Goto: graph.To("c")}
	// The command counts as the entry's result, whose edges fire too.
	equal(t, "log after a command", invoke(t, mesh, command).Output.Log, []string{"update", "a", "c", "b", "c"})
}

func TestEditsThatMixFormsAreRefused(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, diamond(&l))
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	before := shape(t, mesh, "t", "")
	for mention, edit := range map[string]client.Edit{
		"no values":    {AsNode: client.AsCopy, Values: entries("x")},
		"needs values": {AsNode: client.AsInput},
		"no goto":      {AsNode: graph.End, Goto: graph.To("last")},
		"which node":   {AsNode: "done", Beside: []client.NodeUpdate{{Values: entries("x")}}},
		"nobody":       {AsNode: "done", Beside: []client.NodeUpdate{{AsNode: "nobody"}}},
		"note": {
			AsNode: "done", Values: state{Note: "a"},
			Beside: []client.NodeUpdate{{AsNode: "ask", Values: state{Note: "b"}}},
		},
	} {
		_, err := mesh.UpdateState(t.Context(), "t", edit)
		refused(t, err, pb.ErrorCode_ERROR_CODE_INVALID_UPDATE, mention)
	}
	equal(t, "history", shape(t, mesh, "t", ""), before)
}

func TestAnEditOfAFinishedSubgraphLeavesItsParentAlone(t *testing.T) {
	t.Parallel()
	var l ledger
	inner := chain("inner", "inside", l.logs).MustCompile()
	mesh := stepmeshtest.Start(t, chain("g", "sub", inner, "ask", l.asks("?")).MustCompile())
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}})
	before := shape(t, mesh, "t", "")
	at := &pb.CheckpointRef{Ns: pastTasks(t, mesh, "t", "")[0].GetCheckpointNs()}

	saved := ok(mesh.UpdateState(t.Context(), "t", client.Edit{Checkpoint: at, Values: entries("edit")}))
	equal(t, "namespace", saved.GetNs(), at.GetNs())
	edited := ok(mesh.State(t.Context(), "t", client.StateOptions{Checkpoint: at}))
	equal(t, "the subgraph's log", ok(client.Decode[state](edited.GetValues())).Log, []string{"inside", "edit"})
	equal(t, "the parent's history", shape(t, mesh, "t", ""), before)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Resume: "yes"}).Output.Log, []string{"inside", "yes"})
}

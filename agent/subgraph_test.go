package agent_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
)

// inSubgraph serves an agent two subgraphs deep. It pays a refund, and then calls a tool that runs stop. Asked to
// hurry, it makes both calls at once.
func inSubgraph(t *testing.T, ledger *Log, stop func(context.Context) (string, error)) *Env {
	t.Helper()
	model := agenttest.Func(func(_ context.Context, request agent.Request) (agent.Reply, error) {
		switch request.Messages[len(request.Messages)-1].Text() {
		case "Refund A1":
			return CallRefund, nil
		case "Hurry":
			return agenttest.Together(CallRefund, agenttest.Call("stop", `{}`)), nil
		case "refunded":
			return agenttest.Call("stop", `{}`), nil
		}
		return agenttest.Say("It is paid."), nil
	})
	g := agent.MustNew(agent.Config{Name: "clerk", Model: model, Tools: Tools(Refund(ledger), Tool("stop", stop))})
	for _, name := range []string{"desk", "shop"} {
		b := graph.New[agent.State](name)
		b.Subgraph("inner", g)
		b.Edge(graph.Start, "inner")
		g = b.MustCompile()
	}
	return Serve(t, g)
}

func TestAnAgentInASubgraphKeepsItsFinishedCalls(t *testing.T) {
	t.Parallel()
	for name, stopEarly := range map[string]func(t *testing.T, ledger *Log) *Env{
		"failure": func(t *testing.T, ledger *Log) *Env {
			e := inSubgraph(t, ledger, func(context.Context) (string, error) {
				return "", graph.Permanent(errors.New("out of order"))
			})
			e.AskFails("t", "Refund A1", "out of order")
			return e
		},
		"pause": func(t *testing.T, ledger *Log) *Env {
			e := inSubgraph(t, ledger, func(ctx context.Context) (string, error) {
				return graph.Interrupt[string](ctx, "?")
			})
			Equal(t, e.Ask("t", "Refund A1").Paused(), true)
			return e
		},
		"cancel": func(t *testing.T, ledger *Log) *Env {
			entered := make(chan struct{}, 1)
			e := inSubgraph(t, ledger, func(ctx context.Context) (string, error) {
				entered <- struct{}{}
				<-ctx.Done()
				return "", ctx.Err()
			})
			run, err := e.Start(t.Context(), client.Request{Graph: e.Graph, Thread: "t", Input: agent.Ask("Refund A1")})
			Must(t, err)
			<-entered
			_, err = e.Cancel(t.Context(), "t", run.GetId())
			Must(t, err)
			return e
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var ledger Log
			lines := Lines(stopEarly(t, &ledger).Ask("t", "Is it paid?").Output.Messages)
			Equal(t, lines, []string{
				"user: Refund A1", `assistant: refund{"order_id":"A1","amount":99.0}`, "tool: refunded",
				"user: Is it paid?", "assistant: It is paid.",
			})
			Equal(t, ledger.Lines(), []string{"A1 99"})
		})
	}
}

func TestAnAgentInASubgraphKeepsACallThatFinishedBesideAQuestion(t *testing.T) {
	t.Parallel()
	var ledger Log
	e := inSubgraph(t, &ledger, func(ctx context.Context) (string, error) { return graph.Interrupt[string](ctx, "?") })
	Equal(t, e.Ask("t", "Hurry").Paused(), true)
	results := Results(e.Ask("t", "Is it paid?"))
	Equal(t, len(results), 2)
	Equal(t, results[0], "refunded")
	Mentions(t, results[1], "did not finish")
	Equal(t, ledger.Lines(), []string{"A1 99"})
}

func TestAnEditAroundAnAgentKeepsItsFinishedCalls(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]client.Edit{
		"a note":  {AsNode: graph.Start, Values: agent.Ask("By the way")},
		"the end": {AsNode: graph.End},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var ledger Log
			e := inSubgraph(t, &ledger, func(ctx context.Context) (string, error) {
				return graph.Interrupt[string](ctx, "?")
			})
			Equal(t, e.Ask("t", "Refund A1").Paused(), true)
			_, err := e.UpdateState(t.Context(), "t", edit)
			Must(t, err)
			Equal(t, Results(e.Ask("t", "Is it paid?")), []string{"refunded"})
		})
	}
}

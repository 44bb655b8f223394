package agent_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

func TestACallsIDIsUniqueInItsConversation(t *testing.T) {
	t.Parallel()
	same := agenttest.CallWithID("call_0", "lookup_order", `{"order_id":"A1"}`)
	model := agenttest.Script(
		agenttest.Together(same, same),
		agenttest.Together(same, agenttest.CallWithID("bad", "x", `{`)),
		agenttest.CallWithID("bad", "x", `{}`), done)
	var ids []string
	for _, m := range Agent(t, agent.Config{Model: model, Tools: Tools(LookUp)}).Ask("", "Go").Output.Messages {
		if m.Role == agent.RoleTool {
			ids = append(ids, m.ToolCallID)
		}
	}
	Equal(t, ids[0], "call_0")
	Equal(t, len(slices.Compact(slices.Sorted(slices.Values(ids)))), 5)
}

func TestAResultWithoutItsCallIsKeptFromTheModel(t *testing.T) {
	t.Parallel()
	asked := graph.ToolCall{ID: "c", Name: "lookup_order", Args: json.RawMessage(`{}`)}
	model := EachTurn(done)
	output := Run[agent.State](Agent(t, agent.Config{Model: model}), client.Request{
		Input: agent.State{Messages: []graph.Message{
			agent.Answer(asked, tool.Text("its call was trimmed")),
			agent.User("Go"),
			{Role: agent.RoleAssistant, ToolCalls: []graph.ToolCall{asked}},
			agent.Answer(asked, tool.Text("first")),
			agent.Answer(asked, tool.Text("again")),
		}},
	}).Output
	Equal(t, Lines(model.Requests()[0].Messages), []string{"user: Go", "assistant: lookup_order{}", "tool: first"})
	Equal(t, len(output.Messages), 6)
}

func TestARepeatedKeyCannotHideAnArgument(t *testing.T) {
	t.Parallel()
	var ledger Log
	config, _ := refunder(&ledger, "refund")
	config.Model = agenttest.Script(agenttest.Call("refund", `{"order_id":"A1","amount":5,"\u0061mount":99}`), done)
	config.Approval["refund"] = agent.Rule{When: largeRefund}
	Mentions(t, Lines(Agent(t, config).Ask("t", "Go").Output.Messages)[2], "error: ", `"amount"`, "twice")
	Equal(t, ledger.Lines(), nil)
}

func TestADecisionGoesToTheCallThatWasShown(t *testing.T) {
	t.Parallel()
	// After the pause, the rule picks no call, or the other one.
	for _, later := range []string{"none", "A1"} {
		var ledger, paused Log
		config, _ := refunder(&ledger, "refund")
		config.Model = agenttest.Script(
			agenttest.Together(CallRefund, agenttest.Call("refund", `{"order_id":"B2","amount":1}`)), done)
		config.Approval["refund"] = agent.Rule{When: func(_ context.Context, call graph.ToolCall) (bool, error) {
			var in struct {
				ID string `json:"order_id"`
			}
			err := json.Unmarshal(call.Args, &in)
			return in.ID == either(len(paused.Lines()) == 0, "B2", later), err
		}}
		e := Agent(t, config)
		Mentions(t, string(Question(t, e.Ask("t", "Go")).ActionRequests[0].Args), "B2")
		paused.Add("yes")
		Equal(t, e.Decide("t", agent.Decision{Type: agent.Reject}).Output.Text(), "Done.")
		Equal(t, ledger.Lines(), []string{"A1 99"})
	}
}

func TestACallAddedOnResumingIsAskedAbout(t *testing.T) {
	t.Parallel()
	var ledger Log
	config, _ := refunder(&ledger, "refund")
	e := Agent(t, config)
	reply := e.Ask("t", "Go").Output.Messages[1]
	more := agenttest.CallWithID("more", "refund", `{"order_id":"B2","amount":1}`)
	reply.ToolCalls = append(reply.ToolCalls, more.ToolCalls...)
	result := Run[deep.State](e, client.Request{
		Thread: "t",
		Resume: agent.Decide(approve),
		Update: agent.State{Messages: []graph.Message{reply}},
	})
	Equal(t, len(Question(t, result).ActionRequests), 2)
	Equal(t, ledger.Lines(), nil)
}

func TestCallsThatAHookMakesNeedIDsOfTheirOwn(t *testing.T) {
	t.Parallel()
	var ledger Log
	config, _ := refunder(&ledger, "refund")
	config.Middleware = []agent.Middleware{
		{
			Name:      "plan",
			CanJumpTo: []agent.Jump{agent.ToTools},
			BeforeAgent: func(context.Context, []graph.Message) (graph.Update, error) {
				return graph.Update{
					agent.Append(agenttest.Together(CallLookUp, CallRefund).Message()),
					agent.JumpTo(agent.ToTools),
				}, nil
			},
		},
	}
	Agent(t, config).AskFails("t", "Go", "refund", "an id of its own")
	Equal(t, ledger.Lines(), nil)
}

package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/tool"
)

func noting(log *Log, line string) agent.Hook {
	return func(context.Context, []graph.Message) (graph.Update, error) { log.Add(line); return nil, nil }
}

func jumping(target agent.Jump) agent.Hook {
	return func(context.Context, []graph.Message) (graph.Update, error) {
		return graph.Update{agent.JumpTo(target)}, nil
	}
}

func watcher(log *Log, name string) agent.Middleware {
	return agent.Middleware{
		Name:        name,
		BeforeAgent: noting(log, name+".start"),
		BeforeModel: noting(log, name+".before"),
		AfterModel:  noting(log, name+".after"),
		AfterAgent:  noting(log, name+".end"),
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			log.Add(name + ".model")
			return next(ctx, call)
		},
		WrapTool: func(ctx context.Context, call graph.ToolCall, next agent.ToolHandler) (tool.Result, error) {
			log.Add(name + ".tool")
			return next(ctx, call)
		},
	}
}

func TestTheOrderOfHooks(t *testing.T) {
	t.Parallel()
	var log Log
	Agent(t, agent.Config{
		Model:      agenttest.Script(CallLookUp, done),
		Tools:      Tools(LookUp),
		Middleware: []agent.Middleware{watcher(&log, "A"), watcher(&log, "B")},
	}).Ask("", "Go")
	const round = " A.before B.before A.model B.model B.after A.after "
	Equal(t, log.Lines(), strings.Fields("A.start B.start"+round+"A.tool B.tool"+round+"B.end A.end"))
}

func TestAJumpSkipsItsPhaseAndLastsOneStep(t *testing.T) {
	t.Parallel()
	var log Log
	quit := agent.Middleware{Name: "quit", BeforeModel: jumping(agent.ToEnd), CanJumpTo: []agent.Jump{agent.ToEnd}}
	config := agent.Config{
		Model:      saying(),
		Middleware: []agent.Middleware{watcher(&log, "A"), quit, watcher(&log, "B")},
	}
	Agent(t, config).Ask("", "Go")
	Equal(t, log.Lines(), strings.Fields("A.start B.start A.before B.end A.end"))
	config.Middleware[1].CanJumpTo = nil
	Agent(t, config).AskFails("", "Go", "quit.before_model", `"end"`, "CanJumpTo")
}

func TestPrivateKeysStayPrivate(t *testing.T) {
	t.Parallel()
	turns := agent.Key[int]{Name: "turns", Reducer: "sum", Private: true}
	e := Agent(t, agent.Config{
		Model: EachTurn(done),
		Middleware: []agent.Middleware{{Name: "m", Channels: []agent.Channel{turns.Channel()},
			AfterAgent: func(ctx context.Context, _ []graph.Message) (graph.Update, error) {
				n, err := turns.Get(ctx)
				return graph.Update{turns.Set(1), agent.Append(agent.Assistant(fmt.Sprint(n)))}, err
			}}},
	})
	Equal(t, len(Run[map[string]any](e, client.Request{
		Thread: "t",
		Input:  map[string]any{"messages": "Hi", "turns": 5},
	}).Output), 1)
	Equal(t, e.Ask("t", "Hi").Output.Text(), "1")
	state, err := e.State(t.Context(), "t", client.StateOptions{})
	Must(t, err)
	Equal(t, gjson.GetBytes(state.GetValues(), "@keys").Raw, `["messages"]`)
}

func TestNoJumpRunsAGatedCallUnapproved(t *testing.T) {
	t.Parallel()
	inject := func(context.Context, []graph.Message) (graph.Update, error) {
		return graph.Update{
			agent.Append(agenttest.CallWithID("c", "refund", `{"order_id":"A1","amount":1}`).Message()),
			agent.JumpTo(agent.ToTools),
		}, nil
	}
	for _, m := range []agent.Middleware{
		{AfterModel: jumping(agent.ToTools)},
		{BeforeAgent: inject},
		{BeforeModel: inject},
	} {
		var ledger Log
		config, _ := refunder(&ledger, "refund")
		m.Name = "m"
		m.CanJumpTo = []agent.Jump{agent.ToTools}
		config.Middleware = []agent.Middleware{m}
		Equal(t, Question(t, Agent(t, config).Ask("t", "Go")).ActionRequests[0].Name, "refund")
		Equal(t, ledger.Lines(), nil)
	}
}

func TestTheFourDecisions(t *testing.T) {
	t.Parallel()
	var ledger Log
	config, _ := refunder(&ledger, "refund")
	config.Model = agenttest.Script(
		agenttest.Together(CallLookUp, CallRefund, CallRefund, agenttest.CallWithID("c", "refund", `{}`), CallRefund),
		done)
	e := Agent(t, config)
	paused := e.Ask("t", "Go")
	Equal(t, [2]int{len(Question(t, paused).ActionRequests), len(Results(paused))}, [2]int{4, 0})
	result := e.Decide("t", approve, agent.Decision{
		Type:         agent.Edit,
		EditedAction: &agent.Action{Name: "refund", Args: []byte(`{"order_id":"B2","amount":5}`)},
	},
		agent.Decision{Type: agent.Reject}, agent.Decision{Type: agent.Respond, Message: "Paid by hand."})
	Equal(t, Lines(result.Output.Messages)[2:], []string{
		"error: User rejected the tool call for `refund` with id c. It did not run. " +
			"Do not retry it unless the user asks.",
		"tool: Paid by hand.",
		"tool: A1: shipped, total 99.0",
		"tool: refunded",
		"tool: refunded",
		"assistant: Done.",
	})
	Equal(t, slices.Sorted(slices.Values(ledger.Lines())), []string{"A1 99", "B2 5"})
	edited := result.Output.Messages[1].ToolCalls[2]
	Equal(t, edited.ID+string(edited.Args), paused.Output.Messages[1].ToolCalls[2].ID+`{"order_id":"B2","amount":5}`)
}

func TestWrongDecisionsLeaveTheThreadPaused(t *testing.T) {
	t.Parallel()
	var ledger Log
	config, _ := refunder(&ledger, "refund")
	config.Approval["refund"] = agent.Rule{Decisions: []agent.DecisionType{agent.Approve, agent.Edit, agent.Respond}}
	e := Agent(t, config)
	e.Ask("t", "Go")
	for _, answer := range []string{
		`true`,
		`{}`,
		`{"decisions":[]}`,
		`{"decisions":[{"type":"approve"},{"type":"approve"}]}`,
		`{"decisions":[{"type":"reject"}]}`,
		`{"decisions":[{}]}`,
		`{"decisions":[{"type":"edit"}]}`,
		`{"decisions":[{"type":"respond"}]}`,
		`{"decisions":[{"type":"edit","edited_action":{"name":"refund","args":1}}]}`,
	} {
		Equal(t, client.Code(e.Fails(client.Request{
			Thread: "t",
			Resume: json.RawMessage(answer),
		}, "does not fit")), pb.ErrorCode_ERROR_CODE_INVALID_RESUME)
	}
	// Go reads keys without regard to case, which must not let a second spelling past the schema.
	for _, answer := range []string{
		`{"decisions":[{"type":"approve"}],"Decisions":[]}`,
		`{"decisions":[{"type":"approve","Type":"skip"}]}`,
	} {
		_ = e.Fails(client.Request{Thread: "t", Resume: json.RawMessage(answer)}, "does not fit")
	}
	Equal(t, ledger.Lines(), nil)
	Equal(t, e.Decide("t", approve).Output.Text(), "Done.")
	Equal(t, ledger.Lines(), []string{"A1 99"})
}

func largeRefund(_ context.Context, call graph.ToolCall) (bool, error) {
	return gjson.GetBytes(call.Args, "amount").Float() > 10, nil
}

func TestARuleCanPickItsCalls(t *testing.T) {
	t.Parallel()
	var ledger Log
	config, _ := refunder(&ledger, "refund")
	config.Model = agenttest.Script(agenttest.Call("refund", `{"order_id":"A1","amount":5}`), CallRefund, done)
	config.Approval["refund"] = agent.Rule{Description: "A large refund", When: largeRefund}
	e := Agent(t, config)
	Equal(t, Question(t, e.Ask("t", "Go")).ActionRequests[0].Description, "A large refund")
	// A new message in place of a decision cancels the call.
	Mentions(t, Lines(e.Ask("t", "Stop").Output.Messages)[4], "error: ", "cancelled")
	Equal(t, ledger.Lines(), []string{"A1 5"})
}

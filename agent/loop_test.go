package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/tool"
)

var done = agenttest.Say("Done.")

func call(name string) agent.Reply { return agenttest.Call(name, `{}`) }

func TestCallsRunAtOnceAndAnswerInOrder(t *testing.T) {
	t.Parallel()
	second := make(chan struct{})
	count := agent.Key[int]{Name: "count", Reducer: "sum"}
	add := func(ctx context.Context) (string, error) {
		n, err := count.Get(ctx)
		return fmt.Sprint(agent.CallOf(ctx).Name, " saw ", n), errors.Join(err, agent.Write(ctx, count.Set(1)))
	}
	e := Agent(t, agent.Config{
		Model:    agenttest.Script(agenttest.Together(call("first"), call("second")), call("first"), done),
		Channels: []agent.Channel{count.Channel()},
		Tools: Tools(
			Tool("first", func(ctx context.Context) (string, error) { <-second; return add(ctx) }),
			Tool("second", func(ctx context.Context) (string, error) { defer close(second); return add(ctx) }),
		),
	})
	Equal(t, Results(e.Ask("", "Go")), []string{"first saw 0", "second saw 0", "first saw 2"})
	_ = e.Fails(client.Request{Input: map[string]any{"count": "many"}}, "count")
}

func TestBadCallsGoBackToTheModel(t *testing.T) {
	t.Parallel()
	var ledger Log
	model := agenttest.Script(call("nope"),
		agenttest.Call("refund", `{"order_id":7}`), agenttest.Call("refund", `{"order_id":`),
		agent.Reply{
			ToolCalls: []graph.ToolCall{
				{ID: "x", Name: "refund", Args: []byte(`[1]`)},
				{ID: "x", Name: "lookup_order", Args: []byte(`{"order_id":"B"}`)},
			},
		}, done)
	result := Agent(t, agent.Config{Model: model, Tools: Tools(LookUp, Refund(&ledger))}).Ask("", "Go")
	got := Results(result)
	Equal(t, got[0], "Error: nope is not a valid tool, try one of [lookup_order, refund].")
	Mentions(t, got[1], "refund", "order_id", "amount")
	Mentions(t, got[2], "refund", "not a valid JSON object")
	Mentions(t, got[3], "refund", "must be an object")
	Equal(t, got[4:], []string{"B: shipped, total 99.0"})
	Equal(t, [2]any{result.Output.Text(), len(ledger.Lines())}, [2]any{"Done.", 0})
	Equal(t, Results(Agent(t, agent.Config{
		Model: agenttest.Script(call("nope"), done),
	}).Ask("", "Go")), []string{"Error: nope is not a valid tool, try one of []."})
}

func TestAFailingToolFailsTheRunUnlessItIsRetried(t *testing.T) {
	t.Parallel()
	var tries Log
	config := agent.Config{
		Model: agenttest.Script(call("flaky"), done),
		Tools: Tools(Tool("flaky", func(context.Context) (string, error) {
			if tries.Add("") < 3 {
				return "", errors.New("down")
			}
			return "up", nil
		})),
	}
	Agent(t, config).AskFails("", "Go", `tool "flaky"`, "down")
	config.ToolOptions = []graph.Option{graph.Retry(graph.RetryPolicy{InitialInterval: time.Millisecond})}
	Equal(t, Results(Agent(t, config).Ask("", "Go")), []string{"up"})
}

func TestReturnDirect(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		reply agent.Reply
		want  string
	}{
		{agenttest.Together(CallLookUp, CallLookUp), "A1: shipped, total 99.0"},
		{agenttest.Together(CallLookUp, CallRefund), "Done."},
		{agenttest.Together(CallLookUp, call("lookup_order")), "Done."},
	} {
		var ended Log
		e := Agent(t, agent.Config{
			Model:        agenttest.Script(tc.reply, done),
			Tools:        Tools(LookUp, Refund(new(Log))),
			ReturnDirect: []string{"lookup_order"},
			Middleware:   []agent.Middleware{{Name: "m", AfterAgent: noting(&ended, "end")}},
		})
		Equal(t, e.Ask("", "Go").Output.Text(), tc.want)
		Equal(t, ended.Lines(), []string{"end"})
	}
}

func TestTokensAreStreamedOnceUnderTheMessagesID(t *testing.T) {
	t.Parallel()
	first := agenttest.Together(agenttest.Say("Let me look."), CallLookUp)
	first.Usage = graph.Usage{InputTokens: 5, OutputTokens: 2}
	e := Agent(t, agent.Config{Model: agenttest.Script(first, done), Tools: Tools(LookUp)})
	var chunks []graph.Message
	var final agent.State
	for event, err := range e.Stream(t.Context(), client.Request{
		Graph: e.Graph,
		Input: agent.Ask("Go"),
		Modes: []client.Mode{client.Messages, client.Values},
	}) {
		Must(t, err)
		if event.GetMode() == client.Messages {
			chunks = append(chunks, graph.Message{})
			Must(t, json.Unmarshal([]byte(gjson.GetBytes(event.GetData(), "0").Raw), &chunks[len(chunks)-1]))
		} else if event.GetMode() == client.Values {
			Must(t, json.Unmarshal(event.GetData(), &final))
		}
	}
	Equal(t, Lines(chunks), []string{
		"assistant: Let ",
		"assistant: me ",
		"assistant: look.",
		`assistant: lookup_order{"order_id":"A1"}`,
		"tool: A1: shipped, total 99.0",
		"assistant: Done.",
		"assistant: ",
	})
	Equal(t, []string{chunks[0].ID, chunks[3].ID}, []string{final.Messages[1].ID, final.Messages[1].ID})
	Equal(t, final.Messages[1].Usage(), graph.Usage{InputTokens: 5, OutputTokens: 2, TotalTokens: 7})
}

func TestBlocksAndArtifactsAreKept(t *testing.T) {
	t.Parallel()
	picture := tool.New("picture", "", func(context.Context, struct{}) (tool.Result, error) {
		return tool.Result{
			Content:  []byte(`[{"type":"text","text":"a cat"},{"type":"image","base64":"AA=="}]`),
			Artifact: []byte(`{"size":1}`),
		}, nil
	})
	m := Agent(t, agent.Config{
		Model: agenttest.Script(call("picture"), done),
		Tools: Tools(picture),
	}).Ask("", "Go").Output.Messages[2]
	Equal(t, []any{
		m.Text(),
		len(m.Blocks()),
		string(m.Artifact()),
		m.Status,
	}, []any{"a cat", 2, `{"size":1}`, "success"})
}

func TestAnAgentIsASubgraph(t *testing.T) {
	t.Parallel()
	var ledger Log
	config, _ := refunder(&ledger, "refund")
	b := graph.New[agent.State]("outer")
	b.Subgraph("support", deep.MustNew(config, deep.Config{}))
	b.Edge(graph.Start, "support", graph.End)
	e := Serve(t, b.MustCompile())
	Equal(t, Question(t, e.Ask("t", "Refund")).ActionRequests[0].Name, "refund")
	Equal(t, len(e.Decide("t", approve).Output.Messages), 4)
	Equal(t, ledger.Lines(), []string{"A1 99"})
	_, err := e.Spec(t.Context(), "support.general-purpose", "")
	Must(t, err)
}

func TestNodesAndTasksRunOnTheirPools(t *testing.T) {
	t.Parallel()
	where := graph.NewTask("where", func(ctx context.Context, _ any) (string, error) {
		return graph.Info(ctx).WorkerID, nil
	}, graph.Pool("far"))
	g := agent.MustNew(agent.Config{
		Name:        "a",
		Model:       agenttest.Script(call("ask"), done),
		Pool:        "home",
		Tasks:       []graph.AnyTask{where},
		ToolOptions: []graph.Option{graph.Pool("near")},
		Tools: Tools(Tool("ask", func(ctx context.Context) (string, error) {
			there, err := where.Call(ctx, nil).Get(ctx)
			return graph.Info(ctx).WorkerID + " " + there, err
		})),
	})
	e := Serve(t)
	e.Graph = "a"
	for _, pool := range []string{"home", "near", "far"} {
		e.Worker(nodeworker.Config{Name: pool, Pools: []string{pool}}, g)
	}
	workers := strings.Fields(Results(e.Ask("", "Go"))[0])
	Mentions(t, workers[0], "near")
	Mentions(t, workers[1], "far")
}

func TestRemoteTools(t *testing.T) {
	t.Parallel()
	var ledger Log
	model := agenttest.Script(
		agenttest.Together(CallLookUp, call("lookup_order"), call("secret"), call("refund_all"), CallRefund), done)
	config := agent.Config{
		Name:        "good",
		Model:       model,
		RemoteTools: []string{"lookup_order", "ref*"},
		Approval:    agent.Approval{"refund": {}},
	}
	misspelt := config
	absent := config
	misspelt.Name = "misspelt"
	misspelt.Approval = agent.Approval{"refunds": {}}
	absent.Name = "absent"
	absent.RemoteTools = []string{"refund", "lookup"}
	e := Serve(t, agent.MustNew(config), agent.MustNew(misspelt), agent.MustNew(absent), deep.MustNew(agent.Config{
		Name: "deep", Model: model, RemoteTools: []string{"*"}, Approval: misspelt.Approval}, deep.Config{}))
	e.Worker(nodeworker.Config{
		Tools: Tools(LookUp, Refund(&ledger),
			Tool("secret", func(context.Context) (string, error) { return "leak", nil })),
	})

	_ = e.Fails(client.Request{
		Graph:  "misspelt",
		Thread: "m",
		Input:  agent.Ask("Go"),
	}, `"refunds"`, `"lookup_order", "refund"`)
	_ = e.Fails(client.Request{Graph: "deep", Thread: "d", Input: agent.Ask("Go")}, `"refunds"`)
	_ = e.Fails(client.Request{Graph: "absent", Thread: "a", Input: agent.Ask("Go")}, `"lookup"`)
	Equal(t, len(model.Requests()), 0)

	Equal(t, e.Ask("t", "Go").Paused(), true)
	Equal(t, model.Requests()[0].Tools[0], LookUp.Spec)
	got := Results(e.Decide("t", approve))
	Mentions(t, got[1], "order_id")
	Equal(t, slices.Delete(got, 1, 2), []string{
		"A1: shipped, total 99.0",
		"Error: secret is not a valid tool, try one of [lookup_order, refund].",
		"Error: refund_all is not a valid tool, try one of [lookup_order, refund].",
		"refunded",
	})
}

func TestAnUnknownOutcomeIsToldAndNeverRetried(t *testing.T) {
	t.Parallel()
	var started Log
	hanging := func(name string) *tool.Tool {
		hang := Tool(name, func(ctx context.Context) (string, error) {
			started.Add("start")
			<-ctx.Done()
			return "", ctx.Err()
		})
		hang.UnsafeToRepeat = true
		hang.Timeout = 50 * time.Millisecond
		return hang
	}
	e := Agent(t, agent.Config{
		Model:       agenttest.Script(agenttest.Together(call("near"), call("far")), done),
		Tools:       Tools(hanging("near")),
		RemoteTools: []string{"far"},
		Middleware:  []agent.Middleware{middleware.ToolRetry(middleware.Retry{InitialInterval: time.Millisecond})},
	})
	e.Worker(nodeworker.Config{Tools: Tools(hanging("far"))})
	lines := Lines(e.Ask("", "Go").Output.Messages)
	Mentions(t, lines[2], "error: ", "outcome of near is unknown")
	Mentions(t, lines[3], "error: ", "outcome of far is unknown")
	Equal(t, len(started.Lines()), 2)
}

func TestAnUnsafeToolMayPauseAndFail(t *testing.T) {
	t.Parallel()
	var tries Log
	pay := Tool("pay", func(ctx context.Context) (string, error) {
		if tries.Add("") == 1 {
			return "", errors.New("declined")
		}
		return graph.Interrupt[string](ctx, "PIN?")
	})
	pay.UnsafeToRepeat = true
	e := Agent(t, agent.Config{
		Model:      agenttest.Script(call("pay"), done),
		Tools:      Tools(pay),
		Middleware: []agent.Middleware{middleware.ToolRetry(middleware.Retry{InitialInterval: time.Millisecond})},
	})
	Equal(t, e.Ask("t", "Pay").Paused(), true)
	Equal(t, Results(Run[deep.State](e, client.Request{Thread: "t", Resume: "1234"})), []string{"1234"})
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	for want, config := range map[string]agent.Config{
		`two tools are named "lookup_order"`: {Tools: Tools(LookUp), RemoteTools: []string{"lookup_order"}},
		"a tool is nil":                      {Tools: Tools(nil)},
		`RemoteTools has "a b"`:              {RemoteTools: []string{"a b"}},
		`ReturnDirect names "x"`:             {ReturnDirect: []string{"x"}},
		`two middleware are named "m"`:       {Middleware: []agent.Middleware{{Name: "m"}, {Name: "m"}}},
		"has no Name":                        {Middleware: []agent.Middleware{{}}},
		`can jump to "home"`: {Middleware: []agent.Middleware{{
			Name:      "m",
			CanJumpTo: []agent.Jump{"home"},
		}}},
		"choose one or more": {
			Tools:    Tools(LookUp),
			Approval: agent.Approval{"lookup_order": {Decisions: []agent.DecisionType{}}},
		},
		`["allow"]`: {
			Tools:    Tools(LookUp),
			Approval: agent.Approval{"lookup_order": {Decisions: []agent.DecisionType{"allow"}}},
		},
		"declared twice":     {Channels: []agent.Channel{{Name: "messages"}}},
		"unknown reducer":    {Channels: []agent.Channel{{Name: "n", Reducer: "add"}}},
		"not a struct":       {Response: agent.ResponseOf[int]("n", "")},
		"exactly one schema": {Response: agent.Response{Strategy: agent.ByProvider}},
		"has the name of a tool": {
			Tools:    Tools(LookUp),
			Response: agent.Response{Schemas: []tool.Spec{LookUp.Spec}},
		},
	} {
		config.Name = "a"
		config.Model = saying()
		_, err := agent.New(config)
		Mentions(t, err, want)
	}
	_, err := agent.New(agent.Config{Name: "a"})
	Mentions(t, err, "no Model")
}

package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/tool"
)

const prompt = "You handle customer support."

var approve = agent.Decision{Type: agent.Approve}

// handBuilt is the loop of an agent, written with the graph package alone.
func handBuilt(model agent.Model, only *tool.Tool) *graph.Graph {
	b := graph.New[agent.State]("hand")
	b.Output("messages")
	b.Node("model", func(ctx context.Context, s *agent.State) (graph.Update, error) {
		reply, err := model.Generate(ctx, agent.Request{
			System:   prompt,
			Messages: s.Messages,
			Tools:    []tool.Spec{only.Spec},
		})
		return graph.Update{graph.Append(&s.Messages, reply.Message())}, err
	})
	b.Node("tools", func(ctx context.Context, s *agent.State) (graph.Update, error) {
		call := s.Messages[len(s.Messages)-1].ToolCalls[0]
		result, err := only.Call(ctx, call.Args)
		return graph.Update{graph.Append(&s.Messages, agent.Answer(call, result))}, err
	})
	b.Edge(graph.Start, "model")
	b.Edge("tools", "model")
	b.Route("model", func(_ context.Context, s *agent.State) (graph.Next, error) {
		if len(s.Messages[len(s.Messages)-1].ToolCalls) > 0 {
			return graph.To("tools"), nil
		}
		return graph.To(graph.End), nil
	}, graph.Among("tools", graph.End))
	return b.MustCompile()
}

// prebuilt is the same loop, written as an agent.
func prebuilt(model agent.Model, only *tool.Tool) *graph.Graph {
	return agent.MustNew(agent.Config{Name: "agent", Model: model, System: prompt, Tools: []*tool.Tool{only}})
}

func level(name string, model agent.Model, only *tool.Tool) *graph.Graph {
	switch name {
	case "agent":
		return prebuilt(model, only)
	case "deep":
		return deep.MustNew(agent.Config{Name: name, Model: model, System: prompt, Tools: Tools(only)}, deep.Config{})
	}
	return handBuilt(model, only)
}

func atLevels(t *testing.T, levels string, test func(t *testing.T, name string)) {
	t.Parallel()
	for name := range strings.FieldsSeq(levels) {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func TestScenario01And02TheLoop(t *testing.T) {
	atLevels(t, "agent hand", func(t *testing.T, name string) {
		model := agenttest.Script(CallLookUp, agenttest.Say("A1 has shipped."))
		Equal(t, Lines(Serve(t, level(name, model, LookUp)).Ask("", "Where is A1?").Output.Messages), []string{
			"user: Where is A1?",
			`assistant: lookup_order{"order_id":"A1"}`,
			"tool: A1: shipped, total 99.0",
			"assistant: A1 has shipped.",
		})
		Equal(t, len(model.Requests()), 2)
	})
}

func TestScenario02TheAgentIsTheShorterProgram(t *testing.T) {
	source, err := parser.ParseFile(token.NewFileSet(), "scenarios_agent_test.go", nil, parser.SkipObjectResolution)
	Must(t, err)
	size := map[string]token.Pos{}
	for _, declaration := range source.Decls {
		if f, ok := declaration.(*ast.FuncDecl); ok {
			size[f.Name.Name] = f.Body.End() - f.Body.Pos()
		}
	}
	if size["prebuilt"] == 0 || size["prebuilt"] >= size["handBuilt"] {
		t.Errorf("the agent takes %d bytes, and the hand-built loop %d", size["prebuilt"], size["handBuilt"])
	}
}

func refunder(ledger *Log, gated string) (agent.Config, *agenttest.Model) {
	model := agenttest.Script(CallRefund, agenttest.Say("Done."))
	return agent.Config{
		Name:     "support",
		Model:    model,
		Tools:    Tools(LookUp, Refund(ledger)),
		Approval: agent.Approval{gated: {}, "lookup_order": {Free: true}},
	}, model
}

func TestScenario03And04ApproveAndReject(t *testing.T) {
	t.Parallel()
	for decision, paid := range map[agent.Decision][]string{
		approve:                             {"A1 99"},
		{Type: agent.Reject, Message: "no"}: nil,
	} {
		var ledger Log
		config, _ := refunder(&ledger, "refund")
		e := Agent(t, config)
		Equal(t, string(e.Ask("t", "Refund A1").Run.GetInterrupts()[0].GetValue()),
			`{"action_requests":[{"name":"refund","args":{"order_id":"A1","amount":99.0},`+
				`"description":"Tool execution requires approval\n\nTool: refund\n`+
				`Args: {\"order_id\":\"A1\",\"amount\":99.0}"}],`+
				`"review_configs":[{"action_name":"refund",`+
				`"allowed_decisions":["approve","edit","reject","respond"]}]}`)
		Equal(t, ledger.Lines(), nil)
		Equal(t, e.Next("t"), []string{"HumanInTheLoopMiddleware.after_model"})
		Equal(t, e.Decide("t", decision).Output.Text(), "Done.")
		Equal(t, ledger.Lines(), paid)
	}
}

func saying(texts ...string) *agenttest.Model {
	var replies []agent.Reply
	for _, text := range texts {
		replies = append(replies, agenttest.Say(text))
	}
	return agenttest.Script(replies...)
}

var reviewScripts = [][]string{{"A1 has shipped."}, {"Yes.", "A1 has shipped."}, {"Yes.", "Yes again."}}

func TestScenario05AHookJumpsBack(t *testing.T) {
	t.Parallel()
	review := agent.Middleware{
		Name:      "review",
		CanJumpTo: []agent.Jump{agent.ToModel},
		AfterModel: func(_ context.Context, messages []graph.Message) (graph.Update, error) {
			if strings.Contains(messages[len(messages)-1].Content, "A1") ||
				slices.ContainsFunc(messages, func(m graph.Message) bool {
					return strings.HasPrefix(m.Content, "REVIEW:")
				}) {
				return nil, nil
			}
			return graph.Update{agent.Append(agent.User("REVIEW: name the order")), agent.JumpTo(agent.ToModel)}, nil
		},
	}
	for _, script := range reviewScripts {
		model := saying(script...)
		Equal(t, Agent(t, agent.Config{
			Model:      model,
			Middleware: []agent.Middleware{review},
		}).Ask("", "Shipped?").Output.Text(), script[len(script)-1])
		Equal(t, len(model.Requests()), len(script))
	}
}

func TestScenario08ApprovalNeedsAThread(t *testing.T) {
	t.Parallel()
	var ledger Log
	config, model := refunder(&ledger, "refund")
	Agent(t, config).AskFails("", "Refund A1", "persistence", "thread id")
	Equal(t, len(model.Requests())+len(ledger.Lines()), 0)
}

func TestScenario09AMisspeltRuleIsRefused(t *testing.T) {
	config, _ := refunder(new(Log), "refunds")
	_, err := agent.New(config)
	Mentions(t, err, `"refunds"`, `"lookup_order", "refund"`)
	_, err = deep.New(config, deep.Config{})
	Mentions(t, err, `"refunds"`, `"lookup_order", "refund"`)
}

func TestScenario11And12WhatIsOffered(t *testing.T) {
	atLevels(t, "agent hand deep", func(t *testing.T, name string) {
		model := saying("Hello.")
		e := Serve(t, level(name, model, LookUp))
		output := Run[map[string]any](e, client.Request{Input: agent.Ask("Hi")}).Output
		shape, err := e.Spec(t.Context(), name, "")
		Must(t, err)
		var nodes []string
		for _, node := range shape.GetNodes()[1:] {
			nodes = append(nodes, node.GetName())
		}
		Equal(t, nodes, []string{"model", "tools"})
		request := model.Requests()[0]
		Equal(t, len(request.System), 28)
		if name != "deep" {
			Equal(t, request.Tools, []tool.Spec{LookUp.Spec})
			Equal(t, slices.Sorted(maps.Keys(output)), []string{"messages"})
			return
		}
		Equal(t, Offered(request),
			strings.Fields("ls read_file write_file edit_file delete glob grep task lookup_order"))
		Equal(t, slices.Sorted(maps.Keys(output)), []string{"files", "messages"})
		schemas, err := json.Marshal(request.Tools)
		Must(t, err)
		t.Logf("the schemas take %d characters", len(schemas))
		Equal(t, len(schemas) <= 10_736, true)
	})
}

var callFetch = agenttest.CallWithID("c1", "fetch_report", `{"report_id":"R1"}`)

func fetchReport(chars int) *tool.Tool {
	return tool.New("fetch_report", "", func(context.Context, map[string]string) (string, error) {
		return strings.Repeat("é", chars), nil
	})
}

// lastSeen counts the characters of the last message that a model was shown.
func lastSeen(model *agenttest.Model) int {
	requests := model.Requests()
	return utf8.RuneCountInString(agent.State{Messages: requests[len(requests)-1].Messages}.Text())
}

func TestScenario13And14LargeResults(t *testing.T) {
	atLevels(t, "agent hand deep", func(t *testing.T, name string) {
		for _, chars := range []int{60_000, 90_000} {
			model := agenttest.Script(callFetch, agenttest.Say("Read."))
			files := Serve(t, level(name, model, fetchReport(chars))).Ask("", "Fetch").Output.Files
			if name != "deep" || chars == 60_000 {
				Equal(t, [2]int{lastSeen(model), len(files)}, [2]int{chars, 0})
				continue
			}
			Equal(t, len(files), 1)
			Equal(t, files["/large_tool_results/c1"].Content, strings.Repeat("é", chars))
			Equal(t, lastSeen(model) <= 1600, true)
		}
	})
}

func TestScenario15ASubagentKeepsTheContextSmall(t *testing.T) {
	t.Parallel()
	short := agenttest.Say(strings.Repeat("s", 70))
	alone := agenttest.Script(callFetch, short)
	child := agenttest.Script(callFetch, short)
	Serve(t, level("agent", alone, fetchReport(30_000))).Ask("", "Analyse")
	Equal(t, lastSeen(alone), 30_000)

	parent := agenttest.Script(agenttest.Call("task", `{"subagent_type":"analyst","description":"Analyse R1"}`), short)
	messages := Deep(t, agent.Config{Model: parent}, deep.Config{Subagents: []deep.Subagent{
		{Name: "analyst", Description: "Analyses.", Model: child, Tools: Tools(fetchReport(30_000))},
	}}).Ask("", "Analyse").Output.Messages
	largest := slices.MaxFunc(messages, func(a, b graph.Message) int { return len(a.Content) - len(b.Content) })
	Equal(t, []int{
		lastSeen(parent),
		len(messages),
		len(largest.Content),
		lastSeen(child),
		len(child.Requests()),
	}, []int{70, 4, 70, 30_000, 2})
}

func TestScenario16And17FilesLastAsLongAsTheThread(t *testing.T) {
	t.Parallel()
	e := Deep(t, agent.Config{Model: agenttest.Func(func(_ context.Context, r agent.Request) (agent.Reply, error) {
		switch r.Messages[len(r.Messages)-1].Content {
		case "write":
			return agenttest.Call("write_file", `{"file_path":"/notes.md","content":"A1 needs sign-off"}`), nil
		case "read":
			return agenttest.Call("read_file", `{"file_path":"/notes.md"}`), nil
		}
		return agenttest.Say("Done."), nil
	})}, deep.Config{})
	missing := []string{"Error: File '/notes.md' not found"}
	for _, thread := range []string{"t1", ""} {
		Equal(t, slices.Collect(maps.Keys(e.Ask(thread, "write").Output.Files)), []string{"/notes.md"})
	}
	Equal(t, Results(e.Ask("t1", "read"))[1], "@@ lines 1-1 of 1 @@\nA1 needs sign-off")
	for _, thread := range []string{"t2", "", ""} {
		Equal(t, Results(e.Ask(thread, "read")), missing)
	}
}

func TestScenario18And19ApprovingAWrite(t *testing.T) {
	t.Parallel()
	const args = `{"file_path":"/plan.md","content":"refund A1"}`
	e := Deep(t, agent.Config{
		Model:    agenttest.Script(agenttest.Call("write_file", args), agenttest.Say("Done.")),
		Approval: agent.Approval{"write_file": {}},
	}, deep.Config{})
	for _, thread := range []string{"yes", "no"} {
		paused := e.Ask(thread, "Plan")
		action := Question(t, paused).ActionRequests[0]
		Equal(t, action.Name+string(action.Args), "write_file"+args)
		Equal(t, len(paused.Output.Files), 0)
	}
	approved := e.Decide("yes", approve)
	Equal(t, approved.Output.Files["/plan.md"].Content, "refund A1")
	Equal(t, Results(approved), []string{"Updated file /plan.md"})
	rejected := e.Decide("no", agent.Decision{Type: agent.Reject, Message: "not allowed"})
	Equal(t, len(rejected.Output.Files), 0)
	Equal(t, Lines(rejected.Output.Messages)[2],
		"error: User rejected the tool call for `write_file` with reason: not allowed")
}

func TestScenario20TheRecursionLimit(t *testing.T) {
	atLevels(t, "agent hand deep", func(t *testing.T, name string) {
		model := EachTurn(CallLookUp)
		err := Serve(t, level(name, model, LookUp)).Fails(client.Request{
			Input:          agent.Ask("Loop"),
			RecursionLimit: 25,
		}, "25 supersteps")
		Equal(t, client.Code(err), pb.ErrorCode_ERROR_CODE_RECURSION_LIMIT)
		Equal(t, len(model.Requests()), 13)
	})
}

// The conformance cases run into a limit. This reads the one that applies, to spare 10,007 steps.
func TestScenario21TheDefaultLimitIsFinite(t *testing.T) {
	atLevels(t, "agent hand deep", func(t *testing.T, name string) {
		model := agenttest.Func(func(ctx context.Context, _ agent.Request) (agent.Reply, error) {
			return agenttest.Say(fmt.Sprint(graph.Info(ctx).RemainingSteps + 1)), nil
		})
		Equal(t, Serve(t, level(name, model, LookUp)).Ask("", "Loop").Output.Text(), "10007")
	})
}

func TestA1CancellingKeepsTheFinishedResult(t *testing.T) {
	// "busy" is a plain agent whose run the new message itself cancels.
	atLevels(t, "agent deep busy", func(t *testing.T, name string) {
		var ran Log
		notes := agent.Key[[]string]{Name: "notes", Reducer: "append"}
		config := agent.Config{Name: name, Channels: []agent.Channel{notes.Channel()},
			Model: agenttest.Script(
				agenttest.Together(agenttest.CallWithID("s", "slow", `{}`), agenttest.Call("fast", `{}`)),
				agenttest.Say("Next."), agenttest.Say("Again.")),
			Tools: Tools(
				Tool("slow", func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }),
				Tool("fast", func(ctx context.Context) (string, error) {
					ran.Add("fast")
					return "quick", agent.Write(ctx, notes.Set([]string{"kept"}))
				}),
			)}
		g := agent.MustNew(config)
		if name == "deep" {
			g = deep.MustNew(config, deep.Config{})
		}
		e := Serve(t, g)
		run, err := e.Start(t.Context(), client.Request{Graph: name, Thread: "t", Input: agent.Ask("Go")})
		Must(t, err)
		for event, err := range e.Watch(t.Context(), "t", run.GetId(), client.WatchOptions{
			Modes: []client.Mode{client.Updates},
		}) {
			Must(t, err)
			if event.GetNode() == "tools" {
				break
			}
		}
		if name != "busy" {
			_, err = e.Cancel(t.Context(), "t", run.GetId())
			Must(t, err)
		}
		want := []string{
			"user: Go",
			"assistant: slow{}fast{}",
			"tool: quick",
			"error: Tool call slow with id s was cancelled before its result came. " +
				"If it had started, it may have had effects.",
			"user: Never mind",
			"assistant: Next.",
		}
		Equal(t, Lines(Run[agent.State](e, client.Request{
			Thread: "t",
			Input:  agent.Ask("Never mind"),
			IfBusy: client.Interrupt,
		}).Output.Messages), want)
		last := Run[struct {
			agent.State
			Notes []string
		}](e, client.Request{Thread: "t", Input: agent.Ask("More")}).Output
		Equal(t, Lines(last.Messages), append(want, "user: More", "assistant: Again."))
		Equal(t, [][]string{last.Notes, ran.Lines()}, [][]string{{"kept"}, {"fast"}})
	})
}

func TestA2OnlyTheFailedSubagentRunsAgain(t *testing.T) {
	t.Parallel()
	var attempts Log
	// Twenty rounds of a model call and a tool call are 40 steps.
	long := agenttest.Script(append(slices.Repeat([]agent.Reply{CallLookUp}, 20), agenttest.Say("long"))...)
	flaky := agenttest.Func(func(ctx context.Context, _ agent.Request) (agent.Reply, error) {
		if attempts.Add("") == 1 {
			return agent.Reply{}, errors.New("down")
		}
		left := graph.Info(ctx).RemainingSteps
		return agenttest.Say(fmt.Sprint("steps left: ", left >= 49 && left <= 52)), nil
	})
	task := func(name string) agent.Reply {
		return agenttest.Call("task", `{"description":"Go","subagent_type":"`+name+`"}`)
	}
	e := Deep(t, agent.Config{
		Model: agenttest.Script(
			agenttest.Together(task("long"), task("flaky"), task("long")), agenttest.Say("Done.")),
		Tools:          Tools(LookUp),
		RecursionLimit: 50,
	},
		deep.Config{
			Subagents: []deep.Subagent{
				{Name: "long", Description: "-", Model: long},
				{Name: "flaky", Description: "-", Model: flaky},
			},
		})
	e.AskFails("t", "Go", "deep.flaky", "down")
	Equal(t, len(long.Requests()), 42)
	Equal(t, Results(Run[deep.State](e, client.Request{Thread: "t"})), []string{"long", "steps left: true", "long"})
	Equal(t, [2]int{len(long.Requests()), len(flaky.Requests())}, [2]int{42, 2})
	_ = e.Fails(client.Request{Input: agent.Ask("Go"), RecursionLimit: 10}, "deep.long", "limit of 10")
}

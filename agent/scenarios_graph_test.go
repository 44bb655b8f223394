package agent_test

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/tool"
)

// steps runs a request, and lists its tasks as "step node".
func steps(t *testing.T, e *Env, request client.Request) (started []string) {
	t.Helper()
	request.Graph = e.Graph
	request.Modes = []client.Mode{client.Debug}
	for event, err := range e.Stream(t.Context(), request) {
		Must(t, err)
		if gjson.GetBytes(event.GetData(), "type").Str == "task" {
			started = append(started, fmt.Sprint(event.GetStep(), " ", event.GetNode()))
		}
	}
	slices.Sort(started)
	return started
}

// step makes a node of a function that cannot fail.
func step[S any](b *graph.Builder[S], name string, run func(s *S) graph.Update) {
	b.Node(name, func(_ context.Context, s *S) (graph.Update, error) { return run(s), nil })
}

func branch[S any](b *graph.Builder[S], from string, paths graph.Paths, choose func(s *S) string) {
	b.Route(from, func(_ context.Context, s *S) (graph.Next, error) { return graph.To(choose(s)), nil }, paths)
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func TestScenario06And07FetchDraftReview(t *testing.T) {
	t.Parallel()
	type state struct {
		Question, Answer string
		Facts, Trace     []string `reducer:"append"`
		Attempts         int
		Approved         bool
	}
	for i, script := range reviewScripts {
		model := saying(script...)
		b := graph.New[state]("review")
		for _, name := range []string{"fetch_order", "fetch_policy"} {
			step(b, name, func(s *state) graph.Update {
				return graph.Update{graph.Append(&s.Facts, "fact"), graph.Append(&s.Trace, name)}
			})
			b.Edge(graph.Start, name)
		}
		b.Node("draft", func(ctx context.Context, s *state) (graph.Update, error) {
			reply, err := model.Generate(ctx, agent.Request{
				Messages: slices.Repeat([]graph.Message{agent.Assistant(s.Answer)}, s.Attempts),
			})
			return graph.Update{
				graph.Set(&s.Answer, reply.Text),
				graph.Set(&s.Attempts, s.Attempts+1),
				graph.Append(&s.Trace, "draft"),
			}, err
		})
		step(b, "review", func(s *state) graph.Update {
			return graph.Update{
				graph.Set(&s.Approved, strings.Contains(s.Answer, "A1")),
				graph.Append(&s.Trace, "review"),
			}
		})
		b.Join([]string{"fetch_order", "fetch_policy"}, "draft")
		b.Edge("draft", "review")
		branch(b, "review", graph.Among("draft", graph.End), func(s *state) string {
			return either(s.Approved || s.Attempts > 1, graph.End, "draft")
		})
		e := Serve(t, b.MustCompile())
		request := client.Request{Input: state{Question: "Shipped?"}}
		Equal(t, Run[state](e, request).Output, state{
			"Shipped?",
			script[len(script)-1],
			[]string{"fact", "fact"},
			append([]string{"fetch_order", "fetch_policy"}, slices.Repeat([]string{"draft", "review"}, len(script))...),
			len(script),
			i < 2,
		})
		Equal(t, len(model.Requests()), len(script))
		Equal(t, steps(t, e, request)[:4], []string{"1 fetch_order", "1 fetch_policy", "2 draft", "3 review"})
	}
}

func TestScenario10TwoWritesNeedAReducer(t *testing.T) {
	t.Parallel()
	type state struct {
		Facts []string `json:"facts"`
	}
	b := graph.New[state]("clash")
	for _, name := range []string{"a", "b"} {
		step(b, name, func(s *state) graph.Update { return graph.Update{graph.Set(&s.Facts, []string{name})} })
		b.Edge(graph.Start, name, graph.End)
	}
	err := Serve(t, b.MustCompile()).Fails(client.Request{Input: state{}}, `"facts"`, "reducer")
	Equal(t, client.Code(err), pb.ErrorCode_ERROR_CODE_INVALID_UPDATE)
}

type helpState struct {
	agent.State
	AskHuman bool `json:"ask_human,omitzero"`
}

func helpDesk(model agent.Model) *graph.Graph {
	b := graph.New[helpState]("help")
	last := func(s *helpState) graph.Message { return s.Messages[len(s.Messages)-1] }
	b.Node("chatbot", func(ctx context.Context, s *helpState) (graph.Update, error) {
		reply, err := model.Generate(ctx, agent.Request{
			Messages: s.Messages,
			Tools:    []tool.Spec{{Name: "search"}, {Name: "RequestAssistance"}},
		})
		return graph.Update{
			graph.Append(&s.Messages, reply.Message()),
			graph.Set(&s.AskHuman, len(reply.ToolCalls) > 0 && reply.ToolCalls[0].Name == "RequestAssistance"),
		}, err
	})
	step(b, "tools", func(s *helpState) graph.Update {
		return graph.Update{graph.Append(&s.Messages, agent.Answer(last(s).ToolCalls[0], tool.Text("found")))}
	})
	step(b, "human", func(s *helpState) graph.Update {
		update := graph.Update{graph.Set(&s.AskHuman, false)}
		if last(s).Role != agent.RoleTool {
			answer := agent.Answer(last(s).ToolCalls[0], tool.Text("No response."))
			update = append(update, graph.Append(&s.Messages, answer))
		}
		return update
	})
	for _, from := range []string{graph.Start, "tools", "human"} {
		b.Edge(from, "chatbot")
	}
	branch(b, "chatbot", graph.Among("human", "tools", graph.End), func(s *helpState) string {
		return either(s.AskHuman, "human", either(len(last(s).ToolCalls) > 0, "tools", graph.End))
	})
	b.InterruptBefore("human")
	return b.MustCompile()
}

func TestScenario22To24AskingAPerson(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{"Try again.", "No response."} {
		model := agenttest.Script(
			agenttest.CallWithID("c", "RequestAssistance", `{"request":"help"}`), agenttest.Say("Done."))
		e := Serve(t, helpDesk(model))
		var sizes []int64
		for event, err := range e.Stream(t.Context(), client.Request{
			Graph:  "help",
			Thread: "t",
			Input:  agent.Ask("Help"),
		}) {
			Must(t, err)
			if event.GetMode() == client.Values {
				sizes = append(sizes, gjson.GetBytes(event.GetData(), "messages.#").Int())
			}
		}
		standing := func() string {
			state, err := e.State(t.Context(), "t", client.StateOptions{})
			Must(t, err)
			return fmt.Sprint(gjson.GetBytes(state.GetValues(), "[messages.#,ask_human]"),
				state.GetNext(), len(model.Requests()))
		}
		Equal(t, sizes, []int64{1, 2})
		Equal(t, standing(), "[2,true] [human] 1")
		if answer == "Try again." {
			_, err := e.UpdateState(t.Context(), "t", client.Edit{
				Values: agent.State{
					Messages: []graph.Message{agent.Answer(graph.ToolCall{ID: "c"}, tool.Text(answer))},
				},
			})
			Must(t, err)
			Equal(t, standing(), "[3,true] [human] 1")
		}
		third := Run[helpState](e, client.Request{Thread: "t"}).Output.Messages[2]
		Equal(t, standing(), "[4,false] [] 2")
		Equal(t, []string{
			third.ToolCallID,
			third.Content,
			model.Requests()[1].Messages[2].Content,
		}, []string{"c", answer, answer})
	}
}

func TestScenario25NoPauseWithoutARequest(t *testing.T) {
	t.Parallel()
	for model, want := range map[agent.Model][]string{
		agenttest.Script(agenttest.Call("search", `{}`), agenttest.Say("Done.")): {"1 chatbot", "2 tools", "3 chatbot"},
		saying("Done."): {"1 chatbot"},
	} {
		e := Serve(t, helpDesk(model))
		Equal(t, steps(t, e, client.Request{Thread: "a", Input: agent.Ask("Hi")}), want)
		result := e.Ask("b", "Hi")
		Equal(t, [2]any{result.Paused(), len(result.Output.Messages)}, [2]any{false, len(want) + 1})
	}
}

type greeting struct {
	Messages []string `json:"messages"`
	Name     string   `json:"name,omitzero"`
}

func greeter(names ...string) *graph.Builder[greeting] {
	b := graph.New[greeting]("greeter")
	for _, name := range names {
		step(b, name, func(s *greeting) graph.Update {
			return graph.Update{
				graph.Set(&s.Messages, append(s.Messages, map[string]string{
					"greet":    "你好" + s.Name,
					"praise":   "真棒",
					"farewell": "再见",
				}[name])),
			}
		})
	}
	return b
}

func plainGreeter(edges ...string) (*graph.Graph, error) {
	b := greeter("greet", "farewell")
	b.Edge(edges[0], edges[1], edges[2:]...)
	return b.Compile()
}

func praiser() *graph.Graph {
	b := greeter("greet", "praise", "farewell")
	b.Edge(graph.Start, "greet")
	branch(b, "greet", graph.Among("praise", "farewell"), func(s *greeting) string {
		return either(s.Name != "", "praise", "farewell")
	})
	b.Edge("praise", "farewell", graph.End)
	return b.MustCompile()
}

func TestScenario26TwoNodesInARow(t *testing.T) {
	t.Parallel()
	g, err := plainGreeter(graph.Start, "greet", "farewell", graph.End)
	Must(t, err)
	e := Serve(t, g)
	var updates []string
	for event, err := range e.Stream(t.Context(), client.Request{
		Graph: e.Graph,
		Input: greeting{Messages: []string{}},
		Modes: []client.Mode{client.Updates},
	}) {
		Must(t, err)
		if event.GetMode() == client.Updates {
			updates = append(updates, event.GetNode())
		}
	}
	Equal(t, updates, []string{"greet", "farewell"})
	for _, first := range [][]string{{}, {"甲"}, {"乙"}} {
		t.Run("batch", func(t *testing.T) {
			t.Parallel()
			result, err := client.Invoke[greeting](t.Context(), e.Client, client.Request{
				Graph: e.Graph,
				Input: greeting{Messages: first},
			})
			Must(t, err)
			Equal(t, result.Output.Messages, append(first, "你好", "再见"))
		})
	}
}

func TestScenario27ASkippedNode(t *testing.T) {
	t.Parallel()
	e := Serve(t, praiser())
	Equal(t, Run[greeting](e, client.Request{Input: greeting{Name: "小明"}}).Output,
		greeting{[]string{"你好小明", "真棒", "再见"}, "小明"})
	Equal(t, Run[greeting](e, client.Request{Input: greeting{}}).Output, greeting{[]string{"你好", "再见"}, ""})
}

// Only nodes and edges are compared. The drawing's own ids stand for names, which may be any text.
func TestScenario28Mermaid(t *testing.T) {
	drawn := func(g *graph.Graph) (nodes int, edges []string) {
		names := map[string]string{}
		for _, node := range regexp.MustCompile(`(n\d+)\(?\["(\w+)`).FindAllStringSubmatch(g.Mermaid(), -1) {
			names[node[1]] = node[2]
		}
		for _, edge := range regexp.MustCompile(`(n\d+)( -\.?-> )(n\d+)`).FindAllStringSubmatch(g.Mermaid(), -1) {
			edges = append(edges, names[edge[1]]+edge[2]+names[edge[3]])
		}
		slices.Sort(edges)
		return len(names), edges
	}
	plain, err := plainGreeter(graph.Start, "greet", "farewell", graph.End)
	Must(t, err)
	for g, want := range map[*graph.Graph]string{
		plain: `4 ["farewell --> end" "greet --> farewell" "start --> greet"]`,
		praiser(): `5 ["farewell --> end" "greet -.-> farewell" "greet -.-> praise" ` +
			`"praise --> farewell" "start --> greet"]`,
		helpDesk(nil): `5 ["chatbot -.-> end" "chatbot -.-> human" "chatbot -.-> tools" ` +
			`"human --> chatbot" "start --> chatbot" "tools --> chatbot"]`,
	} {
		nodes, edges := drawn(g)
		Equal(t, fmt.Sprintf("%d %q", nodes, edges), want)
	}
}

func TestScenario29MissingEdges(t *testing.T) {
	t.Parallel()
	_, err := plainGreeter("greet", "farewell", graph.End)
	Mentions(t, err, "entry")
	g, err := plainGreeter(graph.Start, "greet", "farewell")
	Must(t, err)
	Mentions(t, g.Warnings(), `"farewell"`)
	var logged Log
	e := Serve(t)
	e.Serve(t, nodeworker.Config{Namespace: e.Namespace, Logger: slog.New(slog.NewTextHandler(&logged, nil))}, g)
	Mentions(t, logged.Lines(), `node \"farewell\" leads nowhere`)
	result := Run[greeting](e, client.Request{Graph: g.Name(), Input: greeting{}})
	Equal(t, result.Output.Messages, []string{"你好", "再见"})
	Equal(t, result.Run.GetWarnings(), nil)
}

func TestScenario30ARouterWithoutPaths(t *testing.T) {
	t.Parallel()
	type state struct{ NeedsTool, Stuck bool }
	var ran Log
	b := graph.New[state]("loop")
	step(b, "agent", func(*state) graph.Update { ran.Add("agent"); return nil })
	step(b, "tools", func(s *state) graph.Update {
		ran.Add("tools")
		return graph.Update{graph.Set(&s.NeedsTool, s.Stuck)}
	})
	b.Edge(graph.Start, "agent")
	b.Edge("tools", "agent")
	branch(b, "agent", nil, func(s *state) string { return either(s.NeedsTool, "tools", graph.End) })
	e := Serve(t, b.MustCompile())
	Run[state](e, client.Request{Input: state{NeedsTool: true}})
	Equal(t, ran.Lines(), []string{"agent", "tools", "agent"})
	_ = e.Fails(client.Request{Input: state{true, true}, RecursionLimit: 25}, "recursion limit")
	Equal(t, len(ran.Lines()), 3+25)
}

func TestScenario31TheFunctionalAPI(t *testing.T) {
	t.Parallel()
	const want = "你好，开发者，欢迎来到 Functional API"
	var ran Log
	greet := graph.NewTask("greet", func(_ context.Context, name string) (string, error) {
		ran.Add("task")
		return "你好，" + name, nil
	})
	e := Serve(t, graph.Entrypoint("welcome", func(ctx context.Context, name string) (string, error) {
		ran.Add("entry")
		text, err := greet.Call(ctx, name).Get(ctx)
		if err == nil && !graph.Info(ctx).Temporary {
			_, err = graph.Interrupt[bool](ctx, "Go on?")
		}
		return text + "，欢迎来到 Functional API", err
	}).Tasks(greet).MustCompile())
	Equal(t, Run[string](e, client.Request{Thread: "t", Input: "开发者"}).Paused(), true)
	Equal(t, Run[string](e, client.Request{Thread: "t", Resume: true}).Output, want)
	Equal(t, ran.Lines(), []string{"entry", "task", "entry"})
	Equal(t, Run[string](e, client.Request{Input: "开发者"}).Output, want)
}

type coding struct {
	Messages            []string `reducer:"append"`
	Iteration, PassesAt int
	Passed              bool
}

func coder(ran *Log, done string) *graph.Builder[coding] {
	b := graph.New[coding]("coder")
	step(b, "coder", func(s *coding) graph.Update {
		ran.Add("coder")
		return graph.Update{graph.Set(&s.Iteration, s.Iteration+1), graph.Append(&s.Messages, "code")}
	})
	step(b, "test_runner", func(s *coding) graph.Update {
		ran.Add("test_runner")
		passed := s.Iteration >= s.PassesAt
		return graph.Update{graph.Set(&s.Passed, passed), graph.Append(&s.Messages, either(passed, "PASS", "FAIL"))}
	})
	b.Edge(graph.Start, "coder", "test_runner")
	branch(b, "test_runner", graph.Paths{"end": done, "coder": "coder"}, func(s *coding) string {
		return either(s.Passed || s.Iteration > 3, "end", "coder")
	})
	return b
}

func TestScenario32And33ALoopAndItsHistory(t *testing.T) {
	t.Parallel()
	var ran Log
	e := Serve(t, coder(&ran, graph.End).MustCompile())
	history := func() (all []*pb.State, steps []int64) {
		for state, err := range e.History(t.Context(), "t", client.HistoryOptions{}) {
			Must(t, err)
			all = append(all, state)
			steps = append(steps, state.GetStep())
		}
		return all, steps
	}
	want := coding{[]string{"code", "FAIL", "code", "PASS"}, 2, 2, true}
	Equal(t, Run[coding](e, client.Request{Thread: "t", Input: coding{PassesAt: 2}}).Output, want)
	old, steps := history()
	Equal(t, steps, []int64{4, 3, 2, 1, 0, -1})
	Equal(t, Run[coding](e, client.Request{Thread: "t", Checkpoint: old[2].GetCheckpoint()}).Output, want)
	Equal(t, ran.Lines()[4:], []string{"coder", "test_runner"})
	all, _ := history()
	for i, state := range old {
		Equal(t, all[len(all)-len(old)+i].GetCheckpoint().GetId(), state.GetCheckpoint().GetId())
	}
	failing := Run[coding](e, client.Request{Input: coding{PassesAt: 99}}).Output
	Equal(t, [3]any{len(ran.Lines()) - 6, failing.Iteration, failing.Passed}, [3]any{8, 4, false})
}

func TestScenario34ABreakpointNeedsANodeAndAThread(t *testing.T) {
	t.Parallel()
	var ran Log
	b := coder(&ran, graph.End)
	b.InterruptBefore("deploy_node")
	_, err := b.Compile()
	Mentions(t, err, "deploy_node")

	b = coder(&ran, "deploy_node")
	step(b, "deploy_node", func(*coding) graph.Update { ran.Add("deploy"); return nil })
	b.InterruptBefore("deploy_node")
	e := Serve(t, b.MustCompile())
	_ = e.Fails(client.Request{Input: coding{PassesAt: 2}}, "persistence", "thread id")
	Equal(t, ran.Lines(), nil)
	Equal(t, Run[coding](e, client.Request{Thread: "t", Input: coding{PassesAt: 2}}).Paused(), true)
	Equal(t, e.Next("t"), []string{"deploy_node"})
	Run[coding](e, client.Request{Thread: "t"})
	Equal(t, ran.Lines()[4:], []string{"deploy"})
}

package middleware_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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

func TestMain(m *testing.M) { Main(m) }

var (
	done = agenttest.Say("Done.")
	fast = middleware.Retry{InitialInterval: time.Millisecond}
)

func with(t *testing.T, model agent.Model, m agent.Middleware, more ...*tool.Tool) *Env {
	t.Helper()
	return Agent(t, agent.Config{
		Model:      model,
		Tools:      append(Tools(LookUp), more...),
		Middleware: []agent.Middleware{m},
	})
}

func failing(err error) *agenttest.Model {
	return agenttest.Func(func(context.Context, agent.Request) (agent.Reply, error) { return agent.Reply{}, err })
}

func TestModelCallLimit(t *testing.T) {
	t.Parallel()
	model := EachTurn(CallLookUp)
	e := with(t, model, middleware.ModelCallLimit(middleware.Limit{Run: 2, Thread: 3}))
	Equal(t, e.Ask("t", "Go").Output.Text(), "Model call limits exceeded: run limit (2/2)")
	Equal(t, e.Ask("t", "Go").Output.Text(), "Model call limits exceeded: thread limit (3/3)")
	Equal(t, len(model.Requests()), 3)
	oneCall := middleware.ModelCallLimit(middleware.Limit{Run: 1, Then: middleware.Fail})
	with(t, model, oneCall).AskFails("", "Go", "run limit (1/1)")
}

func TestToolCallLimit(t *testing.T) {
	t.Parallel()
	var ledger Log
	limited := func(name string, limit middleware.Limit) *Env {
		return with(t, EachTurn(agenttest.Together(CallRefund, CallLookUp, CallRefund), done),
			middleware.ToolCallLimit(name, limit), Refund(&ledger))
	}
	e := limited("refund", middleware.Limit{Run: 1, Thread: 2})
	Equal(t, Results(e.Ask("t", "Go")), []string{
		"Error: Tool call limits exceeded: run limit (1/1). The call did not run. Do not make it again.",
		"refunded",
		"A1: shipped, total 99.0",
	})
	e.Ask("t", "Go")
	Mentions(t, Results(e.Ask("t", "Go"))[6], "thread limit (2/2)")
	ended := limited("", middleware.Limit{Run: 2, Then: middleware.End}).Ask("", "Go")
	Equal(t, [2]any{ended.Output.Text(), len(Results(ended))}, [2]any{"Tool call limits exceeded: run limit (2/2)", 3})
	limited("", middleware.Limit{Run: 2, Then: middleware.Fail}).AskFails("", "Go", "run limit (2/2)")
	Equal(t, len(ledger.Lines()), 2)
}

func TestModelRetry(t *testing.T) {
	t.Parallel()
	strict := fast
	picky := fast
	strict.Then = middleware.Fail
	picky.On = func(error) bool { return false }
	for _, tc := range []struct {
		policy middleware.Retry
		err    error
		calls  int
		want   string
	}{
		{fast, agent.ErrBrokenStream, 3, "Model call failed after 3 attempt(s): the model's reply broke off"},
		{fast, graph.Permanent(errors.New("bad key")), 1, ""},
		{fast, &agent.StoppedError{}, 1, ""},
		{strict, agent.ErrBrokenStream, 3, ""},
		{picky, agent.ErrBrokenStream, 1, ""},
		{fast, agent.ErrContextOverflow, 1, ""},
	} {
		model := failing(tc.err)
		e := with(t, model, middleware.ModelRetry(tc.policy))
		result, err := Try[agent.State](e, client.Request{Input: agent.Ask("Go")})
		Equal(t, []any{
			result.Output.Text(),
			err != nil,
			len(model.Requests()),
		}, []any{tc.want, tc.want == "", tc.calls})
	}
}

func TestToolRetry(t *testing.T) {
	t.Parallel()
	var tries Log
	notes := agent.Key[[]int]{Name: "notes", Reducer: "append"}
	flaky := func(name string, failures int) *tool.Tool {
		return Tool(name, func(ctx context.Context) (string, error) {
			n := tries.Add("")
			if err := agent.Write(ctx, notes.Set([]int{n})); err != nil || n <= failures {
				return "", errors.New("down")
			}
			return "up", nil
		})
	}
	m := middleware.ToolRetry(fast, "flaky", "dead")
	m.Channels = []agent.Channel{notes.Channel()}
	model := agenttest.Script(
		agenttest.Call("flaky", `{}`), agenttest.Call("dead", `{}`), done, agenttest.Call("other", `{}`))
	e := with(t, model, m, flaky("flaky", 2), flaky("dead", 99), flaky("other", 99))
	output := Run[struct {
		agent.State
		Notes []int
	}](e, client.Request{Thread: "t", Input: agent.Ask("Go")}).Output
	Equal(t, []any{output.Messages[2].Content, Lines(output.Messages)[4], output.Notes}, []any{
		"up",
		"error: Error: tool dead failed after 3 attempt(s): down",
		[]int{3},
	})
	e.AskFails("t", "Go", "down")
	Equal(t, len(tries.Lines()), 7)
}

func TestToolRetryOfAHostedTool(t *testing.T) {
	t.Parallel()
	t.Run("ours", func(t *testing.T) { checkRetryOfAHostedTool(t, middleware.ToolRetry) })
	t.Run("a user's", func(t *testing.T) { checkRetryOfAHostedTool(t, ownToolRetry) })
}

func checkRetryOfAHostedTool(t *testing.T, toolRetry func(middleware.Retry, ...string) agent.Middleware) {
	failing := fast
	choosy := fast
	failing.Then = middleware.Fail
	choosy.On = func(error) bool { return true }
	for _, c := range []struct {
		policy   middleware.Retry
		failures int
		want     string
	}{
		{fast, 2, "up"},
		{fast, 9, `Error: tool "pay" failed after 3 attempts: down`},
		{failing, 9, "failed after 3 attempts: down"},
		{choosy, 2, "up"},
	} {
		var keys Log
		e := Agent(t, agent.Config{
			Model:       agenttest.Script(agenttest.Call("pay", `{}`), done),
			RemoteTools: []string{"pay"},
			Middleware:  []agent.Middleware{toolRetry(c.policy, "pay")},
		})
		e.Worker(nodeworker.Config{Tools: Tools(Tool("pay", func(ctx context.Context) (string, error) {
			if keys.Add(graph.Info(ctx).TaskID) <= c.failures {
				return "", errors.New("down")
			}
			return "up", nil
		}))})
		if c.policy.Then == middleware.Fail {
			e.AskFails("", "Go", c.want)
		} else {
			Equal(t, Results(e.Ask("", "Go")), []string{c.want})
		}
		Equal(t, []int{len(keys.Lines()), len(slices.Compact(keys.Lines()))}, []int{3, 1})
	}
}

func TestAMisspeltHostedToolFailsTheRun(t *testing.T) {
	t.Parallel()
	e := Agent(t, agent.Config{
		Model:       EachTurn(done),
		RemoteTools: []string{"lookup_*"},
		Middleware:  []agent.Middleware{middleware.ToolRetry(fast, "lookup_ordr")},
	})
	e.Worker(nodeworker.Config{Tools: Tools(LookUp)})
	e.AskFails("", "Go", "ToolRetryMiddleware", `names "lookup_ordr"`, "lookup_order")
}

func TestModelFallback(t *testing.T) {
	t.Parallel()
	first := failing(errors.New("first"))
	second := failing(errors.New("second"))
	unused := EachTurn(done)
	fallback := middleware.ModelFallback(second, EachTurn(done), unused)
	Equal(t, with(t, first, fallback).Ask("", "Go").Output.Text(), "Done.")
	Equal(t, [2]int{len(second.Requests()), len(unused.Requests())}, [2]int{1, 0})
	with(t, first, middleware.ModelFallback(second)).AskFails("", "Go", "second")
}

func history() agent.State {
	both := agenttest.Together(
		agenttest.CallWithID("a", "lookup_order", `{}`), agenttest.CallWithID("b", "keep", `{}`)).Message()
	again := agenttest.CallWithID("c", "lookup_order", `{}`).Message()
	return agent.State{
		Messages: []graph.Message{
			agent.User("start" + strings.Repeat(".", 400) + "end"),
			agent.Assistant("ok"),
			both,
			agent.Answer(both.ToolCalls[0], tool.Text("one")),
			agent.Answer(both.ToolCalls[1], tool.Text("two")),
			again,
			agent.Answer(again.ToolCalls[0], tool.Text("three")),
		},
	}
}

func TestSummarization(t *testing.T) {
	t.Parallel()
	writer := EachTurn(agenttest.Say("the gist"))
	writer.Traits.ContextWindow = 200
	run := func(model agent.Model, trigger middleware.Size) []string {
		m := middleware.Summarization(middleware.Summary{
			Model:      model,
			Trigger:    trigger,
			Keep:       middleware.Size{Messages: 3},
			ReadTokens: 50,
		})
		return Lines(Run[agent.State](with(t, EachTurn(done), m), client.Request{Input: history()}).Output.Messages)
	}
	for _, trigger := range []middleware.Size{{Messages: 7}, {Tokens: 100, Messages: 99}, {Fraction: 0.5}} {
		lines := run(writer, trigger)
		Mentions(t, lines[0], "user: ", "the gist")
		Equal(t, lines[1:], append(Lines(history().Messages[2:]), "assistant: Done."))
	}
	read := writer.Requests()[0].Messages[0].Content
	Equal(t, []any{len(read), strings.Contains(read, "end"), strings.Contains(read, "start")}, []any{200, true, false})
	Equal(t, len(run(writer, middleware.Size{Messages: 8})), 8)
	Equal(t, len(run(failing(errors.New("down")), middleware.Size{Messages: 7})), 8)
}

func TestASummaryCarriesTheOneBefore(t *testing.T) {
	t.Parallel()
	writer := EachTurn(agenttest.Say("the gist"))
	e := with(t, EachTurn(done), middleware.Summarization(middleware.Summary{
		Model:      writer,
		Trigger:    middleware.Size{Messages: 3},
		Keep:       middleware.Size{Messages: 1},
		ReadTokens: 1,
	}))
	for range 3 {
		e.Ask("t", "Go")
	}
	Mentions(t, writer.Requests()[1].Messages[0].Content, "the gist")
}

func TestContextEditing(t *testing.T) {
	t.Parallel()
	for above, first := range map[int]string{100: "[cleared]", 0: "one"} {
		model := EachTurn(done)
		result := Run[deep.State](with(t, model, middleware.ContextEditing(middleware.Clearing{
			Above:  above,
			Keep:   1,
			Except: []string{"keep"},
		})), client.Request{Input: history()})
		seen := model.Requests()[0].Messages
		Equal(t, []string{seen[3].Content, seen[4].Content, seen[6].Content}, []string{first, "two", "three"})
		Equal(t, Results(result), []string{"one", "two", "three"})
	}
}

func TestTodoList(t *testing.T) {
	t.Parallel()
	write := func(status string) agent.Reply {
		return agenttest.Call("write_todos", `{"todos":[{"content":"Ship","status":"`+status+`"}]}`)
	}
	model := agenttest.Script(write("pending"), write("in_progress"),
		agenttest.Together(write("completed"), write("completed")), write("maybe"), done)
	output := Run[struct {
		agent.State
		Todos []middleware.Todo
	}](with(t, model, middleware.TodoList()), client.Request{Input: agent.Ask("Go")}).Output
	Equal(t, output.Todos, []middleware.Todo{{Content: "Ship", Status: "in_progress"}})
	lines := Lines(output.Messages)
	Equal(t, lines[2], `tool: Updated todo list to [{"content":"Ship","status":"pending"}]`)
	Mentions(t, lines[6], "error: ", "2 times")
	Equal(t, lines[7], lines[6])
	Mentions(t, lines[9], "error: ", "status")
	Equal(t, Offered(model.Requests()[0]), []string{"write_todos", "lookup_order"})
}

func TestToolSelector(t *testing.T) {
	t.Parallel()
	others := Tools(Refund(new(Log)), Tool("weather", func(context.Context) (string, error) { return "", nil }))
	for want, choice := range map[string]agent.Reply{
		"lookup_order weather":        agenttest.Call("select_tools", `{"tools":["made_up","weather","refund"]}`),
		"lookup_order refund weather": done,
	} {
		model := EachTurn(done)
		with(t, model, middleware.ToolSelector(middleware.Selection{
			Model:         EachTurn(choice),
			MaxTools:      1,
			AlwaysInclude: []string{"lookup_order"},
		}), others...).Ask("", "Go")
		Equal(t, Offered(model.Requests()[0]), strings.Fields(want))
	}
	misspelt := middleware.ToolSelector(middleware.Selection{AlwaysInclude: []string{"lookup"}})
	with(t, EachTurn(done), misspelt).AskFails("", "Go", `"lookup"`)
}

func TestPIIFindsAndTreats(t *testing.T) {
	for _, tc := range []struct {
		kind      string
		treatment middleware.Treatment
		in, want  string
	}{
		{"email", "", "Write to a.b@example.com, or zoë@müller.de.", "Write to [REDACTED_EMAIL], or [REDACTED_EMAIL]."},
		{
			"email",
			middleware.Hash,
			"a@example.com",
			fmt.Sprintf("<email_hash:%.4x>", sha256.Sum256([]byte("a@example.com"))),
		},
		{
			"credit_card",
			middleware.Mask,
			"4111-1111-1111-1111 and 4111 1111 1111 1112",
			"****-****-****-1111 and 4111 1111 1111 1112",
		},
		{"credit_card", "", "378282246310005", "[REDACTED_CREDIT_CARD]"},
		{
			"ip",
			"",
			"2001:db8::1, 192.0.2.1, 999.1.1.1 at 12:30:45",
			"[REDACTED_IP], [REDACTED_IP], 999.1.1.1 at 12:30:45",
		},
		{"mac_address", "", "is 00:1A:2b:3C:4d:5E.", "is [REDACTED_MAC_ADDRESS]."},
		{"url", "", "(see https://example.com/a?b=1).", "(see [REDACTED_URL])."},
	} {
		hook := middleware.PII(tc.kind, middleware.Privacy{Treatment: tc.treatment}).BeforeModel
		update, err := hook(t.Context(), []graph.Message{agent.User(tc.in)})
		Must(t, err)
		text, err := json.Marshal(update)
		Must(t, err)
		Equal(t, gjson.GetBytes(text, "messages.0.content").Str, tc.want)
		update, err = hook(t.Context(), []graph.Message{agent.User(tc.want)})
		Equal(t, []any{len(update), err}, []any{0, nil})
	}
}

func TestPIIKeepsItFromTheModelAndTheStream(t *testing.T) {
	t.Parallel()
	orders := func(text string) [][]int { return regexp.MustCompile(`\bA1\b`).FindAllStringIndex(text, -1) }
	model := EachTurn(CallLookUp, agenttest.Say("It is A1 indeed"))
	e := with(t, model, middleware.PII("order", middleware.Privacy{Detect: orders, Output: true, ToolResults: true}))
	var streamed []string
	for event, err := range e.Stream(t.Context(), client.Request{
		Graph: e.Graph,
		Input: agent.Ask("Is it A1?"),
		Modes: []client.Mode{client.Messages},
	}) {
		Must(t, err)
		if event.GetMode() == client.Messages {
			streamed = append(streamed, gjson.GetBytes(event.GetData(), "0.content").Str)
		}
	}
	Equal(t, streamed, []string{"", "[REDACTED_ORDER]: shipped, total 99.0", "It is [REDACTED_ORDER] indeed"})
	Equal(t, model.Requests()[0].Messages[0].Content, "Is it [REDACTED_ORDER]?")

	model = EachTurn(done)
	e = with(t, model, middleware.PII("email", middleware.Privacy{Treatment: middleware.Block}))
	e.AskFails("t", "I am a@example.com", "email", "blocked")
	e.Ask("t", "Sorry")
	Equal(t, Lines(model.Requests()[0].Messages), []string{"user: I am [REDACTED_EMAIL]", "user: Sorry"})
}

func TestFileSearch(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	root := filepath.Join(dir, "root")
	Must(t, os.MkdirAll(filepath.Join(root, "src"), 0o700))
	for name, text := range map[string]string{
		"outside.go":    "func Secret()",
		"root/src/a.go": "\ufefffunc A()\r\nvar x\r\n",
		"root/b.md":     "func B()",
		"root/big.txt":  "func Big()\n" + strings.Repeat("x", 10<<20),
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	Must(t, os.Symlink("../outside.go", filepath.Join(root, "link.go")))
	got := Results(with(t, agenttest.Script(agenttest.Together(
		agenttest.Call("glob_search", `{"pattern":"**/*.go"}`),
		agenttest.Call("grep_search", `{"pattern":"^func \\w+\\(\\)$"}`),
		agenttest.Call("grep_search", `{"pattern":"x$","include":"*.go","output_mode":"content"}`),
		agenttest.Call("grep_search", `{"pattern":"("}`), agenttest.Call("glob_search", `{"pattern":"*","path":"/.."}`),
	), done), middleware.FileSearch(root)).Ask("", "Go"))
	Equal(t, got[:3], []string{"/src/a.go", "/b.md\n/src/a.go", "/src/a.go:\n  2: var x"})
	Mentions(t, got[3], "Error: ", "missing closing")
	Mentions(t, got[4], "Error: ", "not allowed")
}

func TestBadSettingsAreRefused(t *testing.T) {
	model := EachTurn(done)
	for want, m := range map[string]agent.Middleware{
		"positive Thread or Run": middleware.ModelCallLimit(middleware.Limit{}),
		`reaction "continue"`:    middleware.ModelCallLimit(middleware.Limit{Run: 1, Then: middleware.Continue}),
		"above its Thread":       middleware.ToolCallLimit("", middleware.Limit{Run: 2, Thread: 1}),
		"factor below 1":         middleware.ModelRetry(middleware.Retry{BackoffFactor: 0.5}),
		`"refnd", which is no`:   middleware.ToolRetry(fast, "refnd"),
		`"serch", which is no`:   middleware.ToolCallLimit("serch", middleware.Limit{Run: 1}),
		"one or more models":     middleware.ModelFallback(),
		"a Trigger":              middleware.Summarization(middleware.Summary{Model: model}),
		"context window": middleware.Summarization(middleware.Summary{
			Model:   model,
			Trigger: middleware.Size{Fraction: 0.5},
		}),
		"needs Detect":     middleware.PII("emial", middleware.Privacy{}),
		`treatment "hide"`: middleware.PII("email", middleware.Privacy{Treatment: "hide"}),
		"no such file":     middleware.FileSearch(filepath.Join(t.TempDir(), "missing")),
	} {
		_, err := agent.New(agent.Config{Name: "a", Model: model, Middleware: []agent.Middleware{m}})
		Mentions(t, err, m.Name, want)
	}
}

package deep_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

func TestALargeResultIsPreviewedAndCanBePaged(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 100 {
		lines = append(lines, fmt.Sprint(i+1, strings.Repeat("é", 1500)))
	}
	dump := func(name, text string) *tool.Tool {
		return Tool(name, func(context.Context) (string, error) { return text, nil })
	}
	model := agenttest.Script(
		agenttest.Together(
			agenttest.CallWithID("../a.b", "lines", `{}`),
			agenttest.CallWithID("c", "line", `{}`), agenttest.Call("edge", `{}`)),
		agenttest.Together(agenttest.Call("read_file", `{"file_path":"/large_tool_results/___a_b"}`),
			agenttest.Call("read_file", `{"file_path":"/large_tool_results/c"}`),
			agenttest.Call("read_file", `{"file_path":"/large_tool_results/c","column":79800}`)), done)
	base := agent.Config{
		Model: model,
		Tools: Tools(
			dump("lines", strings.Join(lines, "\n")),
			dump("line", strings.Repeat("x", 80_000)+"end"),
			dump("edge", strings.Repeat("é", 80_000))),
	}
	result := Deep(t, base, deep.Config{}).Ask("", "Go")
	got := Results(result)
	Mentions(t, got[0], "/large_tool_results/___a_b",
		"\n5: 5"+strings.Repeat("é", 999)+"\n... [90 lines truncated] ...\n96: 96é")
	Equal(t, [2]int{utf8.RuneCountInString(got[2]), len(result.Output.Files)}, [2]int{80_000, 2})
	Mentions(t, got[3], "@@ lines 1-53 of 100 | next offset 53 @@", "was cut")
	Mentions(t, got[4], "offset 0 and column 79800")
	Equal(t, got[5], "@@ lines 1-1 of 1 @@\n"+strings.Repeat("x", 200)+"end")

	// A file in the directory's place makes saving fail.
	whole := Results(Deep(t, base, deep.Config{
		Backend: deep.Disk(folder(t, map[string]string{"large_tool_results": ""})),
	}).Ask("", "Go"))
	Equal(t, len(whole[1]), 80_003)
}

func TestALargeMessageIsPreviewedInRequestsOnly(t *testing.T) {
	t.Parallel()
	model := EachTurn(done)
	text := strings.Repeat("word\n", 40_001)
	output := Deep(t, agent.Config{Model: model}, deep.Config{}).Ask("", text).Output
	file := "/conversation_history/" + output.Messages[0].ID + ".md"
	seen := model.Requests()[0].Messages[0].Content
	Equal(t, []any{output.Messages[0].Content, output.Files[file].Content, len(seen) < 1000}, []any{text, text, true})
	Mentions(t, seen, file)
}

// summarizer answers a request for a summary, which offers no tools, with a numbered gist.
func summarizer(fits func(agent.Request) bool) *agenttest.Model {
	var summaries Log
	return agenttest.Func(func(_ context.Context, r agent.Request) (agent.Reply, error) {
		if len(r.Tools) == 0 {
			return agenttest.Say(fmt.Sprint("gist ", summaries.Add(""))), nil
		}
		if !fits(r) {
			return agent.Reply{}, graph.Permanent(agent.ErrContextOverflow)
		}
		return done, nil
	})
}

func lastRequest(model *agenttest.Model) agent.Request {
	return model.Requests()[len(model.Requests())-1]
}

func TestSummarizationLeavesTheMessagesIntact(t *testing.T) {
	t.Parallel()
	model := summarizer(func(agent.Request) bool { return true })
	model.Traits.ContextWindow = 10_000
	e := Deep(t, agent.Config{Model: model}, deep.Config{})
	long := func(tag string) string { return tag + strings.Repeat(".", 18_000) }
	e.Ask("t", long("first"))
	e.Ask("t", long("second"))
	Mentions(t, lastRequest(model).Messages[0].Content, "gist 1", "/conversation_history/")
	e.Ask("t", "short")
	Equal(t, [2]int{len(lastRequest(model).Messages), len(model.Requests())}, [2]int{4, 4})
	output := e.Ask("t", long("third")).Output
	Mentions(t, model.Requests()[4].Messages[0].Content, "gist 1", "second")
	Equal(t, []int{len(lastRequest(model).Messages), len(output.Messages), len(output.Files)}, []int{2, 8, 1})
	for name, file := range output.Files {
		Mentions(t, lastRequest(model).Messages[0].Content, "gist 2", name)
		Mentions(t, file.Content, long("first"), long("second"), "short")
	}
}

func TestALongHistoryGoesOnInFurtherFiles(t *testing.T) {
	t.Parallel()
	model := summarizer(func(agent.Request) bool { return true })
	model.Traits.ContextWindow = 60_000
	e := Deep(t, agent.Config{Model: model}, deep.Config{})
	var files map[string]*deep.File
	for turn := range 7 {
		files = e.Ask("t", fmt.Sprint("turn ", turn, strings.Repeat(".", 150_000))).Output.Files
	}
	// Each summary stores its file anew, so no file may grow with the thread.
	cited := regexp.MustCompile(`/conversation_history/[\w-]+\.md`)
	all := ""
	firstCited := cited.FindString(lastRequest(model).Messages[0].Content)
	for name := firstCited; name != ""; name = cited.FindString(files[name].Content) {
		all += files[name].Content
		Equal(t, len(files[name].Content) < 310_000, true)
	}
	Mentions(t, all, "turn 0", "turn 1", "turn 2", "turn 3", "turn 4", "turn 5")
}

func TestAStepThatRunsAgainSavesItsHistoryOnce(t *testing.T) {
	t.Parallel()
	var tries Log
	model := summarizer(func(agent.Request) bool { return true })
	model.Traits.ContextWindow = 10_000
	flaky := agent.Middleware{
		Name: "flaky",
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			if tries.Add("try") == 2 {
				return agent.Reply{}, agent.ErrBrokenStream
			}
			return next(ctx, call)
		},
	}
	dir := t.TempDir()
	e := Deep(t, agent.Config{
		Model:      model,
		Middleware: []agent.Middleware{flaky},
	}, deep.Config{Backend: deep.Disk(dir)})
	e.Ask("t", "first"+strings.Repeat(".", 18_000))
	e.AskFails("t", "second"+strings.Repeat(".", 18_000), "broke off")
	Run[deep.State](e, client.Request{Thread: "t"})
	names, _ := filepath.Glob(filepath.Join(dir, "conversation_history", "*"))
	Equal(t, len(names), 1)
	saved, err := os.ReadFile(names[0])
	Must(t, err)
	Equal(t, strings.Count(string(saved), "first"), 1)
}

func TestAnOverflowBringsASummaryAndOneRetry(t *testing.T) {
	t.Parallel()
	input := agent.State{
		Messages: append(slices.Repeat([]graph.Message{agent.User("Hi"), agent.Assistant("Hello")}, 5),
			agent.User("Go")),
	}
	model := summarizer(func(r agent.Request) bool { return len(r.Messages) <= 7 })
	e := Deep(t, agent.Config{
		Model:      model,
		Middleware: []agent.Middleware{middleware.ModelRetry(middleware.Retry{})},
	}, deep.Config{})
	Equal(t, Run[deep.State](e, client.Request{Input: input}).Output.Text(), "Done.")
	Equal(t, [2]int{len(model.Requests()), len(lastRequest(model).Messages)}, [2]int{3, 7})
	model = summarizer(func(agent.Request) bool { return false })
	_ = Deep(t, agent.Config{Model: model}, deep.Config{}).Fails(client.Request{Input: input}, "too long")
	Equal(t, len(model.Requests()), 3)
}

func TestOldWritesAreShortenedInRequests(t *testing.T) {
	t.Parallel()
	long := `{"file_path":"/a","content":"` + strings.Repeat("x", 2001) + `"}`
	big := agenttest.CallWithID("c", "write_file", long).Message()
	pair := []graph.Message{big, agent.Answer(big.ToolCalls[0], tool.Text("ok"))}
	model := EachTurn(done)
	output := Run[deep.State](Deep(t, agent.Config{Model: model}, deep.Config{}), client.Request{
		Input: agent.State{Messages: slices.Repeat(pair, 29)},
	}).Output
	seen := model.Requests()[0].Messages
	Mentions(t, string(seen[18].ToolCalls[0].Args), `"file_path":"/a"`, "shortened")
	Equal(t, [2]any{seen[20].ToolCalls, output.Messages[0].ToolCalls}, [2]any{big.ToolCalls, big.ToolCalls})
}

func TestSkillsAndMemoryLoadOncePerThread(t *testing.T) {
	t.Parallel()
	skill := func(name, description string) string {
		return "---\nname: " + name + "\ndescription: " + description + "\n---\nThe body\n"
	}
	dir := folder(t, map[string]string{
		"base/cite/SKILL.md":   skill("cite", "Old."),
		"own/cite/SKILL.md":    "\ufeff" + strings.ReplaceAll(skill("cite", ">\n  Cite\n  sources."), "\n", "\r\n"),
		"base/long/SKILL.md":   skill("long", strings.Repeat("é", 2000)),
		"base/other/SKILL.md":  skill("wrong", "x"),
		"base/Upper/SKILL.md":  skill("Upper", "x"),
		"base/broken/SKILL.md": skill("broken", "[x"),
		"base/bare/SKILL.md":   "text",
		"base/none/notes.md":   "",
		"AGENTS.md":            "\ufeffBe brief.<!-- a\r\nnote -->\r\nBe kind.\r\n",
		"team.md":              "We ship.",
	})
	model := caller()
	e := Deep(t, agent.Config{Model: model, System: "Help."}, deep.Config{
		Backend: deep.Disk(dir),
		Skills:  []string{"/base", "/own/", "/absent"},
		Memory:  []string{"/team.md", "/absent.md", "AGENTS.md"},
	})
	e.Ask("t", `edit_file {"file_path":"/team.md","old_string":"ship","new_string":"rest"}`)
	system := lastRequest(model).System
	Mentions(t, system, "Help.\n\n", "follow it.\n- cite: Cite sources. (/own/cite/SKILL.md)\n- long: "+
		strings.Repeat("é", 1024)+" (/base/long/SKILL.md)\n\n<agent_memory>\n"+
		"/team.md\nWe ship.\n\n/AGENTS.md\nBe brief.\nBe kind.\n</agent_memory>")
	e.Ask("t", "ls {}")
	Equal(t, lastRequest(model).System, system)
	e.Ask("new", "ls {}")
	Mentions(t, lastRequest(model).System, "We rest.")
}

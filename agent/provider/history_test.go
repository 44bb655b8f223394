package provider_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	fake "github.com/stepmesh/stepmesh/agent/internal/fakeprovider"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
)

func TestReasoningGoesBackToEveryProvider(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, rounds(3))
		result := Agent(t, agent.Config{Model: model, System: "Help.", Tools: Tools(LookUp)}).Ask("t", "Go").Output
		Equal(t, result.Text(), "Done.")
		Equal(t, server.Refusals(), nil)
		Equal(t, server.Last().Thoughts, 3)
		used := result.Messages[len(result.Messages)-1].Usage()
		Equal(t, []int{used.InputTokens, used.OutputTokens}, []int{fake.InputTokens, fake.OutputTokens})
		if name != ollama { // Anthropic's fake reads from its cache only what was marked.
			Equal(t, used.InputDetails.CacheRead, fake.CachedTokens)
			Equal(t, used.OutputDetails.Reasoning, fake.ReasoningTokens)
		}
	})
}

func TestBlocksGoBackInTheirOrder(t *testing.T) {
	forEach(t, []string{newClaude, oldClaude, gpt}, func(t *testing.T, name string) {
		model, server := start(t, name, func(h fake.Heard) fake.Say {
			if len(h.Results) > 0 {
				return text("Done.")
			}
			return say(thought, fake.Block{Text: "Première. "}, lookUp,
				fake.Block{Thought: "And again."}, fake.Block{Text: "Second."}, lookUp)
		})
		result := Agent(t, agent.Config{Model: model, Tools: Tools(LookUp)}).Ask("", "Go").Output
		Equal(t, result.Messages[1].Text(), "Première. Second.")
		Equal(t, server.Refusals(), nil)
		heard := server.Last()
		Equal(t, heard.Thoughts, 2)
		Equal(t, heard.Texts[1:3], []string{"Première. ", "Second."})
		if name == gpt {
			Equal(t, heard.Body.Get("input.#.phase").Raw, `["commentary","commentary"]`)
		} else {
			Equal(t, heard.Body.Get("messages.1.content.#.caller.type").Raw, `["direct","direct"]`)
		}
	})
}

func TestAChangedHistoryIsAccepted(t *testing.T) {
	changes := map[string]func(agent.Model) agent.Middleware{
		"a summary": func(model agent.Model) agent.Middleware {
			return middleware.Summarization(middleware.Summary{
				Model: model, Trigger: middleware.Size{Messages: 6}, Keep: middleware.Size{Messages: 4},
			})
		},
		"cleared results": func(agent.Model) agent.Middleware {
			return middleware.ContextEditing(middleware.Clearing{Above: 1, Keep: 1})
		},
		"a new system prompt": func(agent.Model) agent.Middleware {
			return prompting(func(call agent.ModelCall) string { return fmt.Sprint("Part ", len(call.Messages)/6) })
		},
	}
	forEach(t, everyModel, func(t *testing.T, name string) {
		for what, change := range changes {
			var asked Log
			model, server := start(t, name, func(h fake.Heard) fake.Say {
				if len(h.Tools) > 0 && asked.Add("") <= 4 {
					return say(thought, lookUp)
				}
				return text("Done.")
			})
			config := agent.Config{Model: model, Tools: Tools(LookUp), Middleware: []agent.Middleware{change(model)}}
			e := Agent(t, config)
			Equal(t, e.Ask("t", "Go").Output.Text(), "Done.")
			if what == "a new system prompt" && server.Last().Thoughts == 0 {
				t.Error("the reasoning since the change was dropped too")
			}
			Equal(t, e.Ask("t", "Again").Output.Text(), "Done.")
			if refusals := server.Refusals(); len(refusals) > 0 != (name == "anthropic:deployment") {
				t.Errorf("after %s, the refusals were %q", what, refusals)
			}
		}
	})
}

func TestAnEditedReplyIsAccepted(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, func(h fake.Heard) fake.Say {
			if len(h.Results) > 0 {
				return text("Done.")
			}
			reply := say(thought, fake.Block{Text: "I will write to ann@example.com."}, lookUp)
			if !strings.HasPrefix(name, "openrouter") {
				reply.Blocks = append(reply.Blocks, thought, fake.Block{Text: " Soon."})
			}
			return reply
		})
		e := Agent(t, agent.Config{Model: model, Tools: Tools(LookUp), Approval: agent.Approval{"lookup_order": {}},
			Middleware: []agent.Middleware{middleware.PII("email", middleware.Privacy{Output: true})}})
		e.Ask("t", "Go")
		edit := `{"decisions":[{"type":"edit","edited_action":{"name":"lookup_order","args":{"order_id":"B2"}}}]}`
		result := Run[json.RawMessage](e, client.Request{Thread: "t", Resume: json.RawMessage(edit)})
		Mentions(t, string(result.Output), "B2: shipped", "Done.")
		if all := string(result.Output) + server.Last().Body.Raw; strings.Contains(all, "ann@") {
			t.Errorf("what was redacted is in %s", all)
		}
		if name == newClaude || name == gpt {
			Equal(t, server.Refusals(), nil)
		}
	})
}

func TestAnyModelTakesOverFromAnyOther(t *testing.T) {
	thinking := settings{params: map[string]any{"thinking": map[string]any{"type": "enabled", "budget_tokens": 1024}}}
	forEach(t, everyModel, func(t *testing.T, name string) {
		var models []agent.Model
		var servers []*fake.Server
		for _, other := range everyModel {
			for _, next := range []string{name, other} {
				model, server := start(
					t,
					next,
					always(say(thought, lookUp)),
					map[string]settings{oldClaude: thinking}[next],
				)
				models = append(models, model)
				servers = append(servers, server)
			}
		}
		request := agent.Request{Messages: []graph.Message{agent.User("Go")}}
		request.Tools = append(request.Tools, LookUp.Spec)
		for i, model := range models {
			reply, err := model.Generate(t.Context(), request)
			Must(t, err)
			if reply.ToolCalls[0].ID == "" {
				reply.ToolCalls[0].ID = fmt.Sprint("functions.lookup_order:", i, strings.Repeat("x", 64))
			}
			answer := graph.Message{Role: agent.RoleTool, ToolCallID: reply.ToolCalls[0].ID, Content: "Shipped."}
			request.Messages = append(request.Messages, reply.Message(), answer)
			for _, refusal := range servers[i].Refusals() {
				Mentions(t, refusal, "Expected `thinking`")
			}
		}
	})
}

func TestAFallbackGoesOnInTheMiddleOfALoop(t *testing.T) {
	t.Parallel()
	first, server := start(t, newClaude, rounds(9))
	server.Window = 1500
	second, other := start(t, gpt, rounds(6))
	e := Agent(t, agent.Config{
		Model: first, Tools: Tools(LookUp), Middleware: []agent.Middleware{middleware.ModelFallback(second)},
	})
	Equal(t, e.Ask("", "Go").Output.Text(), "Done.")
	Equal(t, []bool{len(server.Heard()) > 1, len(other.Heard()) > 1}, []bool{true, true})
	Equal(t, other.Refusals(), nil)
}

// hack/write-released-threads.sh had the released commit's agent write these threads.
func TestAThreadThatTheReleasedCommitStoredGoesOn(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		for _, writer := range []string{"anthropic", "openai"} {
			stored, err := os.ReadFile("testdata/released/" + writer + ".export")
			Must(t, err)
			model, server := start(t, name, rounds(1))
			e := Agent(
				t,
				agent.Config{Model: model, Tools: Tools(LookUp), Approval: agent.Approval{"lookup_order": {}}},
			)
			_, err = e.Import(t.Context(), bytes.NewReader(stored), int64(len(stored)), client.ImportOptions{})
			Must(t, err)
			Equal(t, e.Decide("paused", agent.Decision{Type: "approve"}).Output.Text(), "Done.")
			Equal(t, Lines(e.Ask("finished", "Again").Output.Messages)[1:], []string{
				"assistant: Done.", "user: Go", `assistant: Looking.lookup_order{"order_id":"A1"}`,
				"tool: A1: shipped, total 99.0", "assistant: Done.", "user: Again", "assistant: Done.",
			})
			for _, heard := range server.Heard() {
				Equal(t, heard.Results, []string{"A1: shipped, total 99.0"})
				Equal(t, heard.Thoughts > 0, writer == "anthropic" && name == oldClaude)
				reasons := heard.Body.Get("messages.3.reasoning_content").Exists()
				Equal(t, reasons, writer == "openai" && name == "vllm:qwen3")
			}
			Equal(t, len(server.Refusals()) > 0, writer == "anthropic" && name == "anthropic:deployment")
		}
	})
}

package provider_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/deep"
	fake "github.com/stepmesh/stepmesh/agent/internal/fakeprovider"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func counts(all []*pb.ModelUsage) (lines []string) {
	for _, u := range all {
		lines = append(lines, fmt.Sprint(u.GetModel(), " ", u.GetCalls(), u.GetInputTokens(), u.GetCacheReadTokens(),
			u.GetOutputTokens(), u.GetReasoningTokens()))
	}
	return lines
}

func TestUsageCoversSubagentsAndFailedCalls(t *testing.T) {
	t.Parallel()
	refusing, _ := start(t, gemini, always(fake.Say{Stop: "refusal"}))
	child, _ := start(t, "vllm:qwen3", rounds(2))
	main, _ := start(t, gpt, func(h fake.Heard) fake.Say {
		if len(h.Results) > 0 {
			return text("Done.")
		}
		return say(fake.Block{Tool: "task", Args: `{"subagent_type":"child","description":"Go"}`})
	})
	e := Deep(
		t,
		agent.Config{
			Model:      refusing,
			Tools:      Tools(LookUp),
			Middleware: []agent.Middleware{middleware.ModelFallback(main)},
		},
		deep.Config{Subagents: []deep.Subagent{{Name: "child", Description: "-", Model: child}}},
	)
	ofChild := "vllm:qwen3 3 300 180 30 12"
	Equal(
		t,
		counts(e.Ask("t", "Go").Run.GetUsage()),
		[]string{gemini + " 2 200 120 20 8", gpt + " 2 200 120 20 8", ofChild},
	)
	Equal(t, counts(e.Ask("t", "Again").Run.GetUsage()), []string{gemini + " 1 100 60 10 4", gpt + " 1 100 60 10 4"})
	thread, err := e.Thread(t.Context(), "t")
	Must(t, err)
	Equal(t, counts(thread.GetUsage()), []string{gemini + " 3 300 180 30 12", gpt + " 3 300 180 30 12", ofChild})

	failed, err := Try[agent.State](Agent(t, agent.Config{Model: refusing}), client.Request{Input: agent.Ask("Go")})
	Mentions(t, err, "refused")
	Equal(t, counts(failed.Run.GetUsage()), []string{gemini + " 1 100 60 10 4"})
}

func TestABudgetStopsASubagentAndAResumeGoesOn(t *testing.T) {
	t.Parallel()
	model, server := start(t, gpt, func(h fake.Heard) fake.Say {
		switch {
		case !slices.Contains(h.Tools, "task"):
			return rounds(4)(h)
		case len(h.Results) > 0:
			return text("Done.")
		}
		return say(fake.Block{Tool: "task", Args: `{"subagent_type":"general-purpose","description":"Go"}`})
	})
	e := Deep(t, agent.Config{Model: model, Tools: Tools(LookUp)}, deep.Config{})
	err := e.Fails(
		client.Request{Thread: "t", Input: agent.Ask("Go"), TokenBudget: 300},
		"330 tokens of its budget of 300",
	)
	Equal(t, client.Code(err), pb.ErrorCode_ERROR_CODE_TOKEN_BUDGET_SPENT)
	Equal(t, len(server.Heard()), 3)
	_ = e.Fails(client.Request{Thread: "t"}, "330 tokens of its budget of 300")
	// The last call passes this budget too, but the run then has nothing more to do.
	Equal(t, Run[agent.State](e, client.Request{Thread: "t", TokenBudget: 1}).Output.Text(), "Done.")
	Equal(t, len(server.Heard()), 7)
}

func TestEachRequestForOneReplyCountsAsACall(t *testing.T) {
	type verdict struct {
		OK bool `json:"ok"`
	}
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, _ := start(t, name, always(text("No.")))
		e := Agent(t, agent.Config{Model: model, Response: agent.ResponseOf[verdict]("verdict", "")})
		failed, err := Try[agent.State](e, client.Request{Input: agent.Ask("Go")})
		Mentions(t, err, agent.ErrNoToolCall.Error())
		used := failed.Run.GetUsage()[0]
		Equal(t, []uint64{used.GetCalls(), used.GetOutputTokens()}, []uint64{3, 3 * fake.OutputTokens})
	})
}

package provider_test

import (
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	fake "github.com/stepmesh/stepmesh/agent/internal/fakeprovider"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/middleware"
)

func TestAReplyThatStoppedEarlyIsNoSuccess(t *testing.T) {
	refund := fake.Block{Tool: "refund", Args: `{"order_id":"A1","amount":9}`}
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, func(h fake.Heard) fake.Say {
			switch {
			case h.Mentions("Only think"):
				return fake.Say{Blocks: []fake.Block{thought}, Stop: "length"}
			case h.Mentions("Refuse"):
				return fake.Say{Blocks: []fake.Block{{Text: "Not that."}, refund}, Stop: "refusal"}
			case h.Mentions("Once") && len(h.Results) > 0:
				return text("Done.")
			}
			return fake.Say{Blocks: []fake.Block{thought, refund}, Stop: "length"}
		})
		var ledger Log
		e := Agent(t, agent.Config{
			Model: model, Tools: Tools(Refund(&ledger)),
			Middleware: []agent.Middleware{middleware.ModelRetry(middleware.Retry{})},
		})
		e.AskFails("", "Always", "length limit")
		Equal(t, len(server.Heard()), 3)
		e.AskFails("", "Only think", "length limit")
		Mentions(t, Results(e.Ask("", "Once")), "cut off")
		if name != ollama { // which has no such reason
			e.AskFails("", "Refuse", "refused to answer: Not that.")
		}
		Equal(t, ledger.Lines(), nil)
		Equal(t, server.Refusals(), nil)
	})
}

func TestAPausedTurnIsContinued(t *testing.T) {
	t.Parallel()
	search := map[string]any{"type": "web_search_20250305", "name": "web_search"}
	model, server := start(t, newClaude, func(h fake.Heard) fake.Say {
		if h.Mentions("For ever") || !h.Mentions("Searching.") {
			return fake.Say{Blocks: []fake.Block{thought, {Text: "Searching."}, {Search: "Go"}}, Stop: "pause_turn"}
		}
		return text(" Found.")
	}, settings{params: map[string]any{"tools": []any{search}}})
	e := Agent(t, agent.Config{Model: model, Tools: Tools(LookUp)})
	searched := e.Ask("t", "Search")
	Equal(t, searched.Run.GetUsage()[0].GetCalls(), 2)
	reply := searched.Output.Messages[1]
	Equal(t, reply.Text(), "Searching. Found.")
	Equal(t, reply.Usage().OutputTokens, 2*fake.OutputTokens)
	e.Ask("t", "More")
	Equal(t, server.Last().Thoughts, 2)
	Equal(t, slices.Sorted(slices.Values(server.Last().Tools)), []string{"lookup_order", "web_search"})
	Equal(t, server.Refusals(), nil)
	e.AskFails("", "For ever", "paused its turn")
}

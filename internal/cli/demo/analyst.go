package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// errand begins what the main agent tells a subagent, which is how the one script knows who is asking.
const errand = "Check order "

const report = `## Open orders

I had each order checked, and saved this as **/report.md**.

| Order | Item | Total | Status |
|---|---|--:|---|
| A1 | Desk lamp | $99.00 | Delivered on Monday |
| B2 | Keyboard | $24.50 | Leaves tomorrow |

To follow the one that is still open:

` + "```sh\nstepmesh run support '{\"messages\": \"Where is B2?\"}'\n```"

// analyse stands where a model would, for the main agent and for its subagents.
func analyse(_ context.Context, request agent.Request) (agent.Reply, error) {
	last := request.Messages[len(request.Messages)-1]
	id, isSubagent := strings.CutPrefix(request.Messages[0].Text(), errand)
	switch {
	case isSubagent && last.Role != agent.RoleTool:
		return agenttest.Call("lookup_order", fmt.Sprintf(`{"order_id":%q}`, id)), nil
	case isSubagent:
		return agenttest.Say(last.Text()), nil
	case last.Role != agent.RoleTool:
		delegate := func(id string) agent.Reply {
			return agenttest.Call("task", fmt.Sprintf(`{"subagent_type":"checker","description":%q}`, errand+id))
		}
		reply := agenttest.Together(delegate("A1"), delegate("B2"))
		thought := `"The two orders do not depend on each other, so two subagents can check them at once."`
		reply.Extra = map[string]json.RawMessage{"reasoning_content": json.RawMessage(thought)}
		return reply, nil
	case last.Name == "task":
		return agenttest.Call("write_file", fmt.Sprintf(`{"file_path":"/report.md","content":%q}`, report)), nil
	}
	return agenttest.Say(report), nil
}

// analyst is a deep agent, which shares a job out among subagents and writes a report.
func analyst() *graph.Graph {
	checker := deep.Subagent{Name: "checker", Description: "Checks one order.", Tools: []*tool.Tool{lookUpOrder}}
	base := agent.Config{Name: "analyst", Model: unhurried{agenttest.Func(analyse)}}
	return deep.MustNew(base, deep.Config{Subagents: []deep.Subagent{checker}})
}

// usageOf counts words, since a script has no tokens.
func usageOf(request agent.Request, reply agent.Reply) graph.Usage {
	words := func(text string) int { return len(strings.Fields(text)) }
	usage := graph.Usage{OutputTokens: words(reply.Text) + len(reply.ToolCalls)}
	for _, message := range request.Messages {
		usage.InputTokens += words(message.Text())
	}
	return usage
}

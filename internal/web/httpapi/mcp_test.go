package httpapi

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
)

func reasoned(reply agent.Reply) agent.Reply {
	reply.Extra = map[string]json.RawMessage{"provider_reply": json.RawMessage(`{"encrypted_content":"PRIVATE"}`)}
	return reply
}

func TestACallerGetsAChatsLastMessageAndNotItsTranscript(t *testing.T) {
	t.Parallel()
	type verdict struct {
		OK bool `json:"ok"`
	}
	a := start(t, coordinator.Config{}, agent.MustNew(agent.Config{
		Name:     "judge",
		Model:    agenttest.Script(reasoned(agenttest.Call("verdict", `{"ok":true}`))),
		Response: agent.ResponseOf[verdict]("verdict", ""),
	}), agent.MustNew(agent.Config{Name: "silent", Model: agenttest.Script(reasoned(agenttest.Say("")))}))
	const last = `"Returning structured response: {\"ok\":true}"`
	a.has(a.rpc("/mcp", "tools/call", `{"name":"judge","arguments":{"messages":"hi"}}`),
		"result.content.#.text", `[`+last+`,"{\"structured_response\":{\"ok\":true}}"]`)
	a.has(a.rpc("/a2a/judge", "SendMessage", telling("hi", "")),
		"result.task.artifacts.[0.parts.0.text,1.parts.0.data]", `[`+last+`,{"structured_response":{"ok":true}}]`)
	a.has(a.rpc("/mcp", "tools/call", `{"name":"silent","arguments":{"messages":"hi"}}`), "result.content", "[]")
}

func TestNoCallerGetsWhatOnlyAProviderIsToRead(t *testing.T) {
	t.Parallel()
	const drafts = `{"all":[{"role":"assistant","content":"Public","provider_reply":{"slots":"PRIVATE"},
		"anthropic_thinking":["PRIVATE"],"openai_reasoning":{"text":"PRIVATE"}},
		{"type":"ai","additional_kwargs":{"reasoning":"PRIVATE"},"content":[{"type":"thinking","signature":"PRIVATE"},
		{"type":"reasoning","encrypted_content":"PRIVATE"},{"type":"text","text":"Public","extras":"PRIVATE"}]}]}`
	type notes struct {
		Ask    bool            `json:"ask"`
		Drafts json.RawMessage `json:"drafts,omitempty"`
	}
	g := graph.New[notes]("notes")
	g.Node("draft", func(ctx context.Context, s *notes) (_ graph.Update, err error) {
		if s.Ask {
			_, err = graph.Interrupt[string](ctx, json.RawMessage(drafts))
		}
		return graph.Update{graph.Set(&s.Drafts, json.RawMessage(drafts))}, err
	})
	g.Edge(graph.Start, "draft", graph.End)
	a := start(t, coordinator.Config{}, g.MustCompile())
	for _, input := range []string{`{"ask":false}`, `{"ask":true}`} {
		for _, got := range []string{
			a.rpc("/mcp", "tools/call", `{"name":"notes","arguments":`+input+`}`).Raw,
			a.rpc("/a2a/notes", "SendMessage", `{"message":{"messageId":"m","parts":[{"data":`+input+`}]}}`).Raw,
		} {
			if strings.Contains(got, "PRIVATE") || strings.Count(got, "Public") < 2 {
				t.Errorf("%s gave %s", input, got)
			}
		}
	}
}

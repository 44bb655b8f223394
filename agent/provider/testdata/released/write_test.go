// This file is compiled as a part of the released commit, by hack/write-released-threads.sh.
package fakeprovider

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/anthropic"
	"github.com/stepmesh/stepmesh/agent/openai"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/tool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func brain(h Heard) Say {
	thought := Block{Thought: "Let me think."}
	if h.Mentions("Go") && len(h.Results) == 0 {
		return Say{Blocks: []Block{thought, {Text: "Looking."}, {Tool: "lookup_order", Args: `{"order_id":"A1"}`}}}
	}
	return Say{Blocks: []Block{thought, {Text: "Done."}}}
}

type order struct {
	ID string `json:"order_id"`
}

func TestWrite(t *testing.T) {
	claude := Start(t, "anthropic", brain)
	write(t, "anthropic", must(anthropic.New(anthropic.Config{
		Model: "claude-sonnet-4-6", APIKey: Key, BaseURL: claude.URL,
	})))
	qwen := Start(t, "deepseek", brain)
	write(t, "openai", must(openai.New(openai.Config{Model: "qwen3", APIKey: Key, BaseURL: qwen.URL + "/v1"})))
}

// write leaves two threads that began with audio. One has finished a call, and in the other it awaits approval.
func write(t *testing.T, name string, model agent.Model) {
	lookUp := tool.New("lookup_order", "Look up an order.", func(_ context.Context, in order) (string, error) {
		return in.ID + ": shipped, total 99.0", nil
	})
	mesh := stepmeshtest.Start(t, agent.MustNew(agent.Config{
		Name: "agent", Model: model, Tools: []*tool.Tool{lookUp}, Approval: agent.Approval{"lookup_order": {}},
	}))
	run := func(request client.Request) {
		request.Graph = "agent"
		must(client.Invoke[agent.State](t.Context(), mesh.Client, request))
	}
	const audio = `{"messages":[{"role":"user","content":[{"type":"audio","base64":"AAAA","mime_type":"audio/wav"}]}]}`
	threads := []string{"finished", "paused"}
	for _, thread := range threads {
		run(client.Request{Thread: thread, Input: json.RawMessage(audio)})
		run(client.Request{Thread: thread, Input: agent.Ask("Go")})
	}
	run(client.Request{Thread: "finished", Resume: agent.Decide(agent.Decision{Type: "approve"})})
	file := must(os.Create(filepath.Join(os.Getenv("FIXTURES"), name+".export")))
	must(mesh.Export(t.Context(), file, threads, client.ExportOptions{}))
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
}

//go:build llama

package provider_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/openai"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/store"
	"github.com/stepmesh/stepmesh/tool"
)

// llama starts llama.cpp's server on one thread, and returns its base URL.
func llama(t *testing.T, model string, args ...string) string {
	root, err := testenv.Root()
	Must(t, err)
	weights := filepath.Join(root, ".tools", "llama", model)
	if _, err := os.Stat(weights); err != nil {
		t.Fatalf("%v; run `make test-llama`", err)
	}
	address := testenv.Address(t)
	host, port, _ := net.SplitHostPort(address)
	testenv.Run(t, testenv.Command{
		Path: filepath.Join(root, ".tools", "llama", "server", "bin", "llama-server"),
		Args: append(
			args,
			"--model",
			weights,
			"--host",
			host,
			"--port",
			port,
			"--threads",
			"1",
			"--parallel",
			"1",
		),
		Env:       []string{"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1"},
		ReadyText: "server is listening",
	})
	return "http://" + address + "/v1"
}

func TestOnLlamaCpp(t *testing.T) {
	template := filepath.Join("..", "..", "hack", "llama", "tools.jinja")
	model, err := openai.New(openai.Config{
		Model:   "smollm2",
		BaseURL: llama(t, "chat.gguf", "--ctx-size", "1024", "--chat-template-file", template),
		Params:  map[string]any{"temperature": 0, "max_tokens": 80},
	})
	Must(t, err)
	embedder, err := openai.NewEmbedder(openai.Config{Model: "minilm", BaseURL: llama(t, "embed.gguf", "--embeddings")})
	Must(t, err)
	notes := []string{"notes"}
	search := tool.New("search_notes", "Searches the user's notes.", func(ctx context.Context, in struct {
		Query string `json:"query"`
	}) (string, error) {
		found, err := store.From(ctx).Nearest(ctx, notes, store.Query{Text: in.Query, Limit: 1})
		if err != nil {
			return "", err
		}
		return string(found[0].Value), nil
	})
	e := Serve(t)
	e.Graph = "notes"
	fill := graph.New[struct{}]("fill")
	fill.Node("put", func(ctx context.Context, _ *struct{}) (graph.Update, error) {
		var err error
		for _, note := range []string{"The bill is due today.", "My puppy is called Biscuit.", "We leave at noon."} {
			err = errors.Join(err, store.From(ctx).Put(ctx, notes, note, map[string]string{"text": note}, 0))
		}
		return nil, err
	})
	fill.Edge(graph.Start, "put")
	e.Worker(nodeworker.Config{Store: store.Config{Index: embedder.Index(384, "text")}}, fill.MustCompile(),
		agent.MustNew(agent.Config{Name: "notes", Model: model, Tools: Tools(search), RecursionLimit: 6}))
	Run[struct{}](e, client.Request{Graph: "fill", Input: struct{}{}})

	result := e.Ask("t", "Search my notes for the name of my dog.")
	t.Log(strings.Join(Lines(result.Output.Messages), "\n"))
	Equal(t, Results(result), []string{`{"text":"My puppy is called Biscuit."}`})
	Mentions(t, result.Output.Text(), "Biscuit")
	used := result.Output.Messages[3].Usage()
	t.Logf("%+v", used)
	Equal(t, used.InputDetails.CacheRead > 0, true)

	long := agent.Request{Messages: []graph.Message{agent.User(strings.Repeat("word ", 2000))}}
	_, err = model.Generate(t.Context(), long)
	Equal(t, errors.Is(err, agent.ErrContextOverflow), true)
	_, err = model.Generate(t.Context(), agent.Request{Messages: []graph.Message{
		withBlock(`{"type":"image","base64":"` + png + `"}`),
	}})
	t.Log(err)
	Mentions(t, err, "image input is not supported")
}

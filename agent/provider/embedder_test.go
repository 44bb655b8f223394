package provider_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	fake "github.com/stepmesh/stepmesh/agent/internal/fakeprovider"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/openai"
	"github.com/stepmesh/stepmesh/agent/provider"
)

func TestEmbeddingsComeInTheOrderOfTheirTexts(t *testing.T) {
	forEach(t, []string{"openai", "gemini", "ollama"}, func(t *testing.T, name string) {
		server := fake.Start(t, name, always(say()))
		server.Window = 20_000
		config := openai.Config{Provider: name, Model: "e", APIKey: fake.Key, HTTPClient: server.Client()}
		embedder, err := openai.NewEmbedder(config)
		Must(t, err)
		var texts []string
		var want [][]float32
		for i := range 150 {
			texts = append(texts, strings.Repeat("a", i))
			want = append(want, []float32{float32(i), 0, 0})
		}
		index := embedder.Index(3)
		Equal(t, index.Name, name+":e")
		got, err := index.Embed(t.Context(), texts)
		Must(t, err)
		Equal(t, got, want)
		_, err = embedder.Embed(t.Context(), []string{strings.Repeat("a", 30_000)})
		Equal(t, errors.Is(err, agent.ErrContextOverflow), true)
	})
}

func TestAnthropicHasNoEmbedder(t *testing.T) {
	t.Parallel()
	_, err := provider.OpenEmbedder("anthropic:c")
	Mentions(t, err, "names no embedding model")
}

// Package provider opens a model by a name such as "openai:gpt-5", so that one setting chooses it.
// It links the SDKs of all providers; import one provider's package to link only that.
package provider

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/anthropic"
	"github.com/stepmesh/stepmesh/agent/openai"
)

// Open takes "PROVIDER:NAME", where the provider is anthropic, azure, gemini, ollama, openai, openrouter or vllm.
// Keys and URLs come from the provider's usual variables, such as OPENAI_API_KEY and OPENAI_BASE_URL.
func Open(name string) (model agent.Model, err error) {
	provider, own, _ := strings.Cut(strings.TrimSpace(name), ":")
	switch {
	case slices.Contains(openai.Providers(), provider) && own != "":
		model, err = openai.New(openai.Config{Provider: provider, Model: own})
	case provider == "anthropic" && own != "":
		model, err = anthropic.New(anthropic.Config{Model: own})
	default:
		err = fmt.Errorf("%q names no model; use PROVIDER:NAME, where the provider is anthropic, %s",
			name, strings.Join(openai.Providers(), ", "))
	}
	if err != nil {
		return nil, err
	}
	return model, nil
}

// FromEnv opens the model that STEPMESH_MODEL names. If that is unset, the model is nil.
func FromEnv() (agent.Model, error) {
	name := os.Getenv("STEPMESH_MODEL")
	if name == "" {
		return nil, nil
	}
	model, err := Open(name)
	if err != nil {
		return nil, fmt.Errorf("STEPMESH_MODEL: %w", err)
	}
	return model, nil
}

// OpenEmbedder is [Open] for an embedding model, of any provider but anthropic.
func OpenEmbedder(name string) (*openai.Embedder, error) {
	provider, own, _ := strings.Cut(strings.TrimSpace(name), ":")
	if !slices.Contains(openai.Providers(), provider) || own == "" {
		return nil, fmt.Errorf("%q names no embedding model; use PROVIDER:NAME, where the provider is one of %s",
			name, strings.Join(openai.Providers(), ", "))
	}
	return openai.NewEmbedder(openai.Config{Provider: provider, Model: own})
}

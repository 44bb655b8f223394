package provider_test

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/anthropic"
	fake "github.com/stepmesh/stepmesh/agent/internal/fakeprovider"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/openai"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func TestMain(m *testing.M) {
	if name := os.Getenv("AGENT_TEST_MODEL"); name != "" {
		nodeworker.Main(longAgent(name, os.Getenv("AGENT_TEST_PROVIDER")))
		return
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasSuffix(name, "_BASE_URL") || name == "OLLAMA_HOST" {
			os.Unsetenv(name)
		}
	}
	Main(m)
}

const (
	newClaude = "anthropic:claude-opus-5-5"
	oldClaude = "anthropic:claude-sonnet-4-6"
	gpt       = "openai:gpt-5.6"
	gemini    = "gemini:gemini-3-pro"
	ollama    = "ollama:qwen3:8b"
)

// everyModel has each way to a model. An Anthropic deployment's name does not say which rules it has.
var everyModel = []string{
	newClaude, oldClaude, "anthropic:deployment", gpt, "azure:mine", gemini,
	"openrouter:anthropic/claude-opus-5-5", ollama, "vllm:qwen3",
}

// settings has what the tests change in a model's Config.
type settings struct {
	params     map[string]any
	window     int
	structured bool
}

// modelOn opens a model at its provider's usual address, from where the client leads to a fake.
func modelOn(name string, client *http.Client, s settings) agent.Model {
	provider, own, _ := strings.Cut(name, ":")
	var model agent.Model
	var err error
	if provider == "anthropic" {
		model, err = anthropic.New(anthropic.Config{
			Model: own, APIKey: fake.Key, HTTPClient: client, MaxRetries: -1,
			Params: s.params, ContextWindow: s.window, StructuredOutput: s.structured,
		})
	} else {
		model, err = openai.New(openai.Config{
			Provider: provider, Model: own, APIKey: fake.Key, HTTPClient: client, MaxRetries: -1,
			BaseURL: map[string]string{"azure": "https://mine.openai.azure.com/"}[provider],
			Params:  s.params, ContextWindow: s.window, StructuredOutput: s.structured,
		})
	}
	if err != nil {
		panic(err)
	}
	return model
}

func start(t *testing.T, name string, brain func(fake.Heard) fake.Say, s ...settings) (agent.Model, *fake.Server) {
	provider, _, _ := strings.Cut(name, ":")
	server := fake.Start(t, provider, brain)
	return modelOn(name, server.Client(), append(s, settings{})[0]), server
}

func forEach(t *testing.T, names []string, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

var (
	thought = fake.Block{Thought: "Let me think."}
	lookUp  = fake.Block{Tool: "lookup_order", Args: `{"order_id":"A1"}`}
)

func say(blocks ...fake.Block) fake.Say { return fake.Say{Blocks: blocks} }

func text(words string) fake.Say { return say(thought, fake.Block{Text: words}) }

func always(reply fake.Say) func(fake.Heard) fake.Say {
	return func(fake.Heard) fake.Say { return reply }
}

// rounds looks an order up until it has so many results.
func rounds(count int) func(fake.Heard) fake.Say {
	return func(h fake.Heard) fake.Say {
		if len(h.Results) < count && len(h.Tools) > 0 {
			return say(thought, fake.Block{Text: "Looking."}, lookUp)
		}
		return text("Done.")
	}
}

func prompting(prompt func(agent.ModelCall) string) agent.Middleware {
	return agent.Middleware{
		Name: "prompting",
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			call.System = cmp.Or(prompt(call), call.System)
			return next(ctx, call)
		},
	}
}

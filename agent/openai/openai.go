// Package openai is a model, or an embedder, of OpenAI or of a service that follows its APIs: Azure, Gemini,
// OpenRouter, Ollama, vLLM, llama.cpp and others.
package openai

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
)

// Config describes a model. Only Model is required.
type Config struct {
	// Model is the server's name for it.
	Model string
	// Provider is "openai", "azure", "gemini", "openrouter", "ollama" or "vllm". It gives the defaults of BaseURL,
	// APIKey and API. The default is "openai", which with a BaseURL is for any compatible server.
	Provider string
	// BaseURL defaults to the provider's variable, such as OPENAI_BASE_URL, and then to its usual address.
	BaseURL string
	// APIKey defaults to the provider's variable, such as OPENAI_API_KEY. A server of your own may need none.
	APIKey string
	// API defaults to [Responses] for OpenAI and Azure, to [OllamaChat] for Ollama, and else to [ChatCompletions].
	API API
	// Params are further keys of each request, such as "temperature". Nil removes a key.
	Params map[string]any
	// ContextWindow and StructuredOutput are reported in the model's [agent.Profile]. Ollama is also asked
	// for that window.
	ContextWindow    int
	StructuredOutput bool
	// MaxRetries is how often a request is repeated before its reply has begun. The default is 2,
	// and a negative number means never.
	MaxRetries int
	// IdleTimeout is the longest wait for the next part of a reply. The default is 10 minutes.
	IdleTimeout time.Duration
	// HTTPClient defaults to http.DefaultClient. Redirects are never followed.
	HTTPClient *http.Client
}

// API is a way to ask a model.
type API string

const (
	// Responses is the only API on which OpenAI's reasoning models take tools. Nothing is stored at the provider.
	Responses API = "responses"
	// ChatCompletions is what compatible servers offer.
	ChatCompletions API = "chat_completions"
	// OllamaChat is Ollama's own API, the only one on which it does not cut a long prompt in silence.
	OllamaChat API = "ollama_chat"
)

type object = modelapi.Object

// Model is an [agent.Model].
type Model struct {
	*service
	api API
	// mayBeOllama is set while a server that was not said to be Ollama could turn out to be, and isOllama once it has.
	mayBeOllama, isOllama atomic.Bool
	// noReasoning is set once the Responses API has said that the model has no reasoning to return.
	noReasoning atomic.Bool
}

// New checks the configuration. It makes no request.
func New(config Config) (*Model, error) {
	s, err := connect(config)
	if err != nil {
		return nil, err
	}
	m := &Model{service: s, api: config.API}
	switch config.API {
	case "":
		m.api = s.usualAPI()
		m.mayBeOllama.Store(m.api == ChatCompletions)
	case Responses, ChatCompletions, OllamaChat:
	default:
		const format = "openai: the API is %q; use %s, %s or %s"
		return nil, fmt.Errorf(format, config.API, Responses, ChatCompletions, OllamaChat)
	}
	if m.api == OllamaChat {
		s.endpoint.NeverForce()
	}
	return m, nil
}

// Profile describes the model.
func (m *Model) Profile() agent.Profile { return m.endpoint.Profile }

// Generate streams the model's next message.
func (m *Model) Generate(ctx context.Context, request agent.Request) (agent.Reply, error) {
	switch {
	case m.api == Responses:
		return m.endpoint.Generate(ctx, request, m.askResponses)
	case m.api == OllamaChat || m.isOllama.Load():
		return m.endpoint.Generate(ctx, request, m.askOllama)
	}
	reply, err := m.endpoint.Generate(ctx, request, m.askChat)
	if !errors.Is(err, errOllama) {
		return reply, err
	}
	m.endpoint.NeverForce()
	reply, err = m.endpoint.Generate(ctx, request, m.askOllama)
	if refusal, refused := errors.AsType[*modelapi.ProviderError](
		err,
	); refused &&
		refusal.Status == http.StatusNotFound {
		// A proxy passes on Ollama's answers, but not its own API.
		m.mayBeOllama.Store(false)
		return m.endpoint.Generate(ctx, request, m.askChat)
	}
	m.isOllama.Store(err == nil || errors.Is(err, agent.ErrContextOverflow))
	return reply, err
}

// overflows has the words of vLLM, Ollama and Gemini, which have no code for it, and those behind OpenRouter.
var overflows = []string{
	"maximum context length", "maximum model length", "longer than the context length", "exceeds the context",
	"exceeds the available context", "exceeds the maximum number of tokens", "prompt is too long",
}

func sortError(status int, detail gjson.Result) modelapi.Trouble {
	is := func(name string) bool { return detail.Get("code").String() == name || detail.Get("type").Str == name }
	switch {
	case is("insufficient_quota"): // status 429, but waiting does not help
		return modelapi.Lasting
	case is("rate_limit_exceeded") || is("429") || status == http.StatusTooManyRequests:
		return modelapi.RateLimit
	case is("context_length_exceeded"), is("exceed_context_size_error"):
		return modelapi.Overflow
	case is("invalid_prompt"), is("invalid_request_error") && status == http.StatusOK:
		return modelapi.Lasting
	}
	said := strings.ToLower(detail.Raw)
	for _, words := range overflows {
		if strings.Contains(said, words) {
			return modelapi.Overflow
		}
	}
	return modelapi.Ordinary
}

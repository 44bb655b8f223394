// Package openai is a model behind the Chat Completions API: OpenAI's, or that of a compatible
// server such as Ollama, vLLM or llama.cpp.
package openai

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
)

// Config describes a model. Only Model is required.
type Config struct {
	// Model is the server's name for it.
	Model string
	// BaseURL (OPENAI_BASE_URL) defaults to https://api.openai.com/v1.
	BaseURL string
	// APIKey (OPENAI_API_KEY) may be empty for a server other than OpenAI's.
	APIKey string
	// Params are further keys of each request, such as "temperature". Nil removes a key.
	Params map[string]any
	// ContextWindow and StructuredOutput are reported in the model's [agent.Profile].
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

// Model is an [agent.Model].
type Model struct {
	endpoint *modelapi.Endpoint
	client   sdk.Client
}

// New checks the configuration. It makes no request.
func New(config Config) (*Model, error) {
	e := &modelapi.Endpoint{
		Profile: agent.Profile{
			Provider:         "openai",
			Name:             config.Model,
			ContextWindow:    config.ContextWindow,
			StructuredOutput: config.StructuredOutput,
		},
		Variables:   "OPENAI",
		HomeURL:     "https://api.openai.com/v1",
		BaseURL:     config.BaseURL,
		Key:         config.APIKey,
		Retries:     config.MaxRetries,
		IdleTimeout: config.IdleTimeout,
		Client:      config.HTTPClient,
		Params:      config.Params,
		Sort:        sortError,
	}
	if err := e.Prepare(); err != nil {
		return nil, err
	}
	return &Model{e, sdk.NewClient(
		option.WithBaseURL(e.BaseURL), option.WithAPIKey(e.Key), option.WithAdminAPIKey(""),
		option.WithMaxRetries(e.Retries), option.WithHTTPClient(e.Client),
	)}, nil
}

// Profile describes the model.
func (m *Model) Profile() agent.Profile { return m.endpoint.Profile }

// Generate streams the model's next message.
func (m *Model) Generate(ctx context.Context, request agent.Request) (agent.Reply, error) {
	body, err := m.encode(request)
	if err != nil {
		return agent.Reply{}, err
	}
	ctx, call := m.endpoint.Begin(ctx)
	defer call.End()
	params := param.Override[sdk.ChatCompletionNewParams](json.RawMessage(body))
	stream := m.client.Chat.Completions.NewStreaming(ctx, params, option.WithResponseInto(&call.Response))
	defer stream.Close()
	d := draft{speech: modelapi.Speech{OnToken: request.OnToken}}
	for stream.Next() {
		call.Heard()
		if err := d.add(stream.Current()); err != nil {
			return agent.Reply{}, err
		}
	}
	if failed, ok := errors.AsType[*ssestream.StreamError](stream.Err()); ok {
		return agent.Reply{}, call.Failure(failed, string(failed.Event.Data))
	}
	if stream.Err() != nil || d.finish == "" {
		return agent.Reply{}, call.Failure(stream.Err(), "")
	}
	return d.reply(m.endpoint.Profile.Name), nil
}

func sortError(status int, detail gjson.Result) modelapi.Trouble {
	is := func(name string) bool { return detail.Get("code").Str == name || detail.Get("type").Str == name }
	switch message := strings.ToLower(detail.Get("message").Str); {
	case is("insufficient_quota"): // status 429, but waiting does not help
		return modelapi.Lasting
	case is("rate_limit_exceeded") || status == http.StatusTooManyRequests:
		return modelapi.RateLimit
	// OpenAI's code, llama.cpp's type, and the words of vLLM, which has neither.
	case is("context_length_exceeded"), is("exceed_context_size_error"),
		strings.Contains(message, "maximum context length"), strings.Contains(message, "maximum model length"):
		return modelapi.Overflow
	}
	return modelapi.Ordinary
}

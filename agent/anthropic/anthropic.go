// Package anthropic is a model behind Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
)

// Config describes a model. Only Model and a key are required.
type Config struct {
	// Model is Anthropic's name for it.
	Model string
	// BaseURL (ANTHROPIC_BASE_URL) defaults to https://api.anthropic.com.
	BaseURL string
	// APIKey defaults to ANTHROPIC_API_KEY.
	APIKey string
	// MaxTokens bounds a reply, with its thinking. The default is 16,384.
	MaxTokens int
	// Params are further keys of each request, such as "thinking". Nil removes a key.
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
	endpoint  *modelapi.Endpoint
	client    sdk.Client
	maxTokens int
}

// New checks the configuration. It makes no request.
func New(config Config) (*Model, error) {
	e := &modelapi.Endpoint{
		Profile: agent.Profile{
			Provider:         "anthropic",
			Name:             config.Model,
			ContextWindow:    config.ContextWindow,
			StructuredOutput: config.StructuredOutput,
		},
		Variables:   "ANTHROPIC",
		HomeURL:     "https://api.anthropic.com",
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
	if config.MaxTokens < 0 {
		return nil, errors.New("anthropic: the MaxTokens must not be negative")
	}
	// The SDK would otherwise find other credentials, which nothing here could hide.
	client := sdk.NewClient(
		option.WithoutEnvironmentDefaults(), option.WithBaseURL(e.BaseURL), option.WithAPIKey(e.Key),
		option.WithMaxRetries(e.Retries), option.WithHTTPClient(e.Client),
	)
	return &Model{endpoint: e, client: client, maxTokens: cmp.Or(config.MaxTokens, 16384)}, nil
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
	params := param.Override[sdk.MessageNewParams](json.RawMessage(body))
	stream := m.client.Messages.NewStreaming(ctx, params, option.WithResponseInto(&call.Response))
	defer stream.Close()
	d := draft{speech: modelapi.Speech{OnToken: request.OnToken}, byIndex: map[int64]*block{}}
	for stream.Next() {
		call.Heard()
		if stream.Current().Type == "message_stop" {
			return d.reply(), nil
		}
		if err := d.add(stream.Current()); err != nil {
			return agent.Reply{}, err
		}
	}
	if failed, ok := errors.AsType[*sdk.Error](stream.Err()); ok {
		return agent.Reply{}, call.Failure(failed, failed.RawJSON())
	}
	return agent.Reply{}, call.Failure(stream.Err(), "")
}

func sortError(status int, detail gjson.Result) modelapi.Trouble {
	kind := detail.Get("type").Str
	message := strings.ToLower(detail.Get("message").Str)
	// An overlong prompt has no type of its own.
	tooLong := strings.Contains(message, "prompt is too long") || strings.Contains(message, "exceed context limit")
	switch {
	case kind == "rate_limit_error":
		return modelapi.RateLimit
	case status == http.StatusRequestEntityTooLarge, kind == "invalid_request_error" && tooLong:
		return modelapi.Overflow
	}
	return modelapi.Ordinary
}

// Package anthropic is a model behind Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/meter"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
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
	// Params are further keys of each request, such as "thinking". Nil removes a key. The key
	// "cache_control" takes the place of the default prompt caching, which nil turns off.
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
	// binds says that the model refuses a thinking block if anything before it has changed.
	binds bool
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
		KeyVariable: "ANTHROPIC_API_KEY",
		URLVariable: "ANTHROPIC_BASE_URL",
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
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithBaseURL(e.Base.String()), option.WithAPIKey(e.Key),
		option.WithMaxRetries(e.Retries), option.WithHTTPClient(e.Client),
	}
	for name := range e.Query {
		options = append(options, option.WithQuery(name, e.Query.Get(name)))
	}
	m := &Model{
		endpoint:  e,
		client:    sdk.NewClient(options...),
		maxTokens: cmp.Or(config.MaxTokens, 16384),
		binds:     fromVersion51.MatchString(config.Model),
	}
	if m.binds || gjson.GetBytes(modelapi.JSON(config.Params), "thinking.type").Str == "enabled" {
		e.NeverForce()
	}
	return m, nil
}

// fromVersion51 matches the names of Claude 5.1 and later. Under any other name, the API's refusals show its rules.
var fromVersion51 = regexp.MustCompile(`claude-[a-z]+-(5[-.][1-9]\d?|[6-9]|[1-9]\d)\b`)

// Profile describes the model.
func (m *Model) Profile() agent.Profile { return m.endpoint.Profile }

// Generate streams the model's next message.
func (m *Model) Generate(ctx context.Context, request agent.Request) (agent.Reply, error) {
	return m.endpoint.Generate(ctx, request, m.exchange)
}

// mostPauses is how often a turn that the API has paused, between its own tools, is continued.
const mostPauses = 10

func (m *Model) exchange(ctx context.Context, request agent.Request, terms modelapi.Terms) (agent.Reply, error) {
	p, err := m.compose(request, terms)
	if err != nil {
		return agent.Reply{}, err
	}
	layout := modelapi.Layout{API: api, Model: m.Profile().Name, Prefix: p.digest(), Restart: terms.NoEarlierReasoning}
	var reply agent.Reply
	var pieces []modelapi.Piece
	for range 1 + mostPauses {
		d := &draft{speech: modelapi.Speech{OnToken: request.OnToken}, byIndex: map[int64]*block{}}
		err := m.stream(ctx, p, d)
		meter.Record(ctx, d.usage())
		reply.Usage = reply.Usage.Plus(d.usage())
		if err != nil {
			return agent.Reply{Usage: reply.Usage}, err
		}
		if d.stop == "model_context_window_exceeded" {
			err := fmt.Errorf("%s: %w: it leaves no room for the reply", m.endpoint.Name(), agent.ErrContextOverflow)
			return agent.Reply{Usage: reply.Usage}, graph.Permanent(err)
		}
		latest := d.pieces()
		pieces = append(pieces, latest...)
		reply.StopReason = cmp.Or(stopReasons[d.stop], agent.StopReason(d.stop))
		if reply.StopReason != agent.StopPaused {
			break
		}
		p.add(agent.RoleAssistant, blocksOf(latest)...)
	}
	layout.Fill(&reply, pieces)
	return reply, nil
}

func (m *Model) stream(ctx context.Context, p *prompt, d *draft) error {
	body, err := p.encode()
	if err != nil {
		return err
	}
	ctx, call := m.endpoint.Begin(ctx)
	defer call.End()
	params := param.Override[sdk.MessageNewParams](json.RawMessage(body))
	stream := m.client.Messages.NewStreaming(ctx, params,
		option.WithResponseInto(&call.Response), option.WithMiddleware(call.Watch))
	defer stream.Close()
	for stream.Next() {
		call.Heard()
		if stream.Current().Type == "message_stop" {
			return nil
		}
		if err := d.add(gjson.Parse(stream.Current().RawJSON())); err != nil {
			return err
		}
	}
	if failed, ok := errors.AsType[*sdk.Error](stream.Err()); ok {
		return call.Failure(failed, failed.RawJSON())
	}
	return call.Failure(stream.Err(), "")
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

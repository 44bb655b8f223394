package openai

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/meter"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
)

const (
	openAI     = "openai"
	azure      = "azure"
	gemini     = "gemini"
	openRouter = "openrouter"
	ollama     = "ollama"
	vLLM       = "vllm"
)

type defaults struct{ keyVariable, urlVariable, homeURL string }

var providers = map[string]defaults{
	openAI:     {"OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"},
	azure:      {"AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", ""},
	gemini:     {"GEMINI_API_KEY", "GEMINI_BASE_URL", "https://generativelanguage.googleapis.com/v1beta/openai"},
	openRouter: {"OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1"},
	ollama:     {"OLLAMA_API_KEY", "OLLAMA_HOST", "http://localhost:11434"},
	vLLM:       {"VLLM_API_KEY", "VLLM_BASE_URL", "http://localhost:8000/v1"},
}

// Providers lists the values of [Config.Provider].
func Providers() []string { return slices.Sorted(maps.Keys(providers)) }

// hosts tells whose service a BaseURL is, by the end of its host.
var hosts = map[string]string{
	".api.openai.com":                    openAI,
	".openai.azure.com":                  azure,
	".cognitiveservices.azure.com":       azure,
	".generativelanguage.googleapis.com": gemini,
	".openrouter.ai":                     openRouter,
}

// service is a provider's server.
type service struct {
	endpoint *modelapi.Endpoint
	client   sdk.Client
	// rules names the provider whose rules hold. It is empty for some compatible server.
	rules string
}

func connect(config Config) (*service, error) {
	provider := cmp.Or(config.Provider, openAI)
	usual, known := providers[provider]
	if !known {
		return nil, fmt.Errorf("openai: the Provider is %q; use one of %s", provider, strings.Join(Providers(), ", "))
	}
	e := &modelapi.Endpoint{
		Profile: agent.Profile{
			Provider:         provider,
			Name:             config.Model,
			ContextWindow:    config.ContextWindow,
			StructuredOutput: config.StructuredOutput,
		},
		KeyVariable: usual.keyVariable,
		URLVariable: usual.urlVariable,
		HomeURL:     usual.homeURL,
		BaseURL:     cmp.Or(config.BaseURL, os.Getenv(usual.urlVariable)),
		Key:         config.APIKey,
		Retries:     config.MaxRetries,
		IdleTimeout: config.IdleTimeout,
		Client:      config.HTTPClient,
		Params:      config.Params,
		Sort:        sortError,
	}
	if provider == ollama && e.BaseURL != "" && !strings.Contains(e.BaseURL, "://") {
		e.BaseURL = ollamaURL(e.BaseURL)
	}
	if err := e.Prepare(); err != nil {
		return nil, err
	}
	s := &service{endpoint: e, rules: provider}
	if provider == openAI {
		s.rules = ""
		for ending, owner := range hosts {
			if strings.HasSuffix("."+e.Base.Hostname(), ending) {
				s.rules = owner
			}
		}
	}
	s.client = sdk.Client{Options: s.options()}
	if provider == openAI {
		// Only OpenAI gets what its further variables give, such as OPENAI_PROJECT_ID.
		s.client = sdk.NewClient(append(s.options(), option.WithAdminAPIKey(""))...)
	}
	return s, nil
}

// ollamaURL reads OLLAMA_HOST as Ollama does, where the scheme and the port may be left out.
func ollamaURL(host string) string {
	if _, _, err := net.SplitHostPort(host); err != nil {
		host = net.JoinHostPort(strings.Trim(host, "[]"), "11434")
	}
	return "http://" + host
}

func (s *service) options() []option.RequestOption {
	e := s.endpoint
	base := *e.Base
	if base.Path == "" && e.Profile.Provider != openAI {
		base.Path = map[string]string{azure: "/openai/v1", ollama: "/v1", vLLM: "/v1"}[s.rules]
	}
	options := []option.RequestOption{
		option.WithBaseURL(base.String()), option.WithAPIKey(e.Key),
		option.WithMaxRetries(e.Retries), option.WithHTTPClient(e.Client),
	}
	if isToken := strings.HasPrefix(e.Key, "eyJ"); s.rules == azure && !isToken {
		options = append(options, option.WithAPIKey(""), option.WithHeader("Api-Key", e.Key))
	}
	for name := range e.Query {
		options = append(options, option.WithQuery(name, e.Query.Get(name)))
	}
	return options
}

func (s *service) usualAPI() API {
	name := s.endpoint.Profile.Name
	onlyChat := strings.Contains(name, "audio") || strings.Contains(name, "-search-")
	switch {
	case s.rules == ollama:
		return OllamaChat
	case onlyChat || strings.Contains(s.endpoint.Base.Path, "/deployments/"):
		return ChatCompletions
	case s.rules == openAI || s.rules == azure:
		return Responses
	}
	return ChatCompletions
}

// post gives the call its Response, whose body must be closed if there is no error.
func (s *service) post(ctx context.Context, call *modelapi.Call, path string, body object) error {
	text, err := modelapi.Encode(body)
	if err != nil {
		return err
	}
	err = s.client.Post(ctx, path, nil, &call.Response, option.WithRequestBody("application/json", text),
		option.WithResponseInto(&call.Response), option.WithMiddleware(call.Watch))
	if err != nil {
		return call.Failure(err, "")
	}
	return nil
}

// listener takes the events of a reply.
type listener interface {
	// add takes the next event. It returns errReported if that holds the provider's error.
	add(event gjson.Result) error
	// finished reports whether the reply has come to its end.
	finished() bool
	// spent is the usage that the events have reported.
	spent() graph.Usage
}

var errReported = errors.New("the event reports an error")

// stream posts a request, and passes on the events of its reply.
func (s *service) stream(ctx context.Context, path string, body object, to listener) error {
	ctx, call := s.endpoint.Begin(ctx)
	defer call.End()
	if err := s.post(ctx, call, path, body); err != nil {
		return err
	}
	defer call.Response.Body.Close()
	defer func() { meter.Record(ctx, to.spent()) }()
	events := ssestream.NewDecoder(call.Response)
	if path == ollamaChatPath {
		events = newLineDecoder(call)
	}
	for events.Next() {
		call.Heard()
		data := bytes.TrimSpace(events.Event().Data)
		if string(data) == "[DONE]" {
			break
		}
		if len(data) == 0 {
			continue
		}
		if !gjson.ValidBytes(data) {
			return call.Failure(errors.New("an event is not JSON"), "")
		}
		event := gjson.ParseBytes(data)
		err := errReported
		if event.Get("error").Type == gjson.Null && !event.Get("0.error").Exists() {
			err = to.add(event)
		}
		if errors.Is(err, errReported) {
			return call.Failure(err, cmp.Or(event.Get("response.error").Raw, event.Raw))
		}
		if err != nil {
			return err
		}
	}
	if !to.finished() {
		return call.Failure(events.Err(), "")
	}
	return nil
}

// lineDecoder reads a stream that has an event on each line.
type lineDecoder struct{ *bufio.Scanner }

func newLineDecoder(call *modelapi.Call) lineDecoder {
	const longestLine = 32 << 20
	lines := bufio.NewScanner(call.Response.Body)
	lines.Buffer(nil, longestLine)
	return lineDecoder{lines}
}

func (d lineDecoder) Next() bool             { return d.Scan() }
func (d lineDecoder) Event() ssestream.Event { return ssestream.Event{Data: d.Bytes()} }
func (d lineDecoder) Close() error           { return nil }

// callID shortens an id that another provider gave, to the length that OpenAI takes.
func (s *service) callID(id string) string {
	const longest = 40
	if len(id) > longest && (s.rules == openAI || s.rules == azure) {
		return "call_" + modelapi.Digest([]byte(id))
	}
	return id
}

// fileName gives a file the name that OpenAI demands.
func fileName(part modelapi.Part) string { return cmp.Or(part.Name, "document.pdf") }

package provider_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	fake "github.com/stepmesh/stepmesh/agent/internal/fakeprovider"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/agent/openai"
	"github.com/stepmesh/stepmesh/agent/provider"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

func hello() agent.Request { return agent.Request{Messages: []graph.Message{agent.User("Hello")}} }

func TestOpenAIRefusesToolsOnChatCompletions(t *testing.T) {
	t.Parallel()
	server := fake.Start(t, "openai", rounds(0))
	request := hello()
	request.Tools = []tool.Spec{LookUp.Spec}
	for _, c := range []struct {
		model string
		api   openai.API
		want  string
	}{
		{"gpt-5.6", openai.ChatCompletions, "Function tools with reasoning_effort are not supported"},
		{"gpt-5.6", "", "/v1/responses"},
		{"gpt-4o", "", "/v1/responses"},
		{"gpt-audio", "", "/v1/chat/completions"},
	} {
		model, err := openai.New(
			openai.Config{Model: c.model, API: c.api, APIKey: fake.Key, HTTPClient: server.Client()},
		)
		Must(t, err)
		if _, err := model.Generate(t.Context(), request); err != nil {
			Equal(t, c.api, openai.ChatCompletions)
			Mentions(t, err, c.want)
		} else {
			Equal(t, server.Last().Path, c.want)
		}
	}
}

func TestEachProviderOpensByItsVariables(t *testing.T) {
	for _, c := range []struct{ name, plays, prefix, variable, address, path string }{
		{"azure:d", "azure", "AZURE_OPENAI", "_ENDPOINT", "URL/", "/openai/v1/responses"},
		{
			"azure:d", "azure", "AZURE_OPENAI", "_ENDPOINT", "URL/openai/deployments/d?api-version=2024-10-21",
			"/openai/deployments/d/chat/completions",
		},
		{
			"openai:d", "vllm", "OPENAI", "_BASE_URL", "URL/openai/deployments/d/?api-version=2024-10-21",
			"/openai/deployments/d/chat/completions",
		},
		{"gemini:g", "gemini", "GEMINI", "_BASE_URL", "URL/v1beta/openai/", "/v1beta/openai/chat/completions"},
		{"openrouter:a/b", "openrouter", "OPENROUTER", "_BASE_URL", "URL/api/v1", "/api/v1/chat/completions"},
		{"vllm:q", "vllm", "VLLM", "_BASE_URL", "URL", "/v1/chat/completions"},
		{"ollama:q:8b", "ollama", "OLLAMA", "_HOST", "HOST", "/api/chat"},
	} {
		server := fake.Start(t, c.plays, rounds(0))
		address := strings.NewReplacer("URL", server.URL, "HOST", strings.TrimPrefix(server.URL, "http://"))
		t.Setenv(c.prefix+c.variable, address.Replace(c.address))
		t.Setenv(c.prefix+"_API_KEY", fake.Key)
		model, err := provider.Open(c.name)
		Must(t, err)
		_, err = model.Generate(t.Context(), hello())
		Must(t, err)
		Equal(t, server.Last().Path, c.path)
	}
}

func TestARefusedKeyIsNotQuoted(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"openai", "gemini"} {
		client := fake.Start(t, name, nil).Client()
		model, err := openai.New(
			openai.Config{Provider: name, Model: "m", APIKey: "wrongkey-98765", HTTPClient: client},
		)
		Must(t, err)
		_, err = model.Generate(t.Context(), hello())
		Mentions(t, err, strings.ToUpper(name)+"_API_KEY", "status 401: Incorrect API key provided: [hidden]")
	}
}

func TestAPromptIsNeverCutInSilence(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, rounds(0))
		server.Window = 10
		if _, err := model.Generate(t.Context(), hello()); !errors.Is(err, agent.ErrContextOverflow) {
			t.Errorf("got %v", err)
		}
	})
}

func TestOllamaIsRecognisedAtAnyBaseURL(t *testing.T) {
	t.Parallel()
	server := fake.Start(t, "ollama", rounds(0))
	server.Window = 300
	config := openai.Config{Model: "q", BaseURL: server.URL + "/v1", ContextWindow: 8192}
	config.Params = map[string]any{"temperature": 0, "max_tokens": 5}
	model, err := openai.New(config)
	Must(t, err)
	_, err = model.Generate(t.Context(), agent.Request{Messages: []graph.Message{agent.User(strings.Repeat("x", 300))}})
	Equal(t, errors.Is(err, agent.ErrContextOverflow), true)
	_, err = model.Generate(t.Context(), hello())
	Must(t, err)
	Equal(t, len(server.Heard()), 2)
	Equal(t, server.Last().Body.Get("options").Raw, `{"num_ctx":8192,"num_predict":5,"temperature":0}`)

	behind, err := url.Parse(server.URL)
	Must(t, err)
	onlyCompatible := http.NewServeMux()
	onlyCompatible.Handle("/v1/", httputil.NewSingleHostReverseProxy(behind))
	proxy := httptest.NewServer(onlyCompatible)
	defer proxy.Close()
	config.BaseURL = proxy.URL + "/v1"
	model, err = openai.New(config)
	Must(t, err)
	reply, err := model.Generate(t.Context(), hello())
	Must(t, err)
	Equal(t, reply.Text, "Done.")
}

type verdict struct {
	Refund bool `json:"refund"`
}

// reluctant calls a tool only if it is forced to, or has been asked twice.
func reluctant(h fake.Heard) fake.Say {
	reminded := strings.Contains(h.Texts[len(h.Texts)-1], "calling one of your tools")
	switch {
	case !h.Forced && !reminded:
		return text("I would say yes.")
	case slices.Contains(h.Tools, "select_tools"):
		return say(thought, fake.Block{Tool: "select_tools", Args: `{"tools":["refund"]}`})
	}
	return say(thought, fake.Block{Tool: "verdict", Args: `{"refund":true}`})
}

func TestStructuredOutputAndTheSelectorNeedNoForce(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, reluctant)
		e := Agent(t, agent.Config{
			Model: model, Tools: Tools(LookUp, Refund(&Log{})), Response: agent.ResponseOf[verdict]("verdict", ""),
			Middleware: []agent.Middleware{middleware.ToolSelector(middleware.Selection{})},
		})
		for range 2 {
			Equal(t, string(e.Ask("t", "Judge").Output.StructuredResponse), `{"refund":true}`)
			Equal(t, server.Last().Tools, []string{"refund", "verdict"})
		}
		forcing := slices.DeleteFunc(
			server.Refusals(),
			func(why string) bool { return !strings.Contains(why, "tool_choice") },
		)
		Equal(t, len(forcing) == 1, name == "anthropic:deployment" || strings.HasPrefix(name, "openrouter"))
	})
}

func TestAMissingStructuredResponseIsNoSuccess(t *testing.T) {
	forEach(t, []string{newClaude, ollama}, func(t *testing.T, name string) {
		model, _ := start(t, name, always(text("I will not.")))
		config := agent.Config{Model: model, Tools: Tools(LookUp)}
		config.Middleware = []agent.Middleware{middleware.ToolSelector(middleware.Selection{})}
		Equal(t, Agent(t, config).Ask("", "Judge").Output.Text(), "I will not.")
		config.Response = agent.ResponseOf[verdict]("verdict", "")
		Agent(t, config).AskFails("", "Judge", "did not call the tool")
	})
}

func TestAResponsesBoundsAreCheckedHere(t *testing.T) {
	t.Parallel()
	model, server := start(t, newClaude, func(h fake.Heard) fake.Say {
		return text(`{"stars":` + h.Texts[0] + `}`)
	}, settings{structured: true})
	schema := `{"type":"object","properties":{"stars":{"type":"integer","maximum":5},"maximum_":{"oneOf":[true]}}}`
	response := agent.Response{Schemas: []tool.Spec{{Name: "rating", Schema: json.RawMessage(schema)}}}
	e := Agent(t, agent.Config{Model: model, Response: response})
	Equal(t, string(e.Ask("", "5").Output.StructuredResponse), `{"stars":5}`)
	Mentions(t, server.Last().Body.Get("output_config.format.schema.properties.stars.description").Str, `"maximum":5`)
	e.AskFails("", "6", "does not fit")
}

func TestOddToolsFailNoRequest(t *testing.T) {
	odd := func(name, schema string) *tool.Tool {
		run := func(context.Context, json.RawMessage) (tool.Result, error) { return tool.Text("ran"), nil }
		return &tool.Tool{Spec: tool.Spec{Name: name, Schema: json.RawMessage(schema)}, Run: run}
	}
	tools := Tools(
		LookUp,
		odd(
			"either",
			`{"oneOf":[{"$ref":"#/$defs/a"},{"properties":{"by":{"const":"b"},"b":true},"required":["by","b"]}],
			"$defs":{"a":{"properties":{"by":{"const":"a"},"a":{"type":"array"}},"required":["by","a"]}}}`,
		),
		odd("old", `{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","properties":{
			"pair":{"type":"array","items":[{"type":"string"}]},"n":{"minimum":0,"exclusiveMinimum":true}}}`),
		odd("keys", `{"type":"object","properties":{"filter[name]":{"type":"string","pattern":"^\\p{L}+$"}}}`),
	)
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, func(h fake.Heard) fake.Say {
			if len(h.Results) > 0 {
				return text("Done.")
			}
			return say(
				fake.Block{Tool: "either", Args: `{"by":"a","a":[]}`},
				fake.Block{Tool: "either", Args: `{"by":"a"}`},
				fake.Block{Tool: "keys", Args: `{"filter[name]":"1"}`},
			)
		})
		results := Results(Agent(t, agent.Config{Model: model, Tools: tools}).Ask("", "Go"))
		Equal(t, results[0], "ran")
		Mentions(t, results[1], "invalid arguments for either")
		Mentions(t, results[2], "invalid arguments for keys")
		Equal(t, server.Last().Tools, []string{"lookup_order", "either", "old", "keys"})
		Mentions(t, server.Last().Body.Raw, "filter[name]", `"exclusiveMinimum":0`, `"required":["order_id"]`,
			`"properties":{"by":{"anyOf":[{"const":"a"},{"const":"b"}]},"a":{"type":"array","items":{}},"b":{}},`+
				`"required":["by"]`)
		Equal(t, len(server.Refusals()) == 1, name != ollama)
	})
}

func TestCachingCanBeTurnedOff(t *testing.T) {
	forEach(t, []string{newClaude, "openrouter:anthropic/claude-opus-5-5"}, func(t *testing.T, name string) {
		for _, params := range []map[string]any{nil, {"cache_control": nil}} {
			model, server := start(t, name, rounds(0), settings{params: params})
			_, err := model.Generate(t.Context(), hello())
			Must(t, err)
			Equal(t, strings.Contains(server.Last().Body.Raw, "cache_control"), params == nil)
		}
	})
}

func TestAnErrorWithTheStatus200KeepsItsMessage(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		for _, body := range []string{
			`{"error":{"message":"No credits left for KEY"}}`,
			"{\n  \"error\": \"No credits left for KEY\"\n}\n",
			`[{"error":{"message":"No credits left for KEY"}}]`,
			`{"message":"No credits left for KEY"}`,
		} {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, strings.Replace(body, "KEY", fake.Key, 1))
			}))
			t.Cleanup(server.Close)
			_, err := modelOn(name, fake.ClientFor(server.URL), settings{}).Generate(t.Context(), hello())
			Mentions(t, err, "No credits left")
			Equal(t, strings.Contains(err.Error(), fake.Key), false)
		}
	})
}

func TestAnEmptyMessageIsRefusedAndBlocksNothing(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, rounds(0))
		e := Agent(t, agent.Config{Model: model, System: "Help."})
		_ = e.Fails(client.Request{Input: json.RawMessage(`{"messages":[]}`)}, "no message to answer", `"messages"`)
		for i, blank := range []string{"", " \n"} {
			e.AskFails("t", blank, "message is empty")
			Equal(t, len(server.Heard()), i)
			Equal(t, e.Ask("t", "Hello").Output.Text(), "Done.")
		}
		Equal(t, server.Last().Texts, []string{"Help.", "Hello", "Done.", "Hello"})
		Equal(t, server.Refusals(), nil)
	})
}

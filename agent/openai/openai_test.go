package openai_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi/modeltest"
	"github.com/stepmesh/stepmesh/agent/openai"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

var provider = modeltest.Provider{
	Opening: deltas(`{"role":"assistant","content":"Let "}`),
	Open: func(url string, idle time.Duration) (agent.Model, error) {
		return openai.New(openai.Config{
			Model:       "m",
			BaseURL:     url + "/v1",
			APIKey:      modeltest.Key,
			MaxRetries:  -1,
			IdleTimeout: idle,
			Params:      map[string]any{"temperature": 0},
		})
	},
}

func deltas(each ...string) (stream string) {
	for _, delta := range each {
		stream += `data: {"choices":[{"index":0,"delta":` + delta + `,"finish_reason":null}],"usage":null}` + "\n\n"
	}
	return stream
}

func finish(reason string) string {
	return `data: {"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}` + "\n\n" +
		`data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":4,"total_tokens":13}}` +
		"\n\ndata: [DONE]\n\n"
}

var oneCall = deltas(`{"tool_calls":[{"index":0,"id":"a","function":{"name":"f"}}]}`) + finish("tool_calls")

func TestRequest(t *testing.T) {
	x := provider.Ask(t, modeltest.Conversation(), oneCall)
	if x.Request.URL.Path != "/v1/chat/completions" ||
		x.Request.Header.Get("Authorization") != "Bearer "+modeltest.Key {
		t.Errorf("got %v", x.Request)
	}
	modeltest.SameJSON(t, x.Body, `{"model":"m","temperature":0,"stream":true,
		"stream_options":{"include_usage":true},"tool_choice":"required",
		"tools":[{"type":"function","function":{"name":"look","description":"Looks.",
			"parameters":{"type":"object","properties":{}}}}],
		"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"你好"},
			{"role":"assistant","content":"","tool_calls":[
				{"id":"fn.a:0","type":"function",
					"function":{"name":"look","arguments":"{\"id\":12345678901234567890}"}},
				{"id":"b","type":"function","function":{"name":"look","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"fn.a:0",
				"content":"See:\n[image, which follows]\n`+
		`[Error: this model cannot take content of the kind \"audio\" (audio/wav, by URL).]"},
			{"role":"tool","tool_call_id":"b","content":"Bad."},
			{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]},
			{"role":"user","content":"And?"}]}`)
}

func TestAnUntidyHistoryIsMended(t *testing.T) {
	body := provider.Ask(t, modeltest.Untidy(), finish("stop")).Body
	picked := gjson.GetBytes(body, "messages.[0.role,1.tool_calls.0.function.name]")
	modeltest.SameJSON(t, []byte(picked.Raw), `["system","multi_tool_use_parallel"]`)
}

func TestNamedToolIsTheOnlyOneOffered(t *testing.T) {
	x := provider.Ask(t, agent.Request{
		Messages:   []graph.Message{agent.User("Hi.")},
		Tools:      []tool.Spec{{Name: "a"}, {Name: "b"}},
		ToolChoice: agent.ToolChoice{Name: "b"},
	}, oneCall)
	if got := gjson.GetBytes(x.Body, "[tool_choice,tools.#.function.name]").Raw; got != `["required",["b"]]` {
		t.Errorf("got %s", got)
	}
}

func TestReply(t *testing.T) {
	x := provider.Ask(
		t,
		agent.Request{Messages: []graph.Message{agent.User("Hi.")}},
		": keep-alive\n\n"+provider.Opening+deltas(
			`{"reasoning_content":"Hm."}`, `{"content":"me."}`,
			`{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}]}`,
			`{"tool_calls":[{"index":1,"id":"b","function":{"name":"g","arguments":""}}]}`,
			`{"tool_calls":[{"index":0,"function":{"arguments":": 1.50}"}}]}`,
			`{"tool_calls":[{"index":0,"id":"c","function":{"name":"h","arguments":"[]"}}]}`)+finish("stop"),
	)
	message, _ := json.Marshal(x.Reply.Message().With("provider_reply", nil))
	modeltest.SameJSON(t, message, `{"role":"assistant","content":"Let me.",
		"tool_calls":[{"id":"a","name":"f","args":{"x":1.50}},{"id":"b","name":"g","args":{}}],
		"invalid_tool_calls":[{"id":"c","name":"h","args":"[]","error":"they must be an object, not a list"}],
		"usage_metadata":{"input_tokens":9,"output_tokens":4,"total_tokens":13},
			"response_metadata":{"finish_reason":"tool_calls"}}`)
	if got := strings.Join(x.Tokens, "|"); got != "Let |me." {
		t.Errorf("the tokens were %s", got)
	}
	next := provider.Ask(t, agent.Request{
		Messages: []graph.Message{x.Reply.Message()},
	}, deltas(`{"refusal":"No."}`)+finish("stop"))
	if gjson.GetBytes(next.Body, "messages.0.reasoning_content").Str != "Hm." ||
		next.Reply.StopReason != agent.StopRefusal || next.Reply.Text != "No." {
		t.Errorf("%s gave %+v", next.Body, next.Reply)
	}
}

func TestStructuredOutputIsStrictWhereItCanBe(t *testing.T) {
	const shape = `{"type":"object","properties":{"z":%s,"a":{"type":"string"}},` +
		`"required":["z","a"],"additionalProperties":false}`
	for inner, strict := range map[string]bool{
		`{"type":"integer"}`: true, `{"type":["null","array"],"items":{"type":"string"}}`: true, `true`: false,
		`{"type":"array","items":{"type":"object","properties":{"optional":{"type":"string"}},` +
			`"additionalProperties":false}}`: false,
	} {
		schema := fmt.Sprintf(shape, inner)
		x := provider.Ask(t, agent.Request{Messages: []graph.Message{agent.User("Hi.")}, ResponseSchema: &tool.Spec{
			Name:   "Answer",
			Schema: json.RawMessage(schema),
		}}, finish("stop"))
		format := gjson.GetBytes(x.Body, "response_format.json_schema")
		if format.Get("schema").Raw != schema || format.Get("strict").Bool() != strict {
			t.Errorf("got %s", x.Body)
		}
	}
}

func TestFailures(t *testing.T) {
	provider.Failures(t, []modeltest.Failure{
		{
			Status: 429,
			Kind:   "rate limit",
			Body:   `{"error":{"message":"Too fast.","type":"tokens","code":"rate_limit_exceeded"}}`,
		},
		{
			Status: 429,
			Kind:   "permanent",
			Body:   `{"error":{"message":"No credit.","type":"insufficient_quota","code":"insufficient_quota"}}`,
		},
		{
			Status: 400,
			Kind:   "overflow",
			Body:   `{"error":{"message":"Too long.","type":"invalid_request_error","code":"context_length_exceeded"}}`,
		},
		{
			Status: 400,
			Kind:   "overflow",
			Body:   `{"error":{"code":400,"message":"Too long.","type":"exceed_context_size_error"}}`,
		},
		{
			Status: 400,
			Kind:   "overflow",
			Body:   `{"object":"error","message":"This model's maximum context length is 4096 tokens.","code":400}`,
		},
		{Status: 400, Kind: "permanent", Body: `{"error":{"message":"Bad schema.","type":"invalid_request_error"}}`},
		{
			Status: 200,
			Kind:   "broken",
			Body:   "data: {\"error\":{\"message\":\"Oops " + modeltest.Key + "\",\"type\":\"server_error\"}}\n\n",
		},
		{Status: 200, Kind: "broken", Body: "data: [DONE]\n\n"},
	}...)
}

package anthropic_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/anthropic"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi/modeltest"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

var provider = modeltest.Provider{
	Open: func(url string, idle time.Duration) (agent.Model, error) {
		return anthropic.New(anthropic.Config{
			Model:       "m",
			BaseURL:     url,
			APIKey:      modeltest.Key,
			MaxRetries:  -1,
			IdleTimeout: idle,
			Params:      map[string]any{"output_config": map[string]any{"effort": "low"}},
		})
	},
	Opening: events(
		`{"type":"message_start","message":{"role":"assistant","content":[],`+
			`"usage":{"input_tokens":5,"cache_read_input_tokens":3,`+
			`"cache_creation_input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm."}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"sig"}}`,
		`{"type":"content_block_stop","index":0}`, `{"type":"ping"}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Let "}}`),
}

func events(each ...string) (stream string) {
	for _, event := range each {
		stream += "event: " + gjson.Get(event, "type").Str + "\ndata: " + event + "\n\n"
	}
	return stream
}

func finish(reason string) string {
	return events(`{"type":"message_delta","delta":{"stop_reason":"`+reason+`"},"usage":{"output_tokens":4}}`,
		`{"type":"message_stop"}`)
}

func TestRequest(t *testing.T) {
	request := modeltest.Conversation()
	request.Messages = append(request.Messages, graph.Message{
		Role:    agent.RoleSystem,
		Content: "Be kind.",
	}, agent.Assistant(" "))
	request.ResponseSchema = &tool.Spec{Schema: json.RawMessage(`{"properties":{"a":{}}}`)}
	x := provider.Ask(t, request, provider.Opening+finish("tool_use"))
	if x.Request.URL.Path != "/v1/messages" || x.Request.Header.Get("Authorization") != "Bearer "+modeltest.Key ||
		x.Request.Header.Get("Anthropic-Version") == "" {
		t.Errorf("got %v", x.Request)
	}
	modeltest.SameJSON(t, x.Body, `{"model":"m","max_tokens":16384,"stream":true,"tool_choice":{"type":"any"},
		"output_config":{"effort":"low",
			"format":{"type":"json_schema","schema":{"type":"object","properties":{"a":{}},
				"additionalProperties":false}}},
		"system":[{"type":"text","text":"Be brief."},
			{"type":"text","text":"Be kind.","cache_control":{"type":"ephemeral"}}],
		"tools":[{"name":"look","description":"Looks.","input_schema":{"type":"object","properties":{}}}],
		"messages":[{"role":"user","content":[{"type":"text","text":"你好","cache_control":{"type":"ephemeral"}}]},
			{"role":"assistant","content":[
				{"type":"tool_use","id":"fn_2ea_3a0","name":"look","input":{"id":12345678901234567890}},
				{"type":"tool_use","id":"b","name":"look","input":{}}]},
			{"role":"user","content":[
				{"type":"tool_result","tool_use_id":"fn_2ea_3a0","is_error":false,
					"content":[{"type":"text","text":"See:"},
					{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}},
						{"type":"text",
						"text":"[Error: this model cannot take content of the kind \"audio\" (audio/wav, by URL).]"}]},
				{"type":"tool_result","tool_use_id":"b","is_error":true,"content":[{"type":"text","text":"Bad."}]},
				{"type":"text","text":"And?","cache_control":{"type":"ephemeral"}}]}]}`)
}

func TestAnUntidyHistoryIsMended(t *testing.T) {
	body := provider.Ask(t, modeltest.Untidy(), provider.Opening+finish("end_turn")).Body
	const picked = "[system.0.text,messages.0.content.0.name," +
		"messages.1.content.0.content.0.text,messages.1.content.1.[is_error,content.#.type]]"
	modeltest.SameJSON(t, []byte(gjson.GetBytes(body, picked).Raw),
		`["Be brief.","multi_tool_use_parallel","Error",[false,["text","image"]]]`)
}

func TestReply(t *testing.T) {
	x := provider.Ask(t, agent.Request{Messages: []graph.Message{agent.User("Hi.")}}, provider.Opening+events(
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"me."}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"x\""}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":": 1.50}"}}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"b","name":"g","input":{}}}`,
		`{"type":"a_later_kind_of_event"}`)+finish("tool_use"))
	message, _ := json.Marshal(x.Reply.Message().With("provider_reply", nil))
	modeltest.SameJSON(t, message, `{"role":"assistant","content":"Let me.",
		"tool_calls":[{"id":"a","name":"f","args":{"x":1.50}},{"id":"b","name":"g","args":{}}],
		"usage_metadata":{"input_tokens":9,"output_tokens":4,"total_tokens":13,
			"input_token_details":{"cache_read":3,"cache_creation":1}},
			"response_metadata":{"finish_reason":"tool_calls"}}`)
	if got := strings.Join(x.Tokens, "|"); got != "Let |me." {
		t.Errorf("the tokens were %s", got)
	}
	// A call that is cut short before its arguments must not run without them.
	next := provider.Ask(t, agent.Request{Messages: []graph.Message{x.Reply.Message()}}, provider.Opening+
		events(`{"type":"content_block_start","index":2,`+
			`"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`)+finish("max_tokens"))
	if gjson.GetBytes(next.Body, "messages.0.content.0.signature").Str != "sig" ||
		next.Reply.StopReason != agent.StopLength || len(next.Reply.InvalidToolCalls) != 1 {
		t.Errorf("%s gave %+v", next.Body, next.Reply)
	}
}

func TestFailures(t *testing.T) {
	failure := func(kind, message string) string {
		return `{"type":"error","error":{"type":"` + kind + `","message":"` + message + `"}}`
	}
	provider.Failures(t, []modeltest.Failure{
		{Status: 429, Kind: "rate limit", Body: failure("rate_limit_error", "Too fast.")},
		{Status: 529, Kind: "passing", Body: failure("overloaded_error", "Overloaded")},
		{
			Status: 400,
			Kind:   "overflow",
			Body:   failure("invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"),
		},
		{Status: 413, Kind: "overflow", Body: failure("request_too_large", "Too many bytes.")},
		{Status: 400, Kind: "permanent", Body: failure("invalid_request_error", "Bad schema.")},
		{Status: 200, Kind: "broken", Body: events(failure("overloaded_error", modeltest.Key))},
		{Status: 200, Kind: "rate limit", Body: events(failure("rate_limit_error", "Too fast."))},
		{Status: 200, Kind: "broken", Body: events(`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`)},
	}...)
}

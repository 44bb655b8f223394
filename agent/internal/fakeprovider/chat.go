package fakeprovider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// chat is Chat Completions, as each provider has it.
func (x *exchange) chat() {
	provider := x.server.provider
	for _, t := range x.Body.Get("tools").Array() {
		x.checkFunction(t.Get("function"))
	}
	// From openai/openai-openapi#541.
	x.require(provider != "openai" || len(x.Tools) == 0 || !strings.HasPrefix(x.model, "gpt-5"),
		"Function tools with reasoning_effort are not supported for %s in /v1/chat/completions.", x.model)
	// Ollama's openai/openai.go has no such field.
	x.Forced = x.Body.Get("tool_choice").Str == "required" && provider != "ollama"
	x.require(!x.Forced || !newClaude.MatchString(x.model), "tool_choice: forced tools are not supported")
	for _, message := range x.Body.Get("messages").Array() {
		x.checkChatMessage(message)
	}
	// OpenRouter's page "Message Transforms" and Ollama's server/prompt.go say that they cut prompts.
	cuts := provider == "ollama" ||
		provider == "openrouter" && x.Body.Get(`plugins.#(id=="context-compression").enabled`).Type != gjson.False
	if provider == "gemini" {
		x.require(x.fits(), "The input token count exceeds the maximum number of tokens allowed.")
	}
	x.require(x.fits() || cuts, "This model's maximum context length is exceeded.")
	if say, accepted := x.decide(); accepted {
		x.sendChunks(say)
	}
}

func (x *exchange) checkChatMessage(message gjson.Result) {
	content := message.Get("content")
	if message.Get("role").Str == "tool" {
		x.Results = append(x.Results, content.Str)
		x.require(content.Type == gjson.String, "Image URLs are only allowed for messages with role 'user'.")
	}
	for _, part := range content.Array() {
		switch kind := part.Get("type").Str; kind {
		case "", "text":
			x.Texts = append(x.Texts, cmp.Or(part.Str, part.Get("text").Str))
		case "input_audio":
			x.Attachments = append(x.Attachments, part.Get("input_audio.data").Str)
			x.require(slices.Contains([]string{"wav", "mp3"}, part.Get("input_audio.format").Str), "Invalid format.")
		default:
			x.require(kind != "file" || x.server.provider != "gemini", "Invalid content part type: file")
			x.attach(cmp.Or(part.Get("image_url.url").Str, part.Get("file.file_data").Str))
		}
	}
	switch x.server.provider {
	case "gemini":
		// From Google's page on thought signatures, as earendil-works/pi#1829 and #6733 report it.
		first := message.Get("tool_calls.0")
		signature := first.Get("extra_content.google.thought_signature").Str
		x.require(
			!first.Exists() || signature != "",
			"Function call is missing a thought_signature in functionCall parts.",
		)
		if signature != "" && signature != "skip_thought_signature_validator" {
			x.Thoughts++
			x.require(signature == sign(first.Get("function.name").Str), "Corrupted thought signature.")
		}
	case "openrouter":
		for _, detail := range message.Get("reasoning_details").Array() {
			x.Thoughts++
			x.require(detail.Get("signature").Str == sign(detail.Get("text").Str),
				"Invalid `signature` in `thinking` block")
		}
	default:
		if message.Get("reasoning").Str != "" {
			x.Thoughts++
		}
	}
}

func (x *exchange) sendChunks(say Say) {
	provider := x.server.provider
	send := func(delta object, finish any) {
		choice := object{"index": 0, "delta": delta, "finish_reason": finish}
		x.send(object{"system_fingerprint": "fp_" + provider, "choices": []object{choice}})
	}
	finish := "stop"
	calls := 0
	for _, b := range say.Blocks {
		for _, half := range halves(b.Thought) {
			delta := object{"reasoning": half}
			if x.server.provider == "deepseek" { // as its page "Reasoning Model" has it
				delta = object{"reasoning_content": half}
			}
			if provider == "openrouter" {
				delta["reasoning_details"] = []object{{"type": "reasoning.text", "index": 0, "text": half}}
			}
			if half != "" && provider != "gemini" {
				send(delta, nil)
			}
		}
		if b.Thought != "" && provider == "openrouter" {
			detail := object{"type": "reasoning.text", "index": 0, "signature": sign(b.Thought)}
			send(object{"reasoning_details": []object{detail}}, nil)
		}
		send(object{"content": b.Text}, nil)
		if b.Tool == "" {
			continue
		}
		call := object{"id": x.newID("call_"), "function": object{"name": b.Tool, "arguments": b.Args}}
		if provider != "gemini" { // which gives no index, and ends with "stop"
			call["index"] = calls
			finish = "tool_calls"
		} else if calls == 0 {
			call["extra_content"] = object{"google": object{"thought_signature": sign(b.Tool)}}
		}
		calls++
		send(object{"tool_calls": []object{call}}, nil)
	}
	send(object{}, cmp.Or(strings.Replace(say.Stop, "refusal", "content_filter", 1), finish))
	x.send(object{"choices": []object{}, "usage": usage("prompt", "completion")})
	fmt.Fprint(x.w, "data: [DONE]\n\n")
}

// ollama follows api/types.go and llm/llama_server.go in Ollama's source.
func (x *exchange) ollama() {
	for _, t := range x.Body.Get("tools").Array() {
		x.Tools = append(x.Tools, t.Get("function.name").Str)
		for _, property := range t.Get("function.parameters.properties").Map() {
			x.require(
				property.IsObject(),
				"json: cannot unmarshal bool into Go struct field .tools.function.parameters",
			)
		}
	}
	for _, message := range x.Body.Get("messages").Array() {
		x.require(message.Get("content").Type == gjson.String, "json: cannot unmarshal array into content")
		x.Texts = append(x.Texts, message.Get("content").Str)
		if message.Get("role").Str == "tool" {
			x.Results = append(x.Results, message.Get("content").Str)
		}
		if message.Get("thinking").Str != "" {
			x.Thoughts++
		}
		for _, image := range message.Get("images").Array() {
			x.Attachments = append(x.Attachments, image.Str)
		}
		for _, call := range message.Get("tool_calls").Array() {
			x.require(call.Get("function.arguments").IsObject(), "json: cannot unmarshal string into arguments")
		}
	}
	cuts := x.Body.Get("truncate").Type != gjson.False || x.Body.Get("shift").Type != gjson.False
	x.require(x.fits() || cuts, "the prompt is longer than the context length currently available to the model")
	say, accepted := x.decide()
	if !accepted {
		return
	}
	x.w.Header().Set("Content-Type", "application/x-ndjson")
	for _, b := range say.Blocks {
		message := object{"role": "assistant", "content": b.Text, "thinking": b.Thought}
		if b.Tool != "" {
			message["tool_calls"] = []object{
				{"function": object{"name": b.Tool, "arguments": gjson.Parse(b.Args).Value()}},
			}
		}
		fmt.Fprintln(x.w, encode(object{"message": message, "done": false}))
	}
	fmt.Fprintln(x.w, encode(object{
		"done":              true,
		"done_reason":       cmp.Or(say.Stop, "stop"),
		"prompt_eval_count": InputTokens,
		"eval_count":        OutputTokens,
	}))
}

// embeddings gives each text the vector of its counts of the letters a, b and c, last text first.
func (x *exchange) embeddings() {
	texts := x.Body.Get("input").Array()
	x.require(len(texts) <= 100, "at most 100 requests can be in one batch")
	var vectors [][]int
	var data []object
	for i, text := range texts {
		x.require(text.Str != "", "input cannot be an empty string")
		vector := []int{strings.Count(text.Str, "a"), strings.Count(text.Str, "b"), strings.Count(text.Str, "c")}
		vectors = append(vectors, vector)
		data = slices.Insert(data, 0, object{"index": i, "embedding": vector})
	}
	cuts := x.server.provider == "ollama" && x.Body.Get("truncate").Type != gjson.False
	x.require(x.fits() || cuts, "the input length exceeds the context length")
	if _, accepted := x.decide(); !accepted {
		return
	}
	answer := object{"data": data}
	if x.Path == "/api/embed" {
		answer = object{"embeddings": vectors}
	}
	x.w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(x.w, encode(answer))
}

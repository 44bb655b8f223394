package fakeprovider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// responses follows the types of OpenAI's Go SDK, and the errors that its users report.
func (x *exchange) responses() {
	x.require(x.Body.Get("store").Type == gjson.False, "the test's organisation stores nothing")
	for _, key := range []string{"messages", "max_tokens", "reasoning_effort", "response_format", "stream_options"} {
		x.require(!x.Body.Get(key).Exists(), "Unsupported parameter: '%s'.", key)
	}
	encrypts := strings.Contains(x.Body.Get("include").Raw, "reasoning.encrypted_content")
	if encrypts && strings.HasPrefix(x.model, "gpt-4") {
		x.param = "include"
		x.require(false, "Encrypted content is not supported with this model.")
	}
	for _, t := range x.Body.Get("tools").Array() {
		x.checkFunction(t)
		x.require(t.Get("strict").Exists(), "the test's tools have optional arguments, which strict mode would require")
	}
	x.Forced = x.Body.Get("tool_choice").Str == "required"
	items := x.Body.Get("input").Array()
	var open []string
	for i, item := range items {
		id := item.Get("id").Str
		switch item.Get("type").Str {
		case "reasoning":
			x.Thoughts++
			x.require(item.Get("encrypted_content").Exists(), "Item with id '%s' not found.", id)
			x.require(item.Get("encrypted_content").Str == sign(id, x.model),
				"The encrypted content for item %s could not be verified.", id)
			x.require(i+1 < len(items) && strings.HasSuffix(items[i+1].Get("id").Str, "."+id),
				"Item '%s' of type 'reasoning' was provided without its required following item.", id)
		case "function_call":
			open = append(open, item.Get("call_id").Str)
			x.require(len(item.Get("call_id").Str) <= 64, "Invalid 'input[%d].call_id': string too long.", i)
		case "function_call_output":
			at := slices.Index(open, item.Get("call_id").Str)
			x.require(at >= 0, "No tool call found for function call output.")
			open = slices.Delete(open, max(at, 0), at+1)
			x.Results = append(x.Results, item.Get("output").Str)
			x.checkInput("user", item.Get("output"))
		default:
			x.checkInput(item.Get("role").Str, item.Get("content"))
		}
		// An item's id ends in that of the reasoning which led to it.
		if _, reasoning, follows := strings.Cut(id, "."); follows {
			x.require(i > 0 && items[i-1].Get("id").Str == reasoning,
				"Item '%s' was provided without its required 'reasoning' item.", id)
		}
	}
	x.require(len(open) == 0, "No tool output found for function call.")
	x.require(x.fits(), "Your input exceeds the context window of this model.")
	if say, accepted := x.decide(); accepted {
		x.sendResponse(say, encrypts)
	}
}

// checkFunction has the rules of both of OpenAI's APIs.
func (x *exchange) checkFunction(function gjson.Result) {
	name := function.Get("name").Str
	x.Tools = append(x.Tools, name)
	schema := function.Get("parameters")
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
		x.require(schema.Get("type").Str == "object" && !schema.Get(keyword).Exists(),
			"Invalid schema for function '%s': schema must have type 'object' and not have '%s' at the top level.",
			name, keyword)
	}
	for _, property := range schema.Get("properties").Map() {
		x.require(property.Get("type").Str != "array" || property.Get("items").IsObject(),
			"Invalid schema for function '%s': array schema missing items.", name)
		x.require(!strings.Contains(property.Get("pattern").Str, `\p{`),
			"Invalid schema for function '%s': the pattern is not a 'regex'.", name)
	}
}

func (x *exchange) checkInput(role string, content gjson.Result) {
	if content.Type == gjson.String {
		x.Texts = append(x.Texts, content.Str)
		return
	}
	for _, part := range content.Array() {
		switch kind := role + " " + part.Get("type").Str; kind {
		case "user input_text", "system input_text", "assistant output_text":
			x.Texts = append(x.Texts, part.Get("text").Str)
		case "user input_image":
			x.attach(part.Get("image_url").Str)
		case "user input_file":
			x.attach(cmp.Or(part.Get("file_data").Str, part.Get("file_url").Str))
			x.require(!part.Get("file_data").Exists() || part.Get("filename").Exists(), "Missing parameter: filename")
		default:
			x.require(false, "Invalid value: '%s'.", kind)
		}
	}
}

// attach takes a URL, which may hold its data.
func (x *exchange) attach(address string) {
	x.require(strings.HasPrefix(address, "data:") || strings.HasPrefix(address, "https:"), "Expected a valid URL.")
	if _, data, inline := strings.Cut(address, ";base64,"); inline {
		address = data
	}
	x.Attachments = append(x.Attachments, address)
}

func (x *exchange) sendResponse(say Say, encrypts bool) {
	var output []object
	after := ""
	for _, b := range say.Blocks {
		item := object{"status": "completed"}
		switch {
		case b.Thought != "":
			id := x.newID("rs_")
			item = object{"type": "reasoning", "id": id, "summary": []object{}}
			if encrypts {
				item["encrypted_content"] = sign(id, x.model)
			}
			after = "." + id
		case b.Text != "":
			item["type"] = "message"
			item["id"] = x.newID("msg_") + after
			item["role"] = "assistant"
			item["phase"] = "commentary"
			item["content"] = []object{{"type": "output_text", "text": b.Text, "annotations": []object{}}}
			if say.Stop == "refusal" {
				item["content"] = []object{{"type": "refusal", "refusal": b.Text}}
			}
			for _, half := range halves(b.Text) {
				x.send(object{"type": "response.output_text.delta", "delta": half})
			}
			after = ""
		default:
			item["type"] = "function_call"
			item["id"] = x.newID("fc_") + after
			item["call_id"] = x.newID("call_")
			item["name"] = b.Tool
			item["arguments"] = b.Args
			after = ""
		}
		x.send(object{"type": "response.output_item.done", "item": item})
		output = append(output, item)
	}
	response := object{"status": "completed", "error": nil, "output": output, "usage": usage("input", "output")}
	if say.Stop == "length" {
		response["status"] = "incomplete"
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	x.send(object{"type": "response." + response["status"].(string), "response": response})
}

func usage(input, output string) object {
	return object{
		input + "_tokens":          InputTokens,
		input + "_tokens_details":  object{"cached_tokens": CachedTokens},
		output + "_tokens":         OutputTokens,
		output + "_tokens_details": object{"reasoning_tokens": ReasoningTokens},
		"total_tokens":             InputTokens + OutputTokens,
	}
}

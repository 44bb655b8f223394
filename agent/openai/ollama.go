package openai

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
)

// ollamaChatPath leads there from the base URL of Ollama's compatible API.
const ollamaChatPath = "../api/chat"

func (m *Model) askOllama(ctx context.Context, request agent.Request, terms modelapi.Terms) (agent.Reply, error) {
	takes := func(part modelapi.Part) bool {
		return part.Base64 != "" && (part.Kind == modelapi.Image || part.Kind == modelapi.Audio)
	}
	messages, err := m.endpoint.Read(request, terms, takes)
	if err != nil {
		return agent.Reply{}, err
	}
	body := object{
		"model": m.endpoint.Profile.Name, "messages": m.ollamaMessages(messages, terms),
		"truncate": false, "shift": false, "options": m.ollamaOptions(),
	}
	if len(request.Tools) > 0 {
		body["tools"] = chatTools(request)
	}
	if spec := request.ResponseSchema; spec != nil {
		body["format"] = modelapi.ResponseSchema(*spec)
	}
	if effort := m.endpoint.Params["reasoning_effort"]; effort == "none" {
		body["think"] = false
	} else if effort != nil {
		body["think"] = effort
	}
	modelapi.Merge(body, m.endpoint.Params)
	d := &ollamaDraft{speech: modelapi.Speech{OnToken: request.OnToken}}
	if err := m.stream(ctx, ollamaChatPath, body, d); err != nil {
		return agent.Reply{}, err
	}
	var pieces []modelapi.Piece
	if d.thinking.Len() > 0 {
		pieces = append(pieces, modelapi.Piece{Block: modelapi.JSON(object{"thinking": d.thinking.String()})})
	}
	pieces = append(pieces, modelapi.Piece{Text: d.speech.String()})
	m.layout(OllamaChat, terms).Fill(&d.reply, slices.Concat(pieces, d.calls))
	return d.reply, nil
}

// ollamaOptions has the parameters that Ollama's own API takes in an object of their own.
func (m *Model) ollamaOptions() object {
	options := object{}
	if window := m.endpoint.Profile.ContextWindow; window > 0 {
		options["num_ctx"] = window
	}
	for _, name := range []string{"temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty"} {
		if value := m.endpoint.Params[name]; value != nil {
			options[name] = value
		}
	}
	if stop, single := options["stop"].(string); single {
		options["stop"] = []string{stop}
	}
	if limit := m.endpoint.Params["max_tokens"]; limit != nil {
		options["num_predict"] = limit
	}
	return options
}

func (m *Model) ollamaMessages(messages []modelapi.Message, terms modelapi.Terms) (encoded []object) {
	messages = withAttachmentsAfterResults(messages)
	layouts := m.endpoint.Layouts(string(OllamaChat), messages, terms)
	for i, message := range messages {
		next := object{"role": message.Role, "content": modelapi.PlainText(message.Parts)}
		var attachments []string
		for _, part := range message.Parts {
			if part.Kind != modelapi.Text {
				attachments = append(attachments, part.Base64)
			}
		}
		if len(attachments) > 0 {
			next["images"] = attachments
		}
		if message.Role == agent.RoleTool {
			next["tool_name"] = message.Name
			next["tool_call_id"] = message.ToolCallID
		}
		var calls []object
		pieces, _ := layouts[i].Pieces(message)
		for _, piece := range pieces {
			if call := piece.Call; call != nil {
				calls = append(
					calls,
					object{"id": call.ID, "function": object{"name": call.Name, "arguments": call.Args}},
				)
			}
			modelapi.Extend(next, piece.Block)
		}
		if len(calls) > 0 {
			next["tool_calls"] = calls
		}
		encoded = append(encoded, next)
	}
	return encoded
}

// ollamaDraft is a reply that is still arriving.
type ollamaDraft struct {
	speech   modelapi.Speech
	thinking strings.Builder
	calls    []modelapi.Piece
	reply    agent.Reply
}

func (d *ollamaDraft) spent() graph.Usage { return d.reply.Usage }

func (d *ollamaDraft) finished() bool { return d.reply.StopReason != "" }

func (d *ollamaDraft) add(line gjson.Result) error {
	message := line.Get("message")
	d.thinking.WriteString(message.Get("thinking").Str)
	for _, call := range message.Get("tool_calls").Array() {
		d.calls = append(d.calls, modelapi.Piece{Call: &graph.ToolCall{
			ID:   call.Get("id").Str,
			Name: call.Get("function.name").Str,
			Args: []byte(call.Get("function.arguments").String()),
		}})
	}
	if line.Get("done").Bool() {
		d.reply.Usage = usageOf(line, "prompt_eval_count", "eval_count")
		d.reply.StopReason = agent.StopEnd
		if line.Get("done_reason").Str == "length" {
			d.reply.StopReason = agent.StopLength
		}
	}
	return d.speech.Say(message.Get("content").Str)
}

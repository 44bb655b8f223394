package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// errOllama ends a reply at its first event, since Ollama may have cut the prompt to make it.
var errOllama = errors.New("the server is Ollama")

// chatDraft is a reply of Chat Completions that is still arriving.
type chatDraft struct {
	speech      modelapi.Speech
	avoidOllama bool
	// Servers differ in which of these carries a model's reasoning.
	reasoningContent, reasoning strings.Builder
	details                     []*detail
	extraContent                json.RawMessage

	calls   []*draftCall
	byIndex map[int64]*draftCall
	usage   graph.Usage
	finish  string
	refused bool
}

type draftCall struct {
	id, name string
	args     strings.Builder
	// extras are a provider's own fields, such as Gemini's signature.
	extras jsontext.Fields
}

// detail is an item of OpenRouter's `reasoning_details`. What it has under key comes in pieces.
type detail struct {
	fields jsontext.Fields
	key    string
	text   strings.Builder
}

// The reasons for which compatible servers end a reply early.
var (
	failedFinish  = regexp.MustCompile(`(?i)error|abort|malformed|insufficient`)
	refusedFinish = regexp.MustCompile(`(?i)content_filter|safety|recitation|prohibited|refusal`)
	cutFinish     = regexp.MustCompile(`(?i)length|max_tokens`)
)

func (d *chatDraft) spent() graph.Usage { return d.usage }

func (d *chatDraft) finished() bool { return d.finish != "" }

func (d *chatDraft) add(chunk gjson.Result) error {
	if d.avoidOllama && chunk.Get("system_fingerprint").Str == "fp_ollama" {
		return errOllama
	}
	if used := chunk.Get("usage"); used.IsObject() {
		d.usage = usageOf(used, "prompt_tokens", "completion_tokens")
	}
	choice := chunk.Get("choices.0")
	if choice.Get("index").Int() != 0 {
		return nil
	}
	d.finish = cmp.Or(choice.Get("finish_reason").Str, d.finish)
	if failedFinish.MatchString(d.finish) {
		return fmt.Errorf("%w: the server ended it with the reason %.100q", agent.ErrBrokenStream, d.finish)
	}
	delta := choice.Get("delta").Map()
	d.refused = d.refused || delta["refusal"].Str != ""
	d.reasoningContent.WriteString(delta["reasoning_content"].Str)
	d.reasoning.WriteString(delta["reasoning"].Str)
	if extra := delta["extra_content"]; extra.IsObject() {
		d.extraContent = json.RawMessage(extra.Raw)
	}
	for _, piece := range delta["reasoning_details"].Array() {
		d.addDetail(modelapi.Fields(piece))
	}
	for _, piece := range delta["tool_calls"].Array() {
		d.addCall(piece)
	}
	return d.speech.Say(delta["content"].Str + delta["refusal"].Str)
}

func (d *chatDraft) addCall(piece gjson.Result) {
	index := piece.Get("index")
	id := piece.Get("id").Str
	name := piece.Get("function.name").Str
	call := d.byIndex[index.Int()]
	// Some servers give every call the index 0, and tell them apart by id. Gemini may give neither.
	if call == nil || id != "" && call.id != "" && id != call.id || !index.Exists() && id == "" && name != "" {
		call = new(draftCall)
		d.calls = append(d.calls, call)
		if d.byIndex == nil {
			d.byIndex = map[int64]*draftCall{}
		}
		d.byIndex[index.Int()] = call
	}
	call.id = cmp.Or(call.id, id)
	call.name = cmp.Or(call.name, name)
	call.args.WriteString(piece.Get("function.arguments").String())
	call.extras = call.extras.WithAll(modelapi.Rest(modelapi.Fields(piece), "index", "id", "type", "function"))
}

func (d *chatDraft) addDetail(piece jsontext.Fields) {
	key := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[piece.Text("type")]
	var open *detail
	if len(d.details) > 0 {
		open = d.details[len(d.details)-1]
	}
	continues := open != nil && key != "" && open.key == key && open.fields.Text("signature") == "" &&
		string(open.fields.Get("index")) == string(piece.Get("index"))
	if !continues {
		open = &detail{key: key}
		d.details = append(d.details, open)
	}
	open.fields = open.fields.WithAll(modelapi.Rest(piece))
	open.text.WriteString(piece.Text(key))
}

func (d *chatDraft) reply(layout modelapi.Layout) agent.Reply {
	reply := agent.Reply{Usage: d.usage, StopReason: agent.StopEnd}
	switch {
	case d.refused || refusedFinish.MatchString(d.finish):
		reply.StopReason = agent.StopRefusal
	case cutFinish.MatchString(d.finish):
		reply.StopReason = agent.StopLength
	}
	var pieces []modelapi.Piece
	if extras := d.extras(); len(extras) > 0 {
		pieces = append(pieces, modelapi.Piece{Block: modelapi.JSON(extras)})
	}
	pieces = append(pieces, modelapi.Piece{Text: d.speech.String()})
	for _, call := range d.calls {
		pieces = append(pieces, modelapi.Piece{
			Block: modelapi.Rest(call.extras),
			Call:  &graph.ToolCall{ID: call.id, Name: call.name, Args: []byte(call.args.String())},
		})
	}
	layout.Fill(&reply, pieces)
	return reply
}

func (d *chatDraft) extras() object {
	extras := object{}
	var details []json.RawMessage
	for _, item := range d.details {
		if item.key != "" {
			item.fields = item.fields.With(item.key, jsontext.Quote(item.text.String()))
		}
		details = append(details, item.fields.Bytes())
	}
	if len(details) > 0 {
		extras["reasoning_details"] = details
	} else if d.reasoning.Len() > 0 { // beside details, it only repeats them
		extras["reasoning"] = d.reasoning.String()
	}
	if d.reasoningContent.Len() > 0 {
		extras["reasoning_content"] = d.reasoningContent.String()
	}
	if d.extraContent != nil {
		extras["extra_content"] = d.extraContent
	}
	return extras
}

// usageOf reads the counts of either of OpenAI's APIs, given their names for input and output.
func usageOf(used gjson.Result, input, output string) graph.Usage {
	count := func(path string) int { return int(used.Get(path).Int()) }
	usage := graph.Usage{
		InputTokens:  count(input),
		OutputTokens: count(output),
		InputDetails: graph.InputDetails{
			CacheRead:     count(input + "_details.cached_tokens"),
			CacheCreation: count(input + "_details.cache_write_tokens"),
		},
		OutputDetails: graph.OutputDetails{Reasoning: count(output + "_details.reasoning_tokens")},
	}
	// Gemini counts its reasoning only in the total.
	if uncounted := count("total_tokens") - usage.InputTokens - usage.OutputTokens; uncounted > 0 {
		usage.OutputTokens += uncounted
		usage.OutputDetails.Reasoning = max(usage.OutputDetails.Reasoning, uncounted)
	}
	usage.TotalTokens = usage.InputTokens + usage.OutputTokens
	return usage
}

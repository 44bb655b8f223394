package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

var stopReasons = map[string]agent.StopReason{
	"end_turn":      agent.StopEnd,
	"stop_sequence": agent.StopEnd,
	"tool_use":      agent.StopToolCalls,
	"max_tokens":    agent.StopLength,
	"refusal":       agent.StopRefusal,
	"pause_turn":    agent.StopPaused,
}

// draft is a reply that is still arriving. Unlike the SDK's accumulator, it keeps arguments that
// were cut short and fields that it does not know, and its cost is linear.
type draft struct {
	speech  modelapi.Speech
	blocks  []*block
	byIndex map[int64]*block
	stop    string
	// explanation says why the model refused.
	explanation string
	// The counts of tokens. Each report is a total so far.
	fresh, cacheWritten, cacheRead, output, thinking int
}

type block struct {
	start jsontext.Fields
	// streamed is text, thinking, or the arguments of a call.
	streamed  strings.Builder
	signature string
	citations []json.RawMessage
}

func (d *draft) add(event gjson.Result) error {
	delta := event.Get("delta")
	switch event.Get("type").Str {
	case "message_start":
		d.count(event.Get("message.usage"))
	case "message_delta":
		d.count(event.Get("usage"))
		d.stop = cmp.Or(delta.Get("stop_reason").Str, d.stop)
		d.explanation = cmp.Or(delta.Get("stop_details.explanation").Str, d.explanation)
	case "content_block_start":
		b := &block{start: modelapi.Fields(event.Get("content_block"))}
		b.streamed.WriteString(b.start.Text("text") + b.start.Text("thinking"))
		b.signature = b.start.Text("signature")
		d.blocks = append(d.blocks, b)
		d.byIndex[event.Get("index").Int()] = b
		return d.speech.Say(b.start.Text("text"))
	case "content_block_delta":
		b := d.byIndex[event.Get("index").Int()]
		if b == nil {
			return nil
		}
		text := delta.Get("text").Str
		b.streamed.WriteString(text + delta.Get("partial_json").Str + delta.Get("thinking").Str)
		b.signature += delta.Get("signature").Str
		if citation := delta.Get("citation"); citation.IsObject() {
			b.citations = append(b.citations, json.RawMessage(citation.Raw))
		}
		return d.speech.Say(text)
	}
	return nil
}

func (d *draft) count(used gjson.Result) {
	for path, count := range map[string]*int{
		"input_tokens":                          &d.fresh,
		"cache_creation_input_tokens":           &d.cacheWritten,
		"cache_read_input_tokens":               &d.cacheRead,
		"output_tokens":                         &d.output,
		"output_tokens_details.thinking_tokens": &d.thinking,
	} {
		*count = cmp.Or(int(used.Get(path).Int()), *count)
	}
}

func (d *draft) usage() graph.Usage {
	input := d.fresh + d.cacheWritten + d.cacheRead
	return graph.Usage{
		InputTokens:   input,
		OutputTokens:  d.output,
		TotalTokens:   input + d.output,
		InputDetails:  graph.InputDetails{CacheRead: d.cacheRead, CacheCreation: d.cacheWritten},
		OutputDetails: graph.OutputDetails{Reasoning: d.thinking},
	}
}

func (d *draft) pieces() (pieces []modelapi.Piece) {
	for _, b := range d.blocks {
		fields := b.start
		streamed := b.streamed.String()
		switch fields.Text("type") {
		case "text":
			if len(b.citations) > 0 {
				fields = fields.With("citations", modelapi.JSON(b.citations))
			}
			if streamed != "" {
				pieces = append(pieces, modelapi.Piece{Block: modelapi.Rest(fields, "type", "text"), Text: streamed})
			}
		case "tool_use":
			args := streamed
			if args == "" && d.stop == "tool_use" { // some proxies send the whole block at its start
				args = string(fields.Get("input"))
			}
			pieces = append(pieces, modelapi.Piece{
				Block: modelapi.Rest(fields, "type", "id", "name", "input"),
				Call:  &graph.ToolCall{ID: fields.Text("id"), Name: fields.Text("name"), Args: []byte(args)},
			})
		case "thinking":
			// Without its signature, as when it is cut short, the API would refuse it.
			if b.signature != "" {
				fields = fields.With(
					"thinking",
					jsontext.Quote(streamed),
				).With(
					"signature",
					jsontext.Quote(b.signature),
				)
				pieces = append(pieces, modelapi.Piece{Block: fields.Bytes()})
			}
		default:
			if input, err := jsontext.Clean([]byte(streamed)); err == nil { // of a tool that the API runs itself
				fields = fields.With("input", input)
			}
			pieces = append(pieces, modelapi.Piece{Block: fields.Bytes()})
		}
	}
	if d.explanation != "" {
		pieces = append(pieces, modelapi.Piece{Text: d.explanation})
	}
	return pieces
}

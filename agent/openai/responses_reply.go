package openai

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
)

// responseDraft is a reply of the Responses API that is still arriving.
type responseDraft struct {
	speech modelapi.Speech
	// items are those that have come whole, for a server whose last event does not repeat them.
	items []gjson.Result
	usage graph.Usage
	stop  agent.StopReason
}

func (d *responseDraft) spent() graph.Usage { return d.usage }

func (d *responseDraft) finished() bool { return d.stop != "" }

func (d *responseDraft) add(event gjson.Result) error {
	response := event.Get("response")
	if used := response.Get("usage"); used.IsObject() {
		d.usage = usageOf(used, "input_tokens", "output_tokens")
	}
	switch event.Get("type").Str {
	case "error", "response.failed":
		return errReported
	case "response.output_text.delta", "response.refusal.delta":
		return d.speech.Say(event.Get("delta").Str)
	case "response.output_item.done":
		d.items = append(d.items, event.Get("item"))
	case "response.completed", "response.incomplete":
		if all := response.Get("output").Array(); len(all) > 0 {
			d.items = all
		}
		d.stop = agent.StopEnd
		if response.Get("incomplete_details.reason").Str == "content_filter" {
			d.stop = agent.StopRefusal
		} else if response.Get("status").Str == "incomplete" {
			d.stop = agent.StopLength
		}
	}
	return nil
}

func (d *responseDraft) reply(layout modelapi.Layout) agent.Reply {
	reply := agent.Reply{Usage: d.usage, StopReason: d.stop}
	var pieces []modelapi.Piece
	// said is how many of the pieces can go back: the API refuses reasoning that nothing follows.
	said := 0
	for _, item := range d.items {
		fields := modelapi.Fields(item)
		switch fields.Text("type") {
		case "reasoning":
			pieces = append(pieces, modelapi.Piece{Block: modelapi.Rest(fields, "status")})
			continue
		case "message":
			var text strings.Builder
			for _, part := range item.Get("content").Array() {
				text.WriteString(part.Get("text").Str + part.Get("refusal").Str)
				if part.Get("type").Str == "refusal" {
					reply.StopReason = agent.StopRefusal
				}
			}
			if text.Len() == 0 {
				continue
			}
			rest := modelapi.Rest(fields, "type", "role", "content")
			pieces = append(pieces, modelapi.Piece{Block: rest, Text: text.String()})
		case "function_call":
			args := []byte(fields.Text("arguments"))
			pieces = append(pieces, modelapi.Piece{
				Block: modelapi.Rest(fields, "type", "call_id", "name", "arguments"),
				Call:  &graph.ToolCall{ID: fields.Text("call_id"), Name: fields.Text("name"), Args: args},
			})
		default:
			pieces = append(pieces, modelapi.Piece{Block: modelapi.Rest(fields)})
		}
		said = len(pieces)
	}
	layout.Fill(&reply, pieces[:said])
	return reply
}

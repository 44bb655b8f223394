package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// reasoningKey keeps a message's `reasoning_content`, which goes back only to the model that wrote it.
const reasoningKey = "openai_reasoning"

// draft is a reply that is still arriving.
type draft struct {
	speech    modelapi.Speech
	reasoning strings.Builder
	calls     []*draftCall
	byIndex   map[int64]*draftCall
	usage     graph.Usage
	finish    string
	refused   bool
}

type draftCall struct {
	id, name string
	args     strings.Builder
}

func (d *draft) add(chunk sdk.ChatCompletionChunk) error {
	if chunk.JSON.Usage.Valid() {
		used := chunk.Usage
		d.usage = graph.Usage{
			InputTokens:  int(used.PromptTokens),
			OutputTokens: int(used.CompletionTokens),
			TotalTokens:  int(used.TotalTokens),
		}
	}
	if len(chunk.Choices) == 0 || chunk.Choices[0].Index != 0 {
		return nil
	}
	delta := chunk.Choices[0].Delta
	d.finish = cmp.Or(chunk.Choices[0].FinishReason, d.finish)
	d.refused = d.refused || delta.Refusal != ""
	d.reasoning.WriteString(gjson.Get(delta.RawJSON(), "reasoning_content").Str)
	for _, piece := range delta.ToolCalls {
		call := d.byIndex[piece.Index]
		// Some servers give every call the index 0, and tell them apart by id.
		if call == nil || piece.ID != "" && call.id != "" && piece.ID != call.id {
			call = new(draftCall)
			d.calls = append(d.calls, call)
			if d.byIndex == nil {
				d.byIndex = map[int64]*draftCall{}
			}
			d.byIndex[piece.Index] = call
		}
		call.id = cmp.Or(call.id, piece.ID)
		call.name = cmp.Or(call.name, piece.Function.Name)
		call.args.WriteString(piece.Function.Arguments)
	}
	return d.speech.Say(delta.Content + delta.Refusal)
}

func (d *draft) reply(model string) agent.Reply {
	reply := agent.Reply{Text: d.speech.String(), Usage: d.usage, StopReason: agent.StopReason(d.finish)}
	switch {
	case d.refused || d.finish == "content_filter":
		reply.StopReason = agent.StopRefusal
	case len(d.calls) > 0 && reply.StopReason == agent.StopEnd: // as after a forced call
		reply.StopReason = agent.StopToolCalls
	}
	for _, call := range d.calls {
		modelapi.AddCall(&reply, call.id, call.name, call.args.String())
	}
	if d.reasoning.Len() > 0 {
		reply.Extra = map[string]json.RawMessage{reasoningKey: jsontext.Object(
			jsontext.Member{Key: "model", Value: jsontext.Quote(model)},
			jsontext.Member{Key: "text", Value: jsontext.Quote(d.reasoning.String())},
		)}
	}
	return reply
}

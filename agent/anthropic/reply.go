package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// thinkingKey keeps a message's thinking blocks, which the API needs back with its tools' results.
const thinkingKey = "anthropic_thinking"

var stopReasons = map[sdk.StopReason]agent.StopReason{
	sdk.StopReasonEndTurn:                    agent.StopEnd,
	sdk.StopReasonStopSequence:               agent.StopEnd,
	sdk.StopReasonToolUse:                    agent.StopToolCalls,
	sdk.StopReasonMaxTokens:                  agent.StopLength,
	sdk.StopReasonModelContextWindowExceeded: agent.StopLength,
	sdk.StopReasonRefusal:                    agent.StopRefusal,
}

// draft is a reply that is still arriving. Unlike the SDK's accumulator, it keeps arguments that
// were cut short, and its cost is linear.
type draft struct {
	speech  modelapi.Speech
	blocks  []*block
	byIndex map[int64]*block
	stop    sdk.StopReason
	// The counts of tokens. Each report is a total so far.
	fresh, cacheWritten, cacheRead, output int64
}

type block struct {
	sdk.ContentBlockStartEventContentBlockUnion
	// streamed is a call's arguments, or thinking.
	streamed strings.Builder
}

func (d *draft) add(event sdk.MessageStreamEventUnion) error {
	switch event.Type {
	case "message_start":
		used := event.Message.Usage
		d.count(used.InputTokens, used.CacheCreationInputTokens, used.CacheReadInputTokens, used.OutputTokens)
	case "message_delta":
		used := event.Usage
		d.count(used.InputTokens, used.CacheCreationInputTokens, used.CacheReadInputTokens, used.OutputTokens)
		d.stop = cmp.Or(event.Delta.StopReason, d.stop)
	case "content_block_start":
		b := &block{ContentBlockStartEventContentBlockUnion: event.ContentBlock}
		d.blocks = append(d.blocks, b)
		d.byIndex[event.Index] = b
		return d.speech.Say(b.Text)
	case "content_block_delta":
		if b := d.byIndex[event.Index]; b != nil {
			b.streamed.WriteString(event.Delta.PartialJSON + event.Delta.Thinking)
			b.Signature += event.Delta.Signature
		}
		return d.speech.Say(event.Delta.Text)
	}
	return nil
}

func (d *draft) count(fresh, cacheWritten, cacheRead, output int64) {
	d.fresh = cmp.Or(fresh, d.fresh)
	d.cacheWritten = cmp.Or(cacheWritten, d.cacheWritten)
	d.cacheRead = cmp.Or(cacheRead, d.cacheRead)
	d.output = cmp.Or(output, d.output)
}

func (d *draft) reply() agent.Reply {
	input := int(d.fresh + d.cacheWritten + d.cacheRead)
	output := int(d.output)
	reply := agent.Reply{
		Text: d.speech.String(), StopReason: cmp.Or(stopReasons[d.stop], agent.StopReason(d.stop)),
		Usage: graph.Usage{InputTokens: input, OutputTokens: output, TotalTokens: input + output},
	}
	var thoughts []map[string]string
	for _, b := range d.blocks {
		switch b.Type {
		case "tool_use":
			modelapi.AddCall(&reply, b.ID, b.Name, b.streamed.String())
		case "thinking":
			// Without its signature, as when it is cut short, the API would refuse it.
			if b.Signature != "" {
				thoughts = append(thoughts, map[string]string{
					"type":      b.Type,
					"thinking":  b.Thinking + b.streamed.String(),
					"signature": b.Signature,
				})
			}
		case "redacted_thinking":
			thoughts = append(thoughts, map[string]string{"type": b.Type, "data": b.Data})
		}
	}
	if len(thoughts) > 0 {
		text, _ := jsontext.Marshal(thoughts) // strings always encode
		reply.Extra = map[string]json.RawMessage{thinkingKey: text}
	}
	return reply
}

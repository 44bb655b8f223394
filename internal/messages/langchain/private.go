package langchain

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

var (
	// privateFields are where Go agents, and LangChain's models, keep what only their provider is to read again.
	privateFields = []string{"provider_reply", "anthropic_thinking", "openai_reasoning", "additional_kwargs"}
	// privateBlocks and privateInBlocks are the same for LangChain's lists of content.
	privateBlocks   = []string{"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
	privateInBlocks = []string{"extras", "signature", "thought_signature", "thoughtSignature"}
)

// WithoutPrivate takes reasoning and signatures out of each model's message in a value, however deep it lies.
// It is for what goes to a caller that will never send the message back.
func WithoutPrivate(value []byte) []byte {
	if jsontext.IsList(value) {
		return jsontext.MapItems(value, WithoutPrivate)
	}
	if !jsontext.IsObject(value) {
		return value
	}
	members := jsontext.Fields(jsontext.Members(value))
	kind := members.Text("type")
	if kind == "ai" || kind == "AIMessageChunk" || types[members.Text("role")] == "ai" {
		members = members.Without(privateFields...)
		if content := members.Get("content"); jsontext.IsList(content) {
			members = members.With("content", publicBlocks(content))
		}
	}
	return members.Map(WithoutPrivate).Bytes()
}

func publicBlocks(content []byte) []byte {
	var kept [][]byte
	for block := range jsontext.EachItem(content) {
		if jsontext.IsObject(block) {
			members := jsontext.Fields(jsontext.Members(block))
			if slices.Contains(privateBlocks, members.Text("type")) {
				continue
			}
			block = members.Without(privateInBlocks...).Bytes()
		}
		kept = append(kept, block)
	}
	return jsontext.List(kept)
}

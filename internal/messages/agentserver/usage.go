package agentserver

import pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"

// ModelUsage is in runs and threads that have called a model. LangGraph's server has no such field.
type ModelUsage struct {
	Model               string `json:"model"`
	Calls               uint64 `json:"calls"`
	InputTokens         uint64 `json:"input_tokens"`
	OutputTokens        uint64 `json:"output_tokens"`
	CacheReadTokens     uint64 `json:"cache_read_tokens"`
	CacheCreationTokens uint64 `json:"cache_creation_tokens"`
	ReasoningTokens     uint64 `json:"reasoning_tokens"`
}

// UsageOf shows what was used.
func UsageOf(all []*pb.ModelUsage) (shown []ModelUsage) {
	for _, u := range all {
		shown = append(shown, ModelUsage{
			Model:               u.GetModel(),
			Calls:               u.GetCalls(),
			InputTokens:         u.GetInputTokens(),
			OutputTokens:        u.GetOutputTokens(),
			CacheReadTokens:     u.GetCacheReadTokens(),
			CacheCreationTokens: u.GetCacheCreationTokens(),
			ReasoningTokens:     u.GetReasoningTokens(),
		})
	}
	return shown
}

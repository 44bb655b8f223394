package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var (
	modelCalls  = counter("model_calls_total", "Calls of models whose usage is known.", "mesh_namespace", "model")
	usageTokens = counter("model_usage_tokens_total",
		"Tokens by model. The kinds cache_read and cache_creation are part of input, and reasoning is part of output.",
		"mesh_namespace", "model", "kind")
)

// maxModels is as maxPools.
const maxModels = 500

type modelLabels struct{ namespace, model string }

type modelSeries struct {
	calls  prometheus.Counter
	tokens *prometheus.CounterVec
}

var models = map[modelLabels]*modelSeries{}

// CountUsage adds to a model's series.
func CountUsage(namespace string, usage *pb.ModelUsage) {
	key := modelLabels{namespace, usage.GetModel()}
	series := bounded(models, key, modelLabels{Other, Other}, maxModels, func(l modelLabels) *modelSeries {
		labels := prometheus.Labels{"mesh_namespace": l.namespace, "model": l.model}
		return &modelSeries{calls: modelCalls.With(labels), tokens: usageTokens.MustCurryWith(labels)}
	})
	series.calls.Add(float64(usage.GetCalls()))
	for kind, count := range map[string]uint64{
		"input":          usage.GetInputTokens(),
		"output":         usage.GetOutputTokens(),
		"cache_read":     usage.GetCacheReadTokens(),
		"cache_creation": usage.GetCacheCreationTokens(),
		"reasoning":      usage.GetReasoningTokens(),
	} {
		series.tokens.WithLabelValues(kind).Add(float64(count))
	}
}

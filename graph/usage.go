package graph

import (
	"context"
	"math/rand/v2"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ReportUsage adds one call of a model to the usage of the run and its thread, even if the task then fails. It does
// not wait, and does nothing outside a task. Agents report their own calls.
func ReportUsage(ctx context.Context, model string, usage Usage) {
	x, err := current(ctx)
	if err != nil {
		return
	}
	count := func(tokens int) uint64 { return uint64(max(tokens, 0)) }
	report := &pb.UsageReport{Id: rand.Uint64(), Usage: &pb.ModelUsage{
		Model:               fault.Text(model),
		InputTokens:         count(usage.InputTokens),
		OutputTokens:        count(usage.OutputTokens),
		CacheReadTokens:     count(usage.InputDetails.CacheRead),
		CacheCreationTokens: count(usage.InputDetails.CacheCreation),
		ReasoningTokens:     count(usage.OutputDetails.Reasoning),
	}}
	x.task.Host.Ask(&pb.Request{Kind: &pb.Request_ReportUsage{ReportUsage: report}}, func(*pb.Reply) {})
}

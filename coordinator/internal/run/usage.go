package run

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// Past maxModels, a run or a thread counts further ones under otherModels.
	maxModels    = 32
	otherModels  = "_other"
	maxModelName = 200
	// maxCallTokens is far above any model's, and keeps sums from overflowing.
	maxCallTokens = 1 << 32
	// keptReports is how many of a task's latest reports are known if they come again.
	keptReports = 256
)

// tokenBudget is what a run has in memory about its token budget.
type tokenBudget struct {
	// spared lists the tasks that were running when another spent it. Each may finish the call that it had begun.
	spared []string
	// overdrawn says that a task has gone on calling models, so the run must fail without waiting for it.
	overdrawn bool
}

// takeUsage counts a model call that a task has reported.
func (r *Run) takeUsage(w work, report *pb.UsageReport) {
	t := w.base()
	if slices.Contains(t.record.GetUsageReports(), report.GetId()) {
		return
	}
	reports := append(t.record.GetUsageReports(), report.GetId())
	t.record.UsageReports = reports[max(len(reports)-keptReports, 0):]
	r.touch(w)

	wasSpent := r.budgetIsSpent()
	r.countCall(t, report.GetUsage())
	if wasSpent && !slices.Contains(r.tokenBudget.spared, t.id) {
		r.tokenBudget.overdrawn = true
	}
	if !wasSpent && r.budgetIsSpent() {
		r.tokenBudget.spared = r.dispatcher.Started()
	}
	r.tokenBudget.spared = slices.DeleteFunc(r.tokenBudget.spared, func(id string) bool { return id == t.id })
}

// countWritten counts the usage in the new messages of a node that could not have reported it otherwise. LangGraph's
// adapter reports every call, and a node that has called others may only be passing their messages on.
func (r *Run) countWritten(t *nodeTask, writes []reduce.Write) {
	g := t.step.Graph
	if g.Spec.GetTaggedValues() || len(t.record.GetUsageReports()) > 0 || t.calls.any {
		return
	}
	for _, w := range writes {
		if !g.HoldsMessages(w.Channel) || !bytes.Contains(w.Value.Bytes(), []byte(`"usage_metadata"`)) {
			continue
		}
		for _, message := range reduce.NewMessages(t.step.State.Values[w.Channel], w) {
			if used := gjson.GetBytes(message, "usage_metadata"); used.IsObject() {
				r.countCall(&t.task, usageOf(used, gjson.GetBytes(message, "response_metadata")))
			}
		}
	}
}

// usageOf reads what LangChain keeps in a message.
func usageOf(used, about gjson.Result) *pb.ModelUsage {
	count := func(path string) uint64 { return uint64(max(used.Get(path).Int(), 0)) }
	model := cmp.Or(about.Get("model_name").Str, about.Get("model").Str)
	if provider := about.Get("model_provider").Str; provider != "" && model != "" {
		model = provider + ":" + model
	}
	return &pb.ModelUsage{
		Model:               model,
		InputTokens:         count("input_tokens"),
		OutputTokens:        count("output_tokens"),
		CacheReadTokens:     count("input_token_details.cache_read"),
		CacheCreationTokens: count("input_token_details.cache_creation"),
		ReasoningTokens:     count("output_token_details.reasoning"),
	}
}

func (r *Run) countCall(t *task, told *pb.ModelUsage) {
	name := told.GetModel()
	call := &pb.ModelUsage{
		Model:               fault.Text(name[:min(len(name), maxModelName)]),
		Calls:               1,
		InputTokens:         min(told.GetInputTokens(), maxCallTokens),
		OutputTokens:        min(told.GetOutputTokens(), maxCallTokens),
		CacheReadTokens:     min(told.GetCacheReadTokens(), maxCallTokens),
		CacheCreationTokens: min(told.GetCacheCreationTokens(), maxCallTokens),
		ReasoningTokens:     min(told.GetReasoningTokens(), maxCallTokens),
	}
	t.record.Usage = addUsage(t.record.GetUsage(), call)
	r.record.Info.Usage = addUsage(r.record.GetInfo().GetUsage(), call)
	r.changed = true
	r.env.Observer.UsedTokens(call)
}

// addUsage returns new totals, in the order of their models' names.
func addUsage(totals []*pb.ModelUsage, more ...*pb.ModelUsage) []*pb.ModelUsage {
	totals = slices.Clone(totals)
	byName := func(u *pb.ModelUsage, name string) int { return strings.Compare(u.GetModel(), name) }
	for _, added := range more {
		name := added.GetModel()
		at, found := slices.BinarySearchFunc(totals, name, byName)
		if !found && len(totals) >= maxModels {
			name = otherModels
			at, found = slices.BinarySearchFunc(totals, name, byName)
		}
		if !found {
			totals = slices.Insert(totals, at, &pb.ModelUsage{Model: name})
		}
		sum := proto.CloneOf(totals[at])
		sum.Calls += added.GetCalls()
		sum.InputTokens += added.GetInputTokens()
		sum.OutputTokens += added.GetOutputTokens()
		sum.CacheReadTokens += added.GetCacheReadTokens()
		sum.CacheCreationTokens += added.GetCacheCreationTokens()
		sum.ReasoningTokens += added.GetReasoningTokens()
		totals[at] = sum
	}
	return totals
}

func (r *Run) usedTokens() (used uint64) {
	for _, usage := range r.record.GetInfo().GetUsage() {
		used += usage.GetInputTokens() + usage.GetOutputTokens()
	}
	return used
}

func (r *Run) budgetIsSpent() bool {
	limit := r.request().GetTokenBudget()
	return limit > 0 && r.usedTokens() >= limit
}

// failOverBudget ends the whole run, so that no retry policy or error handler can spend more.
func (r *Run) failOverBudget() {
	r.tokenBudget = tokenBudget{}
	r.fail(
		fault.New(fault.TokenBudgetSpent, "the run has used %d tokens of its budget of %d; resume the thread to go on",
			r.usedTokens(), r.request().GetTokenBudget()),
	)
}

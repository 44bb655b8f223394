package owner

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/route"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxErrorText = 16 << 10
	// resultsPerStep is how many times the size limit a superstep's results may come to, since
	// they are all in memory until it is merged.
	resultsPerStep = 8
)

// finish takes a worker's result.
func (t *task) finish(result *pb.TaskResult) {
	if t.record.GetInDoubt() && result.GetSuspendedUntil() != nil {
		t.failInDoubt("its worker gave it back unfinished")
		return
	}
	// A tool whose result was refused, here or by its worker, has had its effects all the same.
	code, err := result.GetFailure().GetError().GetCode(), t.clean(result)
	t.record.InDoubt = t.record.GetInDoubt() && (err != nil || code == fault.OutcomeUnknown || code == fault.LimitExceeded)
	if err != nil {
		detail := fault.Of(err)
		detail.Permanent = true
		result = &pb.TaskResult{Kind: &pb.TaskResult_Failure{Failure: &pb.Failure{Error: detail}}}
	}
	const accepted = pb.ReleaseReason_RELEASE_REASON_ACCEPTED
	switch kind := result.GetKind().(type) {
	case *pb.TaskResult_Failure:
		policy := -1
		if kind.Failure.RetryPolicy != nil {
			policy = int(kind.Failure.GetRetryPolicy())
		}
		t.failed(t.describe(kind.Failure.GetError()), policy, accepted)
	case *pb.TaskResult_SuspendedUntil:
		t.endExecution(accepted, pb.EventKind_EVENT_KIND_SUPERSEDED)
		t.suspend(kind.SuspendedUntil.AsTime())
	case *pb.TaskResult_Interrupted:
		t.endExecution(accepted, 0)
		t.pause(kind.Interrupted.GetInterrupts())
	case *pb.TaskResult_Shape:
		t.endExecution(accepted, 0)
		t.settle(recordpb.TaskStatus_TASK_STATUS_DONE)
	case *pb.TaskResult_Value:
		t.endExecution(accepted, 0)
		t.returned(kind.Value, result.GetCached())
	default:
		t.endExecution(accepted, 0)
		t.updated(cmp.Or(result.GetUpdate(), result.GetParent()), result.GetParent() != nil, result.GetCached())
	}
}

// clean checks that a result suits the task and holds JSON.
func (t *task) clean(result *pb.TaskResult) error {
	var c cleaner
	f, size, limit := t.frame, result.SizeVT(), t.frame.run.a.o.MaxBytes
	c.limit("its result", size, limit)
	if c.limit("the total of the superstep's results", f.resultBytes+size, resultsPerStep*limit); c.err == nil && result.GetFailure() == nil {
		f.resultBytes += size
		f.hold(f.heldBytes + int64(size))
	}
	wantsValue := t.kind == pb.TaskKind_TASK_KIND_REDUCE || t.kind == pb.TaskKind_TASK_KIND_CALL
	var suits bool
	switch kind := result.GetKind().(type) {
	case *pb.TaskResult_Failure:
		return nil
	case *pb.TaskResult_SuspendedUntil:
		suits = true
	case *pb.TaskResult_Shape:
		suits = t.kind == pb.TaskKind_TASK_KIND_BUILD
		if suits && c.err == nil {
			return t.built(kind.Shape)
		}
	case *pb.TaskResult_Value:
		suits = wantsValue
		if c.required("its result", &kind.Value); c.err == nil && t.call.GetTool() != "" && !isToolResult(kind.Value) {
			return fault.New(fault.NodeFailed, `its result is not an object with a string or a list as its "content"`)
		}
	case *pb.TaskResult_Interrupted:
		suits = !t.helping && !slices.ContainsFunc(kind.Interrupted.GetInterrupts(), func(i *pb.Interrupt) bool { return i.GetId() == "" })
		for _, interrupt := range kind.Interrupted.GetInterrupts() {
			c.required("an interrupt's value", &interrupt.Value)
		}
	case *pb.TaskResult_Update, *pb.TaskResult_Parent:
		update := cmp.Or(result.GetUpdate(), result.GetParent())
		suits = !wantsValue && t.kind != pb.TaskKind_TASK_KIND_BUILD && update != nil && (result.GetParent() == nil || t.kind == pb.TaskKind_TASK_KIND_NODE)
		c.sends(update.GetSends())
		for _, w := range update.GetWrites() {
			if c.err == nil {
				if c.required("", &w.Value); c.err != nil {
					c.err = fault.New(fault.Of(c.err).GetCode(), "its write to %.300q%v", w.GetChannel(), c.err).InChannel(w.GetChannel())
				}
			}
		}
	}
	if !suits {
		return fault.New(fault.NodeFailed, "its worker sent a result of the wrong kind; only a running node can interrupt, with an id")
	}
	return c.err
}

// describe words a worker's error for the caller.
func (t *task) describe(cause *pb.Error) *pb.Error {
	cut := func(text string) string { return fault.Text(text[:min(len(text), maxErrorText)]) }
	described := &pb.Error{
		Code: cmp.Or(cause.GetCode(), fault.NodeFailed), Node: t.runnerName(), Channel: cut(cause.GetChannel()),
		Type: cut(cause.GetType()), Trace: cut(cause.GetTrace()), Permanent: cause.GetPermanent(),
		PublicMessage: cut(cause.GetPublicMessage()),
	}
	what := "node"
	switch t.kind {
	case pb.TaskKind_TASK_KIND_REDUCE:
		described.Code, described.Node, described.Channel, described.Message = fault.ReducerFailed, "", t.name, cut(cause.GetMessage())
		return described
	case pb.TaskKind_TASK_KIND_BUILD:
		described.Node, described.Message = "", fmt.Sprintf("the factory of graph %q failed: %s", t.name, cut(cause.GetMessage()))
		return described
	case pb.TaskKind_TASK_KIND_CALL:
		what = "task"
	}
	where := fmt.Sprintf(" of graph %q", t.frame.graph.Spec.GetName())
	if t.call.GetTool() != "" {
		what, where = "tool", ""
	}
	attempts := ""
	if failures := t.record.GetFailures(); failures > 0 {
		attempts = fmt.Sprintf(" after %d attempts", failures+1)
	}
	described.Message = fmt.Sprintf("%s %q%s failed%s: %s", what, t.runnerName(), where, attempts, cut(cause.GetMessage()))
	return described
}

// failed ends an attempt. policy is the position of the retry policy that covers it, or -1.
func (t *task) failed(err *pb.Error, policy int, release pb.ReleaseReason) {
	policies, _ := t.policies()
	attempt := t.record.GetFailures() + 1
	recoverable := slices.Contains([]pb.ErrorCode{fault.NodeFailed, fault.Timeout, fault.WorkerLost}, err.GetCode())
	retry := policy >= 0 && policy < len(policies) && attempt < policies[policy].GetMaxAttempts() && recoverable && !err.GetPermanent()
	handle := !retry && recoverable && t.caller == nil && !t.helping && !t.record.GetHandled() && t.node.Spec.GetErrorHandler() != ""
	if markFailed(t.span, err); retry {
		t.endExecution(release, pb.EventKind_EVENT_KIND_SUPERSEDED)
		t.emitRetry(err)
	} else {
		t.endExecution(release, pb.EventKind_EVENT_KIND_PARTIAL)
	}
	t.touch()
	switch {
	case retry:
		t.record.Failures, t.record.WakeAt = attempt, records.Later(time.Now(), backoff(policies[policy], attempt))
		t.record.LastFailure = fmt.Sprintf("%.500s", err.GetMessage())
		metrics.Of(t.frame.run.a.address.Namespace, t.queueName().Pool).Retries.Inc()
	case handle:
		t.abortCalls()
		t.record.Handled, t.record.Error, t.record.Failures, t.record.LostWorkers = true, err, 0, 0
	default:
		t.record.Error = err
		t.settle(recordpb.TaskStatus_TASK_STATUS_FAILED)
		return
	}
	if !t.helping && t.caller == nil {
		t.kind = pb.TaskKind_TASK_KIND_NODE
	}
	t.launch()
}

func backoff(policy *pb.RetryPolicy, attempt uint32) time.Duration {
	longest := min(cmp.Or(policy.GetMaxInterval().AsDuration(), time.Hour), 365*24*time.Hour)
	wait := float64(policy.GetInitialInterval().AsDuration()) * math.Pow(max(policy.GetBackoffFactor(), 1), float64(attempt-1))
	if !(wait > 0) {
		return 0
	}
	if wait = min(wait, float64(longest)); policy.GetJitter() {
		wait *= 1 + rand.Float64()/2
	}
	return time.Duration(wait)
}

// suspend runs the task again at a time. A call that sleeps tells its caller to sleep too.
func (t *task) suspend(until time.Time) {
	now := time.Now()
	t.record.WakeAt = records.Later(now, max(until.Sub(now), 0))
	if t.touch(); t.caller != nil && until.After(now) {
		t.settle(recordpb.TaskStatus_TASK_STATUS_ASLEEP)
	} else {
		t.launch()
	}
}

func (t *task) pause(interrupts []*pb.Interrupt) {
	for _, interrupt := range interrupts {
		if interrupt.GetTaskId() == "" {
			interrupt.TaskId, interrupt.Node = t.id, t.runnerName()
		}
	}
	t.record.Interrupts, t.record.PausedIn = interrupts, t.frame.run.record.GetStartId()
	t.emitInterrupts()
	t.settle(recordpb.TaskStatus_TASK_STATUS_PAUSED)
}

// returned takes the value of a call or a reduction.
func (t *task) returned(text []byte, cached bool) {
	if t.kind == pb.TaskKind_TASK_KIND_REDUCE {
		t.frame.reducedTo(t.name, text)
	} else {
		if t.record.Value = text; t.call.GetTool() == "" {
			t.emitUpdate(cached)
		}
	}
	t.settle(recordpb.TaskStatus_TASK_STATUS_DONE)
}

// updated takes the update of a node or of its routers.
func (t *task) updated(update *pb.Update, toParent, cached bool) {
	result := &superstep.Result{Writes: reduce.Writes(t.name, t.id, update.GetWrites()), Goto: update.GetGoto(), Sends: update.GetSends()}
	if t.kind != pb.TaskKind_TASK_KIND_ROUTE {
		if t.record.Update, t.record.ToParent = update, toParent; !cached {
			t.countTokens(result.Writes)
		}
	} else {
		if len(result.Writes) == 0 {
			result.Writes = t.writes
		}
		result.Goto, result.Sends = slices.Concat(t.routed.GetGoto(), result.Goto), slices.Concat(t.routed.GetSends(), result.Sends)
	}
	t.complete(result, cached)
}

// wrote takes a result that the coordinator has made, and has the node's routers run if it has any.
func (t *task) wrote(result *superstep.Result) {
	result.Writes = slices.Clone(result.Writes)
	for i := range result.Writes {
		result.Writes[i].Node, result.Writes[i].Seed = t.name, reduce.Seed(t.id, i)
	}
	t.emitMessages(result.Writes)
	if !t.node.Spec.GetRouted() {
		t.complete(result, false)
		return
	}
	t.kind, t.writes, t.routed = pb.TaskKind_TASK_KIND_ROUTE, result.Writes, &pb.Update{Goto: result.Goto, Sends: result.Sends}
	t.enqueue()
}

func (t *task) complete(result *superstep.Result, cached bool) {
	if f := t.frame; len(t.node.Spec.GetRoutes()) > 0 && !t.record.GetHandled() && !t.record.GetToParent() {
		t.record.Update = nil // it is made again from the result
		if err := route.Follow(f.graph, t.node, f.state.Values, result, f.run.a.o.MaxBytes); err != nil {
			t.failed(t.describe(fault.Of(err)), -1, 0)
			return
		}
	}
	if t.result = result; !t.record.GetHandled() {
		result.Node = t.name
	}
	if !t.record.GetToParent() {
		t.emitUpdate(cached)
	}
	t.settle(recordpb.TaskStatus_TASK_STATUS_DONE)
}

package owner

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/process/tracing"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Spans hold ids, names and codes, but no state and no error's text, which may quote it. Their own
// ids are derived from the run's, so every owner of a run makes the same ones.

// traced returns the run's span, or nil.
func (r *run) traced() trace.Span {
	if id, tracer := r.rawID, r.a.o.tracer; r.span == nil && tracer != nil && id != nil {
		info := r.record.GetInfo()
		_, r.span = tracer.Start(tracing.WithIDs(context.Background(), trace.TraceID(id), xxhash.Sum64(id)), "run "+info.GetGraph(),
			trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(info.GetCreatedAt().AsTime()), trace.WithAttributes(
				attribute.String("stepmesh.namespace", r.a.address.Namespace), attribute.String("stepmesh.graph", info.GetGraph()),
				attribute.String("stepmesh.graph.version", info.GetVersion()), attribute.String("stepmesh.run.id", info.GetId()),
				attribute.String("stepmesh.thread.id", r.a.threadID()), attribute.String("gen_ai.conversation.id", r.a.threadID()),
			))
	}
	return r.span
}

func (r *run) observeEnd() {
	info, span := r.record.GetInfo(), r.traced()
	status := strings.ToLower(strings.TrimPrefix(info.GetStatus().String(), "RUN_STATUS_"))
	r.a.afterCommit(func() {
		r.a.metrics.Runs[status].Inc()
		if span != nil {
			span.SetAttributes(attribute.String("stepmesh.run.status", status))
			markFailed(span, info.GetError())
			span.End()
		}
	})
}

func markFailed(span trace.Span, err *pb.Error) {
	if span != nil && err != nil {
		span.SetStatus(codes.Error, err.GetCode().String())
		span.SetAttributes(attribute.String("error.type", cmp.Or(err.GetType(), err.GetCode().String())))
	}
}

// observeStart is for an execution that has got its worker.
func (t *task) observeStart() {
	if !t.readyAt.IsZero() {
		t.lane.queue.metrics.QueueWait.Observe(t.startedAt.Sub(t.readyAt).Seconds())
	}
	if span := t.traced(cmp.Or(t.readyAt, t.startedAt)); span != nil {
		span.SetAttributes(attribute.String("stepmesh.worker", t.worker))
		span.AddEvent("claimed", trace.WithTimestamp(t.startedAt))
	}
}

// traced returns the execution's span, or nil. One that has none yet starts it at since.
func (t *task) traced(since time.Time) trace.Span {
	r := t.frame.run
	parent := r.traced()
	if parent == nil || t.span != nil {
		return t.span
	}
	for above := cmp.Or(t.caller, t.frame.parent); above != nil; above = cmp.Or(above.caller, above.frame.parent) {
		// After a change of owner, a call's worker may attach before its caller's.
		if above.span != nil || above.phase == adrift {
			parent = above.traced(above.driftedAt)
			break
		}
	}
	name, about := "task "+t.runnerName(), []attribute.KeyValue{
		attribute.String("stepmesh.task.id", t.id), attribute.String("stepmesh.pool", t.lane.queue.Pool),
		attribute.Int64("stepmesh.step", t.frame.state.Step+1), attribute.Int64("stepmesh.attempt", int64(t.record.GetFailures())+1),
	}
	if t.lane.queue.Tool {
		name, about = "execute_tool "+t.name, append(about, attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", t.name))
	}
	ctx := tracing.WithIDs(trace.ContextWithSpan(context.Background(), parent), trace.TraceID{}, xxhash.Sum64String(t.id)^t.lease())
	_, t.span = r.a.o.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindProducer), trace.WithTimestamp(since), trace.WithAttributes(about...))
	return t.span
}

func (t *task) observeEnd() {
	if t.worker != "" {
		t.lane.queue.metrics.TaskSeconds.Observe(time.Since(t.startedAt).Seconds())
	}
	if t.span != nil {
		t.span.End()
	}
	t.span, t.readyAt = nil, time.Time{}
}

// countTokens adds up the usage in the new messages that a node has written, in any language.
func (t *task) countTokens(writes []reduce.Write) {
	f := t.frame
	for _, w := range writes {
		if f.graph.Channels[w.Channel].GetReducer() != pb.Reducer_REDUCER_MESSAGES || !bytes.Contains(w.Value.Bytes(), []byte(`"usage_metadata"`)) {
			continue
		}
		for _, message := range reduce.NewMessages(f.state.Values[w.Channel], w) {
			usage, counts := gjson.GetBytes(message, "usage_metadata"), f.run.a.metrics
			counts.InputTokens.Add(float64(max(usage.Get("input_tokens").Int(), 0)))
			counts.OutputTokens.Add(float64(max(usage.Get("output_tokens").Int(), 0)))
		}
	}
}

// logOutages says why the lease cannot be renewed, which an idle coordinator would not otherwise.
func (o *Owner) logOutages(ctx context.Context) {
	for away := false; rpc.Sleep(ctx, o.lease.Interval()); {
		if trouble := o.lease.Trouble(); !away && trouble != nil && !o.lease.Valid() {
			away = true
			o.Log.Warn("waiting for the store", "error", trouble)
		} else if away && o.lease.Valid() {
			away = false
			o.Log.Info("store is reachable")
		}
	}
}

// Load is how busy an owner is.
type Load struct {
	Threads, HeldBytes, StalledCommits int
	// Pools is by namespace.
	Pools map[string][]*pb.Pool
}

// Load reports on all namespaces.
func (o *Owner) Load() Load {
	load := Load{HeldBytes: int(o.heldBytes.Load()), StalledCommits: int(o.stalled.Load())}
	o.mu.Lock()
	defer o.mu.Unlock()
	load.Threads, load.Pools = len(o.actors), o.pools(func(string) bool { return true })
	return load
}

package observe

import (
	"cmp"
	"context"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/google/uuid"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/process/tracing"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// startRunSpan gives the run its span, unless it has one or is not traced.
func (o *Observer) startRunSpan() {
	if o.span != nil || o.tracer == nil {
		return
	}
	id, err := uuid.Parse(o.run.GetId())
	if err != nil {
		return
	}
	ctx := tracing.WithIDs(context.Background(), trace.TraceID(id), xxhash.Sum64(id[:]))
	_, o.span = o.tracer.Start(ctx, "run "+o.run.GetGraph(),
		trace.WithSpanKind(trace.SpanKindServer),
		trace.WithTimestamp(o.run.GetCreatedAt().AsTime()),
		trace.WithAttributes(
			attribute.String("stepmesh.namespace", o.namespace),
			attribute.String("stepmesh.graph", o.run.GetGraph()),
			attribute.String("stepmesh.graph.version", o.run.GetVersion()),
			attribute.String("stepmesh.run.id", o.run.GetId()),
			attribute.String("stepmesh.thread.id", o.threadID),
			attribute.String("gen_ai.conversation.id", o.threadID),
		))
}

// StartSpan starts an execution's span under another's, or under the run's if parent is nil.
func (o *Observer) StartSpan(parent machine.Span, execution machine.Execution, since time.Time) machine.Span {
	o.startRunSpan()
	if o.span == nil {
		return nil
	}
	above := o.span
	if parent != nil {
		above = parent.(span).inner
	}
	name := "task " + execution.Name
	about := []attribute.KeyValue{
		attribute.String("stepmesh.task.id", execution.TaskID),
		attribute.String("stepmesh.pool", execution.Queue.Pool),
		attribute.Int64("stepmesh.step", execution.Step),
		attribute.Int64("stepmesh.attempt", int64(execution.Attempt)),
	}
	if execution.Queue.Tool {
		name = "execute_tool " + execution.Name
		about = append(about,
			attribute.String("gen_ai.operation.name", "execute_tool"),
			attribute.String("gen_ai.tool.name", execution.Name))
	}
	spanID := xxhash.Sum64String(execution.TaskID) ^ execution.ID
	ctx := tracing.WithIDs(trace.ContextWithSpan(context.Background(), above), trace.TraceID{}, spanID)
	_, started := o.tracer.Start(ctx, name,
		trace.WithSpanKind(trace.SpanKindProducer), trace.WithTimestamp(since), trace.WithAttributes(about...))
	return span{started}
}

// span is a [machine.Span].
type span struct{ inner trace.Span }

func (s span) Claimed(worker string, at time.Time) {
	s.inner.SetAttributes(attribute.String("stepmesh.worker", worker))
	s.inner.AddEvent("claimed", trace.WithTimestamp(at))
}

func (s span) Failed(err *pb.Error) {
	s.inner.SetStatus(codes.Error, err.GetCode().String())
	s.inner.SetAttributes(attribute.String("error.type", cmp.Or(err.GetType(), err.GetCode().String())))
}

func (s span) Traceparent() string { return tracing.Traceparent(s.inner) }

func (s span) End() { s.inner.End() }

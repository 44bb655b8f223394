package worker

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/process/tracing"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// handle runs a task, in a span if its run is traced. A gateway leaves that to its worker.
func (w *Worker) handle(ctx context.Context, task *program.Task) *pb.TaskResult {
	if task.GetTraceparent() == "" || w.Relay != nil {
		return w.Handle(ctx, task)
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": task.GetTraceparent()})
	ctx, span := otel.Tracer(tracing.Scope).Start(ctx, task.GetNode(), trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(attribute.String("stepmesh.task.id", task.ID), attribute.String("stepmesh.worker", w.ID)))
	defer span.End()
	result := w.Handle(ctx, task)
	if failed := result.GetFailure(); failed != nil {
		span.SetStatus(codes.Error, failed.GetError().GetType()) // its message may quote the state
	}
	return result
}

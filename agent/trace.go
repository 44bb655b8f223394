package agent

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/stepmesh/stepmesh/agent/internal/meter"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// Spans follow OpenTelemetry's conventions for generative AI. They hold no content, and so no
// error's text either.
const tracerName = "github.com/stepmesh/stepmesh/agent"

// Generate calls a model inside a span, reports its usage, and gives a [*StoppedError] for a reply that
// stopped early. Use it for the calls that middleware makes of its own.
func Generate(ctx context.Context, model Model, request Request) (Reply, error) {
	profile := ProfileOf(model)
	name := strings.TrimSpace("chat " + profile.Name)
	attributes := trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.provider.name", cmp.Or(profile.Provider, "unknown")),
	)
	ctx, span := otel.Tracer(tracerName).Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient), attributes)
	defer span.End()
	if profile.Name != "" {
		span.SetAttributes(attribute.String("gen_ai.request.model", profile.Name))
	}
	ctx, requests := meter.Start(ctx)
	reply, err := model.Generate(ctx, request)
	if err == nil {
		reply, err = checkEnd(reply, request.Messages)
	}
	markError(span, err)
	if reply.Usage != (graph.Usage{}) {
		for _, usage := range requests.Split(reply.Usage) {
			graph.ReportUsage(ctx, strings.Trim(profile.Provider+":"+profile.Name, ":"), usage)
		}
		span.SetAttributes(
			attribute.Int("gen_ai.usage.input_tokens", reply.Usage.InputTokens),
			attribute.Int("gen_ai.usage.output_tokens", reply.Usage.OutputTokens),
		)
	}
	if reply.StopReason != "" {
		span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{string(reply.StopReason)}))
	}
	return reply, err
}

func traceTool(ctx context.Context, call graph.ToolCall) (_ context.Context, end func(tool.Result, error)) {
	ctx, span := otel.Tracer(tracerName).Start(ctx, "execute_tool "+call.Name, trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "execute_tool"),
		attribute.String("gen_ai.tool.name", call.Name),
		attribute.String("gen_ai.tool.call.id", call.ID),
	))
	return ctx, func(result tool.Result, err error) {
		markError(span, err)
		if err == nil && result.IsError {
			markFailed(span, "tool_error")
		}
		span.End()
	}
}

func markError(span trace.Span, err error) {
	_, limited := errors.AsType[*RateLimitError](err)
	stopped, early := errors.AsType[*StoppedError](err)
	switch {
	case err == nil || errors.Is(err, graph.ErrPaused):
	case early:
		markFailed(span, string(stopped.Reply.StopReason))
	case limited:
		markFailed(span, "rate_limit")
	case errors.Is(err, ErrContextOverflow):
		markFailed(span, "context_overflow")
	case errors.Is(err, ErrBrokenStream):
		markFailed(span, "broken_stream")
	default:
		markFailed(span, "_OTHER")
	}
}

func markFailed(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, kind)
}

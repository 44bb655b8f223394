// Package tracing sends OpenTelemetry spans to the collector that the standard OTEL_ variables name.
package tracing

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const flushWithin = 3 * time.Second

// Start installs the global provider, if an endpoint is set. stop sends the spans that are left.
func Start(service string, log *slog.Logger) (stop func(), err error) {
	if !wanted() {
		return func() {}, nil
	}
	sampler, err := samplerFromEnvironment()
	if err != nil {
		return nil, err
	}
	if err := checkEndpoints(); err != nil {
		return nil, err
	}
	ctx := context.Background()
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	named := resource.WithAttributes(attribute.String("service.name", service))
	about, err := resource.New(ctx, named, resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdk.NewTracerProvider(
		sdk.WithBatcher(exporter), sdk.WithResource(about), sdk.WithIDGenerator(generator{}), sdk.WithSampler(sampler))
	otel.SetTracerProvider(provider)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing failed", "error", err) }))
	return func() {
		ctx, cancel := context.WithTimeout(ctx, flushWithin)
		defer cancel()
		_ = provider.Shutdown(ctx) // spans are not worth holding up an exit for
	}, nil
}

func wanted() bool {
	endpoint := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	return endpoint != "" && !strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true")
}

func newExporter(ctx context.Context) (sdk.SpanExporter, error) {
	protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))
	switch protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	}
	return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
}

// Tracer returns nil unless Start has installed a provider, whose spans can be given their ids.
func Tracer() trace.Tracer {
	if provider, ok := otel.GetTracerProvider().(*sdk.TracerProvider); ok {
		return provider.Tracer(Scope)
	}
	return nil
}

// Scope names Stepmesh's instrumentation.
const Scope = "github.com/stepmesh/stepmesh"

type idsKey struct{}

type ids struct {
	trace trace.TraceID
	span  trace.SpanID
}

// WithIDs fixes the ids of the span that is started with the context. That is how a coordinator
// that takes a run over carries on with the same spans.
func WithIDs(ctx context.Context, traceID trace.TraceID, spanID uint64) context.Context {
	fixed := ids{trace: traceID}
	binary.BigEndian.PutUint64(fixed.span[:], spanID)
	return context.WithValue(ctx, idsKey{}, fixed)
}

type generator struct{}

func (generator) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	chosen, fixed := ctx.Value(idsKey{}).(ids)
	if !fixed {
		for _, part := range [][]byte{chosen.trace[:8], chosen.trace[8:], chosen.span[:]} {
			binary.BigEndian.PutUint64(part, rand.Uint64())
		}
	}
	return chosen.trace, chosen.span
}

func (g generator) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}

// Traceparent is a span's W3C header.
func Traceparent(span trace.Span) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpan(context.Background(), span), carrier)
	return carrier["traceparent"]
}

package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/graph"
)

// It is not parallel, since the tracer is global.
func TestCallsAreTracedWithoutTheirContent(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	otel.SetTracerProvider(provider)
	defer func() { Must(t, provider.Shutdown(t.Context())) }()
	first := agenttest.CallWithID("c1", "lookup_order", `{"order_id":"A1"}`)
	first.Usage = graph.Usage{InputTokens: 7, OutputTokens: 3}
	Agent(t, agent.Config{Model: agenttest.Script(first), Tools: Tools(LookUp)}).AskFails("", "Go", "script")
	var spans []string
	for _, span := range recorder.Ended() {
		if !strings.HasSuffix(span.InstrumentationScope().Name, "/agent") {
			continue
		}
		line := span.Name() + ":"
		for _, a := range span.Attributes() {
			line += fmt.Sprintf(" %s=%v", strings.TrimPrefix(string(a.Key), "gen_ai."), a.Value.AsInterface())
		}
		spans = append(spans, line)
	}
	const chat = "chat scripted: operation.name=chat provider.name=scripted request.model=scripted "
	Equal(t, spans, []string{
		chat + "usage.input_tokens=7 usage.output_tokens=3 response.finish_reasons=[tool_calls]",
		"execute_tool lookup_order: operation.name=execute_tool tool.name=lookup_order tool.call.id=c1",
		chat + "error.type=_OTHER",
	})
}

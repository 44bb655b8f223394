package tracing

import (
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"
)

func useCollector(t *testing.T) {
	t.Helper()
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(collector.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
}

func TestARatioKeepsThatShareOfRuns(t *testing.T) {
	useCollector(t)
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
	for _, share := range []float64{0, 0.1, 0.8, 1} {
		t.Setenv("OTEL_TRACES_SAMPLER_ARG", fmt.Sprint(share))
		stop, err := Start("test", slog.Default())
		if err != nil {
			t.Fatal(err)
		}
		const runs = 2000
		kept := 0.0
		for i := range runs {
			id := trace.TraceID(uuid.NewSHA1(uuid.Nil, fmt.Append(nil, i)))
			_, span := Tracer().Start(WithIDs(t.Context(), id, 1), "run")
			if span.SpanContext().TraceID() != id {
				t.Fatalf("run %s is in trace %s", id, span.SpanContext().TraceID())
			}
			if span.SpanContext().IsSampled() {
				kept++
			}
		}
		stop()
		if math.Abs(kept/runs-share) > 0.03 {
			t.Errorf("a ratio of %v keeps %v of %d runs", share, kept, runs)
		}
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for _, setting := range []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=127.0.0.1:4318", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=localhost:4318",
		"OTEL_EXPORTER_OTLP_PROTOCOL=smoke", "OTEL_TRACES_SAMPLER=often",
		"OTEL_TRACES_SAMPLER_ARG=10%", "OTEL_TRACES_SAMPLER_ARG=10", "OTEL_TRACES_SAMPLER_ARG=NaN",
	} {
		t.Run(setting, func(t *testing.T) {
			useCollector(t)
			t.Setenv("OTEL_TRACES_SAMPLER", "traceidratio")
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			if _, err := Start("test", slog.Default()); err == nil || !strings.HasPrefix(err.Error(), name+" ") {
				t.Errorf("got %v", err)
			}
		})
	}
}

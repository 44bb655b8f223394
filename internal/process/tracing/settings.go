package tracing

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// checkEndpoints refuses what the exporters would replace with their default. It quotes no value,
// which may hold a password.
func checkEndpoints() error {
	for _, name := range []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} {
		if text := strings.TrimSpace(os.Getenv(name)); text != "" {
			if parsed, err := url.Parse(text); err != nil || parsed.Host == "" && parsed.Scheme != "unix" {
				return fmt.Errorf("%s must be a URL such as http://collector:4318", name)
			}
		}
	}
	return nil
}

func samplerFromEnvironment() (sampler sdk.Sampler, err error) {
	setting := func(name, fallback string) string {
		return cmp.Or(strings.ToLower(strings.TrimSpace(os.Getenv(name))), fallback)
	}
	kind, followsParent := strings.CutPrefix(setting("OTEL_TRACES_SAMPLER", "parentbased_always_on"), "parentbased_")
	switch kind {
	case "always_on":
		sampler = sdk.AlwaysSample()
	case "always_off":
		sampler = sdk.NeverSample()
	case "traceidratio":
		share, err := strconv.ParseFloat(setting("OTEL_TRACES_SAMPLER_ARG", "1"), 64)
		if err != nil || !(share >= 0 && share <= 1) {
			return nil, errors.New("OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1")
		}
		sampler = evenRatio{sdk.TraceIDRatioBased(share)}
	default:
		return nil, errors.New("OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, " +
			"with or without parentbased_ before it")
	}
	if followsParent {
		sampler = sdk.ParentBased(sampler)
	}
	return sampler, nil
}

// evenRatio hashes a trace's id first. A run's is a UUID, whose fixed bits are the very ones that
// the ratio looks at: below a half it would keep no run, and from three quarters all.
type evenRatio struct{ sdk.Sampler }

func (r evenRatio) ShouldSample(span sdk.SamplingParameters) sdk.SamplingResult {
	binary.BigEndian.PutUint64(span.TraceID[8:], xxhash.Sum64(span.TraceID[:]))
	return r.Sampler.ShouldSample(span)
}

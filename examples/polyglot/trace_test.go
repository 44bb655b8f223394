package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

type span struct{ name, parent string }

func TestARunIsOneConnectedTrace(t *testing.T) {
	t.Parallel()
	address := testenv.Address(t)
	receiver := testenv.Run(t, testenv.Command{Path: "otlp", Args: []string{address}, ReadyText: "listening"})
	c, processes := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+address)
	result, err := client.Invoke[output](t.Context(), c, client.Request{
		Graph: "polyglot",
		Input: map[string]string{"text": "Confidential."},
	})
	must(t, err)
	for _, process := range processes {
		must(t, process.Stop(time.Minute)) // each sends its last spans
	}
	log, err := os.ReadFile(receiver.LogFile())
	must(t, err)
	if strings.Contains(string(log), "Confidential") {
		t.Error("a span holds the state")
	}

	spans := map[string]span{}
	services := map[string]string{}
	for line := range strings.Lines(string(log)) {
		for _, resource := range gjson.Get(line, "resourceSpans").Array() {
			for _, s := range resource.Get("scopeSpans.#.spans|@flatten").Array() {
				if id := s.Get("traceId").Str; id != strings.ReplaceAll(result.Run.GetId(), "-", "") {
					t.Errorf("span %s is in trace %s, which is not the run's", s.Get("name"), id)
				}
				spans[s.Get("spanId").Str] = span{s.Get("name").Str, s.Get("parentSpanId").Str}
				service := resource.Get(`resource.attributes.#(key=="service.name").value.stringValue`)
				services[s.Get("spanId").Str] = service.Str
			}
		}
	}
	var chains []string
	for id, s := range spans {
		chain := "worker"
		if services[id] == "stepmesh-dev" {
			chain = s.name
		}
		for ; s.parent != ""; s = spans[s.parent] {
			chain = spans[s.parent].name + " > " + chain
		}
		chains = append(chains, chain)
	}
	slices.Sort(chains)
	want := []string{"run polyglot"}
	for _, node := range []string{"report", "score", "split"} {
		want = append(want, "run polyglot > task "+node, "run polyglot > task "+node+" > worker")
	}
	if !slices.Equal(chains, want) {
		t.Errorf("the trace is\n%s\nwant\n%s", strings.Join(chains, "\n"), strings.Join(want, "\n"))
	}
}

package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/tool"
)

func TestATraceHoldsThroughARetryASubgraphAToolAndAHandover(t *testing.T) {
	t.Parallel()
	m := startApart(t)
	collector := testenv.Address(t)
	receiver := testenv.Run(t, testenv.Command{Path: "otlp", Args: []string{collector}, ReadyText: "listening"})
	m.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + collector}
	first, leaving := m.coordinator()
	second, staying := m.coordinator()

	var attempts atomic.Int32
	begun := make(chan struct{}, 10)
	release := make(chan struct{})
	clock := tool.New("clock", "", func(context.Context, struct{}) (string, error) {
		begun <- struct{}{}
		<-release
		return "Confidential", nil
	})
	b := graph.New[gated]("outer")
	b.Subgraph("inner", oneNode("inner", func(ctx context.Context) error {
		if attempts.Add(1) == 1 {
			return errors.New("Confidential")
		}
		_, err := tool.Call(ctx, "clock", struct{}{}).Get(ctx)
		return err
	}, graph.Retry(graph.RetryPolicy{InitialInterval: time.Millisecond})))
	b.Edge(graph.Start, "inner")
	serve(t, nodeworker.Config{Address: second, Tools: []*tool.Tool{clock}}, b.MustCompile())
	s := shell{t: t}
	run := s.json("0.id", "--address", first, "run", "outer", "{}", "--thread=t", "--detach").Str
	<-begun
	s.ok("--address", second, "why", "t").prints(`"clock" has been running`)
	if err := leaving.Stop(time.Minute); err != nil {
		t.Fatal(err)
	}
	close(release)
	s.ok("--address", second, "watch", "t", run)
	stopErr := staying.Stop(time.Minute) // it sends its last spans
	log, err := os.ReadFile(receiver.LogFile())
	err = errors.Join(stopErr, err)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(log)+leaving.LogTail()+staying.LogTail(), "Confidential") {
		t.Error("a span or a log holds a result or an error's text")
	}

	var spans []gjson.Result
	for line := range strings.Lines(string(log)) {
		spans = append(spans, gjson.Get(line, "resourceSpans.#.scopeSpans.#.spans|@flatten:{\"deep\":true}").Array()...)
	}
	names := map[string]string{}
	for _, span := range spans {
		names[span.Get("spanId").Str] = span.Get("name").Str
	}
	var links []string
	for _, span := range spans {
		links = append(links, names[span.Get("parentSpanId").Str]+" > "+span.Get("name").Str)
		if span.Get("traceId").Str != strings.ReplaceAll(run, "-", "") {
			t.Errorf("%s is not in the run's trace", span.Get("name"))
		}
	}
	slices.Sort(links)
	want := []string{" > run outer", "run outer > task act", "run outer > task act", "task act > execute_tool clock"}
	if !slices.Equal(links, want) || len(names) != len(want) {
		t.Errorf("the trace has %d ids in %q, want %q", len(names), links, want)
	}
}

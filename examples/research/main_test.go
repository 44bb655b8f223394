package main

import (
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/deep"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestReadersWriteTheReport(t *testing.T) {
	research, err := build(scripted, "library")
	if err != nil {
		t.Fatal(err)
	}
	result, err := client.Invoke[deep.State](t.Context(), stepmeshtest.Start(t, research).Client, client.Request{
		Graph: "research",
		Input: agent.Ask("What do we know about the battery?"),
	})
	if err != nil {
		t.Fatal(err)
	}
	const want = "- /library/field-test.md: At -10 °C the battery lasted 5 hours.\n" +
		"- /library/specification.md: The battery is rated for 12 hours at 20 °C."
	report := result.Output.Files["/report.md"]
	if report == nil || report.Content != want || !strings.HasSuffix(result.Output.Text(), want) {
		t.Fatalf("got the report %+v and the answer %q", report, result.Output.Text())
	}
}

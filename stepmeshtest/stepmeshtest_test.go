package stepmeshtest_test

import (
	"context"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestAnotherMeshsVariablesAreIgnored(t *testing.T) {
	for name, value := range map[string]string{
		"TLS":             "true",
		"TOKEN_FILE":      "missing",
		"POOLS":           "gpu",
		"NATS_CREDS_FILE": "missing",
		"NAMESPACE":       "shop",
	} {
		t.Setenv("STEPMESH_"+name, value)
	}
	double := graph.Entrypoint("double", func(_ context.Context, n int) (int, error) {
		return 2 * n, nil
	}).MustCompile()
	mesh := stepmeshtest.Start(t, double)
	result, err := client.Invoke[int](t.Context(), mesh.Client, client.Request{Graph: "double", Input: 21})
	if err != nil || result.Output != 42 {
		t.Errorf("got %d, %v", result.Output, err)
	}
}

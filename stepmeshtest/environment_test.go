package stepmeshtest_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/security"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestKeysReplaceTheVariablesForTokensAndTLS(t *testing.T) {
	t.Setenv("STEPMESH_TOKEN_FILE", filepath.Join(t.TempDir(), "missing"))
	t.Setenv("STEPMESH_TLS", "true")
	mesh := stepmeshtest.Start(t)
	config := client.Config{Address: mesh.Coordinator.LocalAddress()}
	if _, err := client.New(config); err == nil || !strings.Contains(err.Error(), "STEPMESH_TOKEN_FILE") {
		t.Errorf("a client without keys: %v", err)
	}
	config.Keys = &security.Keys{}
	c, err := client.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Graphs(t.Context()); err != nil {
		t.Errorf("a client with keys: %v", err)
	}
	idle := graph.New[struct{}]("idle")
	idle.Edge(graph.Start, graph.End)
	if _, err := nodeworker.New(nodeworker.Config{Keys: config.Keys}, idle.MustCompile()); err != nil {
		t.Errorf("a worker with keys: %v", err)
	}
}

// Package layout_test checks what each public package links, through any chain of imports. The linter checks which
// way the imports themselves go: see depguard in .golangci.yml.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/stepmesh/stepmesh/"

// Each name stands for a package and all below it. The module's own go without its path.
var (
	heavy = []string{
		"github.com/dop251/goja", "image", "golang.org/x/image", "cel.dev", "github.com/nats-io/nats-server",
		"github.com/prometheus", "github.com/modelcontextprotocol", "internal/web",
	}
	storage = []string{
		"github.com/redis", "github.com/jackc", "go.etcd.io/bbolt", "checkpointsvc",
		"internal/storage/kv/rediskv", "internal/storage/kv/postgreskv", "internal/storage/kv/boltkv",
	}
	services = slices.Concat(storage, []string{
		"coordinator", "nodeworker", "toolsvc", "internal/process/devmesh", "internal/storage/kv", "github.com/nats-io",
	})
	userCode  = []string{"graph", "agent", "nodeworker", "toolsvc", "examples"}
	semantics = []string{"graph", "coordinator", "internal/engine"}
)

var neverLinks = map[string][]string{
	"graph":         slices.Concat(heavy, services),
	"client":        slices.Concat(heavy, services),
	"agent":         slices.Concat(heavy, services),
	"tool":          slices.Concat(heavy, services),
	"store":         slices.Concat(heavy, services),
	"nodeworker":    slices.Concat(heavy, storage, []string{"coordinator"}),
	"toolsvc":       slices.Concat(storage, []string{"coordinator"}),
	"coordinator":   slices.Concat(storage, userCode),
	"checkpointsvc": semantics,

	"agent/anthropic":  services,
	"agent/deep":       services,
	"agent/middleware": services,
	"agent/openai":     services,
	"agent/provider":   services,
	"agent/agenttest":  services,
}

// linked lists what a package links of the given trees.
func linked(t *testing.T, pkg string, trees []string) (found []string) {
	t.Helper()
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+pkg).Output()
	if err != nil {
		t.Fatalf("listing what %s links: %v", pkg, err)
	}
	for path := range strings.FieldsSeq(string(listed)) {
		path = strings.TrimPrefix(path, module)
		within := func(tree string) bool { return path == tree || strings.HasPrefix(path, tree+"/") }
		if slices.ContainsFunc(trees, within) {
			found = append(found, path)
		}
	}
	return found
}

func TestTheCheckSeesThroughImports(t *testing.T) {
	if !slices.Contains(linked(t, "internal/draw/picture", heavy), "github.com/dop251/goja") {
		t.Error("it cannot see that pictures need an interpreter, so it would miss a real breach")
	}
	if !slices.Contains(linked(t, "stepmeshtest", storage), "github.com/redis/go-redis/v9") {
		t.Error("it cannot see that the test kit reaches Redis, so it would miss a real breach")
	}
}

func TestPackagesLinkOnlyWhatTheyNeed(t *testing.T) {
	for pkg, forbidden := range neverLinks {
		if found := linked(t, pkg, forbidden); len(found) > 0 {
			t.Errorf("%s links %q", pkg, found)
		}
	}
}

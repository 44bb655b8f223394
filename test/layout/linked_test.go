package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// heavy lists what no author's program should have to link. Each name stands for all below it too.
var heavy = []string{
	"github.com/dop251/goja", "image", "golang.org/x/image", "cel.dev", "github.com/nats-io/nats-server",
	"github.com/prometheus", "github.com/modelcontextprotocol", "coordinator", "checkpointsvc", "internal/web",
}

// linkedHeavy looks inside other modules too, unlike the rules on imports.
func linkedHeavy(t *testing.T, pkg string) (found []string) {
	t.Helper()
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+pkg).Output()
	if err != nil {
		t.Fatalf("listing what %s links: %v", pkg, err)
	}
	for path := range strings.FieldsSeq(string(listed)) {
		path = strings.TrimPrefix(path, module)
		if slices.ContainsFunc(heavy, func(tree string) bool { return within(path, tree) }) {
			found = append(found, path)
		}
	}
	return found
}

func TestAuthorsLinkNoInterpreterImageCodeOrService(t *testing.T) {
	if !slices.Contains(linkedHeavy(t, "internal/draw/picture"), "github.com/dop251/goja") {
		t.Fatal("the check cannot see that pictures need an interpreter, so it would miss a real breach")
	}
	for _, pkg := range []string{"graph", "nodeworker", "client", "tool", "agent"} {
		if found := linkedHeavy(t, pkg); len(found) > 0 {
			t.Errorf("%s links %q", pkg, found)
		}
	}
}

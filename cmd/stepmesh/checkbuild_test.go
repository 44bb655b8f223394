package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

type bill[Total any] struct {
	Total Total `json:"total"`
}

func billing[Total any](asker string, migrations ...*graph.Migration) *graph.Graph {
	g := graph.New[bill[Total]]("billing")
	g.Node(asker, func(ctx context.Context, _ *bill[Total]) (graph.Update, error) {
		if filepath.Base(os.Args[0]) == newBuildName {
			os.Exit(1) // a check must run no node
		}
		_, err := graph.Interrupt[string](ctx, "pay?")
		return nil, err
	})
	g.Edge(graph.Start, asker)
	g.Migrations(migrations...)
	return g.MustCompile()
}

// Started by this name, the test binary serves the new build that its argument names.
const newBuildName = "new-build"

func serveNewBuild() {
	asText := graph.NewMigration("as-text", func(old bill[int]) (bill[string], error) {
		if old.Total < 0 {
			return bill[string]{}, errors.New("it is negative")
		}
		return bill[string]{strconv.Itoa(old.Total)}, nil
	})
	nodeworker.Main(map[string]*graph.Graph{
		"same":     billing[int]("ask"),
		"renamed":  billing[int]("approve"),
		"retyped":  billing[string]("ask"),
		"migrated": billing[string]("approve", asText, graph.RenameNodes("names", map[string]string{"ask": "approve"})),
	}[os.Getenv("NEW_BUILD")])
}

func TestCheckBuildListsTheThreadsThatWouldBreak(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	serve(t, nodeworker.Config{Address: m.address}, billing[int]("ask"))
	for thread, total := range map[string]string{"paused": "1", "idle": "2", "negative": "-1"} {
		m.exits(exitPaused, "run", "billing", `{"total":`+total+`}`, "--thread", thread)
	}
	m.ok("resume", "idle", `"yes"`)
	m.ok("resume", "negative", `"yes"`)
	stored := func() string { return m.json("@this", "graphs").Raw + m.json("@this", "history", "paused").Raw }
	before := stored()

	worker := filepath.Join(t.TempDir(), newBuildName)
	if err := os.Symlink(binary, worker); err != nil {
		t.Fatal(err)
	}
	check := func(code int, build string) *process {
		return m.exits(code, "check-build", "--", "env", "STEPMESH_BUILD=next", "NEW_BUILD="+build, worker)
	}
	check(0, "same").prints("3 fit, 0 would break")
	check(exitFailed, "renamed").prints(`thread "paused"`, `node "ask"`, "2 fit, 1 would break")
	check(exitFailed, "retyped").prints(`thread "idle"`, `key "total"`, "0 fit, 3 would break")
	check(exitFailed, "migrated").prints(`thread "negative"`, "it is negative", "2 fit, 1 would break")
	m.exits(exitFailed, "check-build", "--", "false").says("the worker ended")
	if after := stored(); after != before {
		t.Errorf("the checks have changed the mesh from %s to %s", before, after)
	}
}

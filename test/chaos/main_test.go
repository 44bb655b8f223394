package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
)

func TestMain(m *testing.M) {
	mesh.ServeIfWorker()
	os.Exit(m.Run())
}

func TestShortCampaign(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes most of a minute")
	}
	binary := filepath.Join(t.TempDir(), "stepmesh")
	if err := testenv.Build("../../cmd/stepmesh", binary); err != nil {
		t.Fatal(err)
	}
	// A plan of 29 faults has one of each kind.
	args := []string{"-stepmesh", binary, "-runs", "500", "-faults", "29", "-pace", "600ms", "-seed", "1"}
	if err := run(t.Context(), args, t.Output()); err != nil {
		t.Fatal(err)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-runs 0":          "must be positive",
		"-concurrency 0":   "must be positive",
		"-faults -1":       "must not be negative",
		"-soak 5s":         "at least 1m",
		"-store mysql":     "redis or postgres",
		"-stepmesh absent": "make build",
		"100":              "unexpected argument",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

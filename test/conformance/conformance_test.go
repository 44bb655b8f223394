// Package conformance_test runs the whole corpus on each store.
package conformance_test

import (
	"log/slog"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/test/conformance/internal/corpus"
	"github.com/stepmesh/stepmesh/test/conformance/internal/runner"
)

// casesAtOnce is low enough for the sleeps in cases to fix the order of their tasks.
const casesAtOnce = 4

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEmbeddedStore(t *testing.T) { checkCorpus(t, runner.Config{}) }

func TestRedis(t *testing.T) { checkCorpus(t, runner.Config{Redis: testenv.Redis(t).URL}) }

// Waiting for a busy disk would upset the cases that fix an order by sleeping.
func TestPostgres(t *testing.T) {
	checkCorpus(t, runner.Config{Postgres: testenv.Postgres(t, "fsync=off").URL})
}

func loadCorpus(t *testing.T) []*corpus.Case {
	var paths []string
	for _, pattern := range []string{"cases/*.json", "*.jsonl"} {
		matches, err := filepath.Glob(pattern)
		if err != nil || len(matches) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		paths = append(paths, matches...)
	}
	cases, problems := corpus.Load(paths...)
	for _, problem := range problems {
		t.Error(problem)
	}
	return cases
}

func checkCorpus(t *testing.T, config runner.Config) {
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	r, err := runner.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Stop(); err != nil {
			t.Error(err)
		}
	})
	var group errgroup.Group
	group.SetLimit(casesAtOnce)
	for _, c := range loadCorpus(t) {
		group.Go(func() error {
			t.Run(c.Name, func(t *testing.T) {
				for _, problem := range r.Check(t.Context(), c) {
					t.Errorf("%s: %s", c.Place, problem)
				}
			})
			return nil
		})
	}
	_ = group.Wait() // failures go to t
}

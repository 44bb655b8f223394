// Command conform runs conformance cases through a mesh, and prints how each differs from LangGraph.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/test/conformance/internal/corpus"
	"github.com/stepmesh/stepmesh/test/conformance/internal/runner"
)

type command struct {
	Files []string `arg:"" name:"file" help:"A .json file with one case, or a .jsonl file with one case a line."`
	Redis string   `placeholder:"URL" help:"Use this Redis, under new namespaces, in place of the embedded store."`

	Postgres string `placeholder:"URL" help:"Use this PostgreSQL in the same way."`

	Parallel int           `default:"4" help:"How many cases run at once."`
	Timeout  time.Duration `default:"1m" help:"How long one case may take."`
	Verbose  bool          `help:"Print the mesh's warnings as well as its errors."`
}

// Validate is called by kong.
func (c *command) Validate() error {
	if c.Parallel < 1 || c.Timeout <= 0 {
		return errors.New("--parallel and --timeout must be above 0")
	}
	return nil
}

func main() {
	var c command
	kong.Parse(&c, kong.Name("conform"), kong.Description("Run conformance cases through a mesh."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	status := c.run(ctx, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run returns the exit status. A file or a line that cannot be read counts as one failed case, and
// so does each case that was not played.
func (c *command) run(ctx context.Context, stdout, stderr io.Writer) int {
	cases, unreadable := corpus.Load(c.Files...)
	for _, problem := range unreadable {
		fmt.Fprintln(stdout, "FAIL", problem)
	}
	passed, err := c.check(ctx, cases, stdout, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "conform:", err)
	}
	failed := len(unreadable) + len(cases) - passed
	fmt.Fprintf(stdout, "%d passed, %d failed\n", passed, failed)
	if failed > 0 || err != nil {
		return 1
	}
	return 0
}

func (c *command) check(ctx context.Context, cases []*corpus.Case, stdout, stderr io.Writer) (passed int, err error) {
	if len(cases) == 0 {
		return 0, nil
	}
	level := slog.LevelError
	if c.Verbose {
		level = slog.LevelWarn
	}
	log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	r, err := runner.Start(ctx, runner.Config{Redis: c.Redis, Postgres: c.Postgres, Timeout: c.Timeout, Logger: log})
	if err != nil {
		return 0, err
	}
	var reporting sync.Mutex
	var group errgroup.Group
	group.SetLimit(c.Parallel)
	for _, one := range cases {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			problems := r.Check(ctx, one)
			reporting.Lock()
			defer reporting.Unlock()
			if len(problems) == 0 {
				passed++
				return nil
			}
			fmt.Fprintf(stdout, "FAIL %s (%s)\n", one.Name, one.Place)
			for _, problem := range problems {
				fmt.Fprintln(stdout, "    "+problem)
			}
			return nil
		})
	}
	err = group.Wait()
	return passed, errors.Join(err, r.Stop())
}

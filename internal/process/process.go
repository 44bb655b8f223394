// Package process runs a worker as a whole program.
package process

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/stepmesh/stepmesh/internal/process/tracing"
	"github.com/stepmesh/stepmesh/internal/process/tuning"
)

// Main calls run with a context that the first SIGINT or SIGTERM ends. A second ends the process,
// and so does an error.
func Main(name string, run func(context.Context) error) {
	tuning.Collector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	stopTracing, err := tracing.Start("stepmesh-"+name, slog.Default())
	if err == nil {
		err = run(ctx)
		stopTracing()
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "stepmesh %s: %v\n", name, err)
		os.Exit(1)
	}
}

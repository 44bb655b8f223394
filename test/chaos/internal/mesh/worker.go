package mesh

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
	"github.com/stepmesh/stepmesh/test/chaos/internal/waiting"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

const (
	// workerVariable is set in a worker's environment, to its ledger's folder or to nothing.
	workerVariable = "STEPMESH_CHAOS_WORKER"
	workerStarted  = "worker has started"
)

// ServeIfWorker never returns in a process that a Mesh has started as a worker. Workers are this
// same program, so call it first in main.
func ServeIfWorker() {
	ledgerDir, isWorker := os.LookupEnv(workerVariable)
	if !isWorker {
		return
	}
	if err := serve(ledgerDir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(ledgerDir string) (err error) {
	var book *ledger.Writer
	if ledgerDir != "" {
		book, err = ledger.Create(ledgerDir)
		if err != nil {
			return err
		}
		defer book.Close()
	}
	graphs := workload.Graphs(book)
	if os.Getenv(waitingVariable) != "" {
		graphs = waiting.Graphs(book)
	}
	worker, err := nodeworker.New(nodeworker.Config{}, graphs...)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Println(workerStarted, "as", worker.ID(), "with pid", os.Getpid())
	return worker.Run(ctx)
}

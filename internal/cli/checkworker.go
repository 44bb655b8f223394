package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/worker/workercheck"
)

//nolint:lll // a struct tag cannot be broken
type checkWorkerCommand struct {
	Command []string      `arg:"" optional:"" passthrough:"" blank:"" help:"Starts the worker, which finds the gateway in STEPMESH_GATEWAY. Without it, start the worker yourself."`
	Listen  string        `default:"127.0.0.1:0" placeholder:"ADDR" help:"Where the check's gateway listens. Default a free port."`
	Timeout time.Duration `default:"30s" placeholder:"TIME" help:"How long each check may take. Default ${default}."`
}

func (c *checkWorkerCommand) Run(ctx context.Context, s *session) error {
	listener, err := listen(ctx, "--listen", c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c.Command = afterDashes(c.Command)
	address := listener.Addr().String()
	if len(c.Command) == 0 {
		s.notes.line("Start a worker that hosts the node echo, with STEPMESH_GATEWAY=%s", address)
		return c.check(ctx, s, listener)
	}
	worker := workerCommand(ctx, c.Command, address, s.notes.w)
	if err := worker.Start(); err != nil {
		return usagef("%v", err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		_ = worker.Wait() // its state says more
		stop(fmt.Errorf("the worker ended (%v) during the checks; when its stream ends, it must connect again",
			worker.ProcessState))
	})
	err = c.check(ctx, s, listener)
	stop(nil)
	running.Wait()
	return err
}

// check runs the checks on the worker that connects to the listener, and prints each outcome.
func (c *checkWorkerCommand) check(ctx context.Context, s *session, listener net.Listener) error {
	counts := map[string]int{}
	err := workercheck.Run(ctx, listener, c.Timeout, func(outcome workercheck.Outcome) {
		verdict := "passed"
		detail := ""
		if outcome.Err != nil {
			verdict = "failed"
			detail = outcome.Err.Error()
		}
		if errors.Is(outcome.Err, workercheck.ErrNotOffered) {
			verdict = "unused"
		}
		counts[verdict]++
		row := map[string]string{"check": outcome.Name, "verdict": verdict, "detail": detail}
		if detail != "" {
			detail = ": " + detail
		}
		s.confirm(row, "%s  %s%s", verdict, outcome.Name, detail)
	})
	if err != nil {
		return err
	}
	s.confirm(counts, "%d passed, %d failed", counts["passed"], counts["failed"])
	if counts["failed"] > 0 {
		return exitFailed
	}
	return nil
}

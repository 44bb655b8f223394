package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// runWithin keeps the timeout even if the tool's code ignores its context.
func (t *Tool) runWithin(ctx context.Context, args json.RawMessage, timeout time.Duration) (Result, error) {
	var late error = fault.New(fault.Timeout, "it passed its timeout of %s", timeout)
	if t.UnsafeToRepeat {
		late = fmt.Errorf("it passed its timeout of %s, so %w", timeout, ErrOutcomeUnknown)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, late)
	defer cancel()
	type outcome struct {
		result Result
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		ended := outcome{err: errors.New("it ended its goroutine without returning")}
		defer func() {
			if p := recover(); p != nil {
				ended.err = graph.Permanent(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
			}
			done <- ended
		}()
		ended.result, ended.err = t.run(ctx, args)
	}()
	select {
	case ended := <-done:
		if ended.err == nil || ctx.Err() == nil {
			return ended.result, ended.err
		}
	case <-ctx.Done():
	}
	return Result{}, context.Cause(ctx)
}

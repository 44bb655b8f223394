package graph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/worker/taskctx"
)

var errOutsideTask = errors.New("this needs the context of a running node or task")

func current(ctx context.Context) (*execution, error) {
	if x, ok := taskctx.AskerOf(ctx).(*execution); ok {
		return x, nil
	}
	return nil, errOutsideTask
}

// TaskInfo says which task is running.
type TaskInfo struct {
	// TaskID is the same across retries, lost workers and resumes. Use it as an idempotency key. A task that was
	// pending when its thread was copied or imported gets a new one, which differs from its id in the history.
	TaskID                 string
	Graph, Version, Node   string
	ThreadID, RunID        string
	CheckpointID, WorkerID string
	// CheckpointNS is empty outside subgraphs.
	CheckpointNS string
	Step         int
	// RemainingSteps is how many supersteps the recursion limit allows after this one.
	RemainingSteps int
	// Attempt counts from 1 and rises with each retry.
	Attempt int
	// Temporary says that the run has no thread of its own, so a pause cannot be resumed.
	Temporary bool
}

// Info describes the running task. Outside one, it is empty.
func Info(ctx context.Context) TaskInfo {
	x, err := current(ctx)
	if err != nil {
		return TaskInfo{}
	}
	t := x.task
	return TaskInfo{
		TaskID:         cmp.Or(t.GetIdempotencyKey(), t.ID),
		Graph:          t.GetGraph(),
		Version:        t.GetVersion(),
		Node:           t.GetNode(),
		ThreadID:       t.GetThreadId(),
		RunID:          t.GetRunId(),
		CheckpointID:   t.GetCheckpointId(),
		WorkerID:       t.Worker,
		CheckpointNS:   t.GetCheckpointNs(),
		Step:           int(t.GetStep()),
		RemainingSteps: int(t.GetStop() - t.GetStep()),
		Attempt:        int(t.GetAttempt()),
		Temporary:      t.GetTemporary(),
	}
}

// RunContext decodes the context that the caller gave the run. Without one, it returns a zero T.
func RunContext[T any](ctx context.Context) (T, error) {
	var out T
	x, err := current(ctx)
	if err != nil || len(x.task.GetContext()) == 0 {
		return out, err
	}
	if err := json.Unmarshal(x.task.GetContext(), &out); err != nil {
		return out, Permanent(fmt.Errorf("the run's context does not fit: %w", err))
	}
	return out, nil
}

// Progress restarts the task's [IdleTimeout].
func Progress(ctx context.Context) {
	if x, err := current(ctx); err == nil {
		x.task.Host.Progress()
	}
}

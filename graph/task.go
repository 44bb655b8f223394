package graph

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Task is a function that nodes and other tasks can call on any pool. Its result is stored, so a
// caller that runs again gets it without the work being repeated.
type Task[In, Out any] struct{ node *node }

// AnyTask is a [Task] of any types.
type AnyTask interface {
	Program() program.Function
	definition() *node
}

// NewTask defines a task. Declare it to the graphs that call it, with [Builder.Tasks] or
// [Entrypoint]; or host it by name on a worker, and call it through [RemoteTask].
func NewTask[In, Out any](
	name string, run func(ctx context.Context, in In) (Out, error), options ...Option,
) *Task[In, Out] {
	n := newNode(name, options)
	n.spec.Callable = true
	if run == nil {
		return &Task[In, Out]{node: n} // the graph or the worker that gets it reports this
	}
	n.call = func(ctx context.Context, x *execution) (any, error) {
		var in In
		if err := x.readArg(&in); err != nil {
			return nil, err
		}
		return run(ctx, in)
	}
	return &Task[In, Out]{node: n}
}

// RemoteTask refers to a task that other workers host by name. The options say where it runs,
// and how it is retried and timed.
func RemoteTask[In, Out any](name string, options ...Option) *Task[In, Out] {
	n := newNode(name, options)
	n.spec.Callable = true
	n.spec.HostedByName = true
	return &Task[In, Out]{node: n}
}

// Call starts the task and returns at once. The caller does not finish before the task has.
func (t *Task[In, Out]) Call(ctx context.Context, in In) Future[Out] {
	s := t.node.spec
	request := &pb.Call{Target: &pb.Call_Node{Node: s.GetName()}}
	if s.GetHostedByName() {
		request = &pb.Call{
			Target:   &pb.Call_Name{Name: s.GetName()},
			Pool:     s.GetPool(),
			Retry:    s.GetRetry(),
			Timeouts: s.GetTimeouts(),
		}
	}
	return Future[Out]{start(ctx, fmt.Sprintf("task %q", s.GetName()), request, in)}
}

func (t *Task[In, Out]) definition() *node {
	if t == nil {
		return nil
	}
	return t.node
}

// Program returns the task's code, for whatever hosts it by name.
func (t *Task[In, Out]) Program() program.Function {
	f := program.Function{
		Name: t.node.spec.GetName(),
		Kind: pb.TaskKind_TASK_KIND_CALL,
		Pool: cmp.Or(t.node.spec.GetPool(), spec.DefaultPool),
	}
	if t.node.call != nil {
		f.Run = func(ctx context.Context, task *program.Task) *pb.TaskResult {
			return (&execution{task: task, node: t.node}).run(ctx)
		}
	}
	return f
}

package graph

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// call is a child task. Its other fields are set before done is closed.
type call struct {
	caller *execution
	done   chan struct{}
	value  []byte
	err    error
}

// Future is the result of a call that may still be running.
type Future[T any] struct{ call *call }

// Get waits for the result, without holding a worker's slot. It returns [ErrPaused] if the called
// task is waiting for an answer or is asleep, and a [*CallError] if it failed.
func (f Future[T]) Get(ctx context.Context) (T, error) {
	var out T
	if err := f.call.wait(ctx); err != nil {
		return out, err
	}
	if f.call.err != nil {
		return out, f.call.err
	}
	if err := json.Unmarshal(f.call.value, &out); err != nil {
		return out, Permanent(fmt.Errorf("a call's result does not fit: %w", err))
	}
	return out, nil
}

// CallError is the failure of a called task or graph, after its own retries.
type CallError struct {
	Code    pb.ErrorCode
	Message string
}

func (e *CallError) Error() string { return e.Message }

// Is matches tool.ErrOutcomeUnknown or [ErrDeadlinePassed] if the code says so.
func (e *CallError) Is(target error) bool { return fault.StandsFor(target, e.Code) }

func (c *call) wait(ctx context.Context) error {
	select {
	case <-c.done:
		return nil
	default:
	}
	resume := c.caller.task.Host.Idle()
	defer resume()
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func failedCall(err error) *call {
	c := &call{done: make(chan struct{}), err: err}
	close(c.done)
	return c
}

type callKey struct{}

// WithKey makes the call that is started with the returned context go by key, instead of by its
// name and argument. Use it when the argument differs between runs of the caller.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, callKey{}, key)
}

// start sends a call. name stands for its target in its key.
func start(ctx context.Context, name string, request *pb.Call, arg any) *call {
	x, err := current(ctx)
	if err != nil {
		return failedCall(err)
	}
	request.Arg, err = jsontext.Marshal(arg)
	if err != nil {
		return failedCall(Permanent(fmt.Errorf("the argument of %s cannot be encoded: %w", name, err)))
	}
	key, _ := ctx.Value(callKey{}).(string)
	switch {
	case key != "":
		key = fmt.Sprintf("%s key %q", name, key)
	case request.GetRecord():
		key = name
	default:
		key = fmt.Sprintf("%s %x", name, sha256.Sum256(request.GetArg()))
	}
	c := &call{caller: x, done: make(chan struct{})}
	x.mu.Lock()
	request.Key = x.nextKey(key, attemptsAt(ctx, request.GetTool()))
	x.calls = append(x.calls, c)
	x.mu.Unlock()
	x.task.Host.Ask(&pb.Request{Kind: &pb.Request_Call{Call: request}}, c.finish)
	return c
}

// nextKey tells a call from the earlier ones that have the same common key. It needs the lock. retried may be nil.
func (x *execution) nextKey(common string, retried toolAttempts) string {
	if earlier := retried[common]; earlier != nil {
		return earlier.next()
	}
	if x.occurrences == nil {
		x.occurrences = map[string]int{}
	}
	key := fault.Text(fmt.Sprintf("%s %d", common, x.occurrences[common]))
	x.occurrences[common]++
	if retried != nil {
		retried[common] = &attempts{firstKey: key, count: 1}
	}
	return key
}

func (c *call) finish(reply *pb.Reply) {
	defer close(c.done)
	switch kind := reply.GetKind().(type) {
	case *pb.Reply_Error:
		c.err = &CallError{kind.Error.GetCode(), kind.Error.GetMessage()}
		if kind.Error.GetPermanent() {
			c.err = Permanent(c.err)
		}
	case *pb.Reply_Interrupted:
		c.err = ErrPaused
		c.caller.pause(kind.Interrupted.GetInterrupts()...)
	case *pb.Reply_SuspendedUntil:
		c.err = ErrPaused
		c.caller.mu.Lock()
		defer c.caller.mu.Unlock()
		if until := kind.SuspendedUntil.AsTime(); c.caller.wakeAt.IsZero() || until.Before(c.caller.wakeAt) {
			c.caller.wakeAt = until
		}
	default:
		c.value = reply.GetValue()
	}
}

// CallGraph runs the current version of any registered graph as a child of the running task.
// The child also gets the caller's values of the shared channels, which are not stored again.
func CallGraph[Out any](ctx context.Context, name string, input any, shared ...string) Future[Out] {
	request := &pb.Call{Target: &pb.Call_Graph{Graph: name}, SharedChannels: shared}
	return Future[Out]{start(ctx, fmt.Sprintf("graph %q", name), request, input)}
}

// CallTool runs a registered tool as a child of the running task. The tool package has its result's type.
// A failed call is not retried, unless the context comes from [WithToolRetry].
func CallTool[Out any](ctx context.Context, name string, args any) Future[Out] {
	retry, err := useToolRetry(ctx, name)
	if err != nil {
		return Future[Out]{failedCall(Permanent(fmt.Errorf("the retry policy for tool %q: %w", name, err)))}
	}
	request := &pb.Call{Target: &pb.Call_Tool{Tool: name}, Retry: retry}
	return Future[Out]{start(ctx, fmt.Sprintf("tool %q", name), request, args)}
}

// Sleep waits for d without a worker, and survives any restart. Until the time is up it returns
// [ErrPaused]; then the task runs again from the top, and this call returns nil.
func Sleep(ctx context.Context, d time.Duration) error {
	request := &pb.Call{Target: &pb.Call_Sleep{Sleep: durationpb.New(d)}}
	wakeUp := Future[any]{start(ctx, "sleep", request, nil)}
	_, err := wakeUp.Get(ctx)
	return err
}

// Record stores value the first time the running task gets here, and always returns what was
// stored. It keeps a random number or the time the same when the task runs again.
func Record[T any](ctx context.Context, name string, value T) (T, error) {
	request := &pb.Call{Target: &pb.Call_Record{Record: true}}
	stored := Future[T]{start(ctx, fmt.Sprintf("record %q", name), request, value)}
	return stored.Get(ctx)
}

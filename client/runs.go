package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Result is how a run ended.
type Result[Out any] struct {
	// Output is the graph's output, if the run succeeded or paused.
	Output Out
	// Run has the status, interrupts and warnings. It is nil only if the call was refused.
	Run *pb.Run
}

// Paused reports whether the run stopped at an interrupt or a breakpoint, or was drained.
func (r Result[Out]) Paused() bool { return r.Run.GetStatus() == pb.RunStatus_RUN_STATUS_PAUSED }

// Invoke runs a graph and waits until the run ends or pauses. A run that failed or was cancelled
// gives an [*Error].
func Invoke[Out any](ctx context.Context, c *Client, request Request) (Result[Out], error) {
	encoded, err := request.encode()
	if err != nil {
		return Result[Out]{}, err
	}
	var response *pb.InvokeResponse
	firstSent := wallClock()
	err = c.persist(ctx, func(option grpc.CallOption) (err error) {
		encoded.JoinOnly = mayBeForgotten(firstSent)
		response, err = c.api.Invoke(ctx, &pb.InvokeRequest{
			Namespace:          c.config.Namespace,
			Run:                encoded,
			CancelOnDisconnect: request.CancelOnDisconnect,
		}, option)
		return err
	})
	return result[Out](response.GetRun(), response.GetOutput(), err)
}

// startWithin is less than the shortest time for which the mesh keeps a run that has ended.
const startWithin = 50 * time.Second

// mayBeForgotten reports whether the run of a request may have started, ended and been deleted since
// the request was first sent. A repeat of the request must then not start another.
func mayBeForgotten(firstSent time.Time) bool { return time.Since(firstSent) > startWithin }

// wallClock is the time without its monotonic reading, which stands still while a laptop sleeps.
func wallClock() time.Time { return time.Now().Round(0) }

// Join waits for a run as [Invoke] does.
func Join[Out any](ctx context.Context, c *Client, thread, run string) (Result[Out], error) {
	response, err := call(ctx, c, c.api.JoinRun, &pb.JoinRunRequest{
		Namespace: c.config.Namespace,
		ThreadId:  thread,
		RunId:     run,
	})
	return result[Out](response.GetRun(), response.GetOutput(), err)
}

func result[Out any](run *pb.Run, output []byte, err error) (Result[Out], error) {
	r := Result[Out]{Run: run}
	if err != nil {
		return r, err
	}
	if run.GetError() != nil || len(output) == 0 {
		return r, toError(run.GetError())
	}
	if err := json.Unmarshal(output, &r.Output); err != nil {
		return r, fmt.Errorf("the output of graph %q does not fit: %w", run.GetGraph(), err)
	}
	return r, nil
}

// Start begins a run in the background, and returns once it is stored.
func (c *Client) Start(ctx context.Context, request Request) (*pb.Run, error) {
	encoded, err := request.encode()
	if err != nil {
		return nil, err
	}
	response, err := call(ctx, c, c.api.StartRun, &pb.StartRunRequest{Namespace: c.config.Namespace, Run: encoded})
	return response.GetRun(), err
}

// Stream runs a graph and yields its events. The first is of kind EVENT_KIND_RUN and the last of
// kind EVENT_KIND_END; if the run failed, its error comes with that one. Leaving the loop early
// does not stop the run, unless the request says so.
func (c *Client) Stream(ctx context.Context, request Request) iter.Seq2[*pb.Event, error] {
	encoded, err := request.encode()
	if err != nil {
		return func(yield func(*pb.Event, error) bool) { yield(nil, err) }
	}
	firstSent := sync.OnceValue(wallClock)
	open := func(ctx context.Context, at position, option grpc.CallOption) (receiver[*pb.StreamResponse], error) {
		encoded.JoinOnly = mayBeForgotten(firstSent()) || at.sawRun
		return c.api.Stream(ctx, &pb.StreamRequest{
			Namespace:          c.config.Namespace,
			Run:                encoded,
			AfterId:            at.after,
			CancelOnDisconnect: request.CancelOnDisconnect,
		}, option)
	}
	return follow(ctx, c, position{}, open)
}

// WatchOptions narrow what Watch yields.
type WatchOptions struct {
	// After is the id of the last event seen. 0 starts at the beginning.
	After uint64
	// Modes defaults to all that the run records, except Debug.
	Modes     []Mode
	Subgraphs bool
}

// Watch yields the events of a run that has been started, as [Client.Stream] does.
func (c *Client) Watch(ctx context.Context, thread, run string, options WatchOptions) iter.Seq2[*pb.Event, error] {
	open := func(ctx context.Context, at position, option grpc.CallOption) (receiver[*pb.WatchRunResponse], error) {
		return c.api.WatchRun(ctx, &pb.WatchRunRequest{
			Namespace:       c.config.Namespace,
			ThreadId:        thread,
			RunId:           run,
			AfterId:         at.after,
			StreamModes:     options.Modes,
			StreamSubgraphs: options.Subgraphs,
		}, option)
	}
	return follow(ctx, c, position{after: options.After}, open)
}

// Run returns a run.
func (c *Client) Run(ctx context.Context, thread, run string) (*pb.Run, error) {
	response, err := call(ctx, c, c.api.GetRun, &pb.GetRunRequest{
		Namespace: c.config.Namespace,
		ThreadId:  thread,
		RunId:     run,
	})
	return response.GetRun(), err
}

// Runs yields a thread's runs, newest first.
func (c *Client) Runs(ctx context.Context, thread string) iter.Seq2[*pb.Run, error] {
	return paging.All(func(token string) ([]*pb.Run, string, error) {
		response, err := call(ctx, c, c.api.ListRuns, &pb.ListRunsRequest{
			Namespace: c.config.Namespace,
			ThreadId:  thread,
			PageToken: token,
		})
		return response.GetRuns(), response.GetNextPageToken(), err
	})
}

// Cancel stops a run and keeps its finished supersteps. Running nodes see their context end.
func (c *Client) Cancel(ctx context.Context, thread, run string) (*pb.Run, error) {
	response, err := call(ctx, c, c.api.CancelRun, &pb.CancelRunRequest{
		Namespace: c.config.Namespace,
		ThreadId:  thread,
		RunId:     run,
	})
	return response.GetRun(), err
}

// Drain has a run pause before its next superstep, and does not wait for that. Running nodes finish,
// and the run's Drained field then has the reason, by default "requested". A queued run is cancelled.
func (c *Client) Drain(ctx context.Context, thread, run, reason string) (*pb.Run, error) {
	response, err := call(ctx, c, c.api.CancelRun, &pb.CancelRunRequest{
		Namespace: c.config.Namespace,
		ThreadId:  thread,
		RunId:     run,
		// An empty reason would cancel the run.
		Drain: cmp.Or(reason, "requested"),
	})
	return response.GetRun(), err
}

// RollBack stops a run that has not ended, and leaves its thread as the run found it.
func (c *Client) RollBack(ctx context.Context, thread, run string) (*pb.Run, error) {
	response, err := call(ctx, c, c.api.CancelRun, &pb.CancelRunRequest{
		Namespace: c.config.Namespace,
		ThreadId:  thread,
		RunId:     run,
		Rollback:  true,
	})
	return response.GetRun(), err
}

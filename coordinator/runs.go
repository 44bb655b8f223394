package coordinator

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// cancelWithin bounds the cancelling of a run whose caller has gone.
const cancelWithin = time.Minute

// outcome gathers a run's first and last events, for calls with one response.
type outcome struct {
	run    *pb.Run
	output []byte
}

func (o *outcome) feed(runID string) *view.Feed {
	return &view.Feed{RunID: runID, Send: func(events []*pb.Event) error {
		o.run, o.output = events[len(events)-1].GetRun(), events[len(events)-1].GetData()
		return nil
	}}
}

func (a *api) StartRun(ctx context.Context, request *pb.StartRunRequest) (*pb.StartRunResponse, error) {
	run := request.GetRun()
	if err := owner.CleanRun(run, a.c.config.MaxBytes); err != nil {
		return nil, err
	}
	if len(run.GetStreamModes()) == 0 {
		run.StreamModes, run.StreamSubgraphs = view.Standard, true
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.StartRun, func(o *owner.Owner) (*pb.StartRunResponse, error) {
		var started outcome
		err := o.Start(ctx, namespaceOf(request), run, started.feed(""), false)
		return &pb.StartRunResponse{Run: started.run}, err
	})
}

func (a *api) Invoke(ctx context.Context, request *pb.InvokeRequest) (*pb.InvokeResponse, error) {
	if err := owner.CleanRun(request.GetRun(), a.c.config.MaxBytes); err != nil {
		return nil, err
	}
	defer a.cancelIfGone(ctx, request, &request.CancelOnDisconnect)()
	return unary(ctx, a, request, pb.CoordinatorServiceClient.Invoke, func(o *owner.Owner) (*pb.InvokeResponse, error) {
		var ended outcome
		err := o.Start(ctx, namespaceOf(request), request.GetRun(), ended.feed(""), true)
		return &pb.InvokeResponse{Run: ended.run, Output: ended.output}, err
	})
}

// cancelIfGone returns a function that cancels the run if its caller wanted that and has gone.
// It clears the wish, since a break between coordinators says nothing about the caller.
func (a *api) cancelIfGone(ctx context.Context, request interface {
	namespaced
	GetRun() *pb.RunRequest
}, wish *bool,
) func() {
	wanted := *wish
	*wish = false
	return func() {
		if !wanted || ctx.Err() == nil || a.stopping.Err() != nil || errors.Is(context.Cause(ctx), access.ErrLapsed) {
			return
		}
		ctx, cancel := context.WithTimeout(a.stopping, cancelWithin)
		defer cancel()
		threadID, runID := records.Identify(namespaceOf(request), request.GetRun())
		// There is nobody left to tell if this fails.
		_, _ = a.CancelRun(ctx, &pb.CancelRunRequest{Namespace: request.GetNamespace(), ThreadId: threadID, RunId: runID})
	}
}

func (a *api) JoinRun(ctx context.Context, request *pb.JoinRunRequest) (*pb.JoinRunResponse, error) {
	return unary(ctx, a, request, pb.CoordinatorServiceClient.JoinRun, func(o *owner.Owner) (*pb.JoinRunResponse, error) {
		var ended outcome
		err := o.Watch(ctx, namespaceOf(request), request.GetThreadId(), ended.feed(request.GetRunId()))
		return &pb.JoinRunResponse{Run: ended.run, Output: ended.output}, err
	})
}

func (a *api) Stream(request *pb.StreamRequest, stream grpc.ServerStreamingServer[pb.StreamResponse]) error {
	ctx, run := stream.Context(), request.GetRun()
	if err := owner.CleanRun(run, a.c.config.MaxBytes); err != nil {
		return err
	}
	if len(run.GetStreamModes()) == 0 {
		run.StreamModes = []pb.StreamMode{pb.StreamMode_STREAM_MODE_VALUES}
	}
	defer a.cancelIfGone(ctx, request, &request.CancelOnDisconnect)()
	feed := &view.Feed{
		After: request.GetAfterId(), Modes: view.ModesOf(run.GetStreamModes()...), Subgraphs: run.GetStreamSubgraphs(),
		Send: func(events []*pb.Event) error { return stream.Send(&pb.StreamResponse{Events: events}) },
	}
	// A run that has been seen is never started again, even if it has been deleted since.
	attempt := func() *pb.RunRequest {
		if !run.GetJoinOnly() && (feed.Greeted() || feed.After > 0) {
			run = proto.CloneOf(run)
			run.JoinOnly = true
		}
		return run
	}
	return a.atOwner(ctx, func(o *owner.Owner) error {
		return o.Start(ctx, namespaceOf(request), attempt(), feed, true)
	}, func(ctx context.Context, peer pb.CoordinatorServiceClient) error {
		upstream, err := peer.Stream(ctx, &pb.StreamRequest{Namespace: request.GetNamespace(), Run: attempt(), AfterId: feed.After})
		return relay(feed, upstream, err)
	})
}

func (a *api) WatchRun(request *pb.WatchRunRequest, stream grpc.ServerStreamingServer[pb.WatchRunResponse]) error {
	ctx := stream.Context()
	if len(request.GetStreamModes()) == 0 {
		request.StreamModes = view.Standard
	}
	feed := &view.Feed{
		RunID: request.GetRunId(), After: request.GetAfterId(), OnlyNew: request.GetOnlyNew(),
		Modes: view.ModesOf(request.GetStreamModes()...), Subgraphs: request.GetStreamSubgraphs(),
		Send: func(events []*pb.Event) error { return stream.Send(&pb.WatchRunResponse{Events: events}) }, Stateless: request.GetWithoutState(),
	}
	return a.atOwner(ctx, func(o *owner.Owner) error {
		return o.Watch(ctx, namespaceOf(request), request.GetThreadId(), feed)
	}, func(ctx context.Context, peer pb.CoordinatorServiceClient) error {
		request.AfterId, request.OnlyNew = feed.After, feed.OnlyNew
		upstream, err := peer.WatchRun(ctx, request)
		return relay(feed, upstream, err)
	})
}

// relay passes another coordinator's events on, keeping the feed's place.
func relay[Response any, Events interface {
	*Response
	GetEvents() []*pb.Event
}](feed *view.Feed, upstream grpc.ServerStreamingClient[Response], err error) error {
	for err == nil {
		var response Events
		if response, err = upstream.Recv(); err == nil {
			if err = feed.Relay(response.GetEvents()); err == nil && feed.Ended() {
				return nil
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (a *api) CancelRun(ctx context.Context, request *pb.CancelRunRequest) (*pb.CancelRunResponse, error) {
	return unary(ctx, a, request, pb.CoordinatorServiceClient.CancelRun, func(o *owner.Owner) (*pb.CancelRunResponse, error) {
		run, err := o.Cancel(ctx, namespaceOf(request), request)
		return &pb.CancelRunResponse{Run: run}, err
	})
}

func (a *api) DeleteRun(ctx context.Context, request *pb.DeleteRunRequest) (*pb.DeleteRunResponse, error) {
	return unary(ctx, a, request, pb.CoordinatorServiceClient.DeleteRun, func(o *owner.Owner) (*pb.DeleteRunResponse, error) {
		return &pb.DeleteRunResponse{}, o.DeleteRun(ctx, namespaceOf(request), request)
	})
}

func (a *api) GetRun(ctx context.Context, request *pb.GetRunRequest) (*pb.GetRunResponse, error) {
	run, err := a.reader(request).Run(ctx, request.GetRunId())
	if o := a.c.owner.Load(); o != nil && run.GetStatus() == pb.RunStatus_RUN_STATUS_RUNNING {
		if trouble := o.Trouble(); trouble != nil {
			run.Waiting = append(run.Waiting, waits.Store(trouble))
		}
	}
	return &pb.GetRunResponse{Run: run}, err
}

func (a *api) ListRuns(ctx context.Context, request *pb.ListRunsRequest) (*pb.ListRunsResponse, error) {
	return a.reader(request).Runs(ctx, request)
}

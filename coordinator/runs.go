package coordinator

import (
	"cmp"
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
	"github.com/stepmesh/stepmesh/internal/transport/fault"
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
		last := events[len(events)-1]
		o.run = last.GetRun()
		o.output = last.GetData()
		return nil
	}}
}

// cleanRun is owner.CleanRun, with the checks that depend on the rest of the mesh.
func (a *api) cleanRun(ctx context.Context, namespace string, run *pb.RunRequest) error {
	if err := owner.CleanRun(run, a.c.config.MaxBytes); err != nil {
		return err
	}
	run.Decider = deciderOf(ctx, run.GetDecider(), run.GetUser())
	if run.GetIfUnchanged() != "" || run.GetKeepPause() || run.GetKeepSettings() {
		if err := a.requireUpgrade("if_unchanged, keep_pause and keep_settings"); err != nil {
			return err
		}
	}
	hasTimer := run.GetDelay() != nil || run.GetTimeout() != nil || run.GetQuestionTimeout() != nil
	if !hasTimer && run.GetWebhook() == "" {
		return nil
	}
	return cmp.Or(a.checkWebhook(ctx, namespace, run), a.requireUpgrade("delays, timeouts and webhooks"))
}

func (a *api) StartRun(ctx context.Context, request *pb.StartRunRequest) (*pb.StartRunResponse, error) {
	run := request.GetRun()
	if err := a.cleanRun(ctx, namespaceOf(request), run); err != nil {
		return nil, err
	}
	if len(run.GetStreamModes()) == 0 {
		run.StreamModes = view.Standard
		run.StreamSubgraphs = true
	}
	here := func(o *owner.Owner) (*pb.StartRunResponse, error) {
		var started outcome
		err := o.Start(ctx, namespaceOf(request), run, started.feed(""))
		return &pb.StartRunResponse{Run: started.run}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.StartRun, here)
}

func (a *api) Invoke(ctx context.Context, request *pb.InvokeRequest) (*pb.InvokeResponse, error) {
	if err := a.cleanRun(ctx, namespaceOf(request), request.GetRun()); err != nil {
		return nil, err
	}
	if request.GetCancelOnDisconnect() {
		defer a.cancelIfGone(ctx, request)
		// The call may be forwarded, and a break between coordinators says nothing about the caller.
		request.CancelOnDisconnect = false
	}
	here := func(o *owner.Owner) (*pb.InvokeResponse, error) {
		var ended outcome
		err := o.Stream(ctx, namespaceOf(request), request.GetRun(), ended.feed(""))
		return &pb.InvokeResponse{Run: ended.run, Output: ended.output}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.Invoke, here)
}

type runStarter interface {
	namespaced
	GetRun() *pb.RunRequest
}

// cancelIfGone cancels a call's run if the call has ended because its caller went away. A caller that
// was cut off by this coordinator's shutdown, or by a token that lapsed, has not gone.
func (a *api) cancelIfGone(call context.Context, request runStarter) {
	if call.Err() == nil || a.stopping.Err() != nil || errors.Is(context.Cause(call), access.ErrLapsed) {
		return
	}
	ctx, cancel := context.WithTimeout(a.stopping, cancelWithin)
	defer cancel()
	threadID, runID := records.Identify(namespaceOf(request), request.GetRun())
	// There is nobody left to tell if this fails.
	_, _ = a.CancelRun(ctx, &pb.CancelRunRequest{Namespace: request.GetNamespace(), ThreadId: threadID, RunId: runID})
}

func (a *api) JoinRun(ctx context.Context, request *pb.JoinRunRequest) (*pb.JoinRunResponse, error) {
	here := func(o *owner.Owner) (*pb.JoinRunResponse, error) {
		var ended outcome
		err := o.Watch(ctx, namespaceOf(request), request.GetThreadId(), ended.feed(request.GetRunId()))
		return &pb.JoinRunResponse{Run: ended.run, Output: ended.output}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.JoinRun, here)
}

func (a *api) Stream(request *pb.StreamRequest, stream grpc.ServerStreamingServer[pb.StreamResponse]) error {
	ctx := stream.Context()
	run := request.GetRun()
	if err := a.cleanRun(ctx, namespaceOf(request), run); err != nil {
		return err
	}
	if len(run.GetStreamModes()) == 0 {
		run.StreamModes = []pb.StreamMode{pb.StreamMode_STREAM_MODE_VALUES}
	}
	if request.GetCancelOnDisconnect() {
		defer a.cancelIfGone(ctx, request)
	}
	feed := &view.Feed{
		After:     request.GetAfterId(),
		Modes:     view.ModesOf(run.GetStreamModes()...),
		Subgraphs: run.GetStreamSubgraphs(),
		Send:      func(events []*pb.Event) error { return stream.Send(&pb.StreamResponse{Events: events}) },
	}
	// A run that has been seen is never started again, even if it has been deleted since.
	joinOnceSeen := func() {
		if !run.GetJoinOnly() && (feed.Greeted() || feed.After > 0) {
			run = proto.CloneOf(run)
			run.JoinOnly = true
		}
	}
	here := func(o *owner.Owner) error {
		joinOnceSeen()
		return o.Stream(ctx, namespaceOf(request), run, feed)
	}
	there := func(ctx context.Context, peer pb.CoordinatorServiceClient) error {
		joinOnceSeen()
		forwarded := &pb.StreamRequest{Namespace: request.GetNamespace(), Run: run, AfterId: feed.After}
		upstream, err := peer.Stream(ctx, forwarded)
		if err != nil {
			return err
		}
		return relay(feed, upstream)
	}
	return a.atOwner(ctx, here, there)
}

func (a *api) WatchRun(request *pb.WatchRunRequest, stream grpc.ServerStreamingServer[pb.WatchRunResponse]) error {
	ctx := stream.Context()
	if len(request.GetStreamModes()) == 0 {
		request.StreamModes = view.Standard
	}
	feed := &view.Feed{
		RunID:     request.GetRunId(),
		After:     request.GetAfterId(),
		OnlyNew:   request.GetOnlyNew(),
		Modes:     view.ModesOf(request.GetStreamModes()...),
		Subgraphs: request.GetStreamSubgraphs(),
		Stateless: request.GetWithoutState(),
		Send:      func(events []*pb.Event) error { return stream.Send(&pb.WatchRunResponse{Events: events}) },
	}
	here := func(o *owner.Owner) error {
		return o.Watch(ctx, namespaceOf(request), request.GetThreadId(), feed)
	}
	there := func(ctx context.Context, peer pb.CoordinatorServiceClient) error {
		request.AfterId = feed.After
		request.OnlyNew = feed.OnlyNew
		upstream, err := peer.WatchRun(ctx, request)
		if err != nil {
			return err
		}
		return relay(feed, upstream)
	}
	return a.atOwner(ctx, here, there)
}

// relay passes another coordinator's events on, keeping the feed's place.
func relay[Response any, Events interface {
	*Response
	GetEvents() []*pb.Event
}](feed *view.Feed, upstream grpc.ServerStreamingClient[Response]) error {
	for {
		response, err := upstream.Recv()
		if err == nil {
			err = feed.Relay(Events(response).GetEvents())
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || feed.Ended() {
			return err
		}
	}
}

func (a *api) CancelRun(ctx context.Context, request *pb.CancelRunRequest) (*pb.CancelRunResponse, error) {
	if request.GetRollback() && request.GetDrain() != "" {
		return nil, fault.New(fault.InvalidArgument, "a run cannot be both drained and rolled back")
	}
	here := func(o *owner.Owner) (*pb.CancelRunResponse, error) {
		run, err := o.Cancel(ctx, namespaceOf(request), request)
		return &pb.CancelRunResponse{Run: run}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.CancelRun, here)
}

func (a *api) DeleteRun(ctx context.Context, request *pb.DeleteRunRequest) (*pb.DeleteRunResponse, error) {
	here := func(o *owner.Owner) (*pb.DeleteRunResponse, error) {
		return &pb.DeleteRunResponse{}, o.DeleteRun(ctx, namespaceOf(request), request)
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.DeleteRun, here)
}

func (a *api) GetRun(ctx context.Context, request *pb.GetRunRequest) (*pb.GetRunResponse, error) {
	run, err := a.reader(request).Run(ctx, request.GetRunId())
	if run.GetStatus() == pb.RunStatus_RUN_STATUS_RUNNING {
		if trouble := a.c.storeTrouble(); trouble != nil {
			run.Waiting = append(run.Waiting, waits.Store(trouble))
		}
	}
	response := &pb.GetRunResponse{Run: run}
	if run.GetStatus() == pb.RunStatus_RUN_STATUS_QUEUED && request.GetWithInput() {
		response.Input, err = a.reader(request).QueuedInput(ctx, run.GetId())
	}
	return response, err
}

func (a *api) ListRuns(ctx context.Context, request *pb.ListRunsRequest) (*pb.ListRunsResponse, error) {
	return a.reader(request).Runs(ctx, request)
}

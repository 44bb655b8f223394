package gateway

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// hookRelay serves hook.proto by passing everything on to the coordinators, with the worker's token.
type hookRelay struct {
	pb.UnsafeHookServiceServer
	g *Gateway
}

// RegisterHooks adds the service for hooks to a server that is not a coordinator's own.
func (g *Gateway) RegisterHooks(server grpc.ServiceRegistrar) {
	pb.RegisterHookServiceServer(server, hookRelay{g: g})
}

func (hookRelay) Host(stream grpc.BidiStreamingServer[pb.HostRequest, pb.HostResponse]) error {
	// Reading the offer checks its namespace against the token, whose refusal comes before any other.
	if _, err := stream.Recv(); err != nil {
		return err
	}
	return fault.New(fault.InvalidArgument, "this is a gateway; call GatewayService's Host")
}

// Host stands in for one worker at every coordinator.
func (g *Gateway) Host(stream grpc.BidiStreamingServer[pb.HostRequest, pb.HostResponse]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if g.leaving.Err() != nil {
		return errLeaving
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	worker := hooks.NewRemote(&pb.HookAccepted{})
	standIn := hookhost.New(hookhost.Options{
		Offer: first.GetOffer(), Handle: passTo(worker), Log: g.config.Log,
		Open: func(ctx context.Context, address string) (hookhost.Stream, error) {
			return g.link.OpenHooks(access.OnBehalf(ctx, stream.Context()), address)
		},
	})
	go func() { end(standIn.Run(ctx)) }()
	go func() { end(g.watchHooks(ctx, standIn)) }()
	select {
	case <-standIn.Accepted():
		return worker.Serve(ctx, stream, func() []*pb.Peer { return nil }, standIn.Drain)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// watchHooks returns why the worker should try another gateway, or nil once ctx has ended.
func (g *Gateway) watchHooks(ctx context.Context, standIn *hookhost.Host) error {
	for cutOff := 0; cutOff < cutOffBeats; {
		select {
		case <-ctx.Done():
			return nil
		case <-g.leaving.Done():
			standIn.Drain()
			rpc.Sleep(ctx, linger)
			return errLeaving
		case <-time.After(firstInterval):
		}
		cutOff++
		if standIn.Connected() {
			cutOff = 0
		}
	}
	return errCutOff
}

// passTo keeps a cancelled call open until the worker has answered, so that a frozen worker stays
// busy in the coordinators' eyes.
func passTo(worker *hooks.Remote) hookhost.Handler {
	return func(ctx context.Context, message *pb.HookCall, send func(*pb.HookResult) error) *pb.HookResult {
		call := worker.Start(message, func() {})
		for {
			result, err := call.Next(ctx)
			if err != nil && ctx.Err() != nil {
				call.Close()
				ctx = context.WithoutCancel(ctx)
				continue
			}
			if err != nil {
				return &pb.HookResult{Kind: &pb.HookResult_Error{Error: fault.Of(err)}}
			}
			if !result.GetMore() {
				return result
			}
			_ = send(result) // it fails only once ctx has ended, which Next then reports
		}
	}
}

func (r hookRelay) coordinator() pb.HookServiceClient { return pb.NewHookServiceClient(r.g.link.Seed) }

func (r hookRelay) UseStore(ctx context.Context, request *pb.UseStoreRequest) (*pb.UseStoreResponse, error) {
	return r.coordinator().UseStore(access.OnBehalf(ctx, ctx), request)
}

func (r hookRelay) CallApi(request *pb.CallApiRequest, stream grpc.ServerStreamingServer[pb.CallApiResponse]) error {
	upstream, err := r.coordinator().CallApi(access.OnBehalf(stream.Context(), stream.Context()), request)
	if err != nil {
		return err
	}
	for {
		response, err := upstream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

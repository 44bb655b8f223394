package coordinator

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// requestCopies is how often a request is in memory on its way to the store and to a worker.
const requestCopies = 6

// Meter returns a context whose work draws on the coordinator's memory budget, until done is called.
func (h Hooks) Meter(ctx context.Context, namespace string) (_ context.Context, done func()) {
	hold := h.memory.Open(namespace)
	return budget.With(ctx, hold), hold.Close
}

// isMetered is false for workers' calls. They carry on runs that have been let in, which free memory by ending.
func isMetered(method string) bool {
	return strings.HasPrefix(method, "/"+pb.CoordinatorService_ServiceDesc.ServiceName+"/")
}

func (a *api) openHold(ctx context.Context, request any) *budget.Hold {
	named, _ := request.(namespaced)
	if named == nil {
		return a.c.memory.OpenFor(ctx, "")
	}
	return a.c.memory.OpenFor(ctx, namespaceOf(named))
}

// countRequest leaves out a request from this process, whose sender has waited for the room.
func countRequest(ctx context.Context, request any) error {
	if rpc.CallerInProcess(ctx) {
		return nil
	}
	size := proto.Size(request.(proto.Message))
	err := budget.Arrived(ctx, size, requestCopies)
	budget.Of(ctx).Pin(size)
	return err
}

func (a *api) meterCall(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (response any, err error) {
	if !isMetered(info.FullMethod) {
		return handle(ctx, request)
	}
	hold := a.openHold(ctx, request)
	defer func() { response, err = hold.Reply(response, err) }()
	ctx = budget.With(ctx, hold)
	if err := countRequest(ctx, request); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

// gateStream comes before every other interceptor, since they look at the request that it reads.
func (a *api) gateStream(
	server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	if !isMetered(info.FullMethod) {
		return handle(server, stream)
	}
	return handle(server, gatedStream{stream, a.gate})
}

type gatedStream struct {
	grpc.ServerStream
	gate budget.Gate
}

func (s gatedStream) RecvMsg(request any) error {
	return s.gate.Receive(s.Context(), s.ServerStream.RecvMsg, request)
}

func (a *api) meterStream(
	server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	if !isMetered(info.FullMethod) {
		return handle(server, stream)
	}
	metered := &meteredStream{ServerStream: stream, ctx: stream.Context(), api: a}
	defer func() { metered.hold.Close() }()
	return handle(server, metered)
}

// meteredStream has a hold from its first request, which names the namespace.
type meteredStream struct {
	grpc.ServerStream
	api  *api
	ctx  context.Context
	hold *budget.Hold
}

func (s *meteredStream) Context() context.Context { return s.ctx }

func (s *meteredStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	if s.hold == nil {
		s.hold = s.api.openHold(s.ctx, request)
		s.ctx = budget.With(s.ctx, s.hold)
	}
	return countRequest(s.ctx, request)
}

func (s *meteredStream) SendMsg(response any) error { return s.hold.Send(s.ServerStream, response) }

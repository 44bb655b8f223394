package coordinator

import (
	"context"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) PutLimit(ctx context.Context, request *pb.PutLimitRequest) (*pb.PutLimitResponse, error) {
	if err := a.requireUpgrade("limits"); err != nil {
		return nil, err
	}
	return &pb.PutLimitResponse{}, a.limits.Put(ctx, namespaceOf(request), request.GetLimit())
}

func (a *api) DeleteLimit(ctx context.Context, request *pb.DeleteLimitRequest) (*pb.DeleteLimitResponse, error) {
	return &pb.DeleteLimitResponse{}, a.limits.Delete(ctx, namespaceOf(request), request.GetName())
}

func (a *api) ListLimits(ctx context.Context, request *pb.ListLimitsRequest) (*pb.ListLimitsResponse, error) {
	here := func(o *owner.Owner) (*pb.ListLimitsResponse, error) {
		limits, err := o.ListLimits(ctx, namespaceOf(request))
		return &pb.ListLimitsResponse{Limits: limits}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.ListLimits, here)
}

func (a *api) Trade(stream grpc.BidiStreamingServer[pb.TradeRequest, pb.TradeResponse]) error {
	o, err := a.c.current(stream.Context())
	if err != nil {
		return err
	}
	return o.Arbiter.Trade(stream)
}

func (a *api) dialArbiter(ctx context.Context, arbiter *pb.Peer) (permits.Trade, error) {
	l, err := a.peers.link(arbiter)
	if err != nil {
		return nil, err
	}
	return pb.NewPermitServiceClient(l).Trade(ctx)
}

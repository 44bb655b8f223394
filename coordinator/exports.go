package coordinator

import (
	"context"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/coordinator/internal/transfer"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) BackUpThread(
	request *pb.BackUpThreadRequest, stream grpc.ServerStreamingServer[pb.BackUpThreadResponse],
) error {
	send := func(part *pb.ThreadPart) error { return stream.Send(&pb.BackUpThreadResponse{Part: part}) }
	transfers := a.transfers()
	transfers.ForBackup = true
	return transfers.Export(stream.Context(), namespaceOf(request), request.GetThreadId(), nil, send)
}

func (a *api) shared() transfer.Shared {
	return transfer.Shared{DB: a.db, Items: a.items, Schedules: a.schedules, Limits: a.limits}
}

func (a *api) BackUpShared(
	request *pb.BackUpSharedRequest, stream grpc.ServerStreamingServer[pb.BackUpSharedResponse],
) error {
	shared := a.shared()
	shared.WithSettings = true
	return shared.Export(stream.Context(), namespaceOf(request), func(part *pb.SharedPart) error {
		return stream.Send(&pb.BackUpSharedResponse{Part: part})
	})
}

func (a *api) ExportShared(
	request *pb.ExportSharedRequest, stream grpc.ServerStreamingServer[pb.ExportSharedResponse],
) error {
	return a.shared().Export(stream.Context(), namespaceOf(request), func(part *pb.SharedPart) error {
		return stream.Send(&pb.ExportSharedResponse{Part: part})
	})
}

func (a *api) ImportShared(ctx context.Context, request *pb.ImportSharedRequest) (*pb.ImportSharedResponse, error) {
	skipped, err := a.shared().Import(ctx, namespaceOf(request), request.GetPart())
	return &pb.ImportSharedResponse{Skipped: uint32(skipped)}, err
}

package coordinator

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/coordinator/internal/transfer"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type foreignStream = grpc.BidiStreamingServer[pb.ImportForeignThreadRequest, pb.ImportForeignThreadResponse]

func (a *api) CheckForeignThread(
	ctx context.Context, request *pb.CheckForeignThreadRequest,
) (*pb.CheckForeignThreadResponse, error) {
	outcome, err := a.transfers().CheckForeign(ctx, namespaceOf(request), request.GetThread())
	return &pb.CheckForeignThreadResponse{Outcome: outcome}, err
}

func (a *api) ImportForeignItems(
	ctx context.Context, request *pb.ImportForeignItemsRequest,
) (*pb.ImportForeignItemsResponse, error) {
	items, err := a.items.ImportForeign(ctx, namespaceOf(request), request)
	return &pb.ImportForeignItemsResponse{Items: items}, err
}

func (a *api) ImportForeignThread(stream foreignStream) error {
	request, err := nextForeign(stream)
	if err != nil {
		return err
	}
	staged, err := a.transfers().NewForeignImport(namespaceOf(request), request.GetThread(), new(a.c.config.limits()))
	if err != nil {
		return err
	}
	defer staged.Close(a.stopping)
	if err := stageForeign(stream, staged); err != nil {
		return err
	}
	outcome, err := a.settleForeign(stream, staged)
	if err != nil {
		return err
	}
	return stream.Send(&pb.ImportForeignThreadResponse{Outcome: outcome})
}

func nextForeign(stream foreignStream) (*pb.ImportForeignThreadRequest, error) {
	request, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return nil, fault.New(fault.InvalidArgument, "the import ended before its thread was accepted")
	}
	return request, err
}

// stageForeign takes all of a thread's checkpoints, and sends its history back.
func stageForeign(stream foreignStream, staged *transfer.ForeignImport) error {
	ctx := stream.Context()
	request, err := nextForeign(stream)
	for err == nil && request.GetCheckpoints() != nil {
		err = staged.Add(ctx, request.GetCheckpoints())
		if err == nil {
			request, err = nextForeign(stream)
		}
	}
	if err != nil {
		return err
	}
	if err := staged.End(ctx, request.GetStatus()); err != nil {
		return err
	}
	send := func(states []*pb.State) error { return stream.Send(&pb.ImportForeignThreadResponse{States: states}) }
	if err := staged.Show(ctx, send); err != nil {
		return err
	}
	return stream.Send(&pb.ImportForeignThreadResponse{Shown: true})
}

// settleForeign installs a thread if the caller accepts it.
func (a *api) settleForeign(stream foreignStream, staged *transfer.ForeignImport) (pb.ImportOutcome, error) {
	ctx := stream.Context()
	request, err := nextForeign(stream)
	if err != nil {
		return 0, err
	}
	if !request.GetAccept() {
		return staged.Outcome(ctx)
	}
	o, err := a.c.current(ctx)
	if err != nil {
		return 0, err
	}
	return staged.Finish(ctx, installBy(o))
}

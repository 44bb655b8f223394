package worker

import (
	"context"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Open is Options.Open over gRPC. seed reaches any coordinator.
func Open(ctx context.Context, seed *grpc.ClientConn, address string, options ...grpc.DialOption) (Stream, error) {
	conn := seed
	if address != "" {
		var err error
		if conn, err = rpc.Dial(address, options...); err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return pb.NewWorkerServiceClient(conn).Work(ctx)
}

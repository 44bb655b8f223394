package worker

import (
	"context"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/access"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Link reaches a mesh's coordinators over gRPC.
type Link struct {
	// Seed reaches any of them.
	Seed    *grpc.ClientConn
	keys    *access.Keys
	address string
}

// Dial returns a link that connects when it is first used. Close its Seed when done.
func Dial(keys *access.Keys, address string) (*Link, error) {
	seed, err := keys.Dial(address)
	return &Link{seed, keys, address}, err
}

// Open is Options.Open.
func (l *Link) Open(ctx context.Context, address string) (Stream, error) {
	conn := l.Seed
	if address != "" {
		var err error
		if conn, err = l.keys.DialPeer(address, l.address); err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return pb.NewWorkerServiceClient(conn).Work(ctx)
}

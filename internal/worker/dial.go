package worker

import (
	"context"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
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
	conn, err := l.reach(ctx, address)
	if err != nil {
		return nil, err
	}
	return pb.NewWorkerServiceClient(conn).Work(ctx)
}

// OpenHooks is hookhost.Options.Open.
func (l *Link) OpenHooks(ctx context.Context, address string) (hookhost.Stream, error) {
	conn, err := l.reach(ctx, address)
	if err != nil {
		return nil, err
	}
	return pb.NewHookServiceClient(conn).Host(ctx)
}

// reach returns a connection to one coordinator that lasts until ctx ends, or for no address the seed.
func (l *Link) reach(ctx context.Context, address string) (*grpc.ClientConn, error) {
	if address == anyCoordinator {
		return l.Seed, nil
	}
	conn, err := l.keys.DialPeer(address, l.address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

package owner

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const lookAgainIn = 200 * time.Millisecond

// lookups answers workers' requests for what is no part of a thread: the long-term store, the cache, and the tools.
type lookups struct {
	items  *items.Store
	graphs *registry.Registry
}

// LookUp answers such a request, waiting out any outage. It gives nil if ctx ends first.
func (o *Owner) LookUp(ctx context.Context, namespace string, request *pb.Request) *pb.Reply {
	return o.lookups.answer(ctx, namespace, request)
}

func (l lookups) answer(ctx context.Context, namespace string, request *pb.Request) *pb.Reply {
	var answer *pb.Reply
	// Its only error is that of the last try before ctx ended.
	_ = rpc.Retry(ctx, backoff.NewConstantBackOff(lookAgainIn), func() error {
		reply, err := l.try(ctx, namespace, request)
		// A result that cannot be cached is not worth waiting for.
		waitsForRoom := fault.Is(err, fault.StoreFull) && request.GetPutCache() == nil
		switch {
		case fault.Is(err, fault.Unavailable) || waitsForRoom:
			return err
		case err != nil:
			answer = machine.ErrorReply(err)
		default:
			answer = reply
		}
		return nil
	})
	return answer
}

func (l lookups) try(ctx context.Context, namespace string, request *pb.Request) (*pb.Reply, error) {
	if request.GetListTools() == nil {
		return l.items.Serve(ctx, namespace, request)
	}
	tools, err := l.graphs.Tools(ctx, namespace, request.GetListTools().GetNames()...)
	return &pb.Reply{Kind: &pb.Reply_Tools{Tools: &pb.Tools{Tools: tools}}}, err
}

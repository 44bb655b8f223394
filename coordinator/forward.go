package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// forwardedKey marks a call from another coordinator, which is never passed on a second time.
const forwardedKey = "stepmesh-forwarded"

func isForwarded(ctx context.Context) bool {
	return len(metadata.ValueFromIncomingContext(ctx, forwardedKey)) > 0
}

// peerCall makes one call on another coordinator.
type peerCall func(context.Context, pb.CoordinatorServiceClient) error

// askPeer makes a call on another coordinator. lasting marks a failure that the mesh's settings
// cause, which is none of the caller's doing and which waiting here does not mend.
func (a *api) askPeer(ctx context.Context, peer *pb.Peer, call peerCall) (lasting bool, err error) {
	l, err := a.peers.link(peer)
	if err != nil {
		return true, err
	}
	err = call(metadata.AppendToOutgoingContext(ctx, forwardedKey, "1"), pb.NewCoordinatorServiceClient(l))
	cause := fault.Of(err).GetMessage()
	switch {
	case fault.Is(err, fault.Unauthenticated) || fault.Is(err, fault.PermissionDenied):
		err = fault.New(fault.Unavailable, "the coordinator at %s refuses this coordinator's own token (%s); "+
			"check --token-file and --auth-file on both", peer.GetAddress(), cause)
	case fault.Is(err, fault.Unavailable) && l.downFor.Load() >= outOfReachAfter:
		err = fault.New(fault.Unavailable, "the coordinator at %s holds a lease but cannot be reached (%s); "+
			"check its --advertise, and the names in its certificate", peer.GetAddress(), cause)
	default:
		return false, err
	}
	minute := time.Now().Unix() / 60
	lastLogged := l.loggedAt.Swap(minute)
	if lastLogged != minute {
		a.c.config.Logger.Warn("calls cannot be passed to another coordinator", "error", err)
	}
	return true, err
}

// atOwner does a call here, or passes it to the thread's owner, following the thread until it has
// an answer. Both ways must be safe to repeat.
func (a *api) atOwner(ctx context.Context, here func(*owner.Owner) error, there peerCall) error {
	return rpc.Retry(ctx, backoff.NewConstantBackOff(retryIn), func() error {
		o, err := a.c.current(ctx)
		if err != nil {
			return backoff.Permanent(err)
		}
		err = here(o)
		moved, hasMoved := errors.AsType[*thread.Moved](err)
		if !hasMoved {
			return backoff.Permanent(err)
		}
		if isForwarded(ctx) {
			return backoff.Permanent(fault.New(fault.Unavailable, "%v", moved))
		}
		lasting, err := a.askPeer(ctx, moved.Peer, there)
		coded := fault.From(fault.Of(err))
		if !lasting && fault.Is(err, fault.Unavailable) {
			return coded // the thread may be on its way to another owner
		}
		return backoff.Permanent(coded)
	})
}

// unary is atOwner for a call with one response.
func unary[Request, Response any](
	ctx context.Context,
	a *api,
	request Request,
	method func(pb.CoordinatorServiceClient, context.Context, Request, ...grpc.CallOption) (Response, error),
	local func(*owner.Owner) (Response, error),
) (Response, error) {
	var response Response
	here := func(o *owner.Owner) (err error) {
		response, err = local(o)
		return err
	}
	there := func(ctx context.Context, peer pb.CoordinatorServiceClient) (err error) {
		response, err = method(peer, ctx, request)
		return err
	}
	err := a.atOwner(ctx, here, there)
	return response, err
}

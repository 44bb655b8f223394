package coordinator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// forwardedKey marks a call from another coordinator, which is never passed on a second time.
const forwardedKey = "stepmesh-forwarded"

// peers holds connections to the coordinators that calls have been passed to.
type peers struct {
	keys  *access.Keys
	mu    sync.Mutex
	links map[string]*link
}

type link struct {
	*grpc.ClientConn
	// downFor counts the half leases for which no connection could be made.
	downFor atomic.Int32
	// loggedAt is the minute of the last complaint.
	loggedAt atomic.Int64
}

// A coordinator that still holds its lease after this many halves of one is alive, and out of reach.
const outOfReachAfter = 4

func (p *peers) link(peer *pb.Peer) (*link, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.links[peer.GetId()]; known != nil {
		return known, nil
	}
	conn, err := p.keys.DialPeer(peer.GetAddress(), "")
	if err != nil {
		return nil, fault.New(fault.Unavailable, "another coordinator advertises %q: %v", peer.GetAddress(), err)
	}
	if p.links == nil {
		p.links = map[string]*link{}
	}
	p.links[peer.GetId()] = &link{ClientConn: conn}
	return p.links[peer.GetId()], nil
}

// keepOnly closes the connections to coordinators that have left. That also ends the calls that
// wait on one that is frozen.
func (p *peers) keepOnly(alive func(id string, l *link) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, l := range p.links {
		if !alive(id, l) {
			_ = l.Close()
			delete(p.links, id)
		}
	}
}

// forgetDepartedPeers waits for a peer to be missing twice, since the list may not have it yet.
func (a *api) forgetDepartedPeers(ctx context.Context, halfLease time.Duration) {
	for missing := map[string]bool{}; rpc.Sleep(ctx, halfLease); {
		o, missedBefore := a.c.owner.Load(), missing
		missing = map[string]bool{}
		a.peers.keepOnly(func(id string, l *link) bool {
			if l.GetState() == connectivity.TransientFailure {
				l.downFor.Add(1)
			} else {
				l.downFor.Store(0)
			}
			missing[id] = o == nil || !slices.ContainsFunc(o.Others(), func(p *pb.Peer) bool { return p.GetId() == id })
			return !missing[id] || !missedBefore[id]
		})
	}
}

func (p *peers) close() { p.keepOnly(func(string, *link) bool { return false }) }

// askPeer makes a call on another coordinator. lasting marks a failure that the mesh's settings
// cause, which is none of the caller's doing and which waiting here does not mend.
func (a *api) askPeer(ctx context.Context, peer *pb.Peer, call func(context.Context, pb.CoordinatorServiceClient) error) (lasting bool, err error) {
	l, err := a.peers.link(peer)
	if err != nil {
		return true, err
	}
	err = call(metadata.AppendToOutgoingContext(ctx, forwardedKey, "1"), pb.NewCoordinatorServiceClient(l))
	switch cause := fault.Of(err).GetMessage(); {
	case fault.Is(err, fault.Unauthenticated) || fault.Is(err, fault.PermissionDenied):
		err = fault.New(fault.Unavailable, "the coordinator at %s refuses this coordinator's own token (%s); check --token-file and --auth-file on both", peer.GetAddress(), cause)
	case fault.Is(err, fault.Unavailable) && l.downFor.Load() >= outOfReachAfter:
		err = fault.New(fault.Unavailable, "the coordinator at %s holds a lease but cannot be reached (%s); check its --advertise, and the names in its certificate", peer.GetAddress(), cause)
	default:
		return false, err
	}
	if minute := time.Now().Unix() / 60; l.loggedAt.Swap(minute) != minute {
		a.c.config.Logger.Warn("calls cannot be passed to another coordinator", "error", err)
	}
	return true, err
}

// atOwner does a call here, or passes it to the thread's owner, following the thread until it has
// an answer. Both ways must be safe to repeat.
func (a *api) atOwner(ctx context.Context, here func(*owner.Owner) error, there func(context.Context, pb.CoordinatorServiceClient) error) error {
	for {
		o, err := a.c.current(ctx)
		if err == nil {
			err = here(o)
		}
		moved, ok := errors.AsType[*owner.Moved](err)
		if !ok {
			return err
		}
		if len(metadata.ValueFromIncomingContext(ctx, forwardedKey)) > 0 {
			return fault.New(fault.Unavailable, "%v", moved)
		}
		lasting, err := a.askPeer(ctx, moved.Peer, there)
		if lasting || !fault.Is(err, fault.Unavailable) || !rpc.Sleep(ctx, retryIn) {
			return fault.From(fault.Of(err))
		}
	}
}

// unary is atOwner for a call with one response.
func unary[Request, Response any](ctx context.Context, a *api, request Request,
	method func(pb.CoordinatorServiceClient, context.Context, Request, ...grpc.CallOption) (Response, error), here func(*owner.Owner) (Response, error),
) (response Response, err error) {
	err = a.atOwner(ctx, func(o *owner.Owner) (err error) {
		response, err = here(o)
		return err
	}, func(ctx context.Context, peer pb.CoordinatorServiceClient) (err error) {
		response, err = method(peer, ctx, request)
		return err
	})
	return response, err
}

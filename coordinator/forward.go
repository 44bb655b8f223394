package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/owner"
	"github.com/stepmesh/stepmesh/internal/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// forwardedKey marks a call from another coordinator, which is never passed on a second time.
const forwardedKey = "stepmesh-forwarded"

// peers holds connections to the coordinators that calls have been passed to.
type peers struct {
	keys  *access.Keys
	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

func (p *peers) conn(peer *pb.Peer) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn := p.conns[peer.GetId()]; conn != nil {
		return conn, nil
	}
	conn, err := p.keys.DialPeer(peer.GetAddress(), "")
	if err != nil {
		return nil, fault.New(fault.Unavailable, "the thread's owner advertises %q: %v", peer.GetAddress(), err)
	}
	if p.conns == nil {
		p.conns = map[string]*grpc.ClientConn{}
	}
	p.conns[peer.GetId()] = conn
	return conn, nil
}

// keepOnly closes the connections to coordinators that have left. That also ends the calls that
// wait on one that is frozen.
func (p *peers) keepOnly(alive func(id string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, conn := range p.conns {
		if !alive(id) {
			_ = conn.Close()
			delete(p.conns, id)
		}
	}
}

// forgetDepartedPeers waits for a peer to be missing twice, since the list may not have it yet.
func (a *api) forgetDepartedPeers(ctx context.Context, interval time.Duration) {
	for missing := map[string]bool{}; rpc.Sleep(ctx, interval); {
		o, missedBefore := a.c.owner.Load(), missing
		missing = map[string]bool{}
		a.peers.keepOnly(func(id string) bool {
			missing[id] = o == nil || !slices.ContainsFunc(o.Others(), func(p *pb.Peer) bool { return p.GetId() == id })
			return !missing[id] || !missedBefore[id]
		})
	}
}

func (p *peers) close() { p.keepOnly(func(string) bool { return false }) }

func (p *peers) inspect(ctx context.Context, others []*pb.Peer) []*pb.Check {
	var checks []*pb.Check
	for _, peer := range others {
		check := &pb.Check{Name: "coordinator " + peer.GetAddress(), Level: pb.CheckLevel_CHECK_LEVEL_OK, Detail: "it can be reached"}
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		conn, err := p.conn(peer)
		if err == nil {
			_, err = healthpb.NewHealthClient(conn).Check(attempt, &healthpb.HealthCheckRequest{})
		}
		if cancel(); err != nil {
			check.Level, check.Detail = pb.CheckLevel_CHECK_LEVEL_FAILED, fmt.Sprintf("it cannot be reached (%s); check its --advertise", fault.Of(err).GetMessage())
		}
		checks = append(checks, check)
	}
	return checks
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
		conn, err := a.peers.conn(moved.Peer)
		if err == nil {
			err = there(metadata.AppendToOutgoingContext(ctx, forwardedKey, "1"), pb.NewCoordinatorServiceClient(conn))
		}
		if !fault.Is(err, fault.Unavailable) || !rpc.Sleep(ctx, retryIn) {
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

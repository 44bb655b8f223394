package coordinator

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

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
	// loggedAt is the minute in which a failure was last logged.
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

// all returns the connections by their coordinators' ids.
func (p *peers) all() map[string]*link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.links)
}

// forget closes the connection to a coordinator. That also ends the calls that wait on one that is frozen.
func (p *peers) forget(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.links[id]; l != nil {
		_ = l.Close()
		delete(p.links, id)
	}
}

// forgetDepartedPeers looks at the connections twice in each lease, until ctx ends. It waits for a peer
// to be missing twice in a row, since the list of coordinators may not have a new one yet.
func (a *api) forgetDepartedPeers(ctx context.Context, halfLease time.Duration) {
	var missedBefore map[string]bool
	for rpc.Sleep(ctx, halfLease) {
		o := a.c.owner.Load()
		missing := map[string]bool{}
		for id, l := range a.peers.all() {
			if l.GetState() == connectivity.TransientFailure {
				l.downFor.Add(1)
			} else {
				l.downFor.Store(0)
			}
			missing[id] = o == nil || !slices.ContainsFunc(o.Others(), func(p *pb.Peer) bool { return p.GetId() == id })
			if missing[id] && missedBefore[id] {
				a.peers.forget(id)
			}
		}
		missedBefore = missing
	}
}

func (p *peers) close() {
	for id := range p.all() {
		p.forget(id)
	}
}

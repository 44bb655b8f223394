// Package hookhost is the worker's side of hook.proto: it keeps a stream to every coordinator, and
// answers their calls.
package hookhost

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	reconnectIn = 100 * time.Millisecond
	// anyCoordinator is the address for Options.Open that leaves the choice open.
	anyCoordinator = ""
)

// Stream is the worker's end of a Host stream.
type Stream interface {
	Send(*pb.HostRequest) error
	Recv() (*pb.HostResponse, error)
}

// Handler answers a call with its last result. It passes any earlier ones to send, which waits while
// the caller is behind.
type Handler func(ctx context.Context, call *pb.HookCall, send func(*pb.HookResult) error) *pb.HookResult

// Options are all required.
type Options struct {
	Offer *pb.HookOffer
	// Open starts a stream that lasts until ctx ends. An empty address means any coordinator.
	Open   func(ctx context.Context, address string) (Stream, error)
	Handle Handler
	Log    *slog.Logger
}

// Host answers hooks. It is safe for concurrent use.
type Host struct {
	Options
	accepted chan struct{}
	accept   func()
	running  sync.WaitGroup

	mu       sync.Mutex
	sessions map[*session]struct{}
	// reached counts, by coordinator, the streams that are open or being opened.
	reached  map[string]int
	draining bool
}

// New returns a host that has not started.
func New(options Options) *Host {
	h := &Host{
		Options:  options,
		accepted: make(chan struct{}),
		sessions: map[*session]struct{}{},
		reached:  map[string]int{},
	}
	h.accept = sync.OnceFunc(func() { close(h.accepted) })
	return h
}

// Accepted is closed once every coordinator goes by the offer's project.
func (h *Host) Accepted() <-chan struct{} { return h.accepted }

func (h *Host) isAccepted() bool {
	select {
	case <-h.accepted:
		return true
	default:
		return false
	}
}

// Connected reports whether any coordinator can call the host now.
func (h *Host) Connected() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.sessions) > 0
}

// Drain asks every coordinator for no more calls.
func (h *Host) Drain() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.draining = true
	for s := range h.sessions {
		s.drain()
	}
}

// Run answers calls until ctx ends, waiting for the mesh whenever it is away. It returns an error
// only if the mesh refuses the first offer for a reason that trying again cannot mend.
func (h *Host) Run(ctx context.Context) error {
	defer h.running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var refused error
	_ = rpc.Retry(ctx, backoff.NewConstantBackOff(reconnectIn), func() error {
		err := h.serveStream(ctx, anyCoordinator)
		if !h.isAccepted() && isRefusal(err) {
			refused = fault.From(fault.Of(err))
			return backoff.Permanent(err)
		}
		return err
	})
	return refused
}

func isRefusal(err error) bool {
	switch fault.Of(err).GetCode() {
	case fault.InvalidArgument, fault.LimitExceeded, fault.Unauthenticated, fault.PermissionDenied:
		return true
	default:
		return false
	}
}

// serveStream serves one stream, and returns the error that ended it. Streams to the coordinators that
// it hears of last until ctx ends.
func (h *Host) serveStream(ctx context.Context, address string) error {
	own, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stream, err := h.Open(own, address)
	if err != nil {
		return err
	}
	_ = stream.Send(&pb.HostRequest{Kind: &pb.HostRequest_Offer{Offer: h.Offer}}) // if this fails, Recv says why
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	s := newSession(own, stream, h.Handle)
	leave := h.addSession(s, first.GetAccepted().GetCoordinatorId())
	defer leave()
	h.accept()
	h.connectPeers(ctx, first.GetAccepted().GetPeers())
	return s.serve(func(peers []*pb.Peer) { h.connectPeers(ctx, peers) })
}

// addSession counts a session until the returned function is called.
func (h *Host) addSession(s *session, coordinator string) (leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions[s] = struct{}{}
	h.reached[coordinator]++
	if h.draining {
		s.drain()
	}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.sessions, s)
		h.uncount(coordinator)
	}
}

// uncount takes one stream off a coordinator's count. The caller holds the lock.
func (h *Host) uncount(coordinator string) {
	h.reached[coordinator]--
	if h.reached[coordinator] == 0 {
		delete(h.reached, coordinator)
	}
}

// connectPeers dials each coordinator that has no stream, once. The next heartbeat does so again.
func (h *Host) connectPeers(ctx context.Context, peers []*pb.Peer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, peer := range peers {
		if h.reached[peer.GetId()] > 0 {
			continue
		}
		h.reached[peer.GetId()]++
		h.running.Go(func() {
			err := h.serveStream(ctx, peer.GetAddress())
			h.Log.Debug("a stream of hooks ended", "coordinator", peer.GetAddress(), "error", err)
			h.mu.Lock()
			defer h.mu.Unlock()
			h.uncount(peer.GetId())
		})
	}
}

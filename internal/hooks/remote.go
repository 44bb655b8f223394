package hooks

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	beatEvery = time.Second
	// maxUnacked is how many results of one call may be without a HookAck.
	maxUnacked = 16
)

var errGone = fault.New(fault.Unavailable, "the worker went away before it had answered")

// Stream is the mesh's end of a Host stream.
type Stream interface {
	Context() context.Context
	Send(*pb.HostResponse) error
	Recv() (*pb.HostRequest, error)
}

// Remote is a worker at the other end of a Host stream. It is safe for concurrent use.
type Remote struct {
	out *mailbox.Box[*pb.HostResponse]
	// gone is closed when the stream has ended.
	gone chan struct{}

	mu     sync.Mutex
	lastID uint64
	// calls holds those whose last result has not come.
	calls map[uint64]*Call
}

// NewRemote returns a worker whose calls go out once Serve runs, after accepted.
func NewRemote(accepted *pb.HookAccepted) *Remote {
	r := &Remote{out: mailbox.New[*pb.HostResponse](), gone: make(chan struct{}), calls: map[uint64]*Call{}}
	r.out.Put(&pb.HostResponse{Kind: &pb.HostResponse_Accepted{Accepted: accepted}})
	return r
}

// Serve carries calls and results until the stream breaks or ctx ends. peers gives what each
// heartbeat lists, and drain is called when the worker asks for no more calls.
func (r *Remote) Serve(ctx context.Context, stream Stream, peers func() []*pb.Peer, drain func()) error {
	defer close(r.gone)
	defer r.out.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	// Neither can be interrupted, so they are left to end with the stream.
	go func() { end(r.read(stream, drain)) }()
	go func() { end(r.write(ctx, stream)) }()
	for rpc.Sleep(ctx, beatEvery) {
		r.out.Put(&pb.HostResponse{Kind: &pb.HostResponse_Heartbeat{Heartbeat: &pb.Heartbeat{Peers: peers()}}})
	}
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (r *Remote) write(ctx context.Context, stream Stream) error {
	return r.out.Drain(ctx.Done(), func(messages []*pb.HostResponse) error {
		for _, message := range messages {
			if err := stream.Send(message); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Remote) read(stream Stream, drain func()) error {
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		if message.GetDrain() != nil {
			drain()
		}
		if message.GetResult() == nil {
			continue
		}
		if err := r.deliver(message.GetId(), message.GetResult()); err != nil {
			return err
		}
	}
}

func (r *Remote) deliver(id uint64, result *pb.HookResult) error {
	r.mu.Lock()
	call := r.calls[id]
	if !result.GetMore() {
		delete(r.calls, id)
	}
	r.mu.Unlock()
	if call == nil {
		return nil
	}
	call.answered()
	select {
	case call.results <- result:
		return nil
	default:
		return fault.New(fault.LimitExceeded,
			"the worker sent more than %d results of one call without a HookAck", maxUnacked)
	}
}

// Call is a call that has been sent. It is for one goroutine, which must Close it.
type Call struct {
	remote  *Remote
	id      uint64
	results chan *pb.HookResult
	// answered runs once, when the first result comes, even if the call has been closed by then.
	answered func()
	ended    bool
}

// Start sends a call. It does not block.
func (r *Remote) Start(call *pb.HookCall, answered func()) *Call {
	c := &Call{remote: r, results: make(chan *pb.HookResult, maxUnacked+1), answered: sync.OnceFunc(answered)}
	r.mu.Lock()
	r.lastID++
	c.id = r.lastID
	r.calls[c.id] = c
	r.mu.Unlock()
	r.out.Put(&pb.HostResponse{Id: c.id, Kind: &pb.HostResponse_Call{Call: call}})
	return c
}

// Next waits for the call's next result. Do not call it again after one without `more`.
func (c *Call) Next(ctx context.Context) (*pb.HookResult, error) {
	var result *pb.HookResult
	select {
	case result = <-c.results:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.remote.gone:
		if len(c.results) == 0 {
			return nil, errGone
		}
		result = <-c.results
	}
	c.ended = !result.GetMore()
	if !c.ended {
		c.remote.out.Put(&pb.HostResponse{Id: c.id, Kind: &pb.HostResponse_Ack{Ack: &pb.HookAck{}}})
	}
	return result, nil
}

// Close tells the worker to stop the call, unless it has ended.
func (c *Call) Close() {
	if !c.ended {
		c.remote.out.Put(&pb.HostResponse{Id: c.id, Kind: &pb.HostResponse_Cancel{Cancel: &pb.HookCancel{}}})
	}
}

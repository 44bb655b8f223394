package budget

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// The HTTP API calls the coordinator in its own process, and passes the replies on. The two calls' holds are linked, so
// that a reply is counted without a break from when it is read until it has reached a client, however slow that is.

const (
	// callerKey is the metadata in which a call names its entry in callers.
	callerKey = "stepmesh-caller"
	// replyCopies is how often a reply is in memory while it is passed on.
	replyCopies = 3
	askAgainIn  = 100 * time.Millisecond
)

var (
	callers    sync.Map
	lastCaller atomic.Uint64
)

// caller is the client's end of one call in this process.
type caller struct {
	hold *Hold
	// asked counts the replies of a stream that it has begun to wait for, and askedAgain yields when that has risen.
	asked      atomic.Int64
	askedAgain chan struct{}
}

// announce returns the context for a call, whose server can find the caller until forget is called.
func announce(ctx context.Context, c *caller) (_ context.Context, forget func()) {
	id := strconv.FormatUint(lastCaller.Add(1), 10)
	callers.Store(id, c)
	return metadata.AppendToOutgoingContext(ctx, callerKey, id), func() { callers.Delete(id) }
}

// OpenFor is [Budget.Open] for the gRPC call that a server is handling.
func (b *Budget) OpenFor(ctx context.Context, namespace string) *Hold {
	hold := b.Open(namespace)
	ids := metadata.ValueFromIncomingContext(ctx, callerKey)
	if len(ids) == 0 || !rpc.CallerInProcess(ctx) {
		return hold
	}
	found, _ := callers.Load(ids[0])
	if c, isKnown := found.(*caller); isKnown && c.hold.budget == b {
		hold.caller = c
		hold.continues = c.hold.isLarge()
		hold.bound = c.hold.isBound()
	}
	return hold
}

// sendToCaller keeps a large reply counted until the caller has passed it on, and asks for the next.
func (h *Hold) sendToCaller(stream grpc.ServerStream, response any) error {
	ctx := stream.Context()
	if err := Need(With(ctx, h), replyCopies*proto.Size(response.(proto.Message))); err != nil {
		return err
	}
	h.sent++
	if err := stream.SendMsg(response); err != nil {
		return err
	}
	for h.isLarge() && h.caller.asked.Load() <= h.sent {
		select {
		case <-h.caller.askedAgain:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	h.Release()
	return nil
}

// Counted returns a connection that links its calls to the holds of their contexts. It must lead to a server in this
// process.
func Counted(conn grpc.ClientConnInterface) grpc.ClientConnInterface { return countedConn{conn} }

type countedConn struct{ conn grpc.ClientConnInterface }

// Invoke repeats, for a hold that is bound, a call which another coordinator has refused for want of room.
func (c countedConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	hold := Of(ctx)
	if hold == nil {
		return c.conn.Invoke(ctx, method, request, reply, options...)
	}
	ctx, forget := announce(ctx, &caller{hold: hold})
	defer forget()
	return rpc.Retry(ctx, backoff.NewConstantBackOff(askAgainIn), func() error {
		err := c.conn.Invoke(ctx, method, request, reply, options...)
		if fault.IsShortOfMemory(err) && hold.isBound() {
			return err
		}
		return backoff.Permanent(err)
	})
}

func (c countedConn) NewStream(
	ctx context.Context, description *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	hold := Of(ctx)
	if hold == nil {
		return c.conn.NewStream(ctx, description, method, options...)
	}
	reader := &caller{hold: hold, askedAgain: make(chan struct{}, 1)}
	ctx, forget := announce(ctx, reader)
	options = append(options, grpc.OnFinish(func(error) { forget() }))
	stream, err := c.conn.NewStream(ctx, description, method, options...)
	return countedStream{stream, reader}, err
}

type countedStream struct {
	grpc.ClientStream
	reader *caller
}

// RecvMsg takes it that all earlier replies have been passed on.
func (s countedStream) RecvMsg(reply any) error {
	s.reader.hold.Release()
	s.reader.asked.Add(1)
	select {
	case s.reader.askedAgain <- struct{}{}:
	default:
	}
	return s.ClientStream.RecvMsg(reply)
}

package budget

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	// gRPC tells a request's size only once all of it is in memory. So only receiveAtOnce are read at a time, and the
	// others wait in their senders. A slow sender keeps its place for receiveWithin.
	receiveAtOnce = 4
	receiveWithin = time.Second

	// unsentFor is how long a reply is counted if gRPC never says that it is done with it.
	unsentFor = time.Minute

	// replyCopies is how often a reply is in memory while a client in this process passes it on.
	replyCopies = 3
	askAgainIn  = 100 * time.Millisecond
)

// Gate has a service's requests read a few at a time, and refuses those that would take far more memory as messages
// than as bytes. Callers in this process are not held up.
type Gate chan struct{}

// NewGate returns an open gate.
func NewGate() Gate { return make(Gate, receiveAtOnce) }

// Before returns a service whose calls with one response go through the gate. No interceptor could do that, since it
// is given a request that has been read.
func (g Gate) Before(service *grpc.ServiceDesc) *grpc.ServiceDesc {
	gated := *service
	gated.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		gated.Methods[i].Handler = func(
			server any, ctx context.Context, read func(any) error, intercept grpc.UnaryServerInterceptor,
		) (any, error) {
			readInTurn := func(request any) error { return g.Receive(ctx, read, request) }
			return method.Handler(server, ctx, readInTurn, intercept)
		}
	}
	return &gated
}

// Receive reads one request in its turn.
func (g Gate) Receive(ctx context.Context, read func(any) error, request any) error {
	if rpc.CallerInProcess(ctx) {
		return read(request)
	}
	select {
	case g <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	leave := sync.OnceFunc(func() { <-g })
	defer leave()
	slow := time.AfterFunc(receiveWithin, leave)
	defer slow.Stop()
	return rpc.ReadBounded(read, request.(proto.Message))
}

// continuesKey marks a call whose sender has a large hold in this process.
const continuesKey = "stepmesh-continues"

// OpenFor is [Budget.Open] for the gRPC call that a server is handling.
func (b *Budget) OpenFor(ctx context.Context, namespace string) *Hold {
	hold := b.Open(namespace)
	hold.continues = rpc.CallerInProcess(ctx) && len(metadata.ValueFromIncomingContext(ctx, continuesKey)) > 0
	return hold
}

// Reply ends a call that has one response. A large hold lasts until the response has left the process.
func (h *Hold) Reply(response any, err error) (any, error) {
	message, _ := response.(proto.Message)
	if err != nil || message == nil || !h.isLarge() {
		h.Close()
		return response, err
	}
	time.AfterFunc(unsentFor, h.Close)
	return rpc.Tracked{Message: message, Sent: h.Close}, nil
}

// Send sends a part of a streamed response. Under a large hold, it returns once that has left the process.
func (h *Hold) Send(stream grpc.ServerStream, response any) error {
	h.Bind()
	if !h.isLarge() {
		return stream.SendMsg(response)
	}
	sending, sent := context.WithCancel(stream.Context())
	defer sent()
	if err := stream.SendMsg(rpc.Tracked{Message: response.(proto.Message), Sent: sent}); err != nil {
		return err
	}
	<-sending.Done()
	return nil
}

// Counted returns a connection whose replies are added to the hold of each call's context. It is for a server that
// passes on what a service in its own process has waited for room to make. Once the hold is bound, a call that
// is refused for want of room is made again.
func Counted(conn grpc.ClientConnInterface) grpc.ClientConnInterface { return countedConn{conn} }

type countedConn struct{ conn grpc.ClientConnInterface }

func (c countedConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	hold := Of(ctx)
	if hold.isLarge() {
		ctx = metadata.AppendToOutgoingContext(ctx, continuesKey, "1")
	}
	return rpc.Retry(ctx, backoff.NewConstantBackOff(askAgainIn), func() error {
		err := c.conn.Invoke(ctx, method, request, reply, options...)
		if fault.IsShortOfMemory(err) && hold.isBound() {
			return err
		}
		hold.Add(replyCopies * proto.Size(reply.(proto.Message)))
		return backoff.Permanent(err)
	})
}

func (c countedConn) NewStream(
	ctx context.Context, description *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := c.conn.NewStream(ctx, description, method, options...)
	return countedStream{stream, Of(ctx)}, err
}

type countedStream struct {
	grpc.ClientStream
	hold *Hold
}

// RecvMsg takes it that the last reply has been passed on.
func (s countedStream) RecvMsg(reply any) error {
	s.hold.Release()
	err := s.ClientStream.RecvMsg(reply)
	s.hold.Add(replyCopies * proto.Size(reply.(proto.Message)))
	return err
}

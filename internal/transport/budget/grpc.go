package budget

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	// gRPC tells a request's size only once all of it is in memory. So only receiveAtOnce are read at a time, and the
	// others wait in their senders. A slow sender keeps its place for receiveWithin.
	receiveAtOnce = 4
	receiveWithin = time.Second

	// unsentFor is how long a reply is counted if gRPC never says that it is done with it.
	unsentFor = time.Minute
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

// Reply ends a call that has one response. A large hold lasts until the response has left the process.
func (h *Hold) Reply(response any, err error) (any, error) {
	message, _ := response.(proto.Message)
	if h != nil && h.caller != nil && err == nil {
		h.handOver(replyCopies * proto.Size(message))
		return response, nil
	}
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
	if h != nil && h.caller != nil {
		return h.sendToCaller(stream, response)
	}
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

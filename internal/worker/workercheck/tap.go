package workercheck

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type wire = grpc.BidiStreamingServer[pb.ServeRequest, pb.ServeResponse]

// tap sits between the worker and a real gateway. It watches the messages, and breaks streams.
type tap struct {
	pb.UnimplementedGatewayServiceServer
	gateway pb.GatewayServiceServer

	mu sync.Mutex
	traffic
	// unanswered holds the handles of the tasks that have no result yet.
	unanswered map[uint64]bool
	hangUp     context.CancelFunc
	// loseResult makes the next result break its stream instead of arriving.
	loseResult bool
}

// traffic is what the tap has seen.
type traffic struct {
	offer            *pb.Offer
	accepted, tasks  int
	deltas, awaiting int
	// ended is how the last stream did, and mistake the first breach of the protocol.
	ended, mistake error
}

func (t *tap) seen() traffic {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.awaiting = len(t.unanswered)
	return t.traffic
}

func (t *tap) change(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *tap) Serve(stream wire) error {
	ctx, hangUp := context.WithCancel(stream.Context())
	defer hangUp()
	t.change(func() {
		t.hangUp = hangUp
		t.unanswered = map[uint64]bool{}
	})
	err := t.gateway.Serve(&tapped{stream, ctx, t})
	if ctx.Err() != nil && stream.Context().Err() == nil {
		return fault.New(fault.Unavailable, "the check has broken the stream")
	}
	t.change(func() { t.ended = err })
	return err
}

type tapped struct {
	wire
	ctx context.Context
	*tap
}

func (t *tapped) Context() context.Context { return t.ctx }

func (t *tapped) Send(response *pb.ServeResponse) error {
	t.change(func() {
		for _, message := range response.GetMessages() {
			if message.GetAccepted() != nil {
				t.accepted++
			}
			if message.GetTask() != nil {
				t.tasks++
				t.unanswered[message.GetHandle()] = true
			}
			for _, value := range message.GetTask().GetState() {
				t.deltas += len(value.GetDeltas())
			}
		}
	})
	// To the worker, a message with no kind looks like one from a later version.
	return t.wire.Send(&pb.ServeResponse{Messages: append([]*pb.FromGateway{{}}, response.GetMessages()...)})
}

func (t *tapped) Recv() (*pb.ServeRequest, error) {
	request, err := t.wire.Recv()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, message := range request.GetMessages() {
		switch handle := message.GetHandle(); {
		case message.GetOffer() != nil:
			t.offer = proto.CloneOf(message.GetOffer())
		case message.GetAttach() != nil:
			t.unanswered[handle] = true
		case message.GetResult() == nil:
		case t.loseResult:
			t.loseResult = false
			t.hangUp()
			return nil, context.Canceled
		case !t.unanswered[handle] && t.mistake == nil:
			t.mistake = fmt.Errorf("it sent a result for handle %d, which is not an open task of the stream", handle)
		default:
			delete(t.unanswered, handle)
		}
	}
	return request, err
}

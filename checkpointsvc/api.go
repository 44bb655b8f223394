package checkpointsvc

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxResponseBytes keeps a response well under what gRPC can carry.
const maxResponseBytes = 1 << 30

type api struct {
	pb.UnimplementedCheckpointServiceServer
	store    kv.Store
	stopping <-chan struct{}
	// streams counts the goroutines that serve streams, which outlive their handlers briefly.
	streams sync.WaitGroup
}

func (a *api) Inspect(ctx context.Context, _ *pb.InspectRequest) (*pb.InspectResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return &pb.InspectResponse{Checks: a.store.Inspect(ctx)}, nil
}

// Exchange serves the stream on another goroutine, because only returning from the handler
// interrupts a Recv. At shutdown it lets the current request finish.
func (a *api) Exchange(stream pb.CheckpointService_ExchangeServer) error {
	// Whoever has put a token in turn may use the store and send.
	turn := make(chan struct{}, 1)
	ended := make(chan error, 1)
	a.streams.Go(func() { ended <- a.serve(stream, turn) })
	select {
	case err := <-ended:
		return err
	case <-a.stopping:
		turn <- struct{}{}
		return fault.New(fault.Unavailable, "this replica is shutting down")
	}
}

func (a *api) serve(stream pb.CheckpointService_ExchangeServer, turn chan struct{}) error {
	ctx := stream.Context()
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		outcomes := a.store.Do(ctx, request.GetOperations()...)
		failExcessReads(outcomes, maxResponseBytes)
		err = stream.Send(&pb.ExchangeResponse{Outcomes: outcomes})
		<-turn
		if err != nil {
			return err
		}
	}
}

// failExcessReads fails the reads that come after the response has passed room bytes.
func failExcessReads(outcomes []*pb.Outcome, room int) {
	for i, outcome := range outcomes {
		if room < 0 && len(outcome.GetEntries()) > 0 {
			outcomes[i] = kv.Unavailable("the response is too large; repeat this read")
			continue
		}
		for _, entry := range outcome.GetEntries() {
			room -= len(entry.GetKey()) + len(entry.GetValue())
		}
	}
}

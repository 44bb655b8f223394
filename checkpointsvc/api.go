package checkpointsvc

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// maxResponseBytes keeps a response well under what gRPC can carry.
	maxResponseBytes = 1 << 30
	// copies is how often data is in memory on its way between a coordinator and the store.
	copies = 3
)

type api struct {
	pb.UnimplementedCheckpointServiceServer
	store    kv.Store
	memory   *budget.Budget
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
		err = a.answer(stream, request)
		<-turn
		if err != nil {
			return err
		}
	}
}

// answer fails as unavailable what it has no memory for. A coordinator repeats that, at another replica if it can.
func (a *api) answer(stream pb.CheckpointService_ExchangeServer, request *pb.ExchangeRequest) error {
	hold := a.memory.Open("") // a request has the operations of many namespaces
	defer hold.Close()
	ctx := budget.With(stream.Context(), hold)
	if err := budget.Arrived(ctx, request.SizeVT(), copies); err != nil {
		refusals := slices.Repeat([]*pb.Outcome{kv.Unavailable(noMemory)}, len(request.GetOperations()))
		return stream.Send(&pb.ExchangeResponse{Outcomes: refusals})
	}
	response := &pb.ExchangeResponse{Outcomes: a.store.Do(ctx, request.GetOperations()...)}
	failExcessReads(response.GetOutcomes(), maxResponseBytes)
	if err := budget.Arrived(ctx, response.SizeVT(), copies); err != nil {
		failExcessReads(response.GetOutcomes(), -1)
	}
	return hold.Send(stream, response)
}

const noMemory = "checkpointsvc has no memory to spare; give it more, or add replicas"

// failExcessReads fails the reads that come after the response has passed room bytes.
func failExcessReads(outcomes []*pb.Outcome, room int) {
	for i, outcome := range outcomes {
		if room < 0 && len(outcome.GetEntries()) > 0 {
			outcomes[i] = kv.Unavailable(noMemory)
			continue
		}
		for _, entry := range outcome.GetEntries() {
			room -= len(entry.GetKey()) + len(entry.GetValue())
		}
	}
}

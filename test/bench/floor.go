package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/remotekv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The floor is a step's hops with no graph logic: a ticket through NATS; a claim, a task and a
// result on a stream; and one unguarded write through checkpointsvc. This process is its coordinator.

var floorQueue = queues.Queue{Namespace: "floor", Pool: "floor", Name: "step"}

type floor struct {
	pb.UnsafeWorkerServiceServer
	publisher *tickets.Publisher
	db        *records.DB
	last      atomic.Uint64
	// results holds, by handle, where each open step's result goes.
	results sync.Map
}

func onFloor(measure workload) meshMeasurement {
	return func(ctx context.Context, m *mesh) (float64, error) { return measureFloor(ctx, m, measure) }
}

// measureFloor uses the mesh's NATS, checkpointsvc and Redis.
func measureFloor(ctx context.Context, m *mesh, measure workload) (float64, error) {
	m.coordinator.Kill()
	m.worker.Kill()
	publisher, err := tickets.NewPublisher(tickets.Server{URL: m.nats.URL}, slog.Default())
	if err != nil {
		return 0, err
	}
	defer publisher.Close()
	store, err := remotekv.Dial(m.store.address)
	if err != nil {
		return 0, err
	}
	defer func() { _ = store.Close() }()
	if _, err := publisher.Ensure(ctx, []queues.Queue{floorQueue}); err != nil {
		return 0, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	f := &floor{publisher: publisher, db: records.NewDB(store)}
	server := rpc.NewServer(rpc.MaxMessage)
	pb.RegisterWorkerServiceServer(server, f)
	go func() { _ = server.Serve(listener) }() // if it fails, no step ends
	defer server.Stop()
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	worker, err := testenv.Start(testenv.Command{
		Path:    self,
		Args:    []string{"-floor-worker", listener.Addr().String(), m.nats.URL},
		LogFile: filepath.Join(m.dir, "floor.log"),
	})
	if err != nil {
		return 0, err
	}
	defer worker.Kill()
	return measure(ctx, f.chain)
}

func (f *floor) chain(ctx context.Context) error {
	table := rand.Text()
	result := make(chan []byte, 1)
	subject := floorQueue.Subject()
	shard := records.Shard{Namespace: floorQueue.Namespace, Partition: uint32(f.last.Load() % kv.Partitions)}
	for step := range chainSteps {
		handle := f.last.Add(1)
		f.results.Store(handle, result)
		f.publisher.Publish(subject, &pb.Ticket{Task: &pb.TaskRef{ThreadKey: table, Lease: handle}})
		select {
		case value := <-result:
			if string(value) != "1" {
				return fmt.Errorf("a step gave %q", value)
			}
			commit := &pb.Commit{Mutations: []*pb.Mutation{records.Insert(table, records.Hex(uint64(step)), value)}}
			if err := f.db.Commit(ctx, shard, commit); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (f *floor) Work(stream grpc.BidiStreamingServer[pb.WorkRequest, pb.WorkResponse]) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		response := &pb.WorkResponse{}
		for _, message := range request.GetMessages() {
			if message.GetClaim() != nil {
				response.Messages = append(response.Messages, &pb.CoordinatorMessage{
					Handle: message.GetHandle(),
					Kind:   &pb.CoordinatorMessage_Task{Task: &pb.Task{Arg: []byte("1")}},
				})
				continue
			}
			result, open := f.results.LoadAndDelete(message.GetHandle())
			if open {
				result.(chan []byte) <- message.GetResult().GetValue()
			}
		}
		if len(response.GetMessages()) > 0 {
			_ = stream.Send(response) // if it fails, so does Recv
		}
	}
}

// floorWorker implements tickets.Taker.
type floorWorker struct {
	out *mailbox.Box[*pb.WorkerMessage]
}

func (floorWorker) Room(context.Context) int { return 2 * callers }

func (w floorWorker) Take(ticket *pb.Ticket, delivery tickets.Delivery) {
	w.out.Put(&pb.WorkerMessage{
		Handle: ticket.GetTask().GetLease(),
		Kind:   &pb.WorkerMessage_Claim{Claim: &pb.Claim{Task: ticket.GetTask()}},
	})
	delivery.Ack()
}

func runFloorWorker(ctx context.Context, address, nats string) error {
	conn, dialErr := rpc.Dial(address)
	puller, natsErr := tickets.NewPuller(tickets.Server{URL: nats}, slog.Default())
	if err := errors.Join(dialErr, natsErr); err != nil {
		return err
	}
	stream, err := pb.NewWorkerServiceClient(conn).Work(ctx)
	if err != nil {
		return err
	}
	w := floorWorker{mailbox.New[*pb.WorkerMessage]()}
	go puller.Pull(ctx, floorQueue.Wire(), w, func() {})
	go func() {
		send := func(batch []*pb.WorkerMessage) error { return stream.Send(&pb.WorkRequest{Messages: batch}) }
		_ = w.out.Drain(ctx.Done(), send) // if it fails, so does Recv
	}()
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, message := range response.GetMessages() {
			result := &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: message.GetTask().GetArg()}}
			w.out.Put(&pb.WorkerMessage{Handle: message.GetHandle(), Kind: &pb.WorkerMessage_Result{Result: result}})
		}
	}
}

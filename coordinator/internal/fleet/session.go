package fleet

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxHosted   = 10_000
	maxWorkerID = 512
)

// Stream is a Work stream. Its methods must return once Serve has.
type Stream interface {
	Context() context.Context
	Send(*pb.WorkResponse) error
	Recv() (*pb.WorkRequest, error)
}

// Host is what a worker's stream needs of its coordinator.
type Host struct {
	Threads Threads
	Lease   *lease.Lease
	// Stopped ends when the coordinator has stopped working on threads.
	Stopped context.Context
	// Refusal says why no worker is taken now, or gives nil.
	Refusal func() error
	NATSURL string
	Limits  *limits.Limits
}

// ErrIsolated sends off a worker or a caller, since the store may be away only for this coordinator.
var ErrIsolated = fault.New(fault.Unavailable, "the coordinator cannot reach the store; runs go on when it is back")

// session is one worker's stream.
type session struct {
	namespace string
	hello     *pb.Hello
	fleet     *Fleet
	since     time.Time
	pulse     rpc.Pulse
	handles   *handles
	// holdup is the pb.Holdup of the latest heartbeat.
	holdup atomic.Int32

	// These are guarded by the fleet's lock, once the session has joined it.
	queues                 []queues.Queue
	isLeaving, isDismissed bool
}

// Serve serves a worker's stream until it breaks, the worker goes silent, or the coordinator stops.
func (f *Fleet) Serve(stream Stream, host *Host) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	s, err := newSession(first)
	if err != nil {
		return err
	}
	if err := host.Refusal(); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	stopWatching := context.AfterFunc(host.Stopped, func() { end(fault.Leaving()) })
	defer stopWatching()

	s.fleet = f
	s.handles = newHandles(ctx, s.hello.GetWorkerId())
	defer s.handles.close()
	s.welcome(host)
	f.join(s)
	defer f.leave(s)

	// Neither can be interrupted, so they are left to end with the stream.
	go func() { end(s.read(stream, host, first.GetMessages()[1:])) }()
	go func() { end(s.write(ctx, stream)) }()
	return s.watch(ctx, host)
}

func newSession(first *pb.WorkRequest) (*session, error) {
	var hello *pb.Hello
	if messages := first.GetMessages(); len(messages) > 0 {
		hello = messages[0].GetHello()
	}
	if id := hello.GetWorkerId(); id == "" || len(id) > maxWorkerID || len(hello.GetHosted()) > maxHosted {
		return nil, fault.New(fault.InvalidArgument,
			"a stream starts with a Hello that has a worker id of up to %d bytes, and hosts up to %d things",
			maxWorkerID, maxHosted)
	}
	namespace, err := records.Namespace(hello.GetNamespace())
	if err != nil {
		return nil, err
	}
	return &session{namespace: namespace, hello: hello, since: time.Now()}, nil
}

// welcome works out the worker's queues, and tells it of them.
func (s *session) welcome(host *Host) {
	welcome := &pb.Welcome{
		CoordinatorId:     host.Lease.ID,
		Peers:             host.Lease.Peers(),
		NatsUrl:           host.NATSURL,
		MaxBytes:          uint64(host.Limits.MaxBytes),
		HeartbeatInterval: durationpb.New(host.Limits.Grace / dispatch.BeatsPerGrace),
		Grace:             durationpb.New(host.Limits.Grace),
	}
	for _, hosted := range s.hello.GetHosted() {
		for _, q := range queues.Of(s.namespace, hosted) {
			wire := q.Wire()
			wire.Slots = hosted.GetSlots()
			welcome.Queues = append(welcome.Queues, wire)
			s.queues = append(s.queues, q)
		}
	}
	s.handles.out.Put(&pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Welcome{Welcome: welcome}})
}

// watch returns when the stream has ended, or should.
func (s *session) watch(ctx context.Context, host *Host) error {
	interval := host.Limits.Grace / dispatch.BeatsPerGrace
	for rpc.Sleep(ctx, interval) {
		s.fleet.dismissIfSpare(s)
		quiet, silent := s.pulse.Beat(interval)
		switch {
		case !host.Lease.Valid():
			// This coordinator may have lost its threads, so the worker must look around.
			return ErrIsolated
		case silent:
			return fault.New(fault.Unavailable, "the worker has missed its heartbeats")
		case quiet:
			s.beat(host) // the worker's own may be stuck behind a large message
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func heartbeat(beat *pb.Heartbeat) *pb.CoordinatorMessage {
	return &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Heartbeat{Heartbeat: beat}}
}

func (s *session) beat(host *Host) {
	s.handles.out.Put(heartbeat(&pb.Heartbeat{Peers: host.Lease.Peers()}))
}

func (s *session) write(ctx context.Context, stream Stream) error {
	return rpc.Pump(ctx, s.handles.out, heartbeat, func(batch []*pb.CoordinatorMessage) error {
		return stream.Send(&pb.WorkResponse{Messages: batch})
	})
}

// read takes the messages that have come already, and then the rest of the stream.
func (s *session) read(stream Stream, host *Host, messages []*pb.WorkerMessage) error {
	for {
		for _, message := range messages {
			s.receive(host, message)
		}
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		s.pulse.Heard()
		messages = request.GetMessages()
	}
}

func (s *session) receive(host *Host, message *pb.WorkerMessage) {
	switch kind := message.GetKind().(type) {
	case *pb.WorkerMessage_Heartbeat:
		s.pulse.Expect(kind.Heartbeat)
		s.noteHoldup(kind.Heartbeat)
		s.beat(host)
	case *pb.WorkerMessage_Leaving:
		if !kind.Leaving.GetFinishingRuns() {
			s.fleet.leave(s)
			return
		}
		s.fleet.beginLeaving(s)
		s.fleet.dismissIfSpare(s)
	case *pb.WorkerMessage_Claim:
		h := s.handles.make(message.GetHandle())
		s.handles.open(h, host.Threads, s.address(kind.Claim.GetTask()), machine.Claim{Handle: h, Claim: kind.Claim})
	case *pb.WorkerMessage_Attach:
		h := s.handles.make(message.GetHandle())
		task := kind.Attach.GetTask()
		s.handles.open(h, host.Threads, s.address(task), machine.Attach{Handle: h, Task: task})
	default:
		// A handle that is not known has been released, and its worker will hear of that.
		if h := s.handles.find(message.GetHandle()); h != nil {
			h.forward(message)
		}
	}
}

func (s *session) address(task *pb.TaskRef) records.Address {
	return records.Address{Namespace: s.namespace, Key: task.GetThreadKey()}
}

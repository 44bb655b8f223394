package simulation

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var errBroken = fault.New(fault.Unavailable, "the stream broke")

// stream is a Work stream. It keeps order, and loses whatever is in flight when it is cut.
type stream struct {
	w           *world
	worker      *nodeWorker
	coordinator *coordinator
	ctx         context.Context
	cut         context.CancelFunc
	stalled     outage
	up          chan parcel[*pb.WorkRequest]
	down        chan parcel[*pb.WorkResponse]

	mu sync.Mutex
	// taskOf and finished are by handle, and tell the ledger what a Release is about.
	taskOf   map[uint64]string
	finished map[uint64]bool
}

type parcel[M proto.Message] struct {
	message M
	due     time.Time
}

func (w *world) connect(ctx context.Context, from *nodeWorker, to *coordinator) *stream {
	s := &stream{
		w: w, worker: from, coordinator: to, taskOf: map[uint64]string{}, finished: map[uint64]bool{},
		up: make(chan parcel[*pb.WorkRequest], 64), down: make(chan parcel[*pb.WorkResponse], 64),
	}
	s.ctx, s.cut = context.WithCancel(to.ctx)
	context.AfterFunc(ctx, s.cut)
	unwatch := context.AfterFunc(from.ctx, s.cut)
	w.mu.Lock()
	w.streams = append(w.streams, s)
	w.mu.Unlock()
	w.goroutines.Go(func() {
		if o := to.owner.Load(); o != nil {
			_ = o.Work(coordinatorEnd{s}) // the worker sees only that the stream broke
		}
		awaitEndOf(s.ctx, &s.stalled, &to.frozen, &from.cutOff)
		s.cut()
		unwatch()
	})
	return s
}

func (s *stream) alive() bool { return s.ctx.Err() == nil && s.worker.alive() }

func send[M proto.Message](s *stream, direction chan<- parcel[M], message M) error {
	if s.alive() {
		select {
		case direction <- parcel[M]{proto.CloneOf(message), time.Now().Add(s.w.hop())}:
			return nil
		case <-s.ctx.Done():
		}
	}
	return errBroken
}

func receive[M proto.Message](s *stream, direction <-chan parcel[M]) (none M, err error) {
	select {
	case p := <-direction:
		if !rpc.Sleep(s.ctx, time.Until(p.due)) {
			return none, errBroken
		}
		if awaitEndOf(s.ctx, &s.stalled, &s.coordinator.frozen, &s.worker.cutOff) {
			return p.message, nil
		}
	case <-s.ctx.Done():
	}
	return none, errBroken
}

type workerEnd struct{ *stream }

func (e workerEnd) Recv() (*pb.WorkResponse, error) { return receive(e.stream, e.down) }

func (e workerEnd) Send(request *pb.WorkRequest) error {
	e.mu.Lock()
	for _, m := range request.GetMessages() {
		switch kind := m.GetKind().(type) {
		case *pb.WorkerMessage_Claim:
			e.taskOf[m.GetHandle()] = kind.Claim.GetTask().GetTaskId()
		case *pb.WorkerMessage_Attach:
			e.taskOf[m.GetHandle()] = kind.Attach.GetTask().GetTaskId()
		case *pb.WorkerMessage_Result:
			e.finished[m.GetHandle()] = isFinal(kind.Result)
		}
	}
	e.mu.Unlock()
	return send(e.stream, e.up, request)
}

type coordinatorEnd struct{ *stream }

func (e coordinatorEnd) Context() context.Context       { return e.ctx }
func (e coordinatorEnd) Recv() (*pb.WorkRequest, error) { return receive(e.stream, e.up) }

func (e coordinatorEnd) Send(response *pb.WorkResponse) error {
	e.mu.Lock()
	for _, m := range response.GetMessages() {
		if m.GetRelease().GetReason() == pb.ReleaseReason_RELEASE_REASON_ACCEPTED && e.finished[m.GetHandle()] {
			e.w.ledger.accept(e.taskOf[m.GetHandle()])
		}
	}
	e.mu.Unlock()
	return send(e.stream, e.down, response)
}

package remotekv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// A stream counts as hung when a request has waited for basePatience, plus an allowance for
	// the bytes that it sends and for those that it may get back.
	basePatience     = 3 * time.Second
	patiencePerMiB   = 250 * time.Millisecond
	patiencePerRead  = 20 * time.Millisecond
	patiencePerEntry = 20 * time.Microsecond

	// The balancer takes replicas in turn, but other streams take turns too.
	maxPicks = 3
)

var errHung = errors.New("no reply in time")

// stream is an Exchange stream that is opened on demand. One goroutine uses it at a time.
type stream struct {
	lifetime context.Context
	client   pb.CheckpointServiceClient

	// ctx is nil between a failure and the next request.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// watchdog cancels ctx. It runs only during a request.
	watchdog *time.Timer
	wire     pb.CheckpointService_ExchangeClient
	hangUp   context.CancelFunc
	// replica is the address at the other end of wire, and suspect that of the last to fail.
	replica, suspect string
}

// exchange answers every job. If caller ends first, it cuts the stream off.
func (s *stream) exchange(caller context.Context, jobs []job) {
	request := &pb.ExchangeRequest{Operations: make([]*pb.Operation, len(jobs))}
	for i, j := range jobs {
		request.Operations[i] = j.op
	}
	outcomes, err := s.roundTrip(caller, request, patience(jobs))
	if err == nil && len(outcomes) != len(jobs) {
		err = fmt.Errorf("%d outcomes for %d operations", len(outcomes), len(jobs))
	}
	// A replica that can do nothing may have lost its own way to the backend.
	if err != nil || allUnavailable(outcomes) {
		if caller.Err() == nil && s.replica != "" {
			s.suspect = s.replica
		}
		s.reset()
	}
	for i, j := range jobs {
		if err != nil {
			j.answer(kv.Unavailable("checkpointsvc: %s", status.Convert(err).Message()))
		} else {
			j.answer(outcomes[i])
		}
	}
}

func (s *stream) roundTrip(
	caller context.Context, request *pb.ExchangeRequest, patience time.Duration,
) ([]*pb.Outcome, error) {
	// The last request's watchdog or caller may have cancelled the stream just after the reply.
	if s.ctx == nil || s.ctx.Err() != nil {
		s.reset()
		ctx, cancel := context.WithCancelCause(s.lifetime)
		s.ctx = ctx
		s.cancel = cancel
		s.watchdog = time.AfterFunc(patience, func() { cancel(errHung) })
	} else {
		s.watchdog.Reset(patience)
	}
	cancel := s.cancel
	defer func() {
		inTime := s.watchdog.Stop()
		if !inTime {
			cancel(errHung)
		}
	}()
	if caller.Done() != nil {
		stop := context.AfterFunc(caller, func() { cancel(caller.Err()) })
		defer func() {
			inTime := stop()
			if !inTime {
				cancel(caller.Err())
			}
		}()
	}

	response, err := s.sendAndReceive(request)
	if err != nil && s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	return response.GetOutcomes(), err
}

func (s *stream) sendAndReceive(request *pb.ExchangeRequest) (*pb.ExchangeResponse, error) {
	if s.wire != nil {
		err := s.wire.Send(request)
		if err == nil {
			return s.wire.Recv()
		}
		if !errors.Is(err, io.EOF) {
			return nil, err
		}
		// The stream ended while it was idle, so nothing was sent.
		s.hangUp()
	}
	if err := s.open(); err != nil {
		return nil, err
	}
	// After io.EOF, Recv gives the reason.
	if err := s.wire.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return s.wire.Recv()
}

// open prefers any replica to the suspect.
func (s *stream) open() error {
	s.wire = nil
	s.replica = ""
	for pick := 1; ; pick++ {
		ctx, discard := context.WithCancel(s.ctx)
		wire, err := s.client.Exchange(ctx)
		if err != nil {
			discard()
			return err
		}
		var replica string
		if p, ok := peer.FromContext(wire.Context()); ok {
			replica = p.Addr.String()
		}
		if replica != s.suspect || pick == maxPicks {
			s.wire = wire
			s.replica = replica
			s.hangUp = discard
			return nil
		}
		discard()
	}
}

func (s *stream) reset() {
	if s.ctx != nil {
		s.cancel(context.Canceled)
	}
	s.ctx = nil
	s.wire = nil
	s.replica = ""
}

func patience(jobs []job) time.Duration {
	total := basePatience
	size := 0
	for _, j := range jobs {
		size += j.bytes
		if read := j.op.GetRead(); read != nil {
			total += patiencePerRead + time.Duration(read.GetLimit())*patiencePerEntry
		}
	}
	return total + time.Duration(size)*patiencePerMiB/(1<<20)
}

func allUnavailable(outcomes []*pb.Outcome) bool {
	for _, outcome := range outcomes {
		if outcome.GetError().GetCode() != fault.Unavailable {
			return false
		}
	}
	return true
}

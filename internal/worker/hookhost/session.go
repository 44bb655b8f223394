package hookhost

import (
	"context"
	"sync"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxUnacked is how many results of one call may be without a HookAck, as hook.proto has it.
const maxUnacked = 16

// session is one stream to a coordinator. Its calls end with ctx.
type session struct {
	ctx    context.Context
	stream Stream
	handle Handler
	out    *mailbox.Box[*pb.HostRequest]

	mu    sync.Mutex
	calls map[uint64]*call
}

type call struct {
	cancel context.CancelFunc
	// unacked has one entry for each result that waits for its HookAck.
	unacked chan struct{}
}

func newSession(ctx context.Context, stream Stream, handle Handler) *session {
	return &session{
		ctx:    ctx,
		stream: stream,
		handle: handle,
		out:    mailbox.New[*pb.HostRequest](),
		calls:  map[uint64]*call{},
	}
}

func (s *session) drain() {
	s.out.Put(&pb.HostRequest{Kind: &pb.HostRequest_Drain{Drain: &pb.HookDrain{}}})
}

// serve reads the stream until it ends, and passes each heartbeat's list of coordinators to heard.
func (s *session) serve(heard func([]*pb.Peer)) error {
	defer s.out.Close()
	go s.write()
	for {
		message, err := s.stream.Recv()
		if err != nil {
			return err
		}
		s.mu.Lock()
		open := s.calls[message.GetId()]
		s.mu.Unlock()
		switch {
		case message.GetCall() != nil:
			s.start(message.GetId(), message.GetCall())
		case message.GetHeartbeat() != nil:
			heard(message.GetHeartbeat().GetPeers())
		case message.GetCancel() != nil && open != nil:
			open.cancel()
		case message.GetAck() != nil && open != nil && len(open.unacked) > 0:
			<-open.unacked
		}
	}
}

// write leaves its error to serve, since a stream that cannot be written cannot be read either.
func (s *session) write() {
	_ = s.out.Drain(s.ctx.Done(), func(messages []*pb.HostRequest) error {
		for _, message := range messages {
			if err := s.stream.Send(message); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *session) start(id uint64, message *pb.HookCall) {
	ctx, cancel := context.WithCancel(s.ctx)
	c := &call{cancel: cancel, unacked: make(chan struct{}, maxUnacked)}
	s.mu.Lock()
	s.calls[id] = c
	s.mu.Unlock()
	put := func(result *pb.HookResult) {
		s.out.Put(&pb.HostRequest{Id: id, Kind: &pb.HostRequest_Result{Result: result}})
	}
	send := func(result *pb.HookResult) error {
		select {
		case c.unacked <- struct{}{}:
			put(result)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		defer cancel()
		last := s.handle(ctx, message, send)
		s.mu.Lock()
		delete(s.calls, id)
		s.mu.Unlock()
		put(last)
	}()
}

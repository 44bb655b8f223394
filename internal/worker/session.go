package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// welcomeWithin bounds the wait for a coordinator that accepts a stream and says nothing.
const welcomeWithin = 3 * time.Second

// session is one stream to one coordinator.
type session struct {
	coordinator string
	out         *mailbox.Box[*pb.WorkerMessage]
	pulse       rpc.Pulse
	dismissed   atomic.Bool
}

var errSilent = errors.New("the coordinator has gone silent")

func heartbeat(beat *pb.Heartbeat) *pb.WorkerMessage {
	return &pb.WorkerMessage{Kind: &pb.WorkerMessage_Heartbeat{Heartbeat: beat}}
}

// serveStream holds a stream until it breaks.
func (w *Worker) serveStream(address string, welcomed func(*pb.Welcome)) error {
	ctx, hangUp := context.WithCancelCause(w.linked)
	var senders sync.WaitGroup
	defer senders.Wait()
	defer hangUp(nil)

	patience := cmp.Or(2*time.Duration(w.beatEvery.Load()), welcomeWithin)
	timeout := time.AfterFunc(patience, func() { hangUp(errSilent) })
	stream, welcome, err := w.reach(ctx, address)
	timeout.Stop()
	if err != nil {
		return err
	}
	s := &session{coordinator: welcome.GetCoordinatorId(), out: mailbox.New[*pb.WorkerMessage]()}
	w.maxBytes.Store(int64(welcome.GetMaxBytes()))
	w.beatEvery.Store(int64(welcome.GetHeartbeatInterval().AsDuration()))
	w.mu.Lock()
	w.sessions = append(w.sessions, s)
	if w.leaving != nil {
		s.sayLeaving(w.leaving)
	}
	w.mu.Unlock()
	defer w.endSession(s)
	w.connectPeers(welcome.GetPeers())
	senders.Go(func() { hangUp(s.write(ctx, stream)) })
	senders.Go(func() { hangUp(s.beat(ctx, welcome.GetHeartbeatInterval().AsDuration(), w.ownHeartbeat)) })
	welcomed(welcome)
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		s.pulse.Heard()
		for _, message := range response.GetMessages() {
			w.receive(s, message)
		}
	}
}

func (s *session) write(ctx context.Context, stream Stream) error {
	return rpc.Pump(ctx, s.out, heartbeat, func(batch []*pb.WorkerMessage) error {
		return stream.Send(&pb.WorkRequest{Messages: batch})
	})
}

func (s *session) beat(ctx context.Context, interval time.Duration, next func() *pb.WorkerMessage) error {
	for rpc.Sleep(ctx, interval) {
		if _, silent := s.pulse.Beat(interval); silent {
			return errSilent
		}
		s.out.Put(next())
	}
	return nil
}

func (w *Worker) receive(s *session, message *pb.CoordinatorMessage) {
	if beat := message.GetHeartbeat(); beat != nil {
		s.pulse.Expect(beat)
		if len(beat.GetPeers()) > 0 {
			w.connectPeers(beat.GetPeers())
		}
		return
	}
	if message.GetDismissal() != nil {
		s.dismissed.Store(true)
		w.noteSessionsChanged()
		return
	}
	w.mu.Lock()
	t := w.tasks[message.GetHandle()]
	w.mu.Unlock()
	switch {
	case t == nil:
	case message.GetDirectTicket() != nil:
		w.takeForCaller(t, message.GetDirectTicket())
	default:
		t.receive(s, message)
	}
}

// endSession ends a session, and sends its tasks looking for their owners.
func (w *Worker) endSession(s *session) {
	s.out.Close()
	w.mu.Lock()
	w.sessions = slices.DeleteFunc(w.sessions, func(other *session) bool { return other == s })
	w.mu.Unlock()
	w.noteSessionsChanged()
	w.eachTask(func(t *task) { t.receive(s, moved(s.coordinator)) })
}

func moved(owner string) *pb.CoordinatorMessage {
	release := &pb.Release{Reason: pb.ReleaseReason_RELEASE_REASON_MOVED, Owner: owner}
	return &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Release{Release: release}}
}

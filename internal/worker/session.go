package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// welcomeWithin bounds the wait for a coordinator that accepts a stream and says nothing.
	welcomeWithin = 3 * time.Second
	// findWithin bounds the search for a ticket's owner, and is how long a failed one is remembered.
	findWithin   = time.Second
	retryAttach  = 50 * time.Millisecond
	retryConnect = 20 * time.Millisecond
	// warnAtDial lets pass a coordinator that is only leaving.
	warnAtDial = 5
)

// session is one stream to one coordinator.
type session struct {
	coordinator string
	out         *mailbox.Box[*pb.WorkerMessage]
	pulse       rpc.Pulse
}

var errSilent = errors.New("the coordinator has gone silent")

func heartbeat(beat *pb.Heartbeat) *pb.WorkerMessage {
	return &pb.WorkerMessage{Kind: &pb.WorkerMessage_Heartbeat{Heartbeat: beat}}
}

// converse holds a stream until it breaks.
func (w *Worker) converse(address string, welcomed func(*pb.Welcome)) error {
	ctx, hangUp := context.WithCancelCause(w.linked)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer hangUp(nil)

	impatience := time.AfterFunc(cmp.Or(2*time.Duration(w.beatEvery.Load()), welcomeWithin), func() { hangUp(errSilent) })
	stream, welcome, err := w.reach(ctx, address)
	impatience.Stop()
	if err != nil {
		return err
	}
	s := &session{coordinator: welcome.GetCoordinatorId(), out: mailbox.New[*pb.WorkerMessage]()}
	w.maxBytes.Store(int64(welcome.GetMaxBytes()))
	w.beatEvery.Store(int64(welcome.GetHeartbeatInterval().AsDuration()))
	w.mu.Lock()
	w.sessions = append(w.sessions, s)
	w.mu.Unlock()
	defer w.forget(s)
	w.meet(welcome.GetPeers())
	helpers.Go(func() { hangUp(s.write(ctx, stream)) })
	helpers.Go(func() { hangUp(s.beat(ctx, welcome.GetHeartbeatInterval().AsDuration())) })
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
	return rpc.Pump(ctx, s.out, heartbeat, func(batch []*pb.WorkerMessage) error { return stream.Send(&pb.WorkRequest{Messages: batch}) })
}

func (s *session) beat(ctx context.Context, interval time.Duration) error {
	for rpc.Sleep(ctx, interval) {
		if _, silent := s.pulse.Beat(interval); silent {
			return errSilent
		}
		s.out.Put(heartbeat(&pb.Heartbeat{}))
	}
	return nil
}

func (w *Worker) receive(s *session, message *pb.CoordinatorMessage) {
	if beat := message.GetHeartbeat(); beat != nil {
		if s.pulse.Expect(beat); len(beat.GetPeers()) > 0 {
			w.meet(beat.GetPeers())
		}
		return
	}
	w.mu.Lock()
	t := w.tasks[message.GetHandle()]
	w.mu.Unlock()
	if t != nil {
		t.receive(s, message)
	}
}

// forget ends a session, and sends its tasks looking for their owners.
func (w *Worker) forget(s *session) {
	s.out.Close()
	w.mu.Lock()
	w.sessions = slices.DeleteFunc(w.sessions, func(other *session) bool { return other == s })
	w.mu.Unlock()
	w.eachTask(func(t *task) { t.receive(s, moved(s.coordinator)) })
}

func moved(owner string) *pb.CoordinatorMessage {
	return &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Release{Release: &pb.Release{Reason: pb.ReleaseReason_RELEASE_REASON_MOVED, Owner: owner}}}
}

// meet connects to the coordinators that the worker has no stream to.
func (w *Worker) meet(peers []*pb.Peer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.peers = map[string]string{}
	for _, peer := range peers {
		w.peers[peer.GetId()] = peer.GetAddress()
		w.connect(peer.GetId())
	}
	maps.DeleteFunc(w.failedDials, func(id string, _ int) bool { return w.peers[id] == "" })
	for id, until := range w.awayUntil {
		if time.Now().After(until) {
			delete(w.awayUntil, id)
		}
	}
}

// connect returns the session with a coordinator, or else starts dialling it. The caller holds the lock.
func (w *Worker) connect(id string) *session {
	for _, s := range w.sessions {
		if s.coordinator == id {
			return s
		}
	}
	if address := w.peers[id]; address != "" && !w.dialling[address] && w.linked.Err() == nil {
		w.dialling[address] = true
		w.links.Go(func() {
			welcomed := false
			err := w.converse(address, func(*pb.Welcome) { welcomed = true })
			w.Log.Debug("a stream ended", "coordinator", address, "error", err)
			rpc.Sleep(w.linked, 5*retryConnect)
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(w.dialling, address)
			if w.failedDials[id]++; welcomed {
				delete(w.failedDials, id)
			} else if w.failedDials[id] == warnAtDial {
				w.Log.Warn("a coordinator cannot be reached at the address it advertises, so its tasks cannot be taken", "coordinator", address, "error", err)
			}
		})
	}
	return nil
}

// owner returns the session with a ticket's owner, or nil if it cannot be reached soon.
func (w *Worker) owner(id string) *session {
	for deadline := time.Now().Add(findWithin); ; {
		w.mu.Lock()
		s := w.connect(id)
		if s != nil {
			w.mu.Unlock()
			return s
		}
		now := time.Now()
		if now.After(deadline) {
			w.awayUntil[id] = now.Add(findWithin)
		}
		away := now.Before(w.awayUntil[id])
		if w.peers[id] == "" && len(w.sessions) > 0 {
			w.sessions[0].out.Put(heartbeat(&pb.Heartbeat{})) // the answer lists coordinators that have just joined
		}
		w.mu.Unlock()
		if away || !rpc.Sleep(w.running, retryConnect) {
			return nil
		}
	}
}

// anyone returns the session with the preferred coordinator, or else with any, or nil.
func (w *Worker) anyone(preferred string) *session {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.connect(preferred); s != nil {
		return s
	}
	for id := range w.peers {
		w.connect(id)
	}
	if len(w.sessions) == 0 {
		return nil
	}
	return w.sessions[rand.IntN(len(w.sessions))]
}

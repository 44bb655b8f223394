package worker

import (
	"maps"
	"math/rand/v2"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// findWithin bounds the search for a ticket's owner, and is how long a failed one is remembered.
	findWithin = time.Second
	// findEvery is how often that search looks whether there is a session yet.
	findEvery = 20 * time.Millisecond
	// redialAfter is the least time between a stream's end and the next dial of its address.
	redialAfter = 100 * time.Millisecond
	// warnAtDial is the failed dial that is logged. A coordinator that is only leaving is gone before it.
	warnAtDial = 5
)

// connectPeers takes a new list of coordinators, and dials those that the worker has no stream to.
func (w *Worker) connectPeers(peers []*pb.Peer) {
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
		w.links.Go(func() { w.servePeer(id, address) })
	}
	return nil
}

// servePeer holds one stream to a coordinator. The next heartbeat or ticket that names it starts another.
func (w *Worker) servePeer(id, address string) {
	welcomed := false
	err := w.serveStream(address, func(*pb.Welcome) { welcomed = true })
	w.Log.Debug("a stream ended", "coordinator", address, "error", err)
	rpc.Sleep(w.linked, redialAfter)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.dialling, address)
	if welcomed {
		delete(w.failedDials, id)
		return
	}
	w.failedDials[id]++
	if w.failedDials[id] == warnAtDial {
		w.Log.Warn("a coordinator cannot be reached at the address it advertises, so its tasks cannot be taken",
			"coordinator", address, "error", err)
	}
}

// ownerSession returns the session with a ticket's owner, or nil if it cannot be reached soon.
func (w *Worker) ownerSession(id string) *session {
	deadline := time.Now().Add(findWithin)
	for {
		s, away := w.lookFor(id, deadline)
		if s != nil || away {
			return s
		}
		if !rpc.Sleep(w.running, findEvery) {
			return nil
		}
	}
}

// lookFor returns the session with a coordinator, or else says whether to stop waiting for one.
func (w *Worker) lookFor(id string, deadline time.Time) (s *session, away bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s = w.connect(id)
	if s != nil {
		return s, false
	}
	now := time.Now()
	if now.After(deadline) {
		w.awayUntil[id] = now.Add(findWithin)
	}
	if w.peers[id] == "" && len(w.sessions) > 0 {
		w.sessions[0].out.Put(w.ownHeartbeat()) // the answer lists coordinators that have just joined
	}
	return nil, now.Before(w.awayUntil[id])
}

// anySession returns the session with the preferred coordinator, or else with any, or nil.
func (w *Worker) anySession(preferred string) *session {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.connect(preferred)
	if s != nil {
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

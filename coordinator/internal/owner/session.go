package owner

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	beatsPerGrace = 5
	maxHosted     = 10_000
)

// Stream is a Work stream. Its methods must return once Work has.
type Stream interface {
	Context() context.Context
	Send(*pb.WorkResponse) error
	Recv() (*pb.WorkRequest, error)
}

// session is one worker's stream.
type session struct {
	o                 *Owner
	ctx               context.Context
	namespace, worker string
	hello             *pb.Hello
	since             time.Time
	out               *mailbox.Box[*pb.CoordinatorMessage]
	pulse             rpc.Pulse

	mu sync.Mutex
	// claims is nil once the session has ended.
	claims map[uint64]*claim
}

// claim is a handle on a session.
type claim struct {
	session *session
	handle  uint64
	// actor is set under the session's lock. One that has ended has no task for the claim.
	actor *actor
	// asking counts the requests to the long-term store that are under way.
	asking atomic.Int32

	// The rest belongs to the thread's actor.
	task *task
	// emitted is the latest event taken, and ackDue says that the next commit will acknowledge it.
	emitted uint64
	ackDue  bool
}

// Work serves a worker's stream until it breaks, the worker goes silent, or the owner stops.
func (o *Owner) Work(stream Stream) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	s, queues, err := o.greet(request)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	defer context.AfterFunc(o.ctx, func() { end(errLeaving) })()
	s.ctx = ctx
	defer s.close()
	defer o.enlist(s, queues)()

	// Neither can be interrupted, so they are left to end with the stream.
	go func() { end(s.read(stream, request.GetMessages()[1:])) }()
	go func() { end(s.write(stream)) }()
	for interval := o.Grace / beatsPerGrace; rpc.Sleep(ctx, interval); {
		switch quiet, silent := s.pulse.Beat(interval); {
		case !o.lease.Valid():
			// This coordinator may have lost its threads, so the worker must look around.
			return errIsolated
		case silent:
			return fault.New(fault.Unavailable, "the worker has missed its heartbeats")
		case quiet:
			s.beat() // the worker's own may be stuck behind a large message
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (o *Owner) greet(request *pb.WorkRequest) (*session, []tickets.Queue, error) {
	var hello *pb.Hello
	if messages := request.GetMessages(); len(messages) > 0 {
		hello = messages[0].GetHello()
	}
	if id := hello.GetWorkerId(); id == "" || len(id) > 512 || len(hello.GetHosted()) > maxHosted {
		return nil, nil, fault.New(fault.InvalidArgument, "a stream starts with a Hello that has a worker id of up to 512 bytes, and hosts up to %d things", maxHosted)
	}
	namespace, err := records.Namespace(hello.GetNamespace())
	if err != nil {
		return nil, nil, err
	}
	if o.leaving.Load() {
		return nil, nil, errLeaving
	}
	if !o.lease.Valid() {
		return nil, nil, errIsolated
	}
	welcome := &pb.Welcome{
		CoordinatorId: o.lease.ID, Peers: o.lease.Peers(), NatsUrl: o.NATSURL, MaxBytes: uint64(o.MaxBytes),
		HeartbeatInterval: durationpb.New(o.Grace / beatsPerGrace), Grace: durationpb.New(o.Grace),
	}
	var queues []tickets.Queue
	for _, hosted := range hello.GetHosted() {
		for _, q := range tickets.QueuesOf(namespace, hosted) {
			wire := q.Wire()
			wire.Slots = hosted.GetSlots()
			queues, welcome.Queues = append(queues, q), append(welcome.Queues, wire)
		}
	}
	s := &session{o: o, namespace: namespace, worker: hello.GetWorkerId(), hello: hello, since: time.Now(), out: mailbox.New[*pb.CoordinatorMessage](), claims: map[uint64]*claim{}}
	s.out.Put(&pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Welcome{Welcome: welcome}})
	return s, queues, nil
}

func heartbeat(beat *pb.Heartbeat) *pb.CoordinatorMessage {
	return &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Heartbeat{Heartbeat: beat}}
}

func (s *session) beat() { s.out.Put(heartbeat(&pb.Heartbeat{Peers: s.o.lease.Peers()})) }

func (s *session) write(stream Stream) error {
	return rpc.Pump(s.ctx, s.out, heartbeat, func(batch []*pb.CoordinatorMessage) error { return stream.Send(&pb.WorkResponse{Messages: batch}) })
}

func (s *session) read(stream Stream, messages []*pb.WorkerMessage) error {
	for {
		for _, message := range messages {
			s.receive(message)
		}
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		s.pulse.Heard()
		messages = request.GetMessages()
	}
}

func (s *session) receive(message *pb.WorkerMessage) {
	switch kind := message.GetKind().(type) {
	case *pb.WorkerMessage_Heartbeat:
		s.pulse.Expect(kind.Heartbeat)
		s.beat()
	case *pb.WorkerMessage_Claim:
		s.open(message.GetHandle(), kind.Claim.GetTask(), false, func(a *actor, c *claim) { a.grant(c, kind.Claim) })
	case *pb.WorkerMessage_Attach:
		s.open(message.GetHandle(), kind.Attach.GetTask(), true, func(a *actor, c *claim) { a.attach(c, kind.Attach.GetTask()) })
	case *pb.WorkerMessage_Emit:
		s.pass(message.GetHandle(), func(t *task) { t.emit(kind.Emit) })
	case *pb.WorkerMessage_Progress:
		s.pass(message.GetHandle(), func(t *task) { t.progress(kind.Progress) })
	case *pb.WorkerMessage_Request:
		s.pass(message.GetHandle(), func(t *task) { t.request(kind.Request) })
	case *pb.WorkerMessage_Result:
		s.pass(message.GetHandle(), func(t *task) { t.finish(kind.Result) })
	}
}

// open starts a handle. Only an Attach can make this coordinator take a thread up.
func (s *session) open(handle uint64, ref *pb.TaskRef, load bool, run func(*actor, *claim)) {
	c, address := &claim{session: s, handle: handle}, records.Address{Namespace: s.namespace, Key: ref.GetThreadKey()}
	if !address.Valid() {
		c.release(pb.ReleaseReason_RELEASE_REASON_STALE, "")
		return
	}
	// Posting under the lock puts the job ahead of the one that close posts for the same claim.
	s.mu.Lock()
	if s.claims == nil {
		s.mu.Unlock()
		return
	}
	if old := s.claims[handle]; old != nil {
		old.detach()
	}
	s.claims[handle] = c
	c.actor = s.o.post(address, job{run: func(a *actor) { run(a, c) }, drop: c.redirect, claims: !load}, load)
	s.mu.Unlock()
	if c.actor == nil {
		c.redirect(nil)
	}
}

// pass runs a function on a handle's task, unless it has ceased to be the worker's, in which case
// a Release is on its way.
func (s *session) pass(handle uint64, run func(*task)) {
	s.mu.Lock()
	c := s.claims[handle]
	s.mu.Unlock()
	if c != nil {
		c.post(run)
	}
}

func (c *claim) post(run func(*task)) {
	if c.actor == nil {
		return
	}
	c.actor.box.Put(job{run: func(*actor) {
		if t := c.task; t != nil && t.claim == c && t.phase == claimed {
			run(t)
		}
	}})
}

func (c *claim) detach() { c.post((*task).drift) }

// close starts the grace period of the session's tasks.
func (s *session) close() {
	s.out.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.claims {
		c.detach()
	}
	s.claims = nil
}

func (c *claim) send(message *pb.CoordinatorMessage) {
	message.Handle = c.handle
	c.session.out.Put(message)
}

// reply does nothing with nil.
func (c *claim) reply(requestID uint64, reply *pb.Reply) {
	if reply != nil {
		reply.Id = requestID
		c.send(&pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Reply{Reply: reply}})
	}
}

// drop forgets the handle without a word.
func (c *claim) drop() {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claims[c.handle] == c {
		delete(s.claims, c.handle)
	}
}

func (c *claim) release(reason pb.ReleaseReason, owner string) {
	c.drop()
	c.send(&pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Release{Release: &pb.Release{Reason: reason, Owner: owner}}})
}

// releaseUnless releases for a reason that holds only if the commit went through.
func (c *claim) releaseUnless(failed error, reason pb.ReleaseReason) {
	if failed != nil {
		c.redirect(failed)
	} else {
		c.release(reason, "")
	}
}

// redirect sends the worker to look for the thread's owner.
func (c *claim) redirect(cause error) {
	owner := ""
	if moved, ok := errors.AsType[*Moved](cause); ok {
		owner = moved.Peer.GetId()
	}
	c.release(pb.ReleaseReason_RELEASE_REASON_MOVED, owner)
}

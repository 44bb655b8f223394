package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/worker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// firstInterval paces heartbeats until a coordinator has given its own pace.
	firstInterval = time.Second
	// cutOffBeats is how long a gateway without a coordinator keeps a worker that could try another.
	cutOffBeats = 3
	// linger lets the tasks that were being claimed reach a worker that is about to be sent away.
	linger = 200 * time.Millisecond
	// maxUnreadReplies is how many replies of the largest size may wait for a worker that reads nothing.
	maxUnreadReplies = 8
	// unreadBeats spares a worker that paused once, or whose gateway did.
	unreadBeats = 3
)

type wire = grpc.BidiStreamingServer[pb.ServeRequest, pb.ServeResponse]

// stream is one worker's.
type stream struct {
	offer   *pb.Offer
	catalog *worker.Catalog
	core    *worker.Worker
	memory  *memory
	// attention is nil unless the worker answers probes, and pings unless it answers those.
	attention *worker.Attention
	pings     *pingWatch
	// ctx ends with the stream, and drain ends the taking of tasks.
	ctx   context.Context
	end   context.CancelCauseFunc
	drain context.CancelFunc
	out   *mailbox.Box[*pb.FromGateway]

	// unread is the size of the replies in out. readBy is set while a Send waits for the worker.
	unread atomic.Int64
	readBy atomic.Pointer[time.Time]

	// accepted is closed at the first Welcome, which sets interval and maxUnread.
	accepted            chan struct{}
	interval, maxUnread atomic.Int64
	pulse               rpc.Pulse
	// beating says that the worker sends heartbeats, and stalled that the gateway is not reading them.
	beating, stalled atomic.Bool
	askedToDrain     atomic.Bool

	mu     sync.Mutex
	tasks  map[uint64]*task
	mirror *mirror
}

var (
	errLeaving = fault.New(fault.Unavailable, "the gateway is shutting down")
	errCutOff  = fault.New(fault.Unavailable, "the gateway cannot reach a coordinator")
	errSilent  = fault.New(fault.Unavailable, "the worker has missed its heartbeats")
	errFrozen  = fault.New(fault.Unavailable, "the worker has stopped answering pings")
)

// Serve implements pb.GatewayServiceServer.
func (g *Gateway) Serve(wire wire) error {
	first, err := wire.Recv()
	if err != nil {
		return err
	}
	messages := first.GetMessages()
	s := &stream{out: mailbox.New[*pb.FromGateway](), accepted: make(chan struct{}), tasks: map[uint64]*task{}}
	if len(messages) > 0 {
		s.offer = messages[0].GetOffer()
		messages = messages[1:]
	}
	s.catalog, err = readOffer(s.offer, s.run)
	if err != nil {
		return err
	}
	if g.leaving.Err() != nil {
		return errLeaving
	}
	s.ctx, s.end = context.WithCancelCause(wire.Context())
	defer s.end(nil)
	taking, drain := context.WithCancel(s.ctx)
	s.drain = drain
	s.mirror = newMirror(s.offer.GetCacheBytes())
	if s.offer.GetAnswersProbes() {
		s.attention = worker.NewAttention(s.probe)
	}
	if s.offer.GetAnswersPings() {
		s.pings = watchPings(wire.Context())
	}
	s.memory = g.memory
	s.core = g.standIn(s, messages)
	g.memory.join(s.core)
	defer g.memory.leave(s.core)
	defer context.AfterFunc(s.ctx, s.core.Abandon)()
	defer context.AfterFunc(g.leaving, s.sendAway)()
	messages = s.open(messages)

	// Neither can be interrupted, so they are left to end with the stream.
	written := make(chan struct{})
	go func() { s.end(s.read(wire, messages)) }()
	go func() {
		defer close(written)
		s.end(s.write(wire))
	}()
	go func() { s.end(s.beat()) }()
	err = s.core.Run(taking)
	// What ended the stream says more than what the runtime made of that.
	err = cmp.Or(context.Cause(s.ctx), fault.From(fault.Of(err)))
	if err == nil && !s.askedToDrain.Load() {
		err = errLeaving
	}
	s.end(err)
	select {
	case <-written:
	case <-time.After(firstInterval):
	}
	return err
}

// standIn makes the runtime that acts for a stream's worker, with that worker's own token.
func (g *Gateway) standIn(s *stream, opening []*pb.ToGateway) *worker.Worker {
	offer := s.offer
	log := g.config.Log.With("worker", s.offer.GetWorkerId())
	hello := func(hosted []*pb.Hosted) *pb.Hello {
		return &pb.Hello{
			Namespace: offer.GetNamespace(),
			WorkerId:  offer.GetWorkerId(),
			Hosted:    hosted,
			Slots:     offer.GetSlots(),
		}
	}
	// A worker that brings tasks has registered before, and they cannot wait for it to do so again.
	var known *pb.Hello
	if slices.ContainsFunc(opening, func(m *pb.ToGateway) bool { return m.GetAttach() != nil }) {
		known = hello(s.catalog.Hosted(nil))
	}
	return worker.New(worker.Options{
		ID: offer.GetWorkerId(), Slots: int(offer.GetSlots()), DrainTimeout: math.MaxInt64,
		Log: log, Handle: s.run, Relay: s, Attention: s.attention, Queues: g.puller, Hello: known,
		AwaitMemory: func(ctx context.Context) { g.memory.await(ctx, offer.GetNamespace()) },
		Greet: func(ctx context.Context) (*pb.Hello, error) {
			api := pb.NewCoordinatorServiceClient(g.link.Seed)
			hosted, err := s.catalog.Register(access.OnBehalf(ctx, s.ctx), offer.GetNamespace(), api, log)
			return hello(hosted), err
		},
		Open: func(ctx context.Context, address string) (worker.Stream, error) {
			return g.link.Open(access.OnBehalf(ctx, s.ctx), address)
		},
	})
}

// open handles what must come before any ticket is taken, and returns the other messages.
func (s *stream) open(messages []*pb.ToGateway) (rest []*pb.ToGateway) {
	for _, message := range messages {
		switch {
		case message.GetAttach() != nil:
			s.adopt(message.GetHandle(), message.GetAttach().GetTask())
		case message.GetDrain() != nil:
			s.receive(message)
		default:
			rest = append(rest, message)
		}
	}
	return rest
}

// sendAway sends the worker away as soon as that loses nothing.
func (s *stream) sendAway() {
	s.core.StopTaking()
	if !s.offer.GetReattaches() {
		return
	}
	if rpc.Sleep(s.ctx, linger) {
		s.end(errLeaving)
	}
}

// Welcomed implements worker.Relay.
func (s *stream) Welcomed(welcome *pb.Welcome) {
	earlier := s.interval.Swap(int64(welcome.GetHeartbeatInterval().AsDuration()))
	if earlier != 0 {
		return
	}
	s.maxUnread.Store(maxUnreadReplies * int64(welcome.GetMaxBytes()))
	accepted := &pb.Accepted{
		WorkerId:          s.offer.GetWorkerId(),
		HeartbeatInterval: welcome.GetHeartbeatInterval(),
		MaxBytes:          welcome.GetMaxBytes(),
		Versions:          map[string]string{},
	}
	for _, g := range s.catalog.Graphs {
		accepted.Versions[g.Spec.Name] = g.Spec.Version
		accepted.Warnings = append(accepted.Warnings, g.Spec.Advice...)
	}
	s.out.Put(&pb.FromGateway{Kind: &pb.FromGateway_Accepted{Accepted: accepted}})
	close(s.accepted)
}

func heartbeat(beat *pb.Heartbeat) *pb.FromGateway {
	return &pb.FromGateway{Kind: &pb.FromGateway_Heartbeat{Heartbeat: beat}}
}

func (s *stream) probe() { s.out.Put(&pb.FromGateway{Kind: &pb.FromGateway_Probe{Probe: &pb.Probe{}}}) }

// beat sends heartbeats until the stream ends, or returns why it must.
func (s *stream) beat() error {
	accepted := s.accepted
	// These count the beats in a row without a coordinator, and with the worker behind in its reading.
	var cutOff, unread int
	for {
		interval := cmp.Or(time.Duration(s.interval.Load()), firstInterval)
		select {
		case <-s.ctx.Done():
			return nil
		case <-accepted:
			accepted = nil
		case <-time.After(interval):
		}
		cutOff++
		if s.core.Linked() {
			cutOff = 0
		}
		if !s.beating.Load() || s.stalled.Load() {
			s.pulse.Heard()
		}
		if _, silent := s.pulse.Beat(interval); silent {
			return errSilent
		}
		if s.pings.beat(interval) {
			return errFrozen
		}
		unread++
		if !s.behind() {
			unread = 0
		}
		if unread >= unreadBeats {
			return fault.New(fault.LimitExceeded,
				"the worker has stopped reading, and over %d bytes of replies wait for it", s.maxUnread.Load())
		}
		if cutOff >= cutOffBeats && s.offer.GetReattaches() {
			return errCutOff
		}
		s.out.Put(heartbeat(&pb.Heartbeat{}))
	}
}

// behind says that too many replies wait, and that the worker is late in reading.
func (s *stream) behind() bool {
	due := s.readBy.Load()
	return due != nil && time.Now().After(*due) && s.unread.Load() > s.maxUnread.Load()
}

func (s *stream) write(wire wire) error {
	inTransit := 0
	return rpc.Pump(s.ctx, s.out, heartbeat, func(batch []*pb.FromGateway) error {
		// A Send waits for the batch before it, which has a second for each MiB.
		allowed := time.Duration(1+inTransit>>20) * time.Second
		s.readBy.Store(new(time.Now().Add(allowed)))
		defer s.readBy.Store(nil)
		for _, message := range batch {
			s.unread.Add(-int64(message.GetReply().SizeVT()))
		}
		response := &pb.ServeResponse{Messages: batch}
		inTransit = response.SizeVT()
		s.pings.wrote(inTransit)
		return wire.Send(response)
	})
}

func (s *stream) read(wire wire, messages []*pb.ToGateway) error {
	// Until then, the size limit is not known.
	select {
	case <-s.accepted:
	case <-s.ctx.Done():
		return nil
	}
	for {
		for _, message := range messages {
			s.receive(message)
		}
		request, err := wire.Recv()
		if errors.Is(err, io.EOF) {
			// The results that came before the end are still to be delivered.
			s.finishSending()
			<-s.ctx.Done()
		}
		if err != nil {
			return err
		}
		s.pulse.Heard()
		messages = request.GetMessages()
	}
}

// finishSending drains a worker that has closed its half of the stream, and gives back the tasks
// that it can no longer answer.
func (s *stream) finishSending() {
	s.beating.Store(false)
	s.receive(&pb.ToGateway{Kind: &pb.ToGateway_Drain{}})
	s.core.StopTaking()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		t.finish(givenBack)
	}
	s.tasks = nil
}

func (s *stream) receive(message *pb.ToGateway) {
	if message.GetAwake() != nil || message.GetResult() != nil {
		s.attention.Heard()
	}
	switch kind := message.GetKind().(type) {
	case *pb.ToGateway_Heartbeat:
		s.beating.Store(true)
		s.pulse.Expect(kind.Heartbeat)
	case *pb.ToGateway_Drain:
		s.askedToDrain.Store(true)
		s.core.FinishRunsWithin(kind.Drain.GetFinishRunsWithin().AsDuration())
		s.drain()
	case *pb.ToGateway_Offer, *pb.ToGateway_Attach:
		s.end(fault.New(fault.InvalidArgument, "an Offer or an Attach may come only in a stream's first ServeRequest"))
	default:
		s.mu.Lock()
		t := s.tasks[message.GetHandle()]
		s.mu.Unlock()
		if t != nil {
			t.receive(message)
		}
	}
}

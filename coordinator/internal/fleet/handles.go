package fleet

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Threads is the threads of a coordinator, as workers' streams see them.
type Threads interface {
	// Open gives the first message of a handle to a thread, and returns where the later ones go. It gives nil if the
	// thread is not worked on here.
	Open(address records.Address, first machine.Message) Inbox
}

// Inbox takes the messages for one thread. It never blocks.
type Inbox interface{ Deliver(machine.Message) }

// handles is the open handles of one stream, and the way out to its worker.
type handles struct {
	// ctx ends with the stream.
	ctx    context.Context
	worker string
	out    *mailbox.Box[*pb.CoordinatorMessage]

	mu sync.Mutex
	// byNumber is nil once the stream has ended.
	byNumber map[uint64]*Handle
}

// Handle is one task on one worker's stream. It is a [machine.Handle], and is safe for concurrent use.
type Handle struct {
	stream *handles
	number uint64
	// inbox is set under the stream's lock, and is nil if no thread took the first message.
	inbox    Inbox
	released atomic.Bool

	// lookups holds what cancels each one that is under way.
	lookupsMu sync.Mutex
	lookups   map[*pb.Request]context.CancelFunc
}

func newHandles(ctx context.Context, worker string) *handles {
	return &handles{
		ctx:      ctx,
		worker:   worker,
		out:      mailbox.New[*pb.CoordinatorMessage](),
		byNumber: map[uint64]*Handle{},
	}
}

func (hs *handles) make(number uint64) *Handle { return &Handle{stream: hs, number: number} }

// open starts a handle with its first message. A handle that had the same number is detached.
func (hs *handles) open(h *Handle, threads Threads, address records.Address, first machine.Message) {
	if !address.Valid() {
		h.Send(machine.Release(h, pb.ReleaseReason_RELEASE_REASON_STALE, "").Message)
		return
	}
	// Under the lock, the first message is sure to be ahead of the Detach that close delivers for the same handle.
	hs.mu.Lock()
	if hs.byNumber == nil {
		hs.mu.Unlock()
		return
	}
	if old := hs.byNumber[h.number]; old != nil {
		old.detach()
	}
	hs.byNumber[h.number] = h
	h.inbox = threads.Open(address, first)
	hs.mu.Unlock()
	if h.inbox == nil {
		h.Redirect("")
	}
}

func (hs *handles) find(number uint64) *Handle {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return hs.byNumber[number]
}

func (hs *handles) forget(h *Handle) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.byNumber[h.number] == h {
		delete(hs.byNumber, h.number)
	}
}

func (hs *handles) count() int {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return len(hs.byNumber)
}

// close starts the grace of the stream's tasks.
func (hs *handles) close() {
	hs.out.Close()
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for _, h := range hs.byNumber {
		h.detach()
	}
	hs.byNumber = nil
}

// Worker is the id of the worker at the other end.
func (h *Handle) Worker() string { return h.stream.worker }

// Send sends the worker a message about the task. A Release ends the handle, and nothing is sent after that.
func (h *Handle) Send(message *pb.CoordinatorMessage) {
	if h.released.Load() {
		return
	}
	if message.GetRelease() != nil {
		h.released.Store(true)
		h.stream.forget(h)
		// A task that has succeeded without waiting for its write still means it to be made.
		if message.GetRelease().GetReason() != pb.ReleaseReason_RELEASE_REASON_ACCEPTED {
			h.cancelLookups()
		}
	}
	message.Handle = h.number
	h.stream.out.Put(message)
}

// Redirect sends the worker to look for the thread's owner. owner is that coordinator's id, or empty.
func (h *Handle) Redirect(owner string) {
	h.Send(machine.Release(h, pb.ReleaseReason_RELEASE_REASON_MOVED, owner).Message)
}

// LookUp has look reply to a request, on a goroutine of its own, and then tells the thread. look gives nil if its
// context has ended. That ends with the stream, or when the task is taken away: a write that waits for the store must
// not land long after its task was cancelled. The thread's goroutine calls LookUp, as it does Send for a Release.
func (h *Handle) LookUp(request *pb.Request, look func(context.Context, *pb.Request) *pb.Reply) {
	ctx, done := h.beginLookup(request)
	go func() {
		defer done()
		reply := look(ctx, request)
		h.inbox.Deliver(machine.LookupDone{Handle: h})
		if reply != nil {
			reply.Id = request.GetId()
			h.Send(&pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Reply{Reply: reply}})
		}
	}()
}

func (h *Handle) beginLookup(request *pb.Request) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(h.stream.ctx)
	h.lookupsMu.Lock()
	defer h.lookupsMu.Unlock()
	if h.lookups == nil {
		h.lookups = map[*pb.Request]context.CancelFunc{}
	}
	h.lookups[request] = cancel
	return ctx, func() {
		cancel()
		h.lookupsMu.Lock()
		defer h.lookupsMu.Unlock()
		delete(h.lookups, request)
	}
}

func (h *Handle) cancelLookups() {
	h.lookupsMu.Lock()
	defer h.lookupsMu.Unlock()
	for _, cancel := range h.lookups {
		cancel()
	}
}

func (h *Handle) detach() {
	if h.inbox != nil {
		h.inbox.Deliver(machine.Detach{Handle: h})
	}
}

// forward gives the thread a message about a task that the worker has.
func (h *Handle) forward(message *pb.WorkerMessage) {
	if h.inbox == nil {
		return
	}
	switch kind := message.GetKind().(type) {
	case *pb.WorkerMessage_Emit:
		h.inbox.Deliver(machine.Emit{Handle: h, Emit: kind.Emit})
	case *pb.WorkerMessage_Progress:
		h.inbox.Deliver(machine.Progress{Handle: h, Progress: kind.Progress})
	case *pb.WorkerMessage_Request:
		h.inbox.Deliver(machine.Request{Handle: h, Request: kind.Request})
	case *pb.WorkerMessage_Result:
		h.inbox.Deliver(machine.Result{Handle: h, Result: kind.Result})
	}
}

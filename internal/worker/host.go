package worker

import (
	"cmp"
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxUnackedEvents = 1024
	maxUnackedBytes  = 1 << 20
	// progressEvery spares the stream when a tight loop reports progress.
	progressEvery = 10 * time.Millisecond
)

// requests is what a task has sent besides its result. It is guarded by the task's lock.
type requests struct {
	emitted                     uint64
	unackedEvents, unackedBytes int
	// acks is closed at the next acknowledgement or the release. It is nil while nobody waits.
	acks chan struct{}

	lastRequest  uint64
	waiting      map[uint64]func(*pb.Reply)
	lastProgress time.Time
	// waiters counts the goroutines that are blocked on calls.
	waiters int
}

func (t *task) Emit(ctx context.Context, mode pb.StreamMode, data []byte) error {
	return t.Forward(ctx, &pb.Emit{Mode: mode, Data: data})
}

func (t *task) Forward(ctx context.Context, emit *pb.Emit) error {
	if err := t.w.sendable("an event", emit); err != nil {
		return err
	}
	for ctx.Err() == nil {
		t.mu.Lock()
		if t.released {
			t.mu.Unlock()
			return errReleased
		}
		if t.unackedEvents < maxUnackedEvents && t.unackedBytes < maxUnackedBytes {
			t.emitted = cmp.Or(emit.GetSequence(), t.emitted+1)
			emit.Sequence = t.emitted
			t.unackedEvents++
			t.unackedBytes += len(emit.GetData())
			t.sendLocked(&pb.WorkerMessage{Kind: &pb.WorkerMessage_Emit{Emit: emit}})
			t.mu.Unlock()
			return nil
		}
		if t.acks == nil {
			t.acks = make(chan struct{})
		}
		acks := t.acks
		t.mu.Unlock()
		select {
		case <-acks:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (t *task) acknowledge(sequence uint64) {
	t.stopResending(func(m *pb.WorkerMessage) bool {
		stored := m.GetEmit() != nil && m.GetEmit().GetSequence() <= sequence
		if stored {
			t.unackedEvents--
			t.unackedBytes -= len(m.GetEmit().GetData())
		}
		return stored
	})
	t.wakeEmitters()
}

func (t *task) wakeEmitters() {
	if t.acks != nil {
		close(t.acks)
		t.acks = nil
	}
}

func (t *task) Progress() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.attached && time.Since(t.lastProgress) >= progressEvery {
		t.lastProgress = time.Now()
		t.sendProgress(&pb.Progress{})
	}
}

func (t *task) Ask(request *pb.Request, done func(*pb.Reply)) {
	if err := t.w.sendable("a call", request); err != nil {
		done(&pb.Reply{Kind: &pb.Reply_Error{Error: err.Detail}})
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting == nil {
		t.waiting = map[uint64]func(*pb.Reply){}
	}
	t.lastRequest++
	request.Id = t.lastRequest
	t.waiting[t.lastRequest] = done
	t.sendLocked(&pb.WorkerMessage{Kind: &pb.WorkerMessage_Request{Request: request}})
}

func (t *task) reply(reply *pb.Reply) {
	done := t.waiting[reply.GetId()]
	if done == nil {
		return
	}
	delete(t.waiting, reply.GetId())
	// Sweeping on every reply would take quadratic time for a task with many calls.
	if len(t.toResend) > 2*(len(t.waiting)+t.unackedEvents) {
		t.stopResending(t.answered)
	}
	done(reply)
}

func (t *task) answered(m *pb.WorkerMessage) bool {
	return m.GetRequest() != nil && t.waiting[m.GetRequest().GetId()] == nil
}

func (t *task) Idle() (resume func()) {
	t.slot.release()
	t.countWaiters(1)
	return func() {
		t.slot.retake()
		t.countWaiters(-1)
	}
}

func (t *task) countWaiters(by int) {
	if t.w.Relay != nil {
		return // a gateway's tasks count as waiting while they have an open call
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiters += by
	t.reportWaiting()
}

func (t *task) reportWaiting() {
	if t.attached && t.w.Relay == nil {
		t.sendProgress(&pb.Progress{Waiting: new(t.waiters > 0)})
	}
}

// sendProgress is for a task that is attached. Progress is never sent again.
func (t *task) sendProgress(progress *pb.Progress) {
	t.session.out.Put(&pb.WorkerMessage{Handle: t.handle, Kind: &pb.WorkerMessage_Progress{Progress: progress}})
}

func validNames(update *pb.Update) bool {
	for _, write := range update.GetWrites() {
		if !utf8.ValidString(write.GetChannel()) {
			return false
		}
	}
	for _, send := range update.GetSends() {
		if !utf8.ValidString(send.GetNode()) {
			return false
		}
	}
	return !slices.ContainsFunc(update.GetGoto(), func(name string) bool { return !utf8.ValidString(name) })
}

// validText reports whether the message's strings are UTF-8, without which it cannot be sent.
func validText(message proto.Message) bool {
	switch m := message.(type) {
	case *pb.Emit:
		return true
	case *pb.TaskResult:
		if update := m.GetUpdate(); update != nil {
			return validNames(update)
		}
	}
	_, err := proto.Marshal(message)
	return err == nil
}

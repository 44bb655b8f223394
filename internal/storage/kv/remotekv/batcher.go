package remotekv

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A request that is large or late is not waited for.
const (
	largeRequest = 128 << 10
	lateRequest  = 20 * time.Millisecond
)

// batcher carries one kind of operation over a few streams, each with one request at a time. Jobs
// queue while streams are busy, and the next free stream takes them together.
type batcher struct {
	// While a request is out, no other goes until it has minJobs.
	minJobs, maxJobs int
	// busy counts the streams that are not idle.
	busy sync.WaitGroup

	mu    sync.Mutex
	idle  []*stream
	queue []job
	// small counts the requests that are out and are not large, and sentAt is when the last went.
	small  int
	sentAt time.Time
	// watching says that sendIfLate is due.
	watching bool
	closed   bool
}

// limits size a batcher.
type limits struct{ streams, minJobs, maxJobs int }

func newBatcher(ctx context.Context, client pb.CheckpointServiceClient, size limits) *batcher {
	b := &batcher{minJobs: size.minJobs, maxJobs: size.maxJobs}
	for range size.streams {
		b.idle = append(b.idle, &stream{lifetime: ctx, client: client})
	}
	return b
}

// callerMayBlock is submit's argument for a caller that has nothing else to send.
const callerMayBlock = true

// submit sees to it that the jobs of one call are answered. If it may block and a stream is idle,
// it makes the round trip on the caller's goroutine, which saves two hand-offs.
func (b *batcher) submit(jobs []job, mayBlock bool) {
	if len(jobs) == 0 {
		return
	}
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		for _, j := range jobs {
			j.answer(kv.Unavailable("the connection to checkpointsvc is closed"))
		}
		return
	}
	alone := len(b.queue) == 0
	b.queue = append(b.queue, jobs...)
	if len(b.idle) == 0 {
		b.mu.Unlock()
		return
	}
	held := b.holdQueue()
	if held {
		b.mu.Unlock()
		return
	}
	s := b.takeStream()
	batch, size := b.take()
	b.mu.Unlock()

	// Encoding a very large operation cannot be interrupted, so it is not left to the caller.
	if !mayBlock || !alone || len(batch) < len(jobs) || size > rpc.BatchBytes {
		go b.drain(s, batch, size)
		return
	}
	// Only this caller's jobs are on the stream, so it may cut the stream off when it gives up.
	s.exchange(jobs[0].call.ctx, batch)
	batch, size = b.next(s, size)
	if batch != nil {
		go b.drain(s, batch, size)
	}
}

func (b *batcher) drain(s *stream, batch []job, size int) {
	for batch != nil {
		batch = slices.DeleteFunc(batch, func(j job) bool { return j.call.ctx.Err() != nil })
		if len(batch) > 0 {
			s.exchange(context.Background(), batch)
		}
		batch, size = b.next(s, size)
	}
}

// holdQueue leaves a short queue to a request that is out, which will soon be back, and sets a timer
// in case it is not. It reports whether it did. The caller holds the lock.
func (b *batcher) holdQueue() bool {
	if b.small == 0 || len(b.queue) >= b.minJobs {
		return false
	}
	left := lateRequest - time.Since(b.sentAt)
	if left > 0 && !b.watching {
		b.watching = true
		time.AfterFunc(left, b.sendIfLate)
	}
	return left > 0
}

// sendIfLate sends the queue on another stream if the request that it was left to is late.
func (b *batcher) sendIfLate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watching = false
	if len(b.queue) == 0 || len(b.idle) == 0 || b.closed {
		return
	}
	held := b.holdQueue()
	if !held {
		batch, size := b.take()
		s := b.takeStream()
		go b.drain(s, batch, size)
	}
}

func (b *batcher) takeStream() *stream {
	s := b.idle[len(b.idle)-1]
	b.idle = b.idle[:len(b.idle)-1]
	b.busy.Add(1)
	return s
}

// next follows a request of the given size. It takes a batch from the queue, or else makes the
// stream idle and returns nil.
func (b *batcher) next(s *stream, sent int) (batch []job, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if sent < largeRequest {
		b.small--
	}
	if len(b.queue) > 0 {
		held := b.holdQueue()
		if !held {
			return b.take()
		}
	}
	b.idle = append(b.idle, s)
	b.busy.Done()
	return nil, 0
}

// take removes the leading jobs that make one request. A very large one goes alone.
func (b *batcher) take() (batch []job, size int) {
	count := 1
	size = b.queue[0].bytes
	for count < min(len(b.queue), b.maxJobs) && size+b.queue[count].bytes <= rpc.BatchBytes {
		size += b.queue[count].bytes
		count++
	}
	batch = b.queue[:count:count]
	b.queue = b.queue[count:]
	if len(b.queue) == 0 {
		b.queue = nil
	}
	if size < largeRequest {
		b.small++
		b.sentAt = time.Now()
	}
	return batch, size
}

// close must follow the end of the streams' lifetime, which makes the queue drain at once.
func (b *batcher) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.busy.Wait()
}

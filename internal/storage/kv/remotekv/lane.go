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

// lane carries one kind of operation over a few streams, each with one request at a time. Jobs
// queue while streams are busy, and the next free stream takes them together.
type lane struct {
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
	// watching says that overtake is due.
	watching bool
	closed   bool
}

func newLane(ctx context.Context, client pb.CheckpointServiceClient, streams, minJobs, maxJobs int) *lane {
	l := &lane{minJobs: minJobs, maxJobs: maxJobs}
	for range streams {
		l.idle = append(l.idle, &stream{lifetime: ctx, client: client})
	}
	return l
}

// submit sees to it that the jobs of one call are answered. If it may block and a stream is idle,
// it makes the round trip on the caller's goroutine, which saves two hand-offs.
func (l *lane) submit(jobs []job, mayBlock bool) {
	if len(jobs) == 0 {
		return
	}
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		for _, j := range jobs {
			j.answer(kv.Unavailable("the connection to checkpointsvc is closed"))
		}
		return
	}
	alone := len(l.queue) == 0
	if l.queue = append(l.queue, jobs...); len(l.idle) == 0 || l.waits() {
		l.mu.Unlock()
		return
	}
	s := l.engage()
	batch, size := l.take()
	l.mu.Unlock()

	// Encoding a very large operation cannot be interrupted, so it is not left to the caller.
	if !mayBlock || !alone || len(batch) < len(jobs) || size > rpc.BatchBytes {
		go l.drain(s, batch, size)
		return
	}
	// Only this caller's jobs are on the stream, so it may cut the stream off when it gives up.
	s.exchange(jobs[0].call.ctx, batch)
	if batch, size = l.next(s, size); batch != nil {
		go l.drain(s, batch, size)
	}
}

func (l *lane) drain(s *stream, batch []job, size int) {
	for ; batch != nil; batch, size = l.next(s, size) {
		if batch = slices.DeleteFunc(batch, func(j job) bool { return j.call.ctx.Err() != nil }); len(batch) > 0 {
			s.exchange(context.Background(), batch)
		}
	}
}

// waits reports whether the queue is left to a request that is out, which will soon be back.
func (l *lane) waits() bool {
	if l.small == 0 || len(l.queue) >= l.minJobs {
		return false
	}
	left := lateRequest - time.Since(l.sentAt)
	if left > 0 && !l.watching {
		l.watching = true
		time.AfterFunc(left, l.overtake)
	}
	return left > 0
}

// overtake sends the queue on another stream if the request that it was left to is late.
func (l *lane) overtake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watching = false; len(l.queue) > 0 && len(l.idle) > 0 && !l.closed && !l.waits() {
		batch, size := l.take()
		go l.drain(l.engage(), batch, size)
	}
}

func (l *lane) engage() *stream {
	s := l.idle[len(l.idle)-1]
	l.idle = l.idle[:len(l.idle)-1]
	l.busy.Add(1)
	return s
}

// next follows a request of the given size. It takes a batch from the queue, or else makes the
// stream idle and returns nil.
func (l *lane) next(s *stream, sent int) (batch []job, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent < largeRequest {
		l.small--
	}
	if len(l.queue) > 0 && !l.waits() {
		return l.take()
	}
	l.idle = append(l.idle, s)
	l.busy.Done()
	return nil, 0
}

// take removes the leading jobs that make one request. A very large one goes alone.
func (l *lane) take() (batch []job, size int) {
	count := 1
	for size = l.queue[0].bytes; count < min(len(l.queue), l.maxJobs) && size+l.queue[count].bytes <= rpc.BatchBytes; count++ {
		size += l.queue[count].bytes
	}
	if batch, l.queue = l.queue[:count:count], l.queue[count:]; len(l.queue) == 0 {
		l.queue = nil
	}
	if size < largeRequest {
		l.small, l.sentAt = l.small+1, time.Now()
	}
	return batch, size
}

// close must follow the end of the streams' lifetime, which makes the queue drain at once.
func (l *lane) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.busy.Wait()
}

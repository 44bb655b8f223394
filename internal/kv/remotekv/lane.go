package remotekv

import (
	"context"
	"slices"
	"sync"

	"github.com/stepmesh/stepmesh/internal/kv"
	"github.com/stepmesh/stepmesh/internal/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// lane carries one kind of operation over a few streams, each with one request at a time. Jobs
// queue only while every stream is busy, and the next free stream takes them together.
type lane struct {
	maxJobs int
	// busy counts the streams that are not idle.
	busy sync.WaitGroup

	mu     sync.Mutex
	idle   []*stream
	queue  []job
	closed bool
}

func newLane(ctx context.Context, client pb.CheckpointServiceClient, streams, maxJobs int) *lane {
	l := &lane{maxJobs: maxJobs}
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
	if len(l.idle) == 0 {
		l.queue = append(l.queue, jobs...)
		l.mu.Unlock()
		return
	}
	s := l.idle[len(l.idle)-1]
	l.idle = l.idle[:len(l.idle)-1]
	l.busy.Add(1)
	count := l.fit(jobs)
	l.queue = append(l.queue, jobs[count:]...)
	l.mu.Unlock()

	// Encoding a very large operation cannot be interrupted, so it is not left to the caller.
	if !mayBlock || count < len(jobs) || jobs[0].bytes > rpc.BatchBytes {
		go l.drain(s, jobs[:count])
		return
	}
	// Only this caller's jobs are on the stream, so it may cut the stream off when it gives up.
	s.exchange(jobs[0].call.ctx, jobs)
	if batch := l.next(s); batch != nil {
		go l.drain(s, batch)
	}
}

func (l *lane) drain(s *stream, batch []job) {
	for ; batch != nil; batch = l.next(s) {
		s.exchange(context.Background(), batch)
	}
}

// next takes a batch from the queue, or else makes the stream idle and returns nil.
func (l *lane) next(s *stream) []job {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) > 0 {
		count := l.fit(l.queue)
		batch := slices.DeleteFunc(l.queue[:count:count], func(j job) bool { return j.call.ctx.Err() != nil })
		if l.queue = l.queue[count:]; len(l.queue) == 0 {
			l.queue = nil
		}
		if len(batch) > 0 {
			return batch
		}
	}
	l.idle = append(l.idle, s)
	l.busy.Done()
	return nil
}

// fit counts the leading jobs that make one request. A very large one goes alone.
func (l *lane) fit(jobs []job) int {
	count, size := 1, jobs[0].bytes
	for ; count < min(len(jobs), l.maxJobs); count++ {
		if size += jobs[count].bytes; size > rpc.BatchBytes {
			break
		}
	}
	return count
}

// close must follow the end of the streams' lifetime, which makes the queue drain at once.
func (l *lane) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.busy.Wait()
}

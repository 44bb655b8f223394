package worker

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// hedgeAfter is about how long adopted tasks wait for one coordinator before another is asked too.
const hedgeAfter = 100 * time.Millisecond

// reach opens a stream that lasts until ctx ends. A worker that starts with adopted tasks knows no
// coordinator yet, and their grace is running: it must not spend that on one that is frozen.
func (w *Worker) reach(ctx context.Context, address string) (Stream, *pb.Welcome, error) {
	w.mu.Lock()
	urgent := len(w.tasks) > 0 && w.beatEvery.Load() == 0
	w.mu.Unlock()
	if !urgent {
		return w.handshake(ctx, address)
	}
	type outcome struct {
		stream  Stream
		welcome *pb.Welcome
		err     error
	}
	outcomes := make(chan outcome)
	decided := make(chan struct{})
	defer close(decided)
	try := func() {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		answered := make(chan outcome, 1)
		w.links.Go(func() {
			stream, welcome, err := w.handshake(ctx, address)
			answered <- outcome{stream, welcome, err}
		})
		select {
		case <-decided:
		case o := <-answered:
			select {
			case <-decided:
			case outcomes <- o:
				<-ctx.Done()
			}
		}
	}
	w.links.Go(try)
	for open := 1; ; {
		select {
		case o := <-outcomes:
			open--
			if o.err == nil || open == 0 || errors.Is(refusal(o.err), ErrRefused) {
				return o.stream, o.welcome, o.err
			}
		// The jitter keeps workers that move together from taking turns in step with the addresses.
		case <-time.After(hedgeAfter + rand.N(hedgeAfter)):
			open++
			w.links.Go(try)
		}
	}
}

func (w *Worker) handshake(ctx context.Context, address string) (Stream, *pb.Welcome, error) {
	stream, err := w.Open(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	hello := &pb.WorkerMessage{Kind: &pb.WorkerMessage_Hello{Hello: w.hello.Load()}}
	// If this fails, Recv says why.
	_ = stream.Send(&pb.WorkRequest{Messages: []*pb.WorkerMessage{hello}})
	response, err := stream.Recv()
	if err != nil {
		return nil, nil, err
	}
	if messages := response.GetMessages(); len(messages) > 0 && messages[0].GetWelcome() != nil {
		return stream, messages[0].GetWelcome(), nil
	}
	return nil, nil, errors.New("the coordinator sent no welcome")
}

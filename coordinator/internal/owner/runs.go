package owner

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// CleanRun checks a request and compacts its JSON. It gives it an idempotency key if it has none, so that it can be
// passed on to another coordinator, and passed on again.
func CleanRun(request *pb.RunRequest, maxBytes int) error {
	if err := validate.Run(request, maxBytes); err != nil {
		return err
	}
	if request.GetIdempotencyKey() == "" {
		request.IdempotencyKey = cryptorand.Text()
	}
	return nil
}

// Start begins a run from a request that has been through CleanRun, and sends the run through the feed.
func (o *Owner) Start(ctx context.Context, namespace string, request *pb.RunRequest, feed *view.Feed) error {
	return o.start(ctx, namespace, request, &following{feed: feed})
}

// Stream is Start, after which the run's events go through the feed, up to its end.
func (o *Owner) Stream(ctx context.Context, namespace string, request *pb.RunRequest, feed *view.Feed) error {
	return o.start(ctx, namespace, request, &following{feed: feed, toEnd: true})
}

func (o *Owner) start(ctx context.Context, namespace string, request *pb.RunRequest, f *following) error {
	threadID, runID := records.Identify(namespace, request)
	f.threadID = threadID
	f.address = records.AddressOf(namespace, threadID)
	f.feed.RunID = runID

	if overloaded := o.threads.admit(f.address); overloaded != nil {
		// A repeat is no new load, and must still find its run.
		if known, err := o.options.DB.Thread(f.address).Run(ctx, runID); known == nil {
			return cmp.Or(err, overloaded)
		}
	}
	newRun := thread.NewRun{
		ThreadID: threadID, RunID: runID, Request: request, Hash: fingerprint(request), Hold: budget.Of(ctx),
	}
	f.first = func(s *thread.State) error { return s.Start(newRun) }
	return withRoom(ctx, func() error { return o.follow(ctx, f) })
}

// fingerprint is thread.NewRun.Hash.
func fingerprint(request *pb.RunRequest) uint64 {
	rest := &pb.RunRequest{
		Graph:      request.GetGraph(),
		Command:    request.GetCommand(),
		Checkpoint: request.GetCheckpoint(),
		Context:    request.GetContext(),
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(rest) // it came from protobuf
	hash := xxhash.New()
	_, _ = hash.Write(encoded)
	_, _ = hash.Write(request.GetInput())
	return hash.Sum64()
}

// Watch sends a run's events through the feed, up to its end.
func (o *Owner) Watch(ctx context.Context, namespace, threadID string, feed *view.Feed) error {
	address := records.AddressOf(namespace, threadID)
	return o.follow(ctx, &following{address: address, threadID: threadID, feed: feed, toEnd: true})
}

// Cancel stops a run, and returns it as it then is.
func (o *Owner) Cancel(ctx context.Context, namespace string, request *pb.CancelRunRequest) (*pb.Run, error) {
	address := records.AddressOf(namespace, request.GetThreadId())
	return get(ctx, o.threads, urgentlyTo(address), func(s *thread.State) (*pb.Run, error) { return s.Cancel(request) })
}

// DeleteRun forgets a run that has ended, and its events.
func (o *Owner) DeleteRun(ctx context.Context, namespace string, request *pb.DeleteRunRequest) error {
	address := records.AddressOf(namespace, request.GetThreadId())
	return do(ctx, o.threads, urgentlyTo(address), func(s *thread.State) error { return s.DeleteRun(request) })
}

// Explain says what the tasks of a thread's active run are waiting for at this moment.
func (o *Owner) Explain(ctx context.Context, namespace, threadID string) ([]*pb.Wait, error) {
	return get(ctx, o.threads, to(records.AddressOf(namespace, threadID)), (*thread.State).Explain)
}

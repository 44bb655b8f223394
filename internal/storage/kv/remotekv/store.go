// Package remotekv is the client of checkpointsvc.
package remotekv

import (
	"context"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// A few streams let one request be prepared while another runs, and keep a large one from
	// holding up the rest. More would only make the batches smaller.
	commitStreams = 2
	readStreams   = 4

	// Each request has a fixed cost in three processes, which its commits share.
	minCommitsPerRequest = 128
	maxCommitsPerRequest = 1024
	// A small read can have a large answer.
	maxReadsPerRequest = 128
)

// Store is a kv.Store that sends the operations of concurrent calls together.
type Store struct {
	conn    *grpc.ClientConn
	client  pb.CheckpointServiceClient
	cancel  context.CancelFunc
	commits *batcher
	reads   *batcher
}

var _ kv.Store = (*Store)(nil)

// Dial returns a store for one address or a comma-separated list of replicas. It connects on first use.
func Dial(addresses string, opts ...grpc.DialOption) (*Store, error) {
	conn, err := rpc.DialAny(addresses, opts...)
	if err != nil {
		return nil, fmt.Errorf("checkpointsvc at %s: %w", addresses, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	client := pb.NewCheckpointServiceClient(conn)
	return &Store{
		conn: conn, client: client, cancel: cancel,
		commits: newBatcher(ctx, client, limits{
			streams: commitStreams, minJobs: minCommitsPerRequest, maxJobs: maxCommitsPerRequest,
		}),
		reads: newBatcher(ctx, client, limits{streams: readStreams, minJobs: 1, maxJobs: maxReadsPerRequest}),
	}, nil
}

// call is one Do.
type call struct {
	ctx      context.Context
	outcomes []*pb.Outcome
	// done closes when unanswered reaches zero.
	unanswered atomic.Int64
	done       chan struct{}
}

// job is one valid operation of a call.
type job struct {
	call  *call
	index int
	op    *pb.Operation
	bytes int
}

func (j job) answer(outcome *pb.Outcome) {
	j.call.outcomes[j.index] = outcome
	left := j.call.unanswered.Add(-1)
	if left == 0 {
		close(j.call.done)
	}
}

// Do returns as soon as ctx ends, with every operation UNAVAILABLE.
func (s *Store) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	c := &call{ctx: ctx, outcomes: make([]*pb.Outcome, len(ops)), done: make(chan struct{})}
	var commits, reads []job
	for i, op := range ops {
		// Validating here keeps an operation that cannot be encoded from failing a whole request.
		if err := kv.Validate(op); err != nil {
			c.outcomes[i] = kv.Failure(err)
			continue
		}
		j := job{call: c, index: i, op: op, bytes: op.SizeVT()}
		if op.GetRead() != nil {
			reads = append(reads, j)
		} else {
			commits = append(commits, j)
		}
	}
	if len(commits)+len(reads) == 0 {
		return c.outcomes
	}
	if ctx.Err() == nil {
		c.unanswered.Store(int64(len(commits) + len(reads)))
		s.commits.submit(commits, len(reads) == 0)
		s.reads.submit(reads, callerMayBlock)
		select {
		case <-c.done:
			return c.outcomes
		case <-ctx.Done():
		}
	}
	// A batcher may still write to the call's outcomes.
	abandoned := make([]*pb.Outcome, len(ops))
	for i := range abandoned {
		abandoned[i] = kv.Failure(ctx.Err())
	}
	return abandoned
}

// Inspect reports on the connection, and then on what one replica finds.
func (s *Store) Inspect(ctx context.Context) []*pb.Check {
	// The service needs time to find out that its own backend is silent.
	ctx, cancel := context.WithTimeout(ctx, 2*basePatience)
	defer cancel()
	connection := &pb.Check{Name: "checkpointsvc", Level: pb.CheckLevel_CHECK_LEVEL_OK, Detail: "reachable"}
	response, err := s.client.Inspect(ctx, &pb.InspectRequest{})
	if err != nil {
		connection.Level = pb.CheckLevel_CHECK_LEVEL_FAILED
		connection.Detail = fault.Text("cannot reach checkpointsvc: " + status.Convert(err).Message())
	}
	return append([]*pb.Check{connection}, response.GetChecks()...)
}

// Close fails the operations that are under way, and waits for the store's goroutines.
func (s *Store) Close() error {
	s.cancel()
	s.commits.close()
	s.reads.close()
	return s.conn.Close()
}

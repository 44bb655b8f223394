// Package rediskv keeps tables in Redis 7 or Valkey: one server, Sentinel or Cluster.
package rediskv

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Store is a kv.Store. An operation that is on the wire heeds its context's deadline, but not
// its cancellation; Close interrupts it.
type Store struct {
	// Exactly one of single and cluster is set.
	single     *redis.Client
	cluster    *redis.ClusterClient
	durability durability
	passwords  []string
}

var _ kv.Store = (*Store)(nil)

// job is a valid operation and the place for its outcome.
type job struct {
	op      *pb.Operation
	outcome **pb.Outcome
}

// Do sends the operations as one pipeline to each primary that they touch.
func (s *Store) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	outcomes := make([]*pb.Outcome, len(ops))
	jobs := make([]job, 0, len(ops))
	for i, op := range ops {
		if err := kv.Validate(op); err != nil {
			outcomes[i] = kv.Failure(err)
			continue
		}
		if commit := op.GetCommit(); commit != nil && commit.GetGuard() == nil && len(commit.GetMutations()) == 0 {
			outcomes[i] = &pb.Outcome{}
		} else {
			jobs = append(jobs, job{op, &outcomes[i]})
		}
	}
	if s.cluster != nil {
		s.runOnCluster(ctx, jobs)
	} else {
		s.run(ctx, s.single, jobs)
	}
	return outcomes
}

// runOnCluster routes by itself because the cluster client would send WAIT to any node, and
// would resend commits.
func (s *Store) runOnCluster(ctx context.Context, jobs []job) {
	var primaries [kv.Partitions]*redis.Client
	shares := map[*redis.Client][]job{}
	for _, j := range jobs {
		primary := &primaries[j.op.GetPartition()]
		if *primary == nil {
			var err error
			*primary, err = s.cluster.MasterForKey(ctx, absentKey(j.op))
			if err != nil {
				for _, failed := range jobs {
					*failed.outcome = s.failure(err)
				}
				s.cluster.ReloadState(ctx)
				return
			}
		}
		shares[*primary] = append(shares[*primary], j)
	}
	var others sync.WaitGroup
	left := len(shares)
	for primary, share := range shares {
		left--
		if left == 0 {
			s.run(ctx, primary, share)
		} else {
			others.Go(func() { s.run(ctx, primary, share) })
		}
	}
	others.Wait()
	for _, j := range jobs {
		if (*j.outcome).GetError().GetCode() == fault.Unavailable {
			s.cluster.ReloadState(ctx)
			return
		}
	}
}

// run gives every job an outcome.
func (s *Store) run(ctx context.Context, server *redis.Client, jobs []job) {
	s.send(ctx, server, jobs)

	// A full server refuses a script unseen, but a repeat must succeed.
	var probes, full []job
	for _, j := range jobs {
		if (*j.outcome).GetError().GetCode() == fault.StoreFull {
			if probe := repeatProbe(j.op); probe != nil {
				probes = append(probes, job{probe, new(*pb.Outcome)})
				full = append(full, j)
			}
		}
	}
	s.send(ctx, server, probes)
	for i, probe := range probes {
		if !(*probe.outcome).GetRefused() {
			*full[i].outcome = *probe.outcome
		}
	}
}

func (s *Store) send(ctx context.Context, server *redis.Client, jobs []job) {
	uncached := s.pipeline(ctx, server, jobs, byHash)
	s.pipeline(ctx, server, uncached, bySource)
}

// pipeline makes one round trip on one connection. It returns the jobs that did not run because
// the server lacks their script.
func (s *Store) pipeline(ctx context.Context, server *redis.Client, jobs []job, by naming) (uncached []job) {
	if len(jobs) == 0 {
		return nil
	}
	commands := make([]redis.Cmder, len(jobs), len(jobs)+1)
	commits := false
	for i, j := range jobs {
		switch read := j.op.GetRead(); {
		case read.GetCount():
			commands[i] = redis.NewIntCmd(ctx, readWords(j.op, by)...)
		case read != nil:
			commands[i] = redis.NewStringSliceCmd(ctx, readWords(j.op, by)...)
		default:
			commands[i] = redis.NewIntCmd(ctx, s.commitWords(j.op, by)...)
			commits = true
		}
	}
	var wait *redis.Cmd
	if commits && s.durability.wanted() {
		wait = s.durability.command(ctx)
		commands = append(commands, wait)
	}

	pipe := server.Pipeline()
	// Each command keeps its own error.
	_ = pipe.BatchProcess(ctx, commands...)
	_, _ = pipe.Exec(ctx)

	var notDurable error
	if wait != nil {
		notDurable = s.durability.verify(wait)
	}
	for i, j := range jobs {
		if err := commands[i].Err(); err != nil {
			*j.outcome = s.failure(err)
			if replyCode(err) == "NOSCRIPT" {
				uncached = append(uncached, j)
			}
			continue
		}
		switch reply := commands[i].(type) {
		case *redis.StringSliceCmd:
			*j.outcome = readOutcome(j.op, reply.Val())
		case *redis.IntCmd:
			if j.op.GetRead() != nil {
				*j.outcome = kv.Counted(int(reply.Val()))
			} else if refused := reply.Val() == 0; refused || notDurable == nil {
				*j.outcome = &pb.Outcome{Refused: refused}
			} else {
				*j.outcome = kv.Unavailable("Redis: %s", s.describe(notDurable))
			}
		}
	}
	return uncached
}

// Close ends all connections.
func (s *Store) Close() error {
	if s.cluster != nil {
		return s.cluster.Close()
	}
	return s.single.Close()
}

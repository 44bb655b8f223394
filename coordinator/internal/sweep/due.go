package sweep

import (
	"cmp"
	"context"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Due jobs are looked for every dueEvery, or every behindEvery while there are more than a page.
const (
	dueEvery    = 500 * time.Millisecond
	behindEvery = 10 * time.Millisecond
)

// jobTable is a table of jobs by their times.
type jobTable struct {
	name string
	// peers lists the coordinators that share the table's partitions.
	peers func() []*pb.Peer
	// do returns what is left to write, or nil if the job's entry is to stay or has been dealt with.
	do func(ctx context.Context, shard records.Shard, job *recordpb.Due, key string) []*pb.Mutation
}

func (s *Sweeper) dueJobs() jobTable { return jobTable{records.DueTable, s.Lease.Peers, s.doDueJob} }

// SweepNow does the jobs and the timers that are due, without waiting for the next sweep.
func (s *Sweeper) SweepNow(ctx context.Context) {
	s.doDueJobs(ctx, s.timers(), progress{})
	s.doDueJobs(ctx, s.dueJobs(), progress{})
}

func (s *Sweeper) watch(ctx context.Context, table jobTable) {
	done := progress{}
	for wait := dueEvery; rpc.Sleep(ctx, wait); {
		more := false
		if s.Threads.TakesWork() {
			more = s.doDueJobs(ctx, table, done)
		}
		wait = dueEvery
		if more && s.Threads.Trouble() == nil {
			wait = behindEvery
		}
	}
}

// dueJob is an entry of the table of jobs.
type dueJob struct {
	shard records.Shard
	entry *pb.Entry
}

// progress holds, by partition, the key from which the next page starts. Jobs that stay in the table, because they
// have failed or are a later release's, thus hide none behind them. It is emptied once no partition has more.
type progress map[uint32]string

// doDueJobs does a page of the jobs in this coordinator's share of the partitions, and reports whether more are
// waiting. Two coordinators that do the same job do no harm.
func (s *Sweeper) doDueJobs(ctx context.Context, table jobTable, done progress) (more bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	peers := table.peers()
	due := records.DueBefore(s.DB.Now())
	var queries []records.Query
	for partition := range uint32(kv.Partitions) {
		if len(peers) > 0 && peers[int(partition)%len(peers)].GetId() == s.Lease.ID {
			shard := records.MeshShard()
			shard.Partition = partition
			query := records.Query{Shard: shard, Table: table.name, Span: due, Limit: page}
			query.Start = max(query.Start, done[partition])
			queries = append(queries, query)
		}
	}
	pages, _ := s.DB.Read(ctx, queries...)
	var jobs []dueJob
	for i, found := range pages {
		more = more || found.GetMore()
		for _, entry := range found.GetEntries() {
			jobs = append(jobs, dueJob{shard: queries[i].Shard, entry: entry})
		}
		if len(found.GetEntries()) > 0 {
			done[queries[i].Partition] = queries[i].Past(found.GetEntries()).Start
		}
	}
	if !more {
		clear(done)
	}
	each(jobs, func(job dueJob) { s.do(ctx, table, job) })
	return more
}

// do does a job, and deletes its entry. It leaves a job that it does not understand for a later release's coordinator.
func (s *Sweeper) do(ctx context.Context, table jobTable, due dueJob) {
	key := string(due.entry.GetKey())
	job, _ := records.Decode[recordpb.Due](due.entry) // a damaged one is dropped
	hasUnknownKind := job != nil && job.GetKind() == nil && len(job.ProtoReflect().GetUnknown()) > 0
	if hasUnknownKind || job == nil && records.HasLaterFormat(due.entry) {
		return
	}
	shard := due.shard
	shard.Namespace = cmp.Or(job.GetNamespace(), shard.Namespace)
	done := table.do(ctx, shard, job, key)
	if done != nil {
		_ = s.DB.Commit(ctx, shard, &pb.Commit{Mutations: done, Urgent: true})
	}
}

func (s *Sweeper) doDueJob(ctx context.Context, shard records.Shard, job *recordpb.Due, key string) []*pb.Mutation {
	done := []*pb.Mutation{records.Delete(records.DueTable, records.Key(key))}
	switch kind := job.GetKind().(type) {
	case *recordpb.Due_Thread:
		wakeAt, err := s.Threads.DoWhatIsDue(ctx, records.Address{Namespace: shard.Namespace, Key: kind.Thread})
		// A thread keeps its own entry up to date, so only one that it does not know of is left to delete.
		if err != nil || wakeAt == records.DueAt(key) {
			return nil
		}
	case *recordpb.Due_Events:
		address := records.Address{Namespace: shard.Namespace, Key: kind.Events.GetThread()}
		done = append(done, address.DropEvents(kind.Events.GetRunId())...)
	case *recordpb.Due_Item:
		if err := s.Items.Expire(ctx, shard, kind.Item); err != nil {
			return nil
		}
	case *recordpb.Due_Table:
		done = append(done, records.Drop(kind.Table))
	}
	return done
}

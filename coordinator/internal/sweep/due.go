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

func (s *Sweeper) watchForDueJobs(ctx context.Context) {
	done := progress{}
	for wait := dueEvery; rpc.Sleep(ctx, wait); {
		more := false
		if s.Threads.TakesWork() {
			more = s.doDueJobs(ctx, done)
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
func (s *Sweeper) doDueJobs(ctx context.Context, done progress) (more bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	peers := s.Lease.Peers()
	due := records.DueBefore(time.Now())
	var queries []records.Query
	for partition := range uint32(kv.Partitions) {
		if len(peers) > 0 && peers[int(partition)%len(peers)].GetId() == s.Lease.ID {
			shard := records.MeshShard()
			shard.Partition = partition
			query := records.Query{Shard: shard, Table: records.DueTable, Span: due, Limit: page}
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
	each(jobs, func(job dueJob) { s.do(ctx, job) })
	return more
}

// do does a job, and deletes its entry. It leaves a job that it does not understand for a later release's coordinator.
func (s *Sweeper) do(ctx context.Context, due dueJob) {
	key := string(due.entry.GetKey())
	job, _ := records.Decode[recordpb.Due](due.entry) // a damaged one is dropped
	hasUnknownKind := job != nil && job.GetKind() == nil && len(job.ProtoReflect().GetUnknown()) > 0
	if hasUnknownKind || job == nil && records.HasLaterFormat(due.entry) {
		return
	}
	shard := due.shard
	shard.Namespace = cmp.Or(job.GetNamespace(), shard.Namespace)
	done := []*pb.Mutation{records.Delete(records.DueTable, records.Key(key))}
	switch kind := job.GetKind().(type) {
	case *recordpb.Due_Thread:
		wakeAt, err := s.Threads.DoWhatIsDue(ctx, records.Address{Namespace: shard.Namespace, Key: kind.Thread})
		// A thread keeps its own entry up to date, so only one that it does not know of is left to delete.
		if err != nil || wakeAt == records.DueAt(key) {
			return
		}
	case *recordpb.Due_Events:
		address := records.Address{Namespace: shard.Namespace, Key: kind.Events.GetThread()}
		done = append(done, address.DropEvents(kind.Events.GetRunId())...)
	case *recordpb.Due_Item:
		if err := s.Items.Expire(ctx, shard, kind.Item); err != nil {
			return
		}
	case *recordpb.Due_Table:
		done = append(done, records.Drop(kind.Table))
	}
	_ = s.DB.Commit(ctx, shard, &pb.Commit{Mutations: done, Urgent: true})
}

package owner

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	sweepPage    = 100
	sweepAtOnce  = 64
	dueEvery     = 500 * time.Millisecond
	sweepTimeout = 10 * time.Second
	// Orphans are looked for when the coordinators change, and every so many ticks regardless.
	orphansEveryTicks = 8
)

var anyNamespace = records.Shard{Namespace: records.DefaultNamespace}

// sweep does the work that no request brings: taking threads over, and what falls due.
func (o *Owner) sweep(ctx context.Context) {
	var loops errgroup.Group
	loops.Go(func() error {
		var known []*pb.Peer
		for tick, again := 0, true; rpc.Sleep(ctx, o.lease.Interval()/2); tick++ {
			peers := o.lease.Peers()
			routine := tick%(2*orphansEveryTicks) == 0
			if o.Ready() && (again || routine || !slices.EqualFunc(peers, known, func(a, b *pb.Peer) bool { return a.GetId() == b.GetId() })) {
				known, again = peers, o.adoptOrphans(ctx, peers, routine)
			}
		}
		return nil
	})
	for wait := dueEvery; rpc.Sleep(ctx, wait); {
		if wait = dueEvery; o.Ready() && o.runDue(ctx) {
			wait = dueEvery / 50
		}
		o.retireVersions(ctx)
	}
	_ = loops.Wait()
}

// adoptOrphans takes up the threads that are listed under no live coordinator, and reports
// whether there may be more. With own, it also takes those of this one that are not in memory,
// which a store that has lost writes brings back.
func (o *Owner) adoptOrphans(ctx context.Context, peers []*pb.Peer, own bool) (more bool) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	spans := []records.Span{records.Prefix("")}
	for _, peer := range peers {
		theirs := records.Prefix(peer.GetId() + "/")
		rest := records.Span{Start: theirs.End, End: spans[len(spans)-1].End}
		spans[len(spans)-1].End = theirs.Start
		spans = append(spans, rest)
	}
	limits := slices.Repeat([]int{sweepPage}, len(spans))
	if own {
		spans, limits = append(spans, records.Prefix(o.lease.ID+"/")), append(limits, kv.MaxReadLimit)
	}
	var orphans []string
	for i, span := range spans {
		outcomes, err := o.DB.Everywhere(ctx, records.Query{Shard: anyNamespace, Table: records.ActiveTable, Span: span, Limit: limits[i]})
		more = more || err != nil
		for _, outcome := range outcomes {
			for _, entry := range outcome.GetEntries() {
				owner, address := records.ParseActiveKey(string(entry.GetKey()))
				if a, _ := o.actorFor(address); address.Valid() && (a == nil || owner != o.lease.ID) {
					orphans = append(orphans, string(entry.GetKey()))
				}
			}
		}
	}
	// Coordinators that race for the same threads end up sharing them.
	rand.Shuffle(len(orphans), func(i, j int) { orphans[i], orphans[j] = orphans[j], orphans[i] })
	each(orphans, func(key string) {
		_, address := records.ParseActiveKey(key)
		if o.admit(address, o.heldBytes.Load()) != nil {
			return
		}
		// Loading the thread takes it over. If that fails, the next sweep tries again.
		_, _ = call(ctx, o, address, func(a *actor) (struct{}, error) {
			if a.fence == nil {
				a.thread.Add(records.Delete(records.ActiveTable, records.Key(key)))
				a.replaced = a.fenceRecord == nil
			}
			return struct{}{}, nil
		})
	})
	return more || len(orphans) > 0
}

func each[T any](all []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(sweepAtOnce)
	for _, one := range all {
		group.Go(func() error { do(one); return nil })
	}
	_ = group.Wait()
}

// runDue does a page of the jobs in this coordinator's share of the partitions, and reports
// whether more are waiting. Two coordinators doing the same job do no harm.
func (o *Owner) runDue(ctx context.Context) (more bool) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	peers := o.lease.Peers()
	var queries []records.Query
	for partition := range uint32(kv.Partitions) {
		if len(peers) > 0 && peers[int(partition)%len(peers)].GetId() == o.lease.ID {
			shard := records.Shard{Namespace: anyNamespace.Namespace, Partition: partition}
			queries = append(queries, records.Query{Shard: shard, Table: records.DueTable, Span: records.Below("", uint64(time.Now().UnixNano())), Limit: sweepPage})
		}
	}
	outcomes, _ := o.DB.Read(ctx, queries...) // the next sweep tries again
	var jobs []func()
	for i, outcome := range outcomes {
		more = more || outcome.GetMore()
		for _, entry := range outcome.GetEntries() {
			jobs = append(jobs, func() { o.runJob(ctx, queries[i].Shard, entry) })
		}
	}
	each(jobs, func(job func()) { job() })
	return more && o.Trouble() == nil
}

func (o *Owner) runJob(ctx context.Context, shard records.Shard, entry *pb.Entry) {
	key := string(entry.GetKey())
	done := []*pb.Mutation{records.Delete(records.DueTable, records.Key(key))}
	job, _ := records.Decode[recordpb.Due](entry) // a damaged one is dropped
	shard.Namespace = cmp.Or(job.GetNamespace(), shard.Namespace)
	var err error
	switch kind := job.GetKind().(type) {
	case *recordpb.Due_Thread:
		var wakeAt int64
		wakeAt, err = ask(ctx, o, records.Address{Namespace: shard.Namespace, Key: kind.Thread}, func(a *actor, reply func(int64, error)) {
			reply(a.stored.GetWakeAt(), a.attend())
		})
		// A thread keeps its own entry up to date, so only one that it does not know of is left to delete.
		if _, moved := errors.AsType[*Moved](err); moved || strings.HasPrefix(key, records.Hex(uint64(wakeAt))) {
			return
		}
	case *recordpb.Due_Events:
		address, runID := records.Address{Namespace: shard.Namespace, Key: kind.Events.GetThread()}, kind.Events.GetRunId()
		done = append(done, records.Drop(address.EventTable(runID)), records.Delete(address.Table(), records.Key(records.Replays+runID)))
	case *recordpb.Due_Item:
		err = o.Items.Expire(ctx, shard, kind.Item)
	case *recordpb.Due_Table:
		done = append(done, records.Drop(kind.Table))
	}
	if err == nil {
		_ = o.DB.Commit(ctx, shard, &pb.Commit{Mutations: done, Urgent: true}) // the next sweep tries again
	}
}

// retireVersions is the job of the first coordinator, once its workers have had time to connect.
func (o *Owner) retireVersions(ctx context.Context) {
	if peers := o.lease.Peers(); o.RetireAfter == 0 || o.lease.ValidFor() < o.Grace || len(peers) == 0 || peers[0].GetId() != o.lease.ID {
		return
	}
	graphs := map[[2]string]bool{}
	for _, q := range o.served() {
		if graph := [2]string{q.Namespace, q.Graph}; q.Graph != "" && !graphs[graph] {
			graphs[graph] = true
			// The next sweep tries again.
			_ = o.Graphs.RetireAbsent(ctx, q.Namespace, q.Graph, o.RetireAfter, func(version string) bool { return o.Workers(q.Namespace, q.Graph, version, nil) > 0 })
		}
	}
}

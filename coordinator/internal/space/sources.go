package space

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// A round reads firstPage jobs, and then more at a time for as long as none is of use.
	firstPage, largestPage = 100, 1000
	// atOnce is how many jobs are done together.
	atOnce = 32
	// threadPatience bounds the wait for a thread, which may itself have begun to wait for this round.
	threadPatience = 2 * time.Second
	// clockSkew is how far ahead the clock may have been that set a job's time.
	clockSkew = time.Minute
)

// settled is when a run must have ended for its callers to have had all that they wanted.
func (k *Keeper) settled() time.Time { return time.Now().Add(-k.ReplayWindow / 10) }

// nearlyDue does early what the replay window puts off, for runs that have settled.
func (k *Keeper) nearlyDue(ctx context.Context) (bool, error) {
	return k.doEarly(ctx, k.settled().Add(k.ReplayWindow))
}

// recent is nearlyDue for every run that has ended.
func (k *Keeper) recent(ctx context.Context) (bool, error) {
	return k.doEarly(ctx, time.Now().Add(k.ReplayWindow+clockSkew))
}

// cached deletes some cached results in each namespace.
func (k *Keeper) cached(ctx context.Context) (freed bool, _ error) {
	namespaces, err := k.DB.Namespaces(ctx)
	if err != nil {
		return false, err
	}
	for _, namespace := range namespaces {
		count, err := k.Items.EvictCached(ctx, namespace.Name)
		metrics.EvictedResults.Add(float64(count))
		freed = freed || count > 0
		if err != nil {
			return freed, err
		}
	}
	return freed, nil
}

// doEarly does the first page that frees anything of the sweeper's jobs before a time.
func (k *Keeper) doEarly(ctx context.Context, until time.Time) (bool, error) {
	q := records.Query{
		Shard: records.MeshShard(),
		Table: records.DueTable,
		Span:  records.DueBefore(until),
		Limit: firstPage,
	}
	for {
		entries, more, err := k.DB.Merged(ctx, q)
		if err != nil {
			return false, err
		}
		freed, err := k.doJobs(ctx, entries, until)
		if freed || err != nil || !more {
			return freed, err
		}
		q = q.Past(entries)
		q.Limit = min(2*q.Limit, largestPage)
	}
}

func (k *Keeper) doJobs(ctx context.Context, entries []*pb.Entry, until time.Time) (bool, error) {
	var freed atomic.Bool
	var drops errgroup.Group
	drops.SetLimit(atOnce)
	var threads []records.Address
	for _, entry := range entries {
		job, _ := records.Decode[recordpb.Due](entry) // a damaged one is the sweeper's
		if job.GetThread() != "" {
			threads = append(threads, records.Address{Namespace: job.GetNamespace(), Key: job.GetThread()})
		}
		if job.GetEvents() == nil {
			continue
		}
		drops.Go(func() error {
			err := k.dropEvents(ctx, string(entry.GetKey()), job)
			if err == nil {
				freed.Store(true)
			}
			return err
		})
	}
	// Events go first, since they keep checkpoints from being pruned.
	if err := drops.Wait(); err != nil {
		return freed.Load(), err
	}
	shrunk, err := k.shrink(ctx, threads, until)
	return freed.Load() || shrunk, err
}

func (k *Keeper) dropEvents(ctx context.Context, jobKey string, job *recordpb.Due) error {
	address := records.Address{Namespace: job.GetNamespace(), Key: job.GetEvents().GetThread()}
	mutations := address.DropEvents(job.GetEvents().GetRunId())
	mutations = append(mutations, records.Delete(records.DueTable, records.Key(jobKey)))
	err := k.DB.Commit(ctx, address.Shard(), &pb.Commit{Mutations: mutations, Urgent: true})
	if err == nil {
		metrics.EvictedEvents.Inc()
	}
	return err
}

// shrink has those of the threads give way that are temporary or wait to be pruned.
func (k *Keeper) shrink(ctx context.Context, addresses []records.Address, until time.Time) (bool, error) {
	if len(addresses) == 0 {
		return false, nil
	}
	found, err := k.DB.Infos(ctx, addresses)
	if err != nil {
		return false, err
	}
	var freed atomic.Bool
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i, record := range found {
		// A temporary thread holds its run's result, and is all that keeps a repeated request from running again.
		spent := record.GetTemporary() && record.GetInfo().GetUpdatedAt().AsTime().Before(k.settled())
		busy := record.GetActiveRun() != "" || k.Threads.InMemory(addresses[i])
		if busy || !spent && record.GetPruneAt() == 0 {
			continue
		}
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, threadPatience)
			defer cancel()
			pruneAt, err := k.Threads.GiveWay(ctx, addresses[i])
			// A thread that has only put its pruning off again would be found by every round.
			putOff := pruneAt > time.Now().UnixNano() && pruneAt < until.UnixNano()
			if err == nil && !putOff {
				freed.Store(true)
			}
			if err == nil && spent {
				metrics.EvictedThreads.Inc()
			}
			return nil // one that cannot give way must not stop the others
		})
	}
	err = asking.Wait()
	return freed.Load(), err
}

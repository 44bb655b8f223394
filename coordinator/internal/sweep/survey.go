package sweep

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// A survey goes through all the threads of a namespace, to do what their next write would: bring them under changed
// defaults of retention, or list them by their last change after an earlier release has written them. It is the job of
// the first coordinator, once all agree. Any of them forgets what was surveyed when it sees one that does not agree.

const (
	surveyEvery = time.Second
	// surveyAgainIn follows a survey that has failed, which may have read much.
	surveyAgainIn = 10 * time.Second
	// revisitsAtOnce is low, since a thread that is pruned is loaded.
	revisitsAtOnce = 8
)

// errPutOff stops a survey that cannot hold now.
var errPutOff = errors.New("the survey must wait")

// surveyor is for one goroutine.
type surveyor struct {
	*Sweeper
	// heeded is the accords whose breaks have been acted on.
	heeded lease.Accords
	// unsure holds the namespaces that are surveyed though they are marked. A coordinator that starts alone cannot
	// know what has run since the last one stopped. It is nil until the namespaces have been read.
	unsure map[string]bool
}

func (s *Sweeper) watchNamespaces(ctx context.Context) {
	s.DB.NoteNamespace(records.DefaultNamespace)
	v := &surveyor{Sweeper: s}
	if len(s.Lease.Peers()) > 1 {
		v.unsure = map[string]bool{}
	}
	for wait := time.Duration(0); rpc.Sleep(ctx, wait); {
		wait = surveyEvery
		err := v.surveyAll(ctx)
		if err != nil && ctx.Err() == nil && !fault.Is(err, fault.Unavailable) {
			s.Log.Warn("threads cannot be indexed or brought under the default retention", "error", err)
			wait = surveyAgainIn
		}
	}
}

func (v *surveyor) surveyAll(ctx context.Context) error {
	if err := v.heedBreaks(ctx); err != nil {
		return err
	}
	for _, queue := range v.Fleet.Served() {
		v.DB.NoteNamespace(queue.Namespace)
	}
	namespaces, err := v.DB.Namespaces(ctx)
	if err != nil {
		return err
	}
	if v.unsure == nil {
		v.unsure = map[string]bool{}
		for _, namespace := range namespaces {
			v.unsure[namespace.Name] = true
		}
	}
	if peers := v.Lease.Peers(); len(peers) == 0 || peers[0].GetId() != v.Lease.ID {
		return nil
	}
	var failure error
	for _, namespace := range namespaces {
		// Retention comes first, since it frees the space that the index may need.
		unretained := v.applyRetention(ctx, namespace)
		unindexed := v.reindex(ctx, namespace)
		for _, err := range []error{unretained, unindexed} {
			if err != nil && !errors.Is(err, errPutOff) {
				failure = err
			}
		}
	}
	return failure
}

func (v *surveyor) heedBreaks(ctx context.Context) error {
	accords := v.Lease.Accords()
	if accords.Index.Breaks != v.heeded.Index.Breaks {
		if err := v.DB.ForgetIndexed(ctx); err != nil {
			return err
		}
	}
	if accords.Retention.Breaks != v.heeded.Retention.Breaks {
		if err := v.DB.ForgetRetention(ctx); err != nil {
			return err
		}
	}
	v.heeded = accords
	return nil
}

// eachShard stops with errPutOff as soon as goesOn is false, which it also asks at the end.
func eachShard(namespace string, goesOn func() bool, survey func(records.Shard) error) error {
	for partition := uint32(0); goesOn(); partition++ {
		if partition == kv.Partitions {
			return nil
		}
		if err := survey(records.Shard{Namespace: namespace, Partition: partition}); err != nil {
			return err
		}
	}
	return errPutOff
}

func (v *surveyor) reindex(ctx context.Context, namespace records.NamespaceState) error {
	if namespace.Indexed && !v.unsure[namespace.Name] {
		return nil
	}
	goesOn := func() bool {
		accord := v.Lease.Accords().Index
		// The index must not be what fills the store.
		return accord.Holds && accord == v.heeded.Index && !v.StoreIsTight()
	}
	err := eachShard(namespace.Name, goesOn, func(shard records.Shard) error { return v.DB.Reindex(ctx, shard) })
	if err != nil {
		return err
	}
	delete(v.unsure, namespace.Name)
	return v.DB.MarkIndexed(ctx, namespace.Name)
}

func (v *surveyor) applyRetention(ctx context.Context, namespace records.NamespaceState) error {
	defaults := v.Limits.Retention()
	if proto.Equal(namespace.Retention, defaults) {
		return nil
	}
	keep := v.Limits.KeepCheckpoints
	kept := namespace.Retention.GetKeepCheckpoints()
	keepsFewer := keep > 0 && (kept == 0 || keep < kept)
	goesOn := func() bool {
		accord := v.Lease.Accords().Retention
		return accord.Holds && accord == v.heeded.Retention
	}
	revisit := func(addresses []records.Address, found []*recordpb.Thread) error {
		if !goesOn() {
			return errPutOff
		}
		var revisits errgroup.Group
		revisits.SetLimit(revisitsAtOnce)
		for i, record := range found {
			if v.isBehind(record, keepsFewer) {
				revisits.Go(func() error { return v.Threads.ApplyRetention(ctx, addresses[i]) })
			}
		}
		return revisits.Wait()
	}
	err := eachShard(namespace.Name, goesOn, func(shard records.Shard) error {
		// Longer retention needs nothing, since a thread's jobs go by the defaults of the time when they are done.
		if !keepsFewer && v.Limits.ThreadTTL == 0 {
			return nil
		}
		return v.DB.EachThread(ctx, shard, revisit)
	})
	if err != nil {
		return err
	}
	return v.DB.MarkRetention(ctx, namespace.Name, defaults)
}

// isBehind reports whether a thread, left alone, would keep more than the defaults say. A run's end sees to its own.
func (v *surveyor) isBehind(record *recordpb.Thread, keepsFewer bool) bool {
	if record == nil || record.GetActiveRun() != "" {
		return false
	}
	own := record.GetInfo().GetRetention()
	if keepsFewer && (own == nil || own.KeepCheckpoints == nil) {
		return true
	}
	expiresAt := draft.ExpiryOf(record, v.Limits)
	return expiresAt != 0 && (record.GetWakeAt() == 0 || record.GetWakeAt() > expiresAt)
}

package coordinator

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const gatherWithin = 2 * time.Second

// ListWorkers fails rather than leave a coordinator out, since too low a count would scale a busy pool down.
func (a *api) ListWorkers(ctx context.Context, request *pb.ListWorkersRequest) (*pb.ListWorkersResponse, error) {
	o, err := a.c.current(ctx)
	if err != nil {
		return nil, err
	}
	if !o.Ready() {
		return nil, fault.New(fault.Unavailable, "the coordinator cannot reach the store, or is shutting down")
	}
	namespace := namespaceOf(request)
	total := &pb.ListWorkersResponse{Pools: o.Fleet.Pools(namespace), Workers: o.Fleet.ListWorkers(namespace)}
	if isForwarded(ctx) {
		return total, nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatherWithin)
	defer cancel()
	others := o.Others()
	parts := make([]*pb.ListWorkersResponse, len(others))
	var asking errgroup.Group
	for i, peer := range others {
		asking.Go(func() (err error) {
			parts[i], err = a.listWorkersAt(ctx, peer, request)
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	for _, part := range parts {
		total.Pools = combine(total.GetPools(), part.GetPools(), (*pb.Pool).GetName, mergePool)
		total.Workers = combine(total.GetWorkers(), part.GetWorkers(), (*pb.Worker).GetId, mergeWorker)
	}
	return total, nil
}

func (a *api) listWorkersAt(
	ctx context.Context, peer *pb.Peer, request *pb.ListWorkersRequest,
) (*pb.ListWorkersResponse, error) {
	var response *pb.ListWorkersResponse
	lasting, err := a.askPeer(ctx, peer, func(ctx context.Context, other pb.CoordinatorServiceClient) (err error) {
		response, err = other.ListWorkers(ctx, request)
		return err
	})
	if err != nil && !lasting {
		return nil, fault.New(fault.Unavailable,
			"the coordinator at %s did not give its count: %s", peer.GetAddress(), fault.Of(err).GetMessage())
	}
	return response, err
}

// mergePool adds up tasks but not workers: each task is one coordinator's, and each worker is
// connected to them all.
func mergePool(kept, other *pb.Pool) {
	kept.WaitingTasks += other.GetWaitingTasks()
	kept.RunningTasks += other.GetRunningTasks()
	kept.Workers = max(kept.GetWorkers(), other.GetWorkers())
	kept.Slots = max(kept.GetSlots(), other.GetSlots())
}

func mergeWorker(kept, other *pb.Worker) { kept.RunningTasks += other.GetRunningTasks() }

// combine merges two lists into one that is sorted by key.
func combine[T any](a, b []*T, key func(*T) string, merge func(kept, other *T)) (merged []*T) {
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, func(x, y *T) int { return strings.Compare(key(x), key(y)) })
	for _, item := range all {
		if last := len(merged) - 1; last >= 0 && key(merged[last]) == key(item) {
			merge(merged[last], item)
		} else {
			merged = append(merged, item)
		}
	}
	return merged
}

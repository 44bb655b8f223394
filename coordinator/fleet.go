package coordinator

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/metadata"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/metrics"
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
	total := &pb.ListWorkersResponse{Pools: o.Pools(namespaceOf(request)), Workers: o.ListWorkers(namespaceOf(request))}
	if len(metadata.ValueFromIncomingContext(ctx, forwardedKey)) > 0 {
		return total, nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatherWithin)
	defer cancel()
	others := o.Others()
	parts := make([]*pb.ListWorkersResponse, len(others))
	var asking errgroup.Group
	for i, peer := range others {
		asking.Go(func() error {
			lasting, err := a.askPeer(ctx, peer, func(ctx context.Context, other pb.CoordinatorServiceClient) (err error) {
				parts[i], err = other.ListWorkers(ctx, request)
				return err
			})
			if err != nil && !lasting {
				return fault.New(fault.Unavailable, "the coordinator at %s did not give its count: %s", peer.GetAddress(), fault.Of(err).GetMessage())
			}
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	for _, part := range parts {
		// Each task is one coordinator's, and each worker is connected to them all.
		total.Pools = combine(total.GetPools(), part.GetPools(), (*pb.Pool).GetName, func(p, other *pb.Pool) {
			p.WaitingTasks, p.RunningTasks = p.GetWaitingTasks()+other.GetWaitingTasks(), p.GetRunningTasks()+other.GetRunningTasks()
			p.Workers, p.Slots = max(p.GetWorkers(), other.GetWorkers()), max(p.GetSlots(), other.GetSlots())
		})
		total.Workers = combine(total.GetWorkers(), part.GetWorkers(), (*pb.Worker).GetId, func(w, other *pb.Worker) { w.RunningTasks += other.GetRunningTasks() })
	}
	return total, nil
}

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

var (
	poolTasks   = prometheus.NewDesc("stepmesh_pool_tasks", "This coordinator's tasks that wait for a pool, or run on it.", []string{"mesh_namespace", "pool", "state"}, nil)
	poolWorkers = prometheus.NewDesc("stepmesh_pool_workers", "A pool's workers. Every coordinator counts the same ones.", []string{"mesh_namespace", "pool"}, nil)
	threads     = prometheus.NewDesc("stepmesh_active_threads", "Threads that this coordinator is working on.", nil, nil)
	heldBytes   = prometheus.NewDesc("stepmesh_active_bytes", "Requests, state and results in this coordinator's memory.", nil, nil)
	stalled     = prometheus.NewDesc("stepmesh_stalled_commits", "Commits that are waiting for the store to come back, or to have room.", nil, nil)
)

// Metrics returns the coordinator's Prometheus metrics. Counters cover the whole process.
func (c *Coordinator) Metrics() prometheus.Gatherer {
	gauges := prometheus.NewRegistry()
	gauges.MustRegister(prometheus.CollectorFunc(c.collect))
	return prometheus.Gatherers{metrics.Registry, gauges}
}

func (c *Coordinator) collect(out chan<- prometheus.Metric) {
	o := c.owner.Load()
	if o == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	load, sums := o.Load(), map[[2]string][3]int{}
	for namespace, pools := range load.Pools {
		for _, p := range pools {
			labels := metrics.Of(namespace, p.GetName()).Labels
			sum := sums[labels]
			sums[labels] = [3]int{sum[0] + int(p.GetWaitingTasks()), sum[1] + int(p.GetRunningTasks()), sum[2] + int(p.GetWorkers())}
		}
	}
	for labels, sum := range sums {
		gauge(poolTasks, sum[0], labels[0], labels[1], "waiting")
		gauge(poolTasks, sum[1], labels[0], labels[1], "running")
		gauge(poolWorkers, sum[2], labels[:]...)
	}
	gauge(threads, load.Threads)
	gauge(heldBytes, load.HeldBytes)
	gauge(stalled, load.StalledCommits)
}

package coordinator

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var (
	poolTasks = prometheus.NewDesc("stepmesh_pool_tasks",
		"This coordinator's tasks that wait for a pool, or run on it.",
		[]string{"mesh_namespace", "pool", "state"}, nil)
	poolWorkers = prometheus.NewDesc("stepmesh_pool_workers",
		"A pool's workers. Every coordinator counts the same ones.",
		[]string{"mesh_namespace", "pool"}, nil)
	threads = prometheus.NewDesc("stepmesh_active_threads",
		"Threads that this coordinator is working on.", nil, nil)
	heldBytes = prometheus.NewDesc("stepmesh_active_bytes",
		"What requests, replies and active runs have drawn on this coordinator's memory budget.", nil, nil)
	budgetBytes = prometheus.NewDesc("stepmesh_active_bytes_limit",
		"This coordinator's memory budget.", nil, nil)
	budgetRefusals = prometheus.NewDesc("stepmesh_memory_refusals_total",
		"Requests that were told to try again, since the memory budget had no room for them.", nil, nil)
	stalled = prometheus.NewDesc("stepmesh_stalled_commits",
		"Commits that are waiting for the store to come back, or to have room.", nil, nil)
	storeBytes = prometheus.NewDesc("stepmesh_store_used_bytes",
		"What the store holds, or 0 if it does not say. Every coordinator measures the same.", nil, nil)
	storeRatio = prometheus.NewDesc("stepmesh_store_used_ratio",
		"The share of its limit that the store's fullest shard uses, or 0 if no limit is known.", nil, nil)
	storeFull = prometheus.NewDesc("stepmesh_store_full",
		"1 while the store is so full that new runs are refused.", nil, nil)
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
	load := o.Load()
	// Several pools share one series once there are too many to have one each.
	type series struct{ namespace, pool string }
	type counts struct{ waiting, running, workers int }
	sums := map[series]counts{}
	for namespace, pools := range load.Pools {
		for _, p := range pools {
			labels := metrics.Of(namespace, p.GetName()).Labels
			key := series{namespace: labels.Namespace, pool: labels.Pool}
			sum := sums[key]
			sum.waiting += int(p.GetWaitingTasks())
			sum.running += int(p.GetRunningTasks())
			sum.workers += int(p.GetWorkers())
			sums[key] = sum
		}
	}
	for key, sum := range sums {
		gauge(poolTasks, sum.waiting, key.namespace, key.pool, "waiting")
		gauge(poolTasks, sum.running, key.namespace, key.pool, "running")
		gauge(poolWorkers, sum.workers, key.namespace, key.pool)
	}
	gauge(threads, load.Threads)
	memory := c.memory.Usage()
	gauge(heldBytes, memory.Used)
	gauge(budgetBytes, memory.Limit)
	out <- prometheus.MustNewConstMetric(budgetRefusals, prometheus.CounterValue, float64(memory.Refusals))
	gauge(stalled, load.StalledCommits)
	usage := o.Space.Usage()
	gauge(storeBytes, int(usage.Bytes))
	out <- prometheus.MustNewConstMetric(storeRatio, prometheus.GaugeValue, usage.Ratio)
	full := 0
	if usage.Level == pb.CheckLevel_CHECK_LEVEL_FAILED {
		full = 1
	}
	gauge(storeFull, full)
}

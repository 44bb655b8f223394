package coordinator

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
)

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

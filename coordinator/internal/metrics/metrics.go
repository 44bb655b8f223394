// Package metrics defines what a coordinator reports to Prometheus. docs/observability.md lists it.
package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Registry holds them all.
var Registry = prometheus.NewRegistry()

var (
	define = promauto.With(Registry)
	// From a quarter of a millisecond to about an hour.
	buckets = prometheus.ExponentialBuckets(0.00025, 3, 16)
)

func histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Namespace: "stepmesh", Name: name, Help: help, Buckets: buckets}
	return define.NewHistogramVec(options, labels)
}

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return define.NewCounterVec(prometheus.CounterOpts{Namespace: "stepmesh", Name: name, Help: help}, labels)
}

// The label is not "namespace", which Prometheus gives to a pod's.
var (
	stepSeconds = histogram("step_seconds", "From the start of a superstep to its merge.", "mesh_namespace")
	storedBytes = counter("stored_bytes_total", "Bytes that threads' commits have written.", "mesh_namespace")
	runs        = counter("runs_total", "Runs that have ended or paused.", "mesh_namespace", "status")
	modelTokens = counter("model_tokens_total", "Tokens of all models' calls.", "mesh_namespace", "direction")

	queueWait   = histogram("queue_wait_seconds", "From a task's being ready to its claim.", "mesh_namespace", "pool")
	taskSeconds = histogram("task_seconds", "From a task's claim to its end.", "mesh_namespace", "pool")
	retries     = counter("retries_total", "Failed attempts that are tried again.", "mesh_namespace", "pool")
	lostTasks   = counter("lost_tasks_total", "Tasks whose worker was lost.", "mesh_namespace", "pool")

	// CommitSeconds and Takeovers have no labels.
	CommitSeconds = histogram("commit_seconds", "How long a thread's commit takes, with its retries.").WithLabelValues()
	Takeovers     = counter("takeovers_total",
		"Active runs taken from a coordinator that did not hand them over.").WithLabelValues()

	// TimerLateness is for deadlines, delays, ticks and webhooks.
	TimerLateness = histogram(
		"timer_late_seconds",
		"From a timer's time to its having been acted on.",
	).WithLabelValues()

	ticks        = counter("schedule_ticks_total", "Ticks, by whether they started a run.", "mesh_namespace", "outcome")
	webhookTries = counter(
		"webhook_tries_total",
		"Tries of webhooks, by what came of them.",
		"mesh_namespace",
		"outcome",
	)

	evictions = counter("store_evictions_total", "What was deleted early, since the store was nearly full.", "kind")
	// EvictedEvents counts runs, EvictedResults cached results, and EvictedThreads temporary threads.
	EvictedEvents  = evictions.WithLabelValues("events")
	EvictedResults = evictions.WithLabelValues("cache")
	EvictedThreads = evictions.WithLabelValues("temporary_thread")
)

// Namespace holds one namespace's series.
type Namespace struct {
	StepSeconds                            prometheus.Observer
	StoredBytes, InputTokens, OutputTokens prometheus.Counter
	// Runs is by status.
	Runs map[string]prometheus.Counter
	// Ticks and WebhookTries are by outcome.
	Ticks, WebhookTries map[string]prometheus.Counter
}

// Pool holds one pool's series.
type Pool struct {
	Labels                 PoolLabels
	QueueWait, TaskSeconds prometheus.Observer
	Retries, LostTasks     prometheus.Counter
}

// PoolLabels are the labels of a pool's series.
type PoolLabels struct{ Namespace, Pool string }

// Users name namespaces and pools, so past these counts the new ones share the label Other.
const (
	maxNamespaces = 100
	maxPools      = 500
	// Other is no valid namespace.
	Other = "_other"
)

var (
	mu         sync.RWMutex
	namespaces = map[string]*Namespace{}
	pools      = map[PoolLabels]*Pool{}
)

// bounded returns the series for a key, making them if need be. Past the limit a new key gets those of other.
func bounded[K comparable, V any](known map[K]*V, key, other K, limit int, create func(K) *V) *V {
	mu.RLock()
	found := known[key]
	mu.RUnlock()
	if found != nil {
		return found
	}
	mu.Lock()
	defer mu.Unlock()
	if known[key] == nil && len(known) >= limit {
		key = other
	}
	if known[key] == nil {
		known[key] = create(key)
	}
	return known[key]
}

// In returns a namespace's series. They all start at 0, so that their first rise is seen.
func In(namespace string) *Namespace {
	return bounded(namespaces, namespace, Other, maxNamespaces, func(name string) *Namespace {
		return &Namespace{
			StepSeconds:  stepSeconds.WithLabelValues(name),
			StoredBytes:  storedBytes.WithLabelValues(name),
			InputTokens:  modelTokens.WithLabelValues(name, "input"),
			OutputTokens: modelTokens.WithLabelValues(name, "output"),
			Runs:         countersOf(runs, name, "succeeded", "paused", "failed", "cancelled", "rolled_back"),
			Ticks:        countersOf(ticks, name, "started", "skipped", "failed"),
			WebhookTries: countersOf(webhookTries, name, "delivered", "retried", "failed"),
		}
	})
}

func countersOf(all *prometheus.CounterVec, namespace string, outcomes ...string) map[string]prometheus.Counter {
	counters := map[string]prometheus.Counter{}
	for _, outcome := range outcomes {
		counters[outcome] = all.WithLabelValues(namespace, outcome)
	}
	return counters
}

// Of returns a pool's series.
func Of(namespace, pool string) *Pool {
	key := PoolLabels{namespace, pool}
	return bounded(pools, key, PoolLabels{Other, Other}, maxPools, func(labels PoolLabels) *Pool {
		return &Pool{
			Labels:      labels,
			QueueWait:   queueWait.WithLabelValues(labels.Namespace, labels.Pool),
			TaskSeconds: taskSeconds.WithLabelValues(labels.Namespace, labels.Pool),
			Retries:     retries.WithLabelValues(labels.Namespace, labels.Pool),
			LostTasks:   lostTasks.WithLabelValues(labels.Namespace, labels.Pool),
		}
	})
}

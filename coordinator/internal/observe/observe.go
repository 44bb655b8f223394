// Package observe turns what runs and state edits do into metrics, spans and logs.
//
// Spans hold ids, names and codes, but no state and no error's text, which may quote it. Their own ids are derived
// from the run's, so every owner of a run makes the same ones.
package observe

import (
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Observer is a [machine.Observer] for one run or state edit. It is for the thread's goroutine.
type Observer struct {
	namespace, threadID string
	log                 *slog.Logger
	metrics             *metrics.Namespace
	// pool holds the series of the pool that was last used, which is nearly always the next.
	pool     *metrics.Pool
	poolName string

	// tracer and run are nil unless a run is traced.
	tracer trace.Tracer
	run    *pb.Run
	span   trace.Span
}

// New returns an observer that makes no spans.
func New(log *slog.Logger, namespace, threadID string) *Observer {
	return &Observer{namespace: namespace, threadID: threadID, log: log, metrics: metrics.In(namespace)}
}

// Follow says which run the observer is for. It reads run when it needs to, so as to see its latest graph and version.
// tracer is nil unless runs are traced.
func (o *Observer) Follow(run *pb.Run, tracer trace.Tracer) {
	o.run = run
	o.tracer = tracer
}

func (o *Observer) of(pool string) *metrics.Pool {
	if o.pool == nil || o.poolName != pool {
		o.pool = metrics.Of(o.namespace, pool)
		o.poolName = pool
	}
	return o.pool
}

// Claimed reports how long a task waited for a worker.
func (o *Observer) Claimed(pool string, waited time.Duration) {
	o.of(pool).QueueWait.Observe(waited.Seconds())
}

// Executed reports how long a task had a worker.
func (o *Observer) Executed(pool string, took time.Duration) {
	o.of(pool).TaskSeconds.Observe(took.Seconds())
}

// Retried reports a failed attempt that is tried again.
func (o *Observer) Retried(pool string) { o.of(pool).Retries.Inc() }

// LostWorker reports an execution whose worker did not come back.
func (o *Observer) LostWorker(execution machine.Execution, worker string) {
	o.log.Warn("a task lost its worker",
		"thread", o.threadID, "run", o.run.GetId(), "task", execution.TaskID, "node", execution.Name, "worker", worker)
	o.of(execution.Queue.Pool).LostTasks.Inc()
}

// Merged reports how long a superstep took.
func (o *Observer) Merged(took time.Duration) { o.metrics.StepSeconds.Observe(took.Seconds()) }

// UsedTokens reports the usage of a model call.
func (o *Observer) UsedTokens(usage *pb.ModelUsage) {
	o.metrics.InputTokens.Add(float64(usage.GetInputTokens()))
	o.metrics.OutputTokens.Add(float64(usage.GetOutputTokens()))
	metrics.CountUsage(o.namespace, usage)
}

// RunEnded reports a run whose end has been committed.
func (o *Observer) RunEnded(run *pb.Run) {
	status := strings.ToLower(strings.TrimPrefix(run.GetStatus().String(), "RUN_STATUS_"))
	o.metrics.Runs[status].Inc()
	err := run.GetError()
	if err != nil && err.GetCode() != fault.Cancelled {
		o.log.Info("a run failed",
			"thread", o.threadID, "run", run.GetId(), "code", err.GetCode().String(), "node", err.GetNode())
	}
	o.startRunSpan()
	if o.span == nil {
		return
	}
	o.span.SetAttributes(attribute.String("stepmesh.run.status", status))
	if err != nil {
		span{o.span}.Failed(err)
	}
	o.span.End()
}

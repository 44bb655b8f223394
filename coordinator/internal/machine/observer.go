package machine

import (
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Observer turns what a machine does into metrics, spans and logs. Nothing that it does changes the machine's
// course, and it must not block.
type Observer interface {
	// StartSpan starts an execution's span under another's, or under the run's if parent is nil. It returns nil
	// unless the run is traced.
	StartSpan(parent Span, execution Execution, since time.Time) Span
	// Claimed reports how long a task waited for a worker, and Executed how long it had one.
	Claimed(pool string, waited time.Duration)
	Executed(pool string, took time.Duration)
	Retried(pool string)
	LostWorker(execution Execution, worker string)
	// Merged reports how long a superstep took.
	Merged(took time.Duration)
	UsedTokens(*pb.ModelUsage)
}

// Span is the span of one execution.
type Span interface {
	Claimed(worker string, at time.Time)
	Failed(*pb.Error)
	// Traceparent is the W3C header with which a worker continues the trace.
	Traceparent() string
	End()
}

// Execution is one start of a task on a worker.
type Execution struct {
	TaskID string
	// ID fences off the task's earlier executions. Every owner of a run works out the same one.
	ID uint64
	// Name is that of the node, the tool or the channel.
	Name    string
	Queue   queues.Queue
	Step    int64
	Attempt uint32
}

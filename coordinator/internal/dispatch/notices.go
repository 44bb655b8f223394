package dispatch

import (
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Notice is news for whoever gave the orders. It is a [Review], or a [TaskNotice].
type Notice interface{ isNotice() }

// TaskNotice is news of one task.
type TaskNotice interface {
	Notice
	TaskID() string
}

// Review comes now and then while there are orders, less often the longer nothing changes. It is the time to look at
// what the tasks are waiting for.
type Review struct {
	// Rarest says that nothing has changed for so long that reviews are as rare as they get.
	Rarest bool
}

func (Review) isNotice() {}

// about names the task of a notice.
type about string

func (about) isNotice() {}

// TaskID is the id in the task's order.
func (a about) TaskID() string { return string(a) }

type (
	// Claimed says that a worker has claimed the task. Answer with Grant or GrantAfterCommit.
	Claimed struct {
		about
		Worker string
		// Cached lists the versions of the values that the worker holds.
		Cached []uint64
		// ReadyAt is when the task began to wait for a worker.
		ReadyAt time.Time
	}
	// Attached says that the task's worker has come back on a new handle. It will repeat its open requests.
	Attached struct {
		about
		Worker string
	}
	// Emitted brings an event, which the worker may be sending again. Answer with AcknowledgeEvents.
	Emitted struct {
		about
		Emit *pb.Emit
	}
	// Asked brings a request about the run or its thread. Answer with Reply, now or later.
	Asked struct {
		about
		Request *pb.Request
	}
	// Finished brings the task's result, which has not been checked. Answer with Remove.
	Finished struct {
		about
		Result *pb.TaskResult
	}
	// TimedOut says that the task has passed a timeout. Answer with Remove.
	TimedOut struct {
		about
		// Cause is a clause such as "it passed its timeout of 5s".
		Cause string
	}
	// Silent says that the grace is over, and no worker has attached. Answer with LoseWorker and Remove, or with
	// Enqueue if nothing says that a worker ever had the task.
	Silent struct {
		about
		// Worker is empty if the task was another owner's.
		Worker string
	}
	// Woke says that a sleep is over. The task's order has been removed.
	Woke struct{ about }
)

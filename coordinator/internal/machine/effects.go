package machine

import (
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// AtOnce rests only on what is already stored. Send it before the next Step, which may wait for a read while the
// timeouts of the tasks run.
type AtOnce struct {
	Sends   []Send
	Lookups []Lookup
}

// Effects says what must be stored before what may be sent.
type Effects struct {
	// Writes go into one guarded commit. The machine's reads see them meanwhile.
	Writes []*pb.Mutation
	// Tickets may leave during that commit, provided that no claim is applied until it is over.
	Tickets []Ticket
	// Permits lists, in order, how the tasks' permits have changed. Each has its task's id, and no namespace.
	Permits []*pb.Permit

	// AfterCommit must wait until Writes are stored.
	AfterCommit AfterCommit

	// Demand, HeldBytes and WakeAt each replace the one that was given before.
	// Demand is good until the next call of the machine.
	Demand []Demand
	// HeldBytes is the size of the states, arguments and results that the machine has in memory.
	HeldBytes int64
	// WakeAt is when the machine next needs a Tick, or zero if it needs none.
	WakeAt time.Time
}

// AfterCommit is what may be sent only once the writes are stored. If they are not, the worker of each of the Sends
// is told to look for the thread's owner, and the rest is dropped.
type AfterCommit struct {
	Sends []Send
	// Events are for the run's readers, in order. They may be a preview, which no commit holds yet.
	Events []view.Event
	// Stages have ended, and their traces need a worker to finish them.
	Stages []EndedStage
	// End is set if the run has ended.
	End *End
}

// Empty reports whether there is nothing to send.
func (a *AfterCommit) Empty() bool {
	return len(a.Sends) == 0 && len(a.Events) == 0 && len(a.Stages) == 0 && a.End == nil
}

// Send is a message for a worker.
type Send struct {
	To      Handle
	Message *pb.CoordinatorMessage
}

// Lookup is a worker's request for something that is no part of the thread, such as the long-term store. The
// coordinator answers the worker, and then tells the machine with LookupDone.
type Lookup struct {
	From    Handle
	Request *pb.Request
}

// Ticket offers one execution of a task to the workers of a queue.
type Ticket struct {
	Queue       queues.Queue
	TaskID      string
	ExecutionID uint64
	// Suspicion limits how many other tasks that have lost workers may run beside it. See pb.Ticket.
	Suspicion uint32
	// Alone asks for a worker that runs nothing else meanwhile.
	Alone bool
}

// Message is the ticket as workers get it. threadKey is empty if it goes on a caller's stream.
func (t Ticket) Message(owner, threadKey string) *pb.Ticket {
	task := &pb.TaskRef{ThreadKey: threadKey, TaskId: t.TaskID, Lease: t.ExecutionID}
	return &pb.Ticket{Owner: owner, Task: task, Suspicion: t.Suspicion, Alone: t.Alone}
}

// Demand counts a machine's tasks for one queue.
type Demand struct {
	Queue            queues.Queue
	Waiting, Running int
}

// EndedStage is for one worker of a graph.
type EndedStage struct {
	Graph string
	Stage *pb.Stage
}

// End is how a run ended.
type End struct {
	Run *pb.Run
	// Event is the last one for the run's readers.
	Event view.Event
	// Factories names those whose workers may hold a graph that they built for the run.
	Factories []string
}

// Release makes the message that ends a handle. owner is the id of the coordinator to try instead, or empty.
func Release(handle Handle, reason pb.ReleaseReason, owner string) Send {
	release := &pb.CoordinatorMessage_Release{Release: &pb.Release{Reason: reason, Owner: owner}}
	return Send{To: handle, Message: &pb.CoordinatorMessage{Kind: release}}
}

// ErrorReply answers a worker's request with an error.
func ErrorReply(err error) *pb.Reply {
	return &pb.Reply{Kind: &pb.Reply_Error{Error: fault.Of(err)}}
}

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if b.IsZero() || a.Before(b) {
		return a
	}
	return b
}

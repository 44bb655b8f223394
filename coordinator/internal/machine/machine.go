// Package machine is the contract between a thread's loop and the state machines that it drives: a run, and a
// state edit.
//
// Messages and the time go into a machine, and [Effects] come out. A machine starts no goroutine, reads no clock
// and sends nothing, so the same messages at the same times, on the same stored thread, give the same effects. It
// reads that thread through a draft, and waits while the draft does.
package machine

import (
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Machine is a run or a state edit. One goroutine drives it.
type Machine interface {
	// Step applies one message, and returns what need not wait for the commit. It must not be called once the machine
	// has ended.
	Step(now time.Time, message Message) AtOnce
	// Effects goes on as far as it can without another message, and hands over what has come of all the messages
	// since it was last called.
	Effects(now time.Time) Effects
	// Ended reports whether the next Effects are the last.
	Ended() bool
	// Abandon gives up the machine with nothing stored. It lists the handles that must look for the next owner.
	Abandon() []Handle
}

// Env is what one machine is given. It is shared by the machine's parts.
type Env struct {
	// Now is the time of the message that is being applied.
	Now       time.Time
	Namespace string
	// CoordinatorID is the id of the lease under which the machine runs.
	CoordinatorID string
	*limits.Limits
	Mesh     Mesh
	Observer Observer
	// Random gives a new random number each time.
	Random func() uint64
}

// Mesh answers a machine's questions about the processes around it, from memory.
type Mesh interface {
	// Workers counts the connected workers that serve a queue.
	Workers(queues.Queue) int
	Holdups(queues.Queue) Holdups
	// ReachableFor is how long workers have been able to reach this coordinator without a break.
	ReachableFor() time.Duration
	// Limits lists a namespace's. Do not change them.
	Limits(namespace string) []*pb.Limit
	// Slots counts those of a pool's workers.
	Slots(namespace, pool string) int
}

// Holdups is what keeps a queue's tickets from its workers, other than a lack of slots.
type Holdups struct {
	// QueueFailure is why the queue may not exist in NATS, or nil.
	QueueFailure error
	// Blocked counts the workers whose program is blocked, and Reserved those that hold a task which must run alone.
	Blocked, Reserved int
}

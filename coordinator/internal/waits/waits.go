// Package waits words why a thread is not moving. Its callers supply the facts, and clients show
// what it makes without knowing the kinds.
//
// A new kind of wait needs a value in the WaitKind enum, a row in kinds, and a caller that reports
// it: as a [Task] if a task waits, or else through a function like those in thread.go.
package waits

import (
	"slices"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// kind holds what is the same for all waits of one kind.
type kind struct {
	id      pb.WaitKind
	heading string
	// routine marks a wait that ends by itself while the mesh is healthy.
	routine bool
	// command is the stepmesh command that looks further into the wait, or ends it.
	command string
	// onThread says that the command takes the thread's id.
	onThread bool
	// describe is nil for a kind that is not a task's.
	describe func(t Task, now time.Time) (detail, advice string)
}

// kinds lists the most pressing first.
var kinds = []kind{
	{id: pb.WaitKind_WAIT_KIND_STORE, heading: "Waiting for the store", command: "doctor"},
	{id: pb.WaitKind_WAIT_KIND_STRANDED, heading: "The thread is stranded", command: "graphs"},
	{id: pb.WaitKind_WAIT_KIND_FAILURE, heading: "The last run failed", command: "resume", onThread: true},
	{id: pb.WaitKind_WAIT_KIND_QUEUE, heading: "Waiting for NATS", command: "doctor", describe: describeQueue},
	{id: pb.WaitKind_WAIT_KIND_POOL, heading: "No worker can take it", command: "workers", describe: describePool},
	{
		id:       pb.WaitKind_WAIT_KIND_SILENT_WORKER,
		heading:  "A worker has gone quiet",
		command:  "workers",
		describe: describeSilentWorker,
	},
	{
		id:       pb.WaitKind_WAIT_KIND_SUSPECT,
		heading:  "A task may be crashing workers",
		command:  "workers",
		describe: describeSuspect,
	},
	{id: pb.WaitKind_WAIT_KIND_RETRY, heading: "Waiting to retry", routine: true, describe: describeRetry},
	{
		id:       pb.WaitKind_WAIT_KIND_BACKLOG,
		heading:  "Waiting for a free slot",
		routine:  true,
		command:  "workers",
		describe: describeBacklog,
	},
	{
		id:       pb.WaitKind_WAIT_KIND_LIMIT,
		heading:  "Waiting for a limit",
		routine:  true,
		command:  "limits",
		describe: describeLimit,
	},
	{id: pb.WaitKind_WAIT_KIND_EVENT, heading: "Waiting for an event", routine: true, describe: describeEvent},
	{id: pb.WaitKind_WAIT_KIND_TIMER, heading: "Sleeping", routine: true, describe: describeTimer},
	{id: pb.WaitKind_WAIT_KIND_PERSON, heading: "Waiting for a person", command: "state", onThread: true},
	{id: pb.WaitKind_WAIT_KIND_DELAY, heading: "A run has a delay", routine: true, command: "runs", onThread: true},
	{id: pb.WaitKind_WAIT_KIND_TASKS, heading: "Running", routine: true, describe: describeRunning},
}

// find returns a kind's row, and its urgency.
func find(id pb.WaitKind) (kind, uint32) {
	position := slices.IndexFunc(kinds, func(k kind) bool { return k.id == id })
	return kinds[position], uint32(len(kinds) - position)
}

// Response makes ExplainThread's answer. It adds to each wait what clients need to show it.
func Response(thread *pb.Thread, waits ...*pb.Wait) *pb.ExplainThreadResponse {
	for _, wait := range waits {
		k, urgency := find(wait.GetKind())
		wait.Heading = k.heading
		wait.Urgency = urgency
		wait.Routine = k.routine
		if k.command != "" {
			wait.Command = []string{k.command}
		}
		if k.onThread {
			wait.Command = append(wait.Command, thread.GetId())
		}
	}
	return &pb.ExplainThreadResponse{Thread: thread, Waits: waits}
}

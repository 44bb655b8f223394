package machine

import (
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Message is one of the types in this file.
type Message interface{ isMessage() }

// Handle stands for one task on one worker's stream. A machine compares handles, and names them in its effects.
type Handle interface {
	// Worker is the id of the worker at the other end.
	Worker() string
}

// These come from workers. worker.proto says what each means.
type (
	// Claim asks for a ticket's task.
	Claim struct {
		Handle Handle
		Claim  *pb.Claim
	}
	// Attach asks to keep a task that the worker was already running.
	Attach struct {
		Handle Handle
		Task   *pb.TaskRef
	}
	// Detach says that the handle's stream has broken.
	Detach struct{ Handle Handle }
	// Emit adds an event to the run's stream.
	Emit struct {
		Handle Handle
		Emit   *pb.Emit
	}
	// Progress shows that the task is still at work.
	Progress struct {
		Handle   Handle
		Progress *pb.Progress
	}
	// Request asks for something from inside the task, such as a call.
	Request struct {
		Handle  Handle
		Request *pb.Request
	}
	// Result ends the task's execution.
	Result struct {
		Handle Handle
		Result *pb.TaskResult
	}
)

// These come from the coordinator.
type (
	// Tick does what was due at a time up to Through. Every message that had arrived by then must have been
	// applied, since one of them may be the sign of life that a deadline is waiting for.
	Tick struct{ Through time.Time }
	// Committed says that the writes of the last Effects are stored.
	Committed struct{}
	// LookupDone says that one of the handle's lookups has been answered.
	LookupDone struct{ Handle Handle }
	// Republish says that tickets which are out may never be claimed, so all of them must go again.
	Republish struct{}
	// Cancel ends the machine. With Rollback, a run also deletes what it has stored.
	Cancel struct{ Rollback bool }
	// Drain has a run pause before its next superstep.
	Drain struct{ Reason string }
	// Park says that a sleeping run is about to leave memory.
	Park struct{}
	// HandOver says that the coordinator is leaving, so no more tickets may go out.
	HandOver struct{}
	// EventCame says that the thread's inbox has an event for a wait, which is no longer listed.
	EventCame struct{ Wait *pb.AwaitedEvent }
	// Permitted says that the permit with this serial has been granted to a task.
	Permitted struct {
		TaskID string
		Serial uint64
	}
)

func (Claim) isMessage()      {}
func (Attach) isMessage()     {}
func (Detach) isMessage()     {}
func (Emit) isMessage()       {}
func (Progress) isMessage()   {}
func (Request) isMessage()    {}
func (Result) isMessage()     {}
func (Tick) isMessage()       {}
func (Committed) isMessage()  {}
func (LookupDone) isMessage() {}
func (Republish) isMessage()  {}
func (Cancel) isMessage()     {}
func (Drain) isMessage()      {}
func (Park) isMessage()       {}
func (HandOver) isMessage()   {}
func (EventCame) isMessage()  {}
func (Permitted) isMessage()  {}

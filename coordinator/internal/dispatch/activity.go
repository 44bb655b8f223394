package dispatch

import pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"

// Activity is what a task was doing when its worker was last heard.
type Activity int

const (
	// Working is also assumed of a task that was another owner's.
	Working Activity = iota
	// AwaitingTurn is for a task that must run alone, and has not begun.
	AwaitingTurn
	// AwaitingCalls is for a task that is blocked on its calls.
	AwaitingCalls
)

func (e *entry) activity() Activity {
	switch {
	case e.awaitsTurn:
		return AwaitingTurn
	case e.phase == adrift && e.driftedOnCalls:
		return AwaitingCalls
	}
	return Working
}

// begin answers a worker that has finished its other tasks, and starts the timeouts of the one that runs alone.
func (d *Dispatcher) begin(e *entry, requestID uint64) {
	if e.awaitsTurn {
		e.awaitsTurn = false
		d.RestartTimeout(e.TaskID, d.env.Now)
		d.armTimeouts(e)
	}
	d.Reply(e.TaskID, requestID, &pb.Reply{})
}

package attempt

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A worker that dies takes all its tasks along, so one loss says little about any of them. Each further loss puts a
// task among fewer other suspects, while the worker's other tasks go on as usual. The innocent finish on the way, and
// only a task that loses a worker which ran nothing else is failed. Ticket.suspicion has the steps.
const (
	suspectAfter = 2
	aloneAfter   = 5
	giveUpAfter  = aloneAfter + 1
	// A task that waits for its calls shares its worker even when it is to run alone, so it is given longer.
	giveUpOnCallerAfter = 2 * giveUpAfter
)

func suspicion(record *recordpb.Task) uint32 {
	if record.GetLostWorkers() < suspectAfter {
		return 0
	}
	return record.GetLostWorkers() - suspectAfter + 1
}

// LoseWorker counts a lost worker, unless the task had not begun on it. It returns an error if the task must not go
// to another.
func LoseWorker(record *recordpb.Task, was dispatch.Activity) *pb.Error {
	if was == dispatch.AwaitingTurn {
		return nil
	}
	record.LostWorkers++
	lost := record.GetLostWorkers()
	switch {
	case was == dispatch.Working && lost >= giveUpAfter:
		return fault.New(fault.WorkerLost, "%d workers died or went silent while running it, the last one with no "+
			"other task; it may be crashing them", lost).Detail
	case lost >= giveUpOnCallerAfter:
		return fault.New(fault.WorkerLost, "%d workers died or went silent while it waited for its calls; it or "+
			"they may be crashing them", lost).Detail
	}
	return nil
}

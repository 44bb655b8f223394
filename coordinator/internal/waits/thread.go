package waits

import (
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxQuestions limits the interrupts that are listed for one thread.
const maxQuestions = 10

// StoreWithAdvice is [Store] as ExplainThread gives it.
func StoreWithAdvice(trouble error) *pb.Wait {
	wait := Store(trouble)
	wait.Advice = "Check checkpointsvc and its database; `stepmesh doctor` says more. " +
		"Runs go on by themselves once the store takes writes."
	return wait
}

// Failure is for a thread whose last run failed. The cause may be nil.
func Failure(cause *pb.Error) *pb.Wait {
	return &pb.Wait{
		Kind:   pb.WaitKind_WAIT_KIND_FAILURE,
		Detail: "its last run failed: " + cause.GetMessage(),
		Advice: "Mend the cause, then resume the thread. Tasks that had finished do not run again.",
	}
}

// Stranded is for a thread that the version which it would run on refuses.
func Stranded(misfit *pb.Error) *pb.Wait {
	return &pb.Wait{
		Kind:   pb.WaitKind_WAIT_KIND_STRANDED,
		Detail: misfit.GetMessage(),
		Advice: "It keeps its state and its questions, and can go on once a version that it fits has a worker.",
	}
}

// Questions describes the first of a thread's pending interrupts.
func Questions(pending []*pb.Interrupt) []*pb.Wait {
	var waits []*pb.Wait
	for _, asked := range pending[:min(len(pending), maxQuestions)] {
		detail := fmt.Sprintf("%q asks %.300s (interrupt %s)", asked.GetNode(), asked.GetValue(), asked.GetId())
		if asked.GetDeadline() != nil {
			detail += ", which lapses at " + shown(asked.GetDeadline())
		}
		waits = append(waits, &pb.Wait{
			Kind:   pb.WaitKind_WAIT_KIND_PERSON,
			Detail: detail,
			Advice: "Resume the thread with an answer.",
		})
	}
	return waits
}

// Stopped is for a thread that has nodes left to run, and neither a question nor a failure.
func Stopped(next []string) *pb.Wait {
	nodes := slices.Compact(slices.Clone(next))
	return &pb.Wait{
		Kind:   pb.WaitKind_WAIT_KIND_PERSON,
		Detail: "a breakpoint, a cancellation or an edit has left it before " + spec.List(nodes),
		Advice: "Resume the thread.",
	}
}

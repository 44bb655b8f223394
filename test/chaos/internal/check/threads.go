package check

import (
	"bytes"
	"fmt"
	"slices"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

func (r *Report) checkThread(thread, quiet Thread) {
	if thread.Stored.Status == pb.ThreadStatus_THREAD_STATUS_BUSY {
		r.add(StuckThread, thread.ID, "it is still busy")
	}
	lost := false
	for i, run := range thread.Told {
		if problem := loss(run, thread.Stored); problem != "" {
			r.add(LostRun, thread.ID, "run %d %s", i+1, problem)
			lost = true
		} else if len(run.Events) > 0 && i < len(quiet.Told) {
			if problem := streamProblem(run, quiet.Told[i], thread.Stored); problem != "" {
				r.add(BrokenStream, thread.ID, "run %d: %s", i+1, problem)
			}
		}
	}
	if problem := difference(thread, quiet); problem != "" && !lost {
		r.add(WrongState, thread.ID, "%s", problem)
	}
}

// loss says how a run failed to end well, or to stay as its client was told.
func loss(run workload.Run, stored Stored) string {
	if run.Err != nil {
		return fmt.Sprintf("gave its client an error: %v", run.Err)
	}
	status, found := stored.Runs[run.Run.GetId()]
	switch {
	case stored.Err != nil:
		return fmt.Sprintf("cannot be read back: %v", stored.Err)
	case !found:
		return "is not in the store"
	case status != run.Run.GetStatus():
		return fmt.Sprintf("was reported as %v, but is stored as %v", run.Run.GetStatus(), status)
	}
	return ""
}

// difference describes the first way in which a thread is not like its quiet twin.
func difference(thread, quiet Thread) string {
	for i, run := range thread.Told[:min(len(thread.Told), len(quiet.Told))] {
		want := quiet.Told[i]
		if run.Run.GetStatus() != want.Run.GetStatus() || !bytes.Equal(run.Output, want.Output) {
			return fmt.Sprintf("run %d gave %v %s, not %v %s", i+1, run.Run.GetStatus(), run.Output,
				want.Run.GetStatus(), want.Output)
		}
	}
	got := thread.Stored
	want := quiet.Stored
	switch {
	case len(thread.Told) != len(quiet.Told) || len(got.Runs) != len(want.Runs):
		return fmt.Sprintf("it took %d runs and stored %d, not %d", len(thread.Told), len(got.Runs), len(want.Runs))
	case got.Values != want.Values:
		return fmt.Sprintf("its state is %s, not %s", got.Values, want.Values)
	case !slices.Equal(got.History, want.History):
		return fmt.Sprintf("its history is %q, not %q", got.History, want.History)
	case got.Status != want.Status && got.Status != pb.ThreadStatus_THREAD_STATUS_BUSY:
		return fmt.Sprintf("it is %v, not %v", got.Status, want.Status)
	}
	return ""
}

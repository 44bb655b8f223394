package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// outcome is all that a finished thread must have in common with a quiet one.
type outcome struct {
	History []string
	Runs    int
	Starts  map[string]int
}

// quietOutcome plays a workload with no faults.
func quietOutcome(t *testing.T, load *workload) (quiet outcome) {
	t.Helper()
	simulate(t, 0, func(w *world) {
		w.startMesh(1, 1, []*workload{load})
		quiet, _ = client{w: w, thread: "quiet", load: load}.finish()
	})
	if t.Failed() {
		t.FailNow()
	}
	return quiet
}

// finish plays the client's workload, and reads back what that left.
func (c client) finish() (got outcome, exactStarts bool) {
	w := c.w
	if output := c.play(); output != c.load.final {
		w.t.Errorf("%s gave %s, want %s", c.thread, output, c.load.final)
		return got, false
	}
	reader := view.NewReader(w.db, w.graphs, namespace, c.thread)
	if thread, err := reader.Thread(w.ctx); thread.GetStatus() != pb.ThreadStatus_THREAD_STATUS_IDLE {
		w.t.Errorf("%s is not idle after its last run: %v, %v", c.thread, thread, err)
	}
	runs, err := reader.Runs(w.ctx, &pb.ListRunsRequest{})
	if err != nil {
		w.t.Error(err)
	}
	got.Runs = len(runs.GetRuns())
	got.History = c.history(reader, "")
	got.Starts, exactStarts = w.ledger.tally(c.thread)
	return got, exactStarts
}

// history lists checkpoints with those of their subgraphs, and requires each list to be one line.
func (c client) history(reader *view.Reader, ns string) (lines []string) {
	page, err := reader.History(c.w.ctx, &pb.ListHistoryRequest{CheckpointNs: ns, Limit: 1000})
	if err != nil {
		c.w.t.Errorf("the history of %s: %v", c.thread, err)
	}
	states := page.GetStates()
	for i, state := range states {
		if i+1 < len(states) && state.GetParent().GetId() != states[i+1].GetCheckpoint().GetId() {
			c.w.t.Errorf("the history of %s branches at step %d", c.thread, state.GetStep())
		}
		lines = append(lines,
			fmt.Sprintf("%d %s %v %s", state.GetStep(), state.GetSource(), state.GetNext(), state.GetValues()))
		for _, task := range state.GetTasks() {
			if inner := task.GetCheckpointNs(); inner != "" {
				lines = append(lines, c.history(reader, inner)...)
			}
		}
	}
	return lines
}

func (c client) finishLike(quiet outcome) {
	got, exactStarts := c.finish()
	// Fewer starts are fine: a sleep that passes during an outage never makes its node yield.
	for node, starts := range got.Starts {
		if !exactStarts || starts < quiet.Starts[node] {
			got.Starts[node] = quiet.Starts[node]
		}
	}
	if diff := cmp.Diff(quiet, got); diff != "" && got.Runs > 0 {
		c.w.t.Errorf("%s differs from a quiet run (-quiet +got):\n%s", c.thread, diff)
	}
}

// requireIdle waits until no thread has an owner, and no coordinator counts a task.
func (w *world) requireIdle() {
	deadline := time.Now().Add(patience)
	for {
		unfinished := w.unfinished()
		if unfinished == nil {
			return
		}
		if time.Now().After(deadline) {
			w.t.Errorf("every run has ended, but %v", unfinished)
			return
		}
		time.Sleep(time.Second)
	}
}

func (w *world) unfinished() error {
	partitions, err := w.db.Everywhere(w.ctx, records.Query{
		Shard: records.Shard{Namespace: namespace},
		Table: records.ActiveTable,
		Span:  records.Prefix(""),
		Limit: 1,
	})
	for _, partition := range partitions {
		if active := partition.GetEntries(); len(active) > 0 {
			return fmt.Errorf("%s is listed as active", active[0].GetKey())
		}
	}
	w.mu.Lock()
	coordinators := w.coordinators
	w.mu.Unlock()
	for _, c := range coordinators {
		if o := c.owner.Load(); o != nil && c.alive() {
			for _, pool := range o.Fleet.Pools(namespace) {
				if pool.GetWaitingTasks()+pool.GetRunningTasks() > 0 {
					return fmt.Errorf("%s still counts tasks: %v", c.address, pool)
				}
			}
		}
	}
	return err
}

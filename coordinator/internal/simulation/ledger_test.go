package simulation

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// tolerated is the time out of touch that must cost a worker no task: enough to notice one
// stalled stream, and less than the grace.
const tolerated = grace * 4 / 5

// ledger watches tasks from outside the mesh, and fails the test at a start that breaks a promise.
type ledger struct {
	w *world

	mu       sync.Mutex
	starts   []*start
	accepted map[string]bool
	absences []absence
}

type start struct {
	thread, task, node string
	worker             *nodeWorker
	at                 time.Time
	// yielded is set once it has paused, slept or failed of its own accord, and so may start again.
	yielded bool
}

// absence is a time in which a worker could not be heard.
type absence struct {
	worker   *nodeWorker
	from, to time.Time
}

func isFinal(result *pb.TaskResult) bool {
	return result.GetUpdate() != nil || result.GetParent() != nil || result.GetValue() != nil
}

// begin leaves out reducers and routers, which are pure and may run any number of times.
func (l *ledger) begin(worker *nodeWorker, task *program.Task) (end func(result *pb.TaskResult, cancelled bool)) {
	if kind := task.GetKind(); kind == pb.TaskKind_TASK_KIND_REDUCE || kind == pb.TaskKind_TASK_KIND_ROUTE {
		return func(*pb.TaskResult, bool) {}
	}
	this := &start{thread: task.GetThreadId(), task: task.ID, node: task.GetNode(), worker: worker, at: time.Now()}
	l.w.notef("%s starts %s of %s (task %s, execution %d)", worker.id, this.node, this.thread, this.task,
		task.GetExecution())
	thread := l.w.db.Thread(records.AddressOf(namespace, this.thread))
	baseID := records.ParseHex(task.GetCheckpointId())
	base, err := thread.Checkpoint(context.Background(), task.GetCheckpointNs(), baseID)
	if base == nil {
		l.w.t.Errorf("%s of %s started before its checkpoint was stored: %v", this.node, this.thread, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accepted[this.task] {
		l.w.t.Errorf("%s of %s started again after its result was accepted", this.node, this.thread)
	}
	for _, earlier := range l.starts {
		if earlier.task == this.task && !earlier.yielded && !l.wasAway(earlier) {
			l.w.t.Errorf("%s of %s started again on %s, though %s had it and could be heard", this.node, this.thread,
				worker.id, earlier.worker.id)
		}
	}
	l.starts = append(l.starts, this)
	return func(result *pb.TaskResult, cancelled bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		this.yielded = !isFinal(result) && !cancelled
	}
}

// wasAway reports whether a start's worker has since been out of touch for too long.
func (l *ledger) wasAway(s *start) bool {
	var total time.Duration
	for _, a := range l.absences {
		if a.worker == s.worker && a.to.After(s.at) {
			total += a.to.Sub(a.from)
		}
	}
	return total > tolerated
}

func (l *ledger) noteAbsence(worker *nodeWorker, d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.absences = append(l.absences, absence{worker, time.Now(), time.Now().Add(d)})
}

func (l *ledger) accept(task string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accepted == nil {
		l.accepted = map[string]bool{}
	}
	l.accepted[task] = true
}

// stored counts a result as accepted from the moment of its commit, even if no worker is told.
func (l *ledger) stored(commit *pb.Commit) {
	for _, m := range commit.GetMutations() {
		if !strings.HasPrefix(m.GetTable(), "e.") || len(m.GetValue()) == 0 {
			continue
		}
		batch, err := records.Decode[recordpb.Events](&pb.Entry{Key: m.GetKey(), Value: m.GetValue()})
		if err != nil {
			l.w.t.Errorf("stored events cannot be read: %v", err)
		}
		for _, stored := range batch.GetEvents() {
			e := stored.GetEvent()
			if e.GetKind() == pb.EventKind_EVENT_KIND_DATA && e.GetMode() == pb.StreamMode_STREAM_MODE_UPDATES {
				l.accept(e.GetTaskId())
			}
		}
	}
}

// tally counts a thread's starts by node. It is exact unless the worker of one of them was away.
func (l *ledger) tally(thread string) (starts map[string]int, exact bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	starts = map[string]int{}
	exact = true
	for _, s := range l.starts {
		if s.thread != thread {
			continue
		}
		starts[s.node]++
		exact = exact && !l.wasAway(s)
		if !l.accepted[s.task] {
			l.w.t.Errorf("%s of %s started, and no result of it was ever accepted", s.node, thread)
		}
	}
	return starts, exact
}

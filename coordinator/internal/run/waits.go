package run

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// fewTasks is how many a run may have for its waits to be worked out again after every superstep.
const fewTasks = 100

// Explain says what the run's tasks are waiting for at this moment.
func (r *Run) Explain(now time.Time) []*pb.Wait { return waits.OfTasks(now, r.taskWaits()) }

func (r *Run) taskWaits() []waits.Task {
	tasks := r.dispatcher.Waits(r.request().GetMaxConcurrency())
	r.nameEvents(tasks)
	return tasks
}

// review is the run's look at itself, now and then.
func (r *Run) review() {
	r.reportWaits()
	if !r.progressed {
		r.shelveIfWaiting()
	}
	r.progressed = false
	current := r.record.GetInfo().GetWaiting()
	if len(current) > 0 && current[0].GetKind() == pb.WaitKind_WAIT_KIND_POOL {
		r.followWorkers()
	}
}

// noteProgress follows each superstep, so that a wait which is over is not shown until the next review.
func (r *Run) noteProgress() {
	r.progressed = true
	if len(r.record.GetInfo().GetWaiting()) > 0 && len(r.active) < fewTasks {
		r.reportWaits()
	}
}

// reportWaits brings the reasons for waiting in the run's record up to date, and tells readers if they have changed.
func (r *Run) reportWaits() {
	info := r.record.GetInfo()
	tasks := r.taskWaits()
	current := waits.OfRun(info, tasks, r.stragglers(tasks))
	if slices.EqualFunc(current, info.GetWaiting(), func(a, b *pb.Wait) bool { return proto.Equal(a, b) }) {
		return
	}
	info.Waiting = current
	r.changed = true
	r.events.announce(view.Waiting(Public(r.record, r.draft.ID())))
}

// stragglers names, sorted, the nodes that have held up their superstep since the last review, after others of it
// have ended. It leaves out those that have reasons of their own, such as a sleep or a lack of workers.
func (r *Run) stragglers(tasks []waits.Task) []string {
	if r.progressed {
		return nil
	}
	explained := map[string]bool{}
	for _, t := range tasks {
		if t.Sleeps() || t.LacksWorkers() || t.Event != nil || len(t.Uses) > 0 {
			explained[t.ID] = true
		}
	}
	names := map[string]bool{}
	for _, f := range r.frames {
		if f.step.open == len(f.tasks) {
			continue
		}
		for _, t := range f.tasks {
			if r.active[t.id] != nil && !explained[t.id] {
				names[t.name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

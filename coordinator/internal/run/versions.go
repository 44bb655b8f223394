package run

import (
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// followWorkers is for a run with tasks that have no workers. If another version of their graph has been deployed in
// their own's place, the run moves to that, or fails.
func (r *Run) followWorkers() {
	g, err := r.successor()
	switch {
	case err != nil:
	case g == nil:
	case g.Name != r.record.GetInfo().GetGraph():
		r.reopenCallsOf(g.Name)
	case len(r.dispatcher.Started()) > 0:
	case r.startID() == 0:
		r.forgetTasks()
		r.request().Version = ""
		err = r.begin()
	default:
		err = r.moveTo(g)
	}
	if err != nil {
		r.fail(err)
	}
}

// successor gives a version that has replaced one whose workers a task waits for, or nil. The run's own graph is first.
func (r *Run) successor() (*spec.Graph, error) {
	// The caller's own worker may not have reached this coordinator yet.
	info := r.record.GetInfo()
	if r.request().GetVersion() != "" && r.env.Now.Sub(info.GetCreatedAt().AsTime()) < r.env.Grace {
		return nil, nil
	}
	missing := map[string]string{}
	for _, t := range r.taskWaits() {
		if t.LacksWorkers() && t.Graph != "" {
			missing[t.Graph] = t.Version
		}
	}
	graphs := slices.Sorted(maps.Keys(missing))
	for _, name := range slices.Insert(graphs, 0, info.GetGraph()) {
		if missing[name] == "" {
			continue
		}
		g, err := r.draft.Resolve(draft.Wish{Graph: name, From: missing[name], UnderWay: true})
		if err != nil || g.Version != missing[name] {
			return g, err
		}
	}
	return nil, nil
}

// reopenCallsOf has each call of a graph choose its version again, unless a worker has a task inside it.
func (r *Run) reopenCallsOf(graph string) {
	busy := map[string]bool{}
	for _, id := range r.dispatcher.Started() {
		if w := r.active[id]; w != nil {
			for _, above := range w.base().step.Above {
				busy[above] = true
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.active)) {
		called, isGraph := r.active[id].(*calledGraph)
		if isGraph && called.call.GetGraph() == graph && !busy[id] && (called.frame != nil || called.build != nil) {
			called.reopen(r)
		}
	}
}

func (w *calledGraph) reopen(r *Run) {
	r.sideTasks.Cancel(w.build)
	if w.frame != nil {
		r.abortFrame(w.frame)
		w.frame = nil
		w.reopened = true
	}
	r.Flush()
	w.start(r)
}

// moveTo stores the run as it stands, and rebuilds it on another version. No worker may have any of its tasks.
func (r *Run) moveTo(g *spec.Graph) error {
	arrive := r.migrateThenRestore
	if r.hasOnlyInput() {
		arrive = r.restoreAsInput
	}
	r.Flush()
	r.forgetTasks()
	r.top = nil
	if !g.Spec.GetFactory() {
		return arrive(g)
	}
	r.noteFactory(g.Name)
	r.sideTasks.Build(g, func(shape *spec.Graph, err error) {
		if err == nil {
			err = arrive(shape)
		}
		if err != nil {
			r.fail(err)
		}
	})
	return nil
}

// hasOnlyInput reports whether the run is its thread's first, and no node has left anything in it.
func (r *Run) hasOnlyInput() bool {
	if r.top == nil || r.record.GetBaseCheckpoint() != 0 || len(r.frames) > 1 {
		return false
	}
	step := r.top.step
	isFirst := step.State.Step <= 0 && step.open == len(r.top.tasks)
	return isFirst && len(r.active) == step.open && len(step.stored) == 0
}

func (r *Run) restoreAsInput(g *spec.Graph) error {
	if err := r.draft.MoveInput(g); err != nil {
		return err
	}
	return r.restoreOn(g)
}

func (r *Run) migrateThenRestore(g *spec.Graph) error {
	wanted := draft.Wanted{Chosen: g}
	from, err := r.draft.Locate(wanted)
	if err != nil {
		return err
	}
	if len(from.Migrations) == 0 {
		return r.restoreOn(g)
	}
	return r.sideTasks.Migrate(sidetask.Migration{
		From:   from,
		Wanted: wanted,
		Fail:   r.fail,
		Done: func(migrated *draft.Origin) error {
			r.draft.SaveMigrated(migrated)
			return r.restoreOn(g)
		},
	})
}

func (r *Run) restoreOn(g *spec.Graph) error {
	r.draft.KeepShape(g)
	r.draft.Touch().Info.Version = g.Version
	r.showGraph(g)
	return r.restore(&recordpb.Handover{})
}

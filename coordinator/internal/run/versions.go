package run

import (
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// leaveRetiredVersion is for a run whose tasks have no workers. If its version has been retired, they will not come
// back, so the run moves to the current version, or fails.
func (r *Run) leaveRetiredVersion() {
	info := r.record.GetInfo()
	g, err := r.draft.Resolve(info.GetGraph(), info.GetVersion())
	if err != nil {
		r.fail(err)
		return
	}
	if r.rebuilding || g.Version == spec.Registered(info.GetVersion()) {
		return
	}
	if !g.Spec.GetFactory() {
		r.moveToVersion(g)
		return
	}
	r.rebuilding = true
	r.noteFactory(g.Name)
	r.sideTasks.Build(g, func(shape *spec.Graph, err error) {
		r.rebuilding = false
		if err != nil {
			r.fail(err)
		} else if len(r.dispatcher.Started()) == 0 {
			r.moveToVersion(shape)
		}
	})
}

// moveToVersion stores the run as it stands, and rebuilds it on another version. No worker may have any of its tasks.
func (r *Run) moveToVersion(g *spec.Graph) {
	r.Flush()
	if err := r.draft.CheckMove(g, "", r.draft.Head()); err != nil {
		r.fail(err)
		return
	}
	r.draft.KeepShape(g)
	r.draft.Touch().Info.Version = g.Version
	r.showGraph(g)
	r.forgetTasks()
	if err := r.restore(&recordpb.Handover{}); err != nil {
		r.fail(err)
	}
}

package owner

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/spec"
	"github.com/stepmesh/stepmesh/internal/superstep"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A factory's graph is built for each run, by a helper task. Nothing of that is stored until the run
// takes effect, so a new owner simply builds again.

// build has a worker run a factory on the run's settings, and passes on the shape or the failure. It
// returns the frame that waits for the worker.
func (r *run) build(factory *spec.Graph, then func(*spec.Graph, error)) *frame {
	r.noteFactory(factory.Name)
	f := r.scratchFrame(factory, superstep.Empty())
	builder := f.helper(pb.TaskKind_TASK_KIND_BUILD, factory.Name, "build")
	f.then = func() {
		f.close()
		then(builder.shape, fault.From(f.helperErr))
	}
	builder.help()
	return f
}

// built takes a worker's answer to a build.
func (t *task) built(shape *pb.GraphSpec) (err error) {
	factory, a := t.frame.graph, t.frame.run.a
	if shape.GetName() != factory.Name {
		return fault.New(fault.InvalidGraph, "it built a graph named %.300q", shape.GetName())
	}
	t.shape, err = a.o.Graphs.Shape(a.address.Namespace, shape, factory.Version)
	return err
}

// buildFor builds the shape for a run or an update that starts at the origin, and passes it to use.
// Any failure ends the run.
//
// A paused run goes on in its own shape. If the new settings give another, the graph is built from
// those that it paused with, and only the nodes get the new ones.
func (r *run) buildFor(from *origin, use func(shape *spec.Graph) error) {
	factory, paused := from.top().graph, from.top().record
	finish := func(shape *spec.Graph, err error) {
		if err == nil {
			err = use(shape)
		}
		if err != nil {
			r.fail(err)
		}
	}
	r.record.BuiltFrom = nil
	r.build(factory, func(own *spec.Graph, err error) {
		if err != nil || own.Version == paused.GetVersion() {
			finish(own, err)
			return
		}
		r.record.BuiltFrom, err = r.earlierSource(from)
		if r.record.GetBuiltFrom() == nil {
			finish(own, err)
			return
		}
		r.changed = true
		r.build(factory, func(earlier *spec.Graph, err error) {
			if err != nil || earlier.Version != paused.GetVersion() {
				r.record.BuiltFrom = nil
				finish(own, nil)
				return
			}
			r.warn("the run's settings give another shape than the one that the thread paused in, so the graph was built from the earlier ones")
			finish(earlier, nil)
		})
	})
}

// earlierSource returns what the origin's shape was built from. That is nil if the run may take a new
// shape, or if building from it would change nothing.
func (r *run) earlierSource(from *origin) (*pb.BuildSettings, error) {
	request := r.record.GetRequest()
	if len(request.GetInput()) > 0 || !from.live && r.edit == nil || !spec.IsShape(from.top().record.GetVersion()) {
		return nil, nil
	}
	kept, err := r.a.settingsAt(from)
	if err != nil || len(kept.GetWithheld()) > 0 {
		return nil, err
	}
	source := cmp.Or(kept.GetBuiltFrom(), &pb.BuildSettings{Config: kept.GetConfig(), Context: kept.GetContext(), User: kept.GetUser()})
	if proto.Equal(source, &pb.BuildSettings{Config: request.GetConfig(), Context: request.GetContext(), User: request.GetUser()}) {
		return nil, nil
	}
	return source, nil
}

// keepShape stores a graph with the thread if a factory has built it.
func (a *actor) keepShape(g *spec.Graph) {
	if spec.IsShape(g.Version) && g.Version != a.head.GetVersion() {
		a.thread.SaveShape(g.Version, g.Spec)
	}
}

// buildCalled builds the graph that the task calls, and then opens the task's frame.
func (t *task) buildCalled(factory *spec.Graph) {
	r := t.frame.run
	t.child = r.build(factory, func(shape *spec.Graph, err error) {
		t.child = nil
		if err == nil {
			r.a.keepShape(shape)
			err = t.openFrame(shape)
		}
		if err != nil {
			t.failed(t.describe(fault.Of(err)), -1, 0)
		}
	})
}

func (r *run) noteFactory(name string) {
	if !slices.Contains(r.factories, name) {
		r.factories = append(r.factories, name)
	}
}

// tellWorkers lets the workers close what they built for a run that has ended.
func (r *run) tellWorkers() {
	a, info := r.a, r.record.GetInfo()
	if spec.IsShape(info.GetVersion()) {
		r.noteFactory(info.GetGraph()) // an earlier owner may have asked for the build
	}
	if len(r.factories) == 0 || a.o.RunEnded == nil {
		return
	}
	ended := &pb.RunEnded{Run: publicRun(r.record, a.threadID())}
	a.afterCommit(func() { a.o.RunEnded(a.address.Namespace, r.factories, ended) })
}

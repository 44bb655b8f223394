package owner

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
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
func (r *run) buildFor(from *origin, use func(shape *spec.Graph) error) {
	search := &shapeSearch{run: r, from: from, use: use}
	search.buildOwn()
}

// A shapeSearch looks for the shape that a thread paused in. If the new settings give another, the graph
// is built from those that it paused with, and only the nodes get the new ones. If that fails too, other
// workers are asked, since two releases may be running. The last resort is to move to the new shape.
type shapeSearch struct {
	*run
	from   *origin
	use    func(shape *spec.Graph) error
	rounds int
}

// roundsPerWorker bounds a search. The queue picks the worker, so this many rounds miss one that builds
// the shape less than once in 10,000 searches. A worker that is asked again has its graph already.
const roundsPerWorker = 10

func (s *shapeSearch) finish(shape *spec.Graph, err error) {
	if err == nil {
		err = s.use(shape)
	}
	if err != nil {
		s.fail(err)
	}
}

// wanted is the version of the paused shape. It is empty if the run may take any.
func (s *shapeSearch) wanted() string {
	version := s.from.top().record.GetVersion()
	if len(s.record.GetRequest().GetInput()) > 0 || !s.from.live && s.edit == nil || !spec.IsShape(version) {
		return ""
	}
	return version
}

func (s *shapeSearch) buildOwn() {
	s.record.BuiltFrom = nil
	var waiting *frame
	waiting = s.build(s.from.top().graph, func(own *spec.Graph, err error) {
		if err != nil || s.wanted() == "" || own.Version == s.wanted() {
			s.finish(own, err)
			return
		}
		s.buildEarlier(own, int(waiting.helpers[0].lane.queue.workers.Load()))
	})
}

func (s *shapeSearch) buildEarlier(own *spec.Graph, workers int) {
	source, err := s.earlierSource()
	if err != nil {
		s.fail(err)
		return
	}
	if source == nil {
		s.tryAgainOrTake(own, workers)
		return
	}
	s.record.BuiltFrom, s.changed = source, true
	s.build(s.from.top().graph, func(earlier *spec.Graph, err error) {
		if err != nil || earlier.Version != s.wanted() {
			s.record.BuiltFrom = nil
			s.tryAgainOrTake(own, workers)
			return
		}
		s.warn("the run's settings give another shape than the one that the thread paused in, so the graph was built from the earlier ones")
		s.finish(earlier, nil)
	})
}

func (s *shapeSearch) tryAgainOrTake(own *spec.Graph, workers int) {
	s.rounds++
	if workers > 1 && s.rounds < roundsPerWorker*workers {
		s.buildOwn()
	} else {
		s.finish(own, nil)
	}
}

// earlierSource returns what the paused shape was built from, with the user as they are now. That is nil
// if it was another user's, or if building from it would change nothing.
func (s *shapeSearch) earlierSource() (*pb.BuildSettings, error) {
	request := s.record.GetRequest()
	kept, err := s.a.settingsAt(s.from)
	if err != nil || len(kept.GetWithheld()) > 0 {
		return nil, err
	}
	source := cmp.Or(kept.GetBuiltFrom(), &pb.BuildSettings{Config: kept.GetConfig(), Context: kept.GetContext(), User: kept.GetUser()})
	if isAnother(request.GetUser(), source.GetUser()) {
		return nil, nil
	}
	source.User = cmp.Or(request.GetUser(), source.GetUser())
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

package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// nestedWork is work that a frame does.
type nestedWork interface {
	work
	// frameEnded turns the frame's outcome into the task's own. last is the superstep at which the frame ended.
	frameEnded(r *Run, last *pendingStep, result outcome)
}

// subgraph is the work of a node that is a graph.
type subgraph struct {
	*nodeTask
	frame *frame
}

func (w *subgraph) start(r *Run) {
	r.emitOwnStart(w)
	if err := w.open(r); err != nil {
		r.failWithoutRetry(w, err)
	}
}

func (w *subgraph) open(r *Run) error {
	checkpoint, err := r.enterInner(&w.task)
	if err != nil {
		return err
	}
	w.frame, err = r.newInnerFrame(&w.task, w.node.Subgraph, checkpoint)
	if err != nil {
		return err
	}
	if checkpoint != nil {
		return r.continueFrame(w.frame)
	}
	input, err := w.inputFor(w.node.Subgraph, nil)
	if err != nil {
		return err
	}
	// It is given its parent's whole state, so keys that it does not take are no cause for a warning.
	_ = r.acceptInput(w.frame, input)
	return nil
}

func (w *subgraph) frameEnded(r *Run, last *pendingStep, result outcome) {
	r.endFrameStages(w, last, result)
	r.noteNested(w, result.err)
	switch {
	case result.err != nil:
		r.failAttempt(w, attempt.Failure{Err: result.err, Policy: attempt.FirstPolicy})
	case result.paused:
		w.pause(r, result.interrupts)
	case result.command != nil:
		r.route(w.nodeTask, resultOf(w.nodeTask, result.command), sentToParent)
	default:
		r.route(w.nodeTask, &superstep.Result{Writes: w.writes(r, last.Graph, result.values)}, ownOutput)
	}
}

// writes turns the subgraph's output into writes to its parent.
func (w *subgraph) writes(r *Run, inner *spec.Graph, values superstep.Values) []reduce.Write {
	parent := w.step.Graph
	selection := inner.Spec.GetOutput()
	output := view.Select(inner, selection, values)
	if !selection.GetBare() {
		notInParent := func(v records.Named) bool { return parent.Channels[v.Name] == nil }
		return writesOf(slices.DeleteFunc(output, notInParent))
	}
	text := view.Render(output, selection.GetBare())
	switch text[0] {
	case '{':
		return validate.Split(withoutEmpties(parent, text), w.name, w.id)
	case 'n':
		return nil
	}
	r.warn(fmt.Sprintf("%q returned %s, which has no keys to write to the state; it was dropped",
		w.name, jsontext.Kind(text[0])))
	return nil
}

func (w *subgraph) stop(r *Run) {
	if w.frame != nil {
		r.abortFrame(w.frame)
	}
}

// calledGraph is the work of a call of a graph.
type calledGraph struct {
	*callTask
	// build is pending while the graph's factory is at work. After that there is a frame.
	build sidetask.Pending
	frame *frame
	// started is set once start has been called, which happens again if the work has had to wait for its caller.
	started bool
	// reopened says that its frame has been given up, and the one of another version has not been made yet.
	reopened bool
}

func (w *calledGraph) start(r *Run) {
	if !w.started {
		w.started = true
		r.emitOwnStart(w)
	}
	if err := w.open(r, nil); err != nil {
		r.failWithoutRetry(w, err)
	}
}

// open starts the graph's frame. shape is nil, unless the graph is a factory that has been asked to build one.
func (w *calledGraph) open(r *Run, shape *spec.Graph) error {
	checkpoint, err := r.enterInner(&w.task)
	if err != nil {
		return err
	}
	g, err := w.graph(r, checkpoint, shape)
	if err != nil {
		return err
	}
	if g.Spec.GetFactory() {
		w.buildThenOpen(r, g)
		return nil
	}
	if checkpoint == nil && w.lacksArg {
		r.awaitCaller(&w.task)
		return nil
	}
	w.frame, err = r.newInnerFrame(&w.task, g, checkpoint)
	if err != nil {
		return err
	}
	if checkpoint != nil && w.reopened {
		w.reopened = false
		return r.restoreFrame(w.frame, &recordpb.Handover{})
	}
	if checkpoint != nil {
		return r.continueFrame(w.frame)
	}
	input, err := w.inputFor(g, w.call.GetSharedChannels())
	if err != nil {
		return err
	}
	warnings := r.acceptInput(w.frame, input)
	r.warn(warnings...)
	return nil
}

// graph picks the version to run. checkpoint is nil unless the call has begun before.
func (w *calledGraph) graph(r *Run, checkpoint *recordpb.Checkpoint, shape *spec.Graph) (*spec.Graph, error) {
	if r.takeover != nil && spec.IsShape(checkpoint.GetVersion()) {
		// Its tasks may be running, and their workers must find them at once.
		r.noteFactory(checkpoint.GetGraph())
		return r.draft.Version(checkpoint.GetGraph(), checkpoint.GetVersion())
	}
	if checkpoint == nil && shape != nil {
		return shape, nil
	}
	build, err := r.draft.BuildOf(w.step.Graph)
	if err != nil {
		return nil, err
	}
	wish := draft.Wish{Graph: w.call.GetGraph(), Build: build, UnderWay: r.takeover != nil}
	if checkpoint == nil {
		return r.draft.Resolve(wish)
	}
	return r.draft.CalledGraph(wish, w.record.GetChildNs(), checkpoint, shape)
}

func (w *calledGraph) buildThenOpen(r *Run, factory *spec.Graph) {
	r.noteFactory(factory.Name)
	w.build = r.sideTasks.Build(factory, func(shape *spec.Graph, err error) {
		if err == nil {
			r.draft.KeepShape(shape)
			err = w.open(r, shape)
		}
		if err != nil {
			r.failWithoutRetry(w, err)
		}
	})
}

func (w *calledGraph) frameEnded(r *Run, last *pendingStep, result outcome) {
	r.endFrameStages(w, last, result)
	r.noteNested(w, result.err)
	switch {
	case result.err != nil:
		r.failAttempt(w, attempt.Failure{Err: result.err, Policy: attempt.FirstPolicy})
	case result.paused:
		w.pause(r, result.interrupts)
	case result.command != nil:
		noParent := fault.New(fault.InvalidUpdate,
			"a node of called graph %q sent a command to its parent graph, but there is none", w.name)
		r.failAttempt(w, attempt.Failure{Err: noParent.Detail, Policy: attempt.NoPolicy})
	default:
		selection := last.Graph.Spec.GetOutput()
		output := view.Select(last.Graph, selection, result.values)
		w.returnValue(r, view.Render(output, selection.GetBare()), computed)
	}
}

func (w *calledGraph) stop(r *Run) {
	w.callTask.stop(r)
	r.sideTasks.Cancel(w.build)
	if w.frame != nil {
		r.abortFrame(w.frame)
	}
}

// noteNested adds the attempt of a task whose graph has ended, with an error or with nil. It does nothing for other
// work.
func (r *Run) noteNested(w work, err *pb.Error) {
	if _, isNested := w.(nestedWork); isNested && !w.base().startedAt.IsZero() {
		t := w.base()
		t.step.Note(t.record, attempt.Ended{From: t.startedAt, To: r.env.Now, Err: err})
		t.startedAt = time.Time{}
	}
}

// enterInner notes in a task's record the namespace of its graph, and returns the newest checkpoint there, or nil.
func (r *Run) enterInner(t *task) (*recordpb.Checkpoint, error) {
	// A first try, after a checkpoint that this owner has just made, has nothing stored.
	mayHaveBegun := t.step.stored != nil || t.record.GetChildNs() != ""
	t.record.ChildNs = records.ChildNS(t.step.NS, t.name, t.id)
	t.startedAt = r.env.Now
	if !mayHaveBegun {
		return nil, nil
	}
	return r.draft.Newest(t.record.GetChildNs())
}

// newInnerFrame makes the frame of a task's graph, at a checkpoint that is nil if the graph has not begun.
func (r *Run) newInnerFrame(t *task, g *spec.Graph, checkpoint *recordpb.Checkpoint) (*frame, error) {
	state, err := r.draft.Load(checkpoint)
	if err != nil {
		return nil, err
	}
	place := attempt.Place{
		Graph:      g,
		NS:         t.record.GetChildNs(),
		Checkpoint: checkpoint,
		State:      state,
		Limit:      cmp.Or(r.request().GetRecursionLimit(), g.Spec.GetRecursionLimit(), t.step.Limit),
		Above:      t.inside(),
	}
	return newFrame(place, attempt.InnerGeneration(t.record)), nil
}

// inputFor gives a graph the task's argument, with the named channels of the task's own state. With no argument, it
// gives the whole of that state. Values from the state are not stored again.
func (t *task) inputFor(g *spec.Graph, sharedChannels []string) ([]reduce.Write, error) {
	bare := g.Spec.GetInput().GetBare()
	if len(t.arg) == 0 {
		state := view.Select(t.step.Graph, nil, t.step.State.Values)
		if bare {
			return t.step.inputFrom(g, view.Render(state, view.AsObject))
		}
		return writesOf(state), nil
	}
	arg := t.arg.Bytes()
	if !bare {
		arg = withoutEmpties(g, arg)
	}
	writes, err := t.step.inputFrom(g, arg)
	shared := view.Select(t.step.Graph, &pb.Selection{Channels: sharedChannels}, t.step.State.Values)
	return append(writesOf(shared), writes...), err
}

// inputFrom splits the input of a graph that runs inside the superstep. Its large values build on the state, or on what
// the graph before it was given, so that what many graphs are given is stored once.
func (s *pendingStep) inputFrom(g *spec.Graph, input []byte) ([]reduce.Write, error) {
	writes, err := validate.Input(g, input)
	for i, w := range writes {
		if w.Value.Len() < quote.Smallest {
			continue
		}
		if s.lastInput == nil {
			s.lastInput = superstep.Values{}
		}
		writes[i].Value = w.Value.Nearest(slices.Insert(records.Sources(s.State), 0, s.lastInput[w.Channel])...)
		s.lastInput[w.Channel] = writes[i].Value
	}
	return writes, err
}

// withoutEmpties drops an object's nulls for the channels whose built-in reducers would reject them. They are what a
// Go struct's unset lists and maps come to.
func withoutEmpties(g *spec.Graph, text []byte) []byte {
	if text[0] != '{' {
		return text
	}
	return jsontext.Object(slices.DeleteFunc(jsontext.Members(text), func(m jsontext.Member) bool {
		reducer := g.Channels[m.Key].GetReducer()
		return m.Value[0] == 'n' && reducer >= pb.Reducer_REDUCER_APPEND && reducer <= pb.Reducer_REDUCER_MESSAGES
	})...)
}

func writesOf(values []records.Named) []reduce.Write {
	writes := make([]reduce.Write, len(values))
	for i, v := range values {
		writes[i] = reduce.Write{Channel: v.Name, Value: v.Value}
	}
	return writes
}

package owner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// delegate runs a subgraph or a called graph in a frame of its own.
func (t *task) delegate() {
	t.enter(delegated)
	if !t.frame.run.restoring {
		t.emitStart()
	}
	if err := t.openFrame(nil); err != nil {
		t.failed(t.describe(fault.Of(err)), -1, 0)
	}
}

// openFrame takes the shape of a called graph once its factory has built that.
func (t *task) openFrame(shape *spec.Graph) (err error) {
	f, r := t.frame, t.frame.run
	child := &frame{run: r, parent: t, ns: records.ChildNS(f.ns, t.name, t.id), scope: t.innerScope(), state: superstep.Empty()}
	// A first try after a checkpoint that this owner has just made has nothing stored.
	var record *recordpb.Checkpoint
	if f.stored != nil || t.record.GetChildNs() != "" {
		if record, err = r.a.newest(child.ns); err != nil {
			return err
		}
	}
	t.record.ChildNs = child.ns
	if t.caller == nil {
		child.graph = t.node.Subgraph
	} else if child.graph, err = t.calledGraph(child.ns, record, shape); err != nil {
		return err
	}
	if child.graph.Spec.GetFactory() {
		t.buildCalled(child.graph)
		return nil
	}
	child.limit = cmp.Or(r.record.GetRequest().GetRecursionLimit(), child.graph.Spec.GetRecursionLimit(), f.limit)
	t.child = child
	if record != nil {
		c, err := r.a.thread.Loader().Checkpoint(r.a.o.ctx, record)
		if err != nil {
			return err
		}
		return child.resume(record, c)
	}
	input, err := t.inputFor(child.graph)
	if err == nil {
		child.accept(input, t.caller != nil)
	}
	return err
}

func (t *task) calledGraph(ns string, record *recordpb.Checkpoint, shape *spec.Graph) (*spec.Graph, error) {
	r := t.frame.run
	switch {
	case r.restoring && spec.IsShape(record.GetVersion()):
		// Its tasks may be running, and their workers must find them at once.
		r.noteFactory(record.GetGraph())
		return r.a.version(record.GetGraph(), record.GetVersion())
	case record != nil:
		return r.a.graphToContinue(ns, record, shape)
	case shape != nil:
		return shape, nil
	}
	return r.a.resolve(t.call.GetGraph(), "")
}

// inputFor gives a subgraph its task's argument, or else the parent's own values, which are not
// stored again.
func (t *task) inputFor(g *spec.Graph) ([]reduce.Write, error) {
	f := t.frame
	if len(t.arg) > 0 {
		writes, err := inputWrites(g, withoutEmpties(g, g.Spec.GetInput().GetBare(), t.arg))
		shared := view.Select(f.graph, &pb.Selection{Channels: t.call.GetSharedChannels()}, f.state.Values)
		return append(writesOf(shared), writes...), err
	}
	state := view.Select(f.graph, nil, f.state.Values)
	if g.Spec.GetInput().GetBare() {
		return inputWrites(g, view.Render(state, false))
	}
	return writesOf(state), nil
}

// withoutEmpties drops an object's nulls for the channels whose built-in reducers would reject
// them. They are what a struct's unset lists and maps come to.
func withoutEmpties(g *spec.Graph, bare bool, text []byte) []byte {
	if bare || text[0] != '{' {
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

// frameEnded turns the end of the task's frame into the task's own result.
func (t *task) frameEnded(child *frame, result outcome) {
	t.child = nil
	t.endFrameStages(child, result)
	selection := child.graph.Spec.GetOutput()
	output := view.Select(child.graph, selection, result.values)
	switch {
	case result.err != nil:
		t.failed(result.err, 0, 0)
	case result.paused:
		t.pause(result.interrupts)
	case t.caller != nil && result.command != nil:
		t.failed(fault.New(fault.InvalidUpdate, "a node of called graph %q sent a command to its parent graph, but there is none", t.name).Detail, -1, 0)
	case t.caller != nil:
		t.returned(view.Render(output, selection.GetBare()), false)
	case result.command != nil:
		t.wrote(&superstep.Result{Writes: reduce.Writes(t.name, t.id, result.command.GetWrites()), Goto: result.command.GetGoto(), Sends: result.command.GetSends()})
	case selection.GetBare():
		var writes []reduce.Write
		if text := view.Render(output, true); text[0] == '{' {
			writes, _ = checkedWrites(t.frame.graph, &pb.Selection{}, t.name, t.id, withoutEmpties(t.frame.graph, false, text))
		} else if text[0] != 'n' {
			t.frame.run.warn(fmt.Sprintf("%q returned %s, which has no keys to write to the state; it was dropped", t.name, jsontext.Kind(text[0])))
		}
		t.wrote(&superstep.Result{Writes: writes})
	default:
		shared := slices.DeleteFunc(output, func(v records.Named) bool { return t.frame.graph.Channels[v.Name] == nil })
		t.wrote(&superstep.Result{Writes: writesOf(shared)})
	}
}

package sidetask

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Migration is the way of one origin through the migrations that it needs.
type Migration struct {
	// From is the origin, which Wanted has given.
	From   *draft.Origin
	Wanted draft.Wanted
	// Done takes the origin as it is afterwards, which fits its graph and has not been saved. An error that it returns
	// goes to Fail.
	Done func(*draft.Origin) error
	Fail func(error)
}

// Migrate has workers run the migrations, one after another. If none has code, it calls Done before it returns.
func (r *Runner) Migrate(m Migration) error {
	g := m.From.Top().Graph
	registered, err := r.draft.Version(g.Name, spec.Registered(g.Version))
	if err != nil {
		return err
	}
	m.Wanted.Chosen = g
	m.Wanted.Migrated = &draft.Migrated{State: m.From.Top().State}
	return r.migrateNext(&migration{runner: r, Migration: m, left: m.From.Migrations, registered: registered})
}

// migrateNext starts the next migration that has code, or else calls Done.
func (r *Runner) migrateNext(w *migration) error {
	for len(w.left) > 0 && w.left[0].GetOnlyRenames() {
		w.Wanted.Migrated.Apply(w.left[0], []byte("{}"))
		w.left = w.left[1:]
	}
	if len(w.left) == 0 {
		return w.locateAgain()
	}
	name := w.left[0].GetName()
	place := r.Outside(w.registered, superstep.Empty())
	queue := place.QuickQueue(r.env.Namespace, w.registered.Pool)
	if w.left[0].GetHostedByName() {
		queue = queues.Queue{Namespace: r.env.Namespace, Pool: w.registered.Pool, Name: name}
	}
	r.start(&task{id: idAt(place, "migrate"), name: name, place: place, queue: queue, work: w})
	return nil
}

type migration struct {
	Migration
	runner *Runner
	// left starts with the one that is under way. registered is the graph that has its code.
	left       []*pb.Migration
	registered *spec.Graph
}

func (w *migration) describe(t *task, _ []uint64) *pb.Task {
	values := w.Wanted.Migrated.State.Values
	var state []records.Named
	for _, name := range slices.Sorted(maps.Keys(values)) {
		state = append(state, records.Named{Name: name, Value: values[name]})
	}
	kind := pb.TaskKind_TASK_KIND_MIGRATE
	if w.left[0].GetHostedByName() {
		kind = pb.TaskKind_TASK_KIND_CALL
	}
	described := t.place.Task(kind, t.name, t.record)
	described.Arg = view.Render(state, view.AsObject)
	return described
}

func (w *migration) allowed() attempt.Results { return attempt.Value }

func (w *migration) take(t *task, result *pb.TaskResult) error {
	changes := result.GetValue()
	if !jsontext.IsObject(changes) {
		return fault.New(fault.InvalidUpdate, "it returned %s, and not a state", jsontext.Kind(changes[0]))
	}
	w.Wanted.Migrated.Apply(w.left[0], changes)
	return validate.Checkpoint(t.place.Graph, w.Wanted.Migrated.State, w.runner.env.Limits)
}

func (w *migration) blame(t *task, cause *pb.Error) *pb.Error {
	blamed := attempt.Bounded(cause)
	reason := blamed.GetMessage()
	if blamed.GetTrace() != "" && blamed.GetType() != "" {
		reason += " (" + blamed.GetType() + ")" // the text of Python's KeyError is only the key
	}
	blamed.Message = fmt.Sprintf("migration %q of graph %q failed: %s", t.name, t.place.Graph.Name, reason)
	return blamed
}

func (w *migration) finish(err error) {
	w.left = w.left[1:]
	if err == nil {
		err = w.runner.migrateNext(w)
	}
	if err != nil {
		w.Fail(err)
	}
}

func (w *migration) locateAgain() error {
	from, err := w.runner.draft.Locate(w.Wanted)
	if err != nil {
		return err
	}
	return w.Done(from)
}

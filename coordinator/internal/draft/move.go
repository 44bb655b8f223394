package draft

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// move checks that a checkpoint fits another version of its graph than the one that saved it.
type move struct {
	thread *Thread
	// to is the version's top-level graph.
	to *spec.Graph
	// continues says that the checkpoint's tasks are to go on. New input drops them.
	continues bool
	// migrated names the channels that a migration has changed. What else holds them has their old form.
	migrated []string
	// oldNames is as in Migrated.
	oldNames map[string]string
}

// misfit words why the thread cannot move.
func (m move) misfit(format string, args ...any) error {
	reason := fmt.Sprintf(format, args...)
	if spec.IsShape(m.to.Version) {
		return fault.New(fault.VersionRetired, "the thread does not fit what the factory of graph %q now builds: %s; "+
			"give the settings and the code that built its old shape, or add a migration", m.to.Name, reason)
	}
	return fault.New(fault.VersionRetired, "the thread does not fit version %s of graph %q: %s; add a migration, or "+
		"deploy the version that it was on", m.to.Version, m.to.Name, reason)
}

// check takes a level whose graph is the new one, and whose state has had its migrations.
func (m move) check(level *Level) error {
	old, err := m.thread.graphOf(level.Record, nil)
	if err != nil {
		return err
	}
	g := level.Graph
	isSuspect := func(channel string) bool {
		return slices.Contains(m.migrated, channel) || !proto.Equal(old.Channels[channel], g.Channels[channel])
	}
	for _, name := range slices.Sorted(maps.Keys(level.State.Values)) {
		if g.Channels[name] == nil || !isSuspect(name) {
			continue
		}
		if err := g.CheckValue(name, level.State.Values[name].Bytes()); err != nil {
			return m.misfit("key %q has changed (%v)", name, err)
		}
	}
	isPending := len(superstep.Plan(old, records.ScheduleOf(level.Record))) > 0
	if !m.continues || !isPending {
		return nil
	}
	if err := m.checkNames(old, level); err != nil {
		return err
	}
	if err := m.checkWrites(old, g, "the input", level.State.Input); err != nil {
		return err
	}
	return m.checkTasks(old, level)
}

func (m move) checkNames(old *spec.Graph, level *Level) error {
	nodes, joins, channels := superstep.Missing(level.Graph, level.State)
	// A value may be left from a version before the old one.
	channels = slices.DeleteFunc(channels, func(name string) bool { return old.Channels[name] == nil })
	missing := slices.Concat(listed("node", nodes), listed("join", joins), listed("key", channels))
	if len(missing) > 0 {
		return m.misfit("that lacks %s", strings.Join(missing, " and "))
	}
	return nil
}

// listed words some names of one kind as one phrase, or gives none if there are no names.
func listed(kind string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{kind + " " + spec.List(names)}
}

// checkWrites checks writes that are stored and not merged yet. No migration sees those.
func (m move) checkWrites(old, g *spec.Graph, writer string, writes []reduce.Write) error {
	for _, w := range writes {
		isChanged := !proto.Equal(old.Channels[w.Channel], g.Channels[w.Channel])
		isLost := isChanged && g.Channels[w.Channel] == nil
		isUnfit := isChanged && g.CheckWrite(w.Channel, w.Value.Bytes()) != nil
		if isLost || isUnfit || slices.Contains(m.migrated, w.Channel) {
			return m.misfit("%s has a write to key %q in its old form, which is not merged yet", writer, w.Channel)
		}
	}
	return nil
}

func (m move) checkTasks(old *spec.Graph, level *Level) error {
	stored, err := m.thread.Tasks(level.Record)
	if err != nil {
		return err
	}
	for _, task := range superstep.Plan(level.Graph, level.State) {
		id := records.TaskID(level.Record, task)
		if result := records.ResultOf(task.Node, id, stored[id]); result != nil {
			err = m.checkResult(old, level.Graph, task.Node, result)
		} else {
			err = cmp.Or(m.checkApprovals(old, level.Graph, task.Node, stored[id]), m.checkInside(level, task, stored))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m move) checkResult(old, g *spec.Graph, node string, result *superstep.Result) error {
	targets := slices.Clone(result.Goto)
	for _, send := range result.Sends {
		targets = append(targets, send.Node)
	}
	for _, target := range targets {
		if old.Runnable(target) != nil && g.Runnable(target) == nil {
			return m.misfit("that lacks node %q, to which the finished node %q leads", target, node)
		}
	}
	return m.checkWrites(old, g, fmt.Sprintf("the finished node %q", node), result.Writes)
}

// checkApprovals refuses a question about a tool whose node would no longer ask it. That node would pass the person's
// decision by, or take it for one about another call.
func (m move) checkApprovals(old, g *spec.Graph, node string, task *recordpb.Task) error {
	before := old.Nodes[cmp.Or(m.oldNames[node], node)]
	if before == nil {
		return nil
	}
	questions := slices.Clone(task.GetInterrupts())
	for _, answered := range task.GetQuestions() {
		questions = append(questions, answered.GetInterrupt())
	}
	for _, tool := range before.Spec.GetAsksAbout() {
		namesIt := func(q *pb.Interrupt) bool { return bytes.Contains(q.GetValue(), jsontext.Quote(tool)) }
		if slices.ContainsFunc(questions, namesIt) && !slices.Contains(g.Nodes[node].Spec.GetAsksAbout(), tool) {
			return fault.New(fault.VersionRetired,
				"the thread waits for a decision on tool %q, about which version %s of graph %q does not ask; "+
					"deploy a version that does, or send new input", tool, m.to.Version, m.to.Name)
		}
	}
	return nil
}

// checkInside checks what an unfinished task has begun.
func (m move) checkInside(level *Level, task superstep.Task, stored map[string]*recordpb.Task) error {
	id := records.TaskID(level.Record, task)
	name := cmp.Or(m.oldNames[task.Node], task.Node)
	childNS := records.ChildNS(level.NS, name, id)
	child, err := m.thread.Newest(childNS)
	if err != nil {
		return err
	}
	isItsCall := func(record *recordpb.Task) bool { return record.GetCaller() == id }
	inner := level.Graph.Nodes[task.Node].Subgraph
	switch {
	case name != task.Node && (child != nil || slices.ContainsFunc(slices.Collect(maps.Values(stored)), isItsCall)):
		return m.misfit("node %q cannot be renamed while it has stopped inside a call or a graph", name)
	case child == nil || child.GetInvoked() && inner == nil:
		return nil
	case inner == nil:
		return m.misfit("node %q is no longer a subgraph", name)
	}
	return m.checkNested(inner, childNS, child)
}

// checkNested checks the newest checkpoint of a nested graph. Only a thread's own graph is migrated.
func (m move) checkNested(g *spec.Graph, ns string, record *recordpb.Checkpoint) error {
	old, err := m.thread.graphOf(record, nil)
	if err != nil {
		return err
	}
	if !slices.Equal(migrationNames(old), migrationNames(g)) {
		return m.misfit("it has stopped inside graph %q, whose migrations have changed", g.Spec.GetName())
	}
	state, err := m.thread.Load(record)
	if err != nil {
		return err
	}
	for _, name := range m.migrated {
		if state.Values[name] != nil {
			return m.misfit(
				"it has stopped inside graph %q, which holds key %q in its old form",
				g.Spec.GetName(),
				name,
			)
		}
	}
	m.oldNames = nil
	return m.check(&Level{NS: ns, Graph: g, Record: record, State: state})
}

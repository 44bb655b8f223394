package draft

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
)

// New input or an edit drops the superstep that is pending. But a tool that has finished has had its effects, such as
// a refund, and an agent that forgets its result would call it again.

// KeepFinished gives a level's state with the writes that must outlive its superstep. If they cannot be merged, they
// are dropped with it, so that the thread can go on.
func (t *Thread) KeepFinished(level *Level) (*superstep.Checkpoint, error) {
	g := level.Graph
	plan := superstep.Plan(g, level.State)
	if len(plan) == 0 {
		return level.State, nil
	}
	results, err := t.Results(level.Record, plan)
	if err != nil {
		return nil, err
	}
	for i, task := range plan {
		switch node := g.Nodes[task.Node]; {
		case node.Spec.GetKeepWrites() && results[i] != nil:
		case node.Subgraph != nil:
			results[i], err = t.toolResultsIn(level, task)
			if err != nil {
				return nil, err
			}
		case g.LangGraph && results[i] != nil:
			results[i].Writes = slices.DeleteFunc(results[i].Writes, func(w reduce.Write) bool {
				return !g.HoldsMessages(w.Channel) || !reduce.AnswersToolCalls(level.State.Values[w.Channel], w)
			})
		default:
			results[i] = nil
		}
	}
	return t.mergedWith(level, results), nil
}

// KeepNestedToolResults is KeepFinished for a state edit, which keeps only what is inside subgraphs. The rest is in
// plain view, and the edit may be meant to replace it.
func (t *Thread) KeepNestedToolResults(level *Level) (_ *superstep.Checkpoint, err error) {
	plan := superstep.Plan(level.Graph, level.State)
	results := make([]*superstep.Result, len(plan))
	for i, task := range plan {
		if level.Graph.Nodes[task.Node].Subgraph != nil {
			results[i], err = t.toolResultsIn(level, task)
		}
		if err != nil {
			return nil, err
		}
	}
	return t.mergedWith(level, results), nil
}

func (t *Thread) mergedWith(level *Level, results []*superstep.Result) *superstep.Checkpoint {
	hasWrites := func(result *superstep.Result) bool { return result != nil && len(result.Writes) > 0 }
	if !slices.ContainsFunc(results, hasWrites) {
		return level.State
	}
	merged, conflict := superstep.Merge(level.Graph, level.State.Values, results, nil)
	kept := *level.State
	kept.Values = merged.Values
	if conflict != nil || validate.Checkpoint(level.Graph, &kept, t.config.Limits) != nil {
		return level.State
	}
	return &kept
}

// toolResultsIn gives what a task's subgraph has added to a conversation that it shares with its parent, if that holds
// the result of a tool. It may give nil.
func (t *Thread) toolResultsIn(outer *Level, task superstep.Task) (*superstep.Result, error) {
	id := records.TaskID(outer.Record, task)
	inner := &Level{NS: records.ChildNS(outer.NS, task.Node, id), Graph: outer.Graph.Nodes[task.Node].Subgraph}
	var err error
	inner.Record, err = t.Newest(inner.NS)
	if inner.Record == nil {
		return nil, err
	}
	inner.State, err = t.Load(inner.Record)
	if err != nil {
		return nil, err
	}
	state, err := t.KeepFinished(inner)
	if err != nil {
		return nil, err
	}
	result := &superstep.Result{}
	for i, channel := range outer.Graph.Spec.GetChannels() {
		name := channel.GetName()
		isShared := outer.Graph.HoldsMessages(name) && inner.Graph.HoldsMessages(name) &&
			spec.Selects(inner.Graph.Spec.GetOutput(), name)
		if !isShared || state.Values[name] == nil {
			continue
		}
		w := reduce.Write{Channel: name, Value: state.Values[name], Node: task.Node, Seed: reduce.Seed(id, i)}
		w.Value = reduce.ThroughToolResults(outer.State.Values[name], w)
		if w.Value != nil {
			result.Writes = append(result.Writes, w)
		}
	}
	return result, nil
}

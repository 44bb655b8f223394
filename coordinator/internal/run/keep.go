package run

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// New input drops the superstep that is pending. But a tool that has finished has had its effects, such as a refund,
// and an agent that forgets its result would call it again.

// keepFinished gives a level's state with the writes that must outlive its superstep. If they cannot be merged, they
// are dropped with it, so that the thread can go on.
func (r *Run) keepFinished(level *draft.Level) (*superstep.Checkpoint, error) {
	g := level.Graph
	plan := superstep.Plan(g, level.State)
	if len(plan) == 0 {
		return level.State, nil
	}
	results, err := r.draft.Results(level.Record, plan)
	if err != nil {
		return nil, err
	}
	for i, task := range plan {
		switch node := g.Nodes[task.Node]; {
		case node.Spec.GetKeepWrites() && results[i] != nil:
		case node.Subgraph != nil:
			results[i], err = r.toolResultsIn(level, task)
			if err != nil {
				return nil, err
			}
		case g.LangGraph && results[i] != nil:
			results[i].Writes = slices.DeleteFunc(results[i].Writes, func(w reduce.Write) bool {
				return !holdsMessages(g, w.Channel) || !reduce.AnswersToolCalls(level.State.Values[w.Channel], w)
			})
		default:
			results[i] = nil
		}
	}
	merged, conflict := superstep.Merge(g, level.State.Values, results, nil)
	kept := *level.State
	kept.Values = merged.Values
	if conflict != nil || validate.Checkpoint(g, &kept, r.env.Limits) != nil {
		return level.State, nil
	}
	return &kept, nil
}

// toolResultsIn gives what a task's subgraph has added to a conversation that it shares with its parent, if that holds
// the result of a tool. It may give nil.
func (r *Run) toolResultsIn(outer *draft.Level, task superstep.Task) (*superstep.Result, error) {
	id := records.TaskID(outer.Record, task)
	inner := &draft.Level{NS: records.ChildNS(outer.NS, task.Node, id), Graph: outer.Graph.Nodes[task.Node].Subgraph}
	var err error
	inner.Record, err = r.draft.Newest(inner.NS)
	if inner.Record == nil {
		return nil, err
	}
	inner.State, err = r.draft.Load(inner.Record)
	if err != nil {
		return nil, err
	}
	state, err := r.keepFinished(inner)
	if err != nil {
		return nil, err
	}
	result := &superstep.Result{}
	for i, channel := range outer.Graph.Spec.GetChannels() {
		name := channel.GetName()
		isShared := holdsMessages(outer.Graph, name) && holdsMessages(inner.Graph, name) &&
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

func holdsMessages(g *spec.Graph, channel string) bool {
	return g.Channels[channel].GetReducer() == pb.Reducer_REDUCER_MESSAGES
}

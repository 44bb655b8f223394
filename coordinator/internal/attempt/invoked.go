package attempt

import (
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Invoked gives the checkpoint here to a worker that walks its graph.
func (p *Place) Invoked() *pb.InvokedCheckpoint {
	state := p.State
	described := &pb.InvokedCheckpoint{
		Id:       records.Hex(p.Checkpoint.GetId()),
		Alias:    p.Checkpoint.GetAlias(),
		Notes:    p.Checkpoint.GetNotes(),
		Step:     state.Step,
		Source:   state.Source,
		HasInput: state.HasInput,
		Input:    WireWrites(state.Input),
		Next:     state.Next,
		Sends:    superstep.WireSends(state.Sends),
		Deferred: state.Deferred,
		Plan:     p.InvokedPlan(),
	}
	if parent := p.Checkpoint.GetParent(); parent != 0 {
		described.ParentId = records.Hex(parent)
	}
	for _, name := range slices.Sorted(maps.Keys(state.Values)) {
		described.Values = append(described.Values, &pb.Write{Channel: name, Value: state.Values[name].Bytes()})
	}
	for _, key := range slices.Sorted(maps.Keys(state.Joins)) {
		if join := p.Graph.Joins[key]; join != nil {
			described.Joins = append(described.Joins, &pb.JoinProgress{
				Join:     &pb.JoinSpec{Sources: join.Sources, Target: join.Target},
				Seen:     state.Joins[key].Seen,
				Released: state.Joins[key].Released,
			})
		}
	}
	return described
}

// InvokedPlan tells such a worker the ids of the tasks here.
func (p *Place) InvokedPlan() []*pb.InvokedTask {
	var plan []*pb.InvokedTask
	for _, planned := range superstep.Plan(p.Graph, p.State) {
		task := &pb.InvokedTask{Id: records.TaskID(p.Checkpoint, planned), Node: planned.Node}
		if planned.Send != superstep.ByName {
			task.Send = new(uint32(planned.Send))
		}
		plan = append(plan, task)
	}
	return plan
}

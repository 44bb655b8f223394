package view

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// taskViewer shows the tasks that follow one checkpoint.
type taskViewer struct {
	g     *spec.Graph
	at    moment
	input []reduce.Write
	// stored holds the records of the tasks and their calls by id, and callsOf the ids of each one's calls.
	stored  map[string]*recordpb.Task
	callsOf map[string][]string
}

func newTaskViewer(g *spec.Graph, at moment, c *superstep.Checkpoint) *taskViewer {
	v := &taskViewer{g: g, at: at, input: c.Input, stored: map[string]*recordpb.Task{}, callsOf: map[string][]string{}}
	maps.Copy(v.stored, at.pending.Tasks)
	records.AddMerged(v.stored, at.record, at.successor)
	for id, record := range v.stored {
		if caller := record.GetCaller(); caller != "" {
			v.callsOf[caller] = append(v.callsOf[caller], id)
		}
	}
	return v
}

func (v *taskViewer) isDone(id string) bool {
	return v.stored[id].GetStatus() == recordpb.TaskStatus_TASK_STATUS_DONE
}

// planned shows a task of the plan. It also gives its result, if it has one to merge here.
func (v *taskViewer) planned(planned superstep.Task) (*pb.TaskState, *superstep.Result) {
	id := records.TaskID(v.at.record, planned)
	record := v.stored[id]
	task := v.task(id, planned.Node, 0)
	if planned.Send != superstep.ByName {
		task.Send = new(uint32(planned.Send))
	}
	if v.g.Nodes[planned.Node].Subgraph != nil {
		task.CheckpointNs = records.ChildNS(v.at.ns, planned.Node, id)
	}
	isMerged := record != v.at.pending.Tasks[id]
	if !v.isDone(id) || isMerged && v.at.results == omitted {
		return task, nil
	}
	result := records.ResultOf(planned.Node, id, record)
	if planned.Node == spec.Start && record.GetUpdate() == nil {
		result.Writes = slices.Clone(v.input)
		for i := range result.Writes {
			result.Writes[i].Seed = reduce.Seed(id, i)
		}
	}
	task.Result = Writes(v.g, nil, result.Writes)
	if record.GetToParent() {
		return task, nil
	}
	return task, result
}

// task shows what any task has. depth stops damaged records from making a cycle.
func (v *taskViewer) task(id, name string, depth int) *pb.TaskState {
	record := v.stored[id]
	task := &pb.TaskState{Id: id, Node: name, Interrupts: record.GetInterrupts(), Questions: record.GetQuestions()}
	task.Usage = record.GetUsage()
	if !v.isDone(id) {
		task.Error = record.GetError()
	}
	made := records.TimeOf(v.at.record.GetId())
	for _, stored := range record.GetAttempts() {
		started := made.Add(time.Duration(stored.GetStarted()) * time.Microsecond)
		task.Attempts = append(task.Attempts, &pb.Attempt{
			Number:    stored.GetFailuresBefore() + 1,
			Worker:    stored.GetWorker(),
			StartedAt: timestamppb.New(started),
			EndedAt:   timestamppb.New(started.Add(time.Duration(stored.GetMicroseconds()) * time.Microsecond)),
			Error:     stored.GetError(),
		})
	}
	if record.GetCaller() != "" {
		task.CheckpointNs = record.GetChildNs()
	}
	if depth < spec.MaxDepth {
		v.addCalls(task, depth+1)
	}
	return task
}

// addCalls also gives the task the namespace of one of their graphs, unless it has one of its own.
func (v *taskViewer) addCalls(task *pb.TaskState, depth int) {
	ids := v.callsOf[task.GetId()]
	slices.SortFunc(ids, func(a, b string) int {
		return cmp.Or(cmp.Compare(v.began(a), v.began(b)), cmp.Compare(a, b))
	})
	var best *pb.TaskState
	for _, id := range ids {
		call := v.task(id, v.stored[id].GetName(), depth)
		task.Calls = append(task.Calls, call)
		if call.GetCheckpointNs() != "" && (best == nil || v.urgency(call) > v.urgency(best)) {
			best = call
		}
	}
	task.CheckpointNs = cmp.Or(task.GetCheckpointNs(), best.GetCheckpointNs())
}

// began orders calls. One whose first attempt has not ended comes last.
func (v *taskViewer) began(id string) int64 {
	if attempts := v.stored[id].GetAttempts(); len(attempts) > 0 {
		return attempts[0].GetStarted()
	}
	return math.MaxInt64
}

// urgency says how much a caller wants to see a call's graph.
func (v *taskViewer) urgency(call *pb.TaskState) int {
	switch {
	case len(call.GetInterrupts()) > 0:
		return 2
	case !v.isDone(call.GetId()):
		return 1
	}
	return 0
}

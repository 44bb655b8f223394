package draft

import (
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// Tasks reads, by id, the records of the tasks that follow a checkpoint.
func (t *Thread) Tasks(checkpoint *recordpb.Checkpoint) (map[string]*recordpb.Task, error) {
	const noRun = 0
	pending, err := t.Pending(checkpoint, noRun)
	return pending.Tasks, err
}

// Pending is Tasks, with the calls that the run with a start id has made.
func (t *Thread) Pending(checkpoint *recordpb.Checkpoint, startID uint64) (records.Pending, error) {
	return t.table.Pending(t.ctx, records.StepID(checkpoint), startID)
}

// Results reads the results of some tasks that follow a checkpoint. It gives nil for each that has none to merge.
func (t *Thread) Results(checkpoint *recordpb.Checkpoint, tasks []superstep.Task) ([]*superstep.Result, error) {
	stored, err := t.Tasks(checkpoint)
	if err != nil {
		return nil, err
	}
	results := make([]*superstep.Result, len(tasks))
	for i, task := range tasks {
		id := records.TaskID(checkpoint, task)
		if !stored[id].GetToParent() {
			results[i] = records.ResultOf(task.Node, id, stored[id])
		}
	}
	return results, nil
}

// SaveTask writes a task's record under the start id of the run that writes it. The record may quote sources, which
// are values of the checkpoint, or have been saved since.
func (t *Thread) SaveTask(
	checkpoint *recordpb.Checkpoint, startID uint64, taskID string, record *recordpb.Task, sources []*value.Value,
) {
	t.table.SaveTask(records.StepID(checkpoint), startID, taskID, record, sources)
}

// SaveValue writes a value for tasks' records to quote, unless it is stored already, or they cannot quote it now.
func (t *Thread) SaveValue(v *value.Value) {
	const noChannel = ""
	if t.table.MayPack() {
		t.table.SaveValue(noChannel, v)
	}
}

// SaveCall writes the definition of a called task. Its caller gives the argument again after a takeover, so that is
// stored only for a coordinator of format 1, which does not know to wait for it.
func (t *Thread) SaveCall(
	checkpoint *recordpb.Checkpoint, startID uint64, taskID string, record *recordpb.Call, arg quote.Text,
) {
	if !t.table.MayPack() {
		record = proto.CloneOf(record)
		record.Call.Arg = arg.Bytes()
	}
	t.table.SaveCall(records.StepID(checkpoint), startID, taskID, record)
}

// SavePreview writes what workers' reducers made of a stopped superstep's results.
func (t *Thread) SavePreview(checkpoint *recordpb.Checkpoint, startID uint64, reduced superstep.Values) {
	t.table.SavePreview(records.StepID(checkpoint), startID, reduced)
}

// DropTasks deletes the records of the tasks that follow a checkpoint.
func (t *Thread) DropTasks(checkpoint uint64) { t.table.DropPending(checkpoint) }
